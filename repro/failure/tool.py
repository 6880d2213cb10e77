"""Describe the failure of an outside tool, from how it ended and what it said."""

import re

from repro.display import shorten
from repro.failure.model import Diagnosis, Failure
from repro.failure.signature import message_shape, signature
from repro.system.death import Death
from repro.system.origins import without_home

_ASSERTION = re.compile(r"Assertion .*|LLVM ERROR: .*|UNREACHABLE executed.*")
_ERROR = re.compile(r"(?<=error: ).*")


def stated_cause(said: str) -> str | None:
    found = _ASSERTION.search(said) or _ERROR.search(said)
    return found[0] if found else None


def diagnose_tool(death: Death, said: str, pass_name: str | None) -> Diagnosis:
    cause = stated_cause(said)
    facts = [] if cause is None else [message_shape(cause)]
    failure = Failure(
        step=None,
        pass_name=pass_name,
        kind="tool",
        type=str(death),
        message=without_home(shorten(cause or "", lines=1, width=2000)),
        traceback=without_home(shorten(said, lines=60)),
        signature=signature(pass_name, "tool", str(death), facts=facts),
    )
    return Diagnosis(failure)
