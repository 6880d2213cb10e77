"""Inside a process of the program: what its captures share. This file imports no xDSL."""

import atexit
import faulthandler
import fcntl
import functools
import opcode
import os
import sys
import threading
import time
from pathlib import Path
from types import FrameType

from repro.artifacts.dumper import ArtifactDumper
from repro.cli.run.spool import Spool
from repro.system import origins
from repro.system.descriptors import Descriptor, after_fork
from repro.system.guard import Guard, diversions


class Member:
    """This process's part in `repro run`. A process makes only one."""

    def __init__(self, spool_folder: str) -> None:
        self.spool = spool = Spool(spool_folder)
        self.order = order = spool.order()
        self.folder = folder = Path(order.artifact_folder)
        origins.name_files_from(Path(order.working_folder))
        diversions.append(functools.partial(_divert_our_warnings, spool, folder))
        self.stack = _Stack(spool, order.stop_signal)
        self.exit_watcher = _ExitWatcher(spool)
        self.dumper = ArtifactDumper(folder, max_count=order.max_count, max_bytes=order.max_bytes)

    def is_ours(self, place: object) -> bool:
        """The program may have destinations of its own as well."""
        return isinstance(place, Path) and place.absolute().is_relative_to(self.folder)


def _divert_our_warnings(
    spool: Spool, folder: Path, message: str, args: tuple[object, ...]
) -> bool:
    """Keep warnings about our folder out of the program's output, for `repro run` to give."""
    for subject in args:
        if isinstance(subject, str | Path) and Path(subject).is_relative_to(folder):
            # The reports of runs and the listing already say what is wrong with a reproducer.
            if Path(subject).suffix != ".mlir":
                with Guard("pass a warning on"):
                    spool.add_problem(message % args)
            return True
    return False


class _Stack:
    """The file that `faulthandler` writes to. Its lock shows that this process lives."""

    def __init__(self, spool: Spool, stop_signal: int | None) -> None:
        self._spool, self._stop_signal = spool, stop_signal
        self._file: Descriptor | None = None
        self._has_enabled = False
        self._opening = threading.RLock()
        after_fork(self._reset_after_fork)

    def keep_open(self) -> None:
        """Open the file again if the program has forked, or closed it, since the last call."""
        with self._opening:
            if self._file is None or not self._file.is_ours:
                self._open()

    def _open(self) -> None:
        path = self._spool.stack_path(os.getpid())
        self._file = Descriptor(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600))
        fcntl.lockf(number := self._file.fileno(), fcntl.LOCK_EX)
        # The program's own faulthandler, such as pytest's, must go on printing where it does.
        if self._has_enabled or not faulthandler.is_enabled():
            faulthandler.enable(number)
            self._has_enabled = True
        if self._stop_signal:
            faulthandler.register(self._stop_signal, number, chain=True)

    def _reset_after_fork(self) -> None:
        self._opening = threading.RLock()
        if self._has_enabled:
            faulthandler.disable()
        self._has_enabled = False


class _ExitWatcher:
    """Tells the spool if this process exits with status 0, and says nothing if in doubt.

    `repro run` waits only for the program, not for the processes that the program starts, and
    Python does not tell an `atexit` function the status. So this judges by the instruction at which
    the main thread's outermost frame has stopped. If a function catches the `SystemExit` of
    `sys.exit(0)` and raises one of its own, the status is still taken for 0.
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
