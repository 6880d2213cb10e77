"""The one guard around the work of capture, so that no fault in it reaches the host."""

import logging
from types import TracebackType

_log = logging.getLogger("repro")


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
        try:  # noqa: SIM105, as `suppress` needs stack, and the host may be out of that.
            _log.debug("cannot %s", self._action, exc_info=error)
        except Exception:
            pass
        return True
