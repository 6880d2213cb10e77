from dataclasses import dataclass

import pytest

from repro.cli.process import warnings_as_messages


@dataclass(frozen=True)
class Frozen(BaseException):
    pass


def test_a_frozen_error_passes_through():
    with pytest.raises(Frozen), warnings_as_messages("program"):
        raise Frozen
