"""`contextlib.contextmanager`, for a block that runs the user's code.

The standard one assigns to `__traceback__` of an error that passes through it. A frozen dataclass
refuses that, and the refusal would hide the user's error.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, Generic, ParamSpec, TypeVar

_Parameters = ParamSpec("_Parameters")
_Value = TypeVar("_Value")


def context_manager(
    generator: Callable[_Parameters, Iterator[_Value]],
) -> Callable[_Parameters, AbstractContextManager[_Value]]:
    standard = contextlib.contextmanager(generator)
    return functools.wraps(generator)(lambda *args, **options: _Manager(standard(*args, **options)))


class _Manager(Generic[_Value]):
    def __init__(self, standard: AbstractContextManager[_Value]) -> None:
        self._standard = standard

    def __enter__(self) -> _Value:
        return self._standard.__enter__()

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> bool | None:
        try:
            return self._standard.__exit__(kind, error, traceback)
        except AttributeError as refusal:
            if error is None or "__traceback__" not in str(refusal):
                raise
            BaseException.with_traceback(error, traceback)
            return False
