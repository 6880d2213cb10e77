"""How a process ended that did not finish its work, and what it takes to learn that."""

import os
import signal
import threading
from typing import NamedTuple

STOP_SIGNALS = [
    number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")
]
"""Those that ask a process to stop. Windows has no SIGHUP."""

_TIMED_OUT = 124


class Death(NamedTuple):
    """An exit code or a signal, and whether we sent that signal because time ran out."""

    exit_code: int | None = None
    signal_number: int | None = None
    timed_out: bool = False
    stack: str = ""
    """What `faulthandler` wrote, if it had the chance."""

    @staticmethod
    def of(returncode: int, *, timed_out: bool = False, stack: str = "") -> "Death":
        """From a code as `subprocess` gives it: negative for a signal."""
        if returncode < 0:
            return Death(None, -returncode, timed_out, stack)
        return Death(returncode, None, timed_out, stack)

    @property
    def status(self) -> int:
        """For a command to exit with, as `timeout` and the shells do."""
        if self.timed_out:
            return _TIMED_OUT
        return 128 + self.signal_number if self.signal_number else self.exit_code or 0

    @property
    def was_asked_to_stop(self) -> bool:
        return not self.timed_out and self.signal_number in STOP_SIGNALS

    def __str__(self) -> str:
        if self.signal_number is None:
            return f"exit status {self.exit_code}"
        names = (known.name for known in signal.Signals if known == self.signal_number)
        return next(names, f"signal {self.signal_number}")


def can_fork() -> bool:
    return hasattr(os, "fork")


def stop_ignoring_sigchld() -> bool:
    """Returns whether SIGCHLD was ignored. Call it only in a process that is ours, not a host's.

    A process that ignores SIGCHLD, which it may inherit, cannot learn a child's exit status.
    """
    in_main_thread = threading.current_thread() is threading.main_thread()
    if can_fork() and in_main_thread and signal.getsignal(signal.SIGCHLD) is signal.SIG_IGN:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        return True
    return False
