"""Inside a process of the program: capture into the folder, and report each run to the spool."""

import faulthandler
import fcntl
import functools
import logging
import os
import threading
import time
from dataclasses import replace
from pathlib import Path

from repro.artifacts.dumper import ArtifactDumper
from repro.cli.run.exit_status import ExitWatcher
from repro.cli.run.spool import TIME_IS_UP, SavedFile, Spool
from repro.reproducer.writing import reproducer_text
from repro.run import events
from repro.run.capture.capture import CaptureBegan
from repro.run.capture.capture_all import capture_all
from repro.run.capture.destinations import standing_instruments
from repro.run.recording import ModuleSnapshot, RunView
from repro.system import origins
from repro.system.descriptors import Descriptor
from repro.system.files import write_atomically
from repro.system.guard import Guard
from repro.system.made_by import current_test, made_by


def start(spool_folder: str, exit_codes: list[object]) -> None:
    spool = Spool(spool_folder)
    order = spool.order()
    folder = Path(order.artifact_folder)
    origins.name_files_from(Path(order.working_folder))
    logging.getLogger("repro").addFilter(functools.partial(_divert_our_warnings, spool, folder))
    stack = _Stack(spool, bool(order.timeout))
    exit_watcher = ExitWatcher(spool, exit_codes)
    standing_instruments.append(lambda: _Reporter(spool, folder, stack, exit_watcher))
    dumper = ArtifactDumper(folder, max_count=order.max_count, max_bytes=order.max_bytes)
    capture_all(dumper, order.local, order.always, slower_than=order.slower_than)


def _divert_our_warnings(spool: Spool, folder: Path, record: logging.LogRecord) -> bool:
    """Keep warnings about our folder out of the program's output, for `repro run` to give."""
    for subject in record.args or ():
        if isinstance(subject, str | Path) and Path(subject).is_relative_to(folder):
            # `_Reporter` and the listing already say what is wrong with a reproducer.
            if Path(subject).suffix != ".mlir":
                with Guard("pass a warning on"):
                    spool.add_problem(record.getMessage())
            return False
    return True


class _Reporter:
    """The instrument that tells the spool how far one run has got, and what files it left."""

    def __init__(
        self, spool: Spool, folder: Path, stack: "_Stack", exit_watcher: ExitWatcher
    ) -> None:
        self._exit_watcher = exit_watcher
        self._spool, self._folder, self._stack = spool, folder, stack
        self._is_local = False
        self._before_step: ModuleSnapshot | None = None

    def observe(self, event: events.Event, run: RunView) -> None:
        with Guard("open the file for a stack"):
            self._stack.keep_open()
        match event:
            case events.RunBegan(pipeline):
                self._spooled = self._spool.new_run()
                self._made_by, self._test = made_by(), current_test()
                self._spooled.note(
                    needs_trust=pipeline.needs_trust, made_by=self._made_by, test=self._test
                )
            case CaptureBegan(target) if target.pending and self._is_ours(target.destination):
                self._is_local |= target.mode.local
                paths = str(target.pending.path), str(target.destination)
                self._spooled.note(captures=[(*paths, target.mode.local)])
            case events.StepBegan(step):
                if self._is_local:
                    with Guard("write the local reproducer ahead"):
                        self._write_local(step, run)
                self._spooled.note(pass_began_at=time.monotonic(), target=None)
            case events.AnchorEntered(description):
                self._spooled.note(target=description)
            case events.PassEnded(seconds):
                self._spooled.note(pass_began_at=None, seconds=[seconds])
            case events.NotStored(phrase):
                self._spooled.note(missing=[phrase])
            case events.RunEnded():
                self._spooled.path.unlink()
                self._spooled.local_path.unlink(missing_ok=True)
            case events.Saved(problem=str(problem)) if self._is_ours(Path(event.name)):
                self._spool.add_problem(f"could not write {event.name}: {problem}")
            case events.Saved(path=Path() as path) if self._is_ours(path):
                record = run.record()
                signature = record.failure.signature if record.failure else ""
                needs_trust = record.pipeline.needs_trust
                maker = os.getpid(), self._made_by, self._test
                self._spool.add_saved(
                    SavedFile(str(path.absolute()), needs_trust, signature, *maker)
                )
                if record.failure:
                    self._exit_watcher.watch()

    def _write_local(self, step: int, run: RunView) -> None:
        if (snapshot := run.snapshot()) is None:
            return
        # A snapshot keeps its text, so IR that a step left unchanged is not printed again.
        if self._before_step is None or not snapshot.same_as(self._before_step):
            self._before_step = snapshot
        file = replace(run.record().reproducer(self._before_step.ir(), local=True), pending=True)
        # Some file systems flush a file to the disk when it replaces another, which is slow.
        self._spooled.local_path.unlink(missing_ok=True)
        write_atomically(self._spooled.local_path, reproducer_text(file))
        self._spooled.note(local_step=step)

    def _is_ours(self, place: object) -> bool:
        """The program may have destinations of its own as well."""
        return isinstance(place, Path) and place.absolute().is_relative_to(self._folder)


class _Stack:
    """The file that `faulthandler` writes to. Its lock shows that this process lives."""

    def __init__(self, spool: Spool, may_time_out: bool) -> None:
        self._spool, self._may_time_out = spool, may_time_out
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
        if self._may_time_out:
            faulthandler.register(TIME_IS_UP, number, chain=True)

    def _reset_after_fork(self) -> None:
        self._opening = threading.RLock()
        if self._has_enabled:
            faulthandler.disable()
        self._has_enabled = False
