"""Inside a process of the program: capture into the folder, and report each run to the spool."""

import faulthandler
import fcntl
import functools
import logging
import os
import pickle
import threading
from pathlib import Path

from repro.artifacts.dumper import ArtifactDumper
from repro.backends.relay import Relay
from repro.cli.run.spool import TIME_IS_UP, Order, Spool
from repro.run.capture.capture import CaptureBegan
from repro.run.capture.capture_all import capture_all
from repro.run.capture.destinations import standing_instruments
from repro.run.events import Event, RunBegan, RunEnded, Saved
from repro.run.recording import RunView
from repro.system import origins
from repro.system.descriptors import Descriptor
from repro.system.guard import Guard


def start(spool_folder: str) -> None:
    spool = Spool(spool_folder)
    order = spool.order()
    origins.name_files_from(order.working_folder)
    # What we have to say, `repro run` says at the end: the program's output is to stay its own.
    for module in ("capture", "artifacts"):
        logging.getLogger("repro").addFilter(functools.partial(_is_not_from, module))
    stack = _Stack(spool, bool(order.timeout))
    standing_instruments.append(lambda: _Reporter(spool, order, stack))
    capture_all(ArtifactDumper(order.folder), local=order.local, always=order.always)


def _is_not_from(room: str, record: logging.LogRecord) -> bool:
    return Path(record.pathname).parent.name != room


class _Reporter:
    def __init__(self, spool: Spool, order: Order, stack: "_Stack") -> None:
        self._spool, self._order, self._stack = spool, order, stack
        self._relay = Relay(self._send)

    def observe(self, event: Event, run: RunView) -> None:
        with Guard("open the file for a stack"):
            self._stack.keep_open()
        match event:
            case RunBegan(pipeline=pipeline):
                self._needs_trust = pipeline.needs_trust
                self._path = self._spool.new_run_path()
                self._report(event, run)
            case RunEnded():
                self._path.unlink()
            case Saved(path=path, problem=problem):
                if problem is not None:
                    self._spool.add_problem(f"could not write {event.name}: {problem}")
                elif path is not None and self._is_ours(path):
                    self._spool.add_saved(path, self._needs_trust)
            case CaptureBegan(target) if not self._is_ours(target.destination):
                pass
            case _:
                self._report(event, run)

    def _report(self, event: Event, run: RunView) -> None:
        # The pending file has the input already, so IR is sent only for local mode.
        self._relay.observe(event, run) if self._order.local else self._send(event)

    def _send(self, message: object) -> None:
        with self._path.open("ab") as stream:
            pickle.dump(message, stream)

    def _is_ours(self, place: object) -> bool:
        """The program may have destinations of its own as well."""
        return isinstance(place, Path) and place.absolute().is_relative_to(self._order.folder)


class _Stack:
    """The file that `faulthandler` writes to here. Its lock shows that this process lives."""

    def __init__(self, spool: Spool, may_time_out: bool) -> None:
        self._spool, self._may_time_out = spool, may_time_out
        self._file: Descriptor | None = None
        self._has_enabled = False
        self._opening = threading.RLock()
        os.register_at_fork(after_in_child=self._leave_to_the_parent)

    def keep_open(self) -> None:
        """The program may have forked, or closed the file, since the last call."""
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

    def _leave_to_the_parent(self) -> None:
        self._opening = threading.RLock()
        if self._has_enabled:
            faulthandler.disable()
        self._has_enabled = False
