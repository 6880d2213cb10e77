"""Inside a process of the program: tell the spool if this process exits with status 0.

`repro run` waits only for the program, not for the processes that the program starts, and Python
does not tell an `atexit` function the status. So this works it out, and says nothing if in doubt.
"""

import atexit
import opcode
import os
import sys
import threading
import time
from types import FrameType

from repro.cli.run.spool import Spool
from repro.system.guard import Guard


class ExitWatcher:
    """Judges by the instruction at which the main thread's outermost frame has stopped.

    So if a function catches the `SystemExit` of `sys.exit(0)` and raises one of its own, the status
    is still taken for 0.
    """

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._began_at = time.monotonic_ns()
        self._outermost: FrameType | None = None
        self._clean_exit_at: int | None = None
        """That frame's instruction during the latest call of `sys.exit`, if it asked for 0."""

    @property
    def process(self) -> str:
        """More than the PID, which a long test suite may see twice."""
        return f"{os.getpid()}-{self._began_at}"

    def watch(self) -> None:
        """Call this each time that a pass fails."""
        self._clean_exit_at = None
        frame = sys._current_frames().get(threading.main_thread().ident or 0)
        while frame is not None and frame.f_back is not None:
            frame = frame.f_back
        # After the program's last line, the main thread runs Python's own clean-up instead.
        is_the_programs = frame and frame.f_code.co_name in ("<module>", "_run_module_as_main")
        if frame and is_the_programs and self._outermost is None:
            self._outermost = frame
            atexit.register(self._report, frame)

    def note_exit(self, code: object) -> None:
        """The program calls `sys.exit`. In another thread, that ends only the thread."""
        if self._outermost is not None and threading.current_thread() is threading.main_thread():
            is_zero = code is None or (isinstance(code, int) and code == 0)
            self._clean_exit_at = self._outermost.f_lasti if is_zero else None

    def _report(self, frame: FrameType) -> None:
        with Guard("report the exit status"):
            # A worker of a pool, or of pytest-xdist, hands its errors on, and then exits with 0.
            pools = sys.modules.get("multiprocessing")
            is_worker = "xdist" in sys.modules or (pools and pools.parent_process())
            has_returned = opcode.opname[frame.f_code.co_code[frame.f_lasti]].startswith("RETURN_")
            # Python sets `last_value` when an exception ends the program.
            has_exited = frame.f_lasti == self._clean_exit_at and not hasattr(sys, "last_value")
            if not is_worker and (has_returned or has_exited):
                self._spool.add_clean_exit(self.process)
