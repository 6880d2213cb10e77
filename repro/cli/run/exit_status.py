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
from collections.abc import Sequence

from repro.cli.run.spool import Spool
from repro.system.guard import Guard


class ExitWatcher:
    def __init__(self, spool: Spool, exit_codes: Sequence[object]) -> None:
        """`exit_codes` holds the argument of the latest call of `sys.exit`, if there was one."""
        self._spool, self._exit_codes = spool, exit_codes
        self._is_watching = False
        self._began_at = time.monotonic_ns()

    @property
    def process(self) -> str:
        """More than the PID, which a long test suite may see twice."""
        return f"{os.getpid()}-{self._began_at}"

    def watch(self) -> None:
        """Call this once a pass has failed."""
        if self._is_watching:
            return
        self._is_watching = True
        frame = sys._current_frames()[threading.main_thread().ident or 0]
        while frame.f_back is not None:
            frame = frame.f_back
        self._outermost_frame = frame
        atexit.register(self._report)

    def _report(self) -> None:
        with Guard("report the exit status"):
            # A worker of a pool, or of pytest-xdist, hands its errors on, and then exits with 0.
            pools = sys.modules.get("multiprocessing")
            is_worker = "xdist" in sys.modules or (pools and pools.parent_process())
            if not is_worker and self._is_status_zero():
                self._spool.add_clean_exit(self.process)

    def _is_status_zero(self) -> bool:
        frame = self._outermost_frame
        if opcode.opname[frame.f_code.co_code[frame.f_lasti]].startswith("RETURN_"):
            return True
        has_uncaught_error = hasattr(sys, "last_value")
        return not has_uncaught_error and any(code in (None, 0) for code in self._exit_codes)
