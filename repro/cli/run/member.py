"""Inside a process of the program: what its captures share. This file imports no xDSL."""

import faulthandler
import fcntl
import functools
import os
import threading
from pathlib import Path

from repro.artifacts.dumper import ArtifactDumper
from repro.cli.run.exit_status import ExitWatcher
from repro.cli.run.spool import Spool
from repro.system import log, origins
from repro.system.descriptors import Descriptor
from repro.system.guard import Guard


class Member:
    """This process's part in `repro run`. A process makes only one."""

    def __init__(self, spool_folder: str) -> None:
        self.spool = spool = Spool(spool_folder)
        self.order = order = spool.order()
        self.folder = folder = Path(order.artifact_folder)
        origins.name_files_from(Path(order.working_folder))
        log.diversions.append(functools.partial(_divert_our_warnings, spool, folder))
        self.stack = _Stack(spool, order.stop_signal)
        self.exit_watcher = ExitWatcher(spool)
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
        os.register_at_fork(after_in_child=self._reset_after_fork)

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
