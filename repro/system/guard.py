"""Keep our faults away from the host program, and leave the host's own errors as they are."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from types import TracebackType
from typing import Any, Generic, ParamSpec, TypeVar

_Parameters = ParamSpec("_Parameters")
_Value = TypeVar("_Value")


class Guard:
    """Logs an `Exception` from its block, and carries on after it.

    Anything else, such as `KeyboardInterrupt`, is the host's request to stop, and goes on.
    """

    def __init__(self, action: str) -> None:
        self._action = action

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, _: object, error: BaseException | None, traceback: TracebackType | None
    ) -> bool:
        if not isinstance(error, Exception):
            return False
        try:  # Not `suppress`, which needs stack, as the host may be out of that.
            # A program that has not imported `logging` has not asked for debug messages.
            if logging := sys.modules.get("logging"):
                logging.getLogger("repro").debug("cannot %s", self._action, exc_info=error)
        except Exception:
            pass
        return True


def context_manager(
    generator: Callable[_Parameters, Iterator[_Value]],
) -> Callable[_Parameters, AbstractContextManager[_Value]]:
    """`contextlib.contextmanager`, for a block that may raise the host's errors.

    The standard one assigns to `__traceback__` of an error that passes through it. A frozen
    dataclass refuses that, and the refusal would hide the host's error.
    """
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
