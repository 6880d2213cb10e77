"""Inside a process of the program: capture into the folder, and report each run to the spool."""

import faulthandler
import fcntl
import functools
import logging
import os
import pickle
from pathlib import Path

from repro.artifacts.dumper import ArtifactDumper
from repro.backends.any_program.spool import TIME_IS_UP, Order, Spool
from repro.backends.watcher import Relay
from repro.host_capture import capture_all
from repro.instruments.capture import CaptureBegan
from repro.instruments.destinations import standing_instruments
from repro.run.events import Event, RunBegan, RunEnded, Saved
from repro.run.instrument import RunView
from repro.system import origins

# Well above the numbers that a program is given, should it close ours and open files of its own.
_LEAST_STACK_DESCRIPTOR = 200

_enabled_in: list[int] = []
"""Where we have enabled `faulthandler`: this process, or those that it was forked from."""


@functools.cache
def start(spool_folder: str) -> None:
    spool = Spool(spool_folder)
    order = spool.order()
    origins.name_files_from(order.working_folder)
    # What we have to say, `repro run` says at the end: the program's output is to stay its own.
    for module in ("instruments", "artifacts"):
        logging.getLogger("repro").addFilter(functools.partial(_is_not_from, module))
    capture_all(ArtifactDumper(order.folder), local=order.local, always=order.always)
    standing_instruments.append(lambda: _Reporter(spool, order))


def _is_not_from(room: str, record: logging.LogRecord) -> bool:
    return Path(record.pathname).parent.name != room


class _Reporter:
    def __init__(self, spool: Spool, order: Order) -> None:
        self._spool, self._order = spool, order
        self._relay = Relay(self._send)

    def observe(self, event: Event, run: RunView) -> None:
        match event:
            case RunBegan():
                _leave_a_stack(self._spool, os.getpid(), bool(self._order.timeout))
                self._path = self._spool.new_run_path()
                self._report(event, run)
            case RunEnded():
                self._path.unlink()
            case Saved(path=path, problem=problem):
                if problem is not None:
                    self._spool.add_problem(f"could not write {event.name}: {problem}")
                elif path is not None and self._is_ours(path):
                    self._spool.add_saved(path)
            case CaptureBegan(destination=destination) if not self._is_ours(destination):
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


@functools.cache
def _leave_a_stack(spool: Spool, pid: int, may_time_out: bool) -> None:
    """Once in each process."""
    with spool.stack_path(pid).open("wb") as opened:
        stack = fcntl.fcntl(opened, fcntl.F_DUPFD_CLOEXEC, _LEAST_STACK_DESCRIPTOR)
    fcntl.lockf(stack, fcntl.LOCK_EX)
    # The program's own faulthandler, such as pytest's, must go on printing where it does.
    if not faulthandler.is_enabled() or _enabled_in:
        faulthandler.enable(stack)
        _enabled_in.append(pid)
    if may_time_out:
        faulthandler.register(TIME_IS_UP, stack, chain=True)
