"""Run the program with our `sitecustomize` on its path, and speak for the runs that die in it."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from repro.cli.run.spool import TIME_IS_UP, Order, Spool, SpooledRun
from repro.errors import ReproError
from repro.system.death import Death
from repro.system.watchdog import Watchdog

_POLL_SECONDS = 0.1
_GRACE_SECONDS = 1.0
_FATAL_ERRORS = {
    "Segmentation": signal.SIGSEGV,
    "Aborted": signal.SIGABRT,
    "Bus": signal.SIGBUS,
    "Illegal": signal.SIGILL,
    "Floating": signal.SIGFPE,
}
"""By the first word that `faulthandler` has for each."""


class Ended(NamedTuple):
    program: Death
    reproducers: dict[Path, bool]
    """Each with whether its replay needs `--trust`."""
    problems: list[str]


def run_program(command: Sequence[str], order: Order) -> Ended:
    with contextlib.closing(Watchdog()) as watchdog:
        folder = watchdog.make_scratch()
        spool = Spool(folder)
        spool.write_order(order)
        shutil.copy(Path(__file__).with_name("sitecustomize.py"), folder)
        shutil.copy(Path(__file__).with_name("import_hooks.py"), f"{folder}/_repro_run_hooks.py")
        Path(folder, "package").symlink_to(Path(__file__).parents[2])
        search_path = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
        try:
            program = subprocess.Popen(
                command, env=os.environ | {"PYTHONPATH": search_path}, close_fds=False
            )
        except OSError as error:
            raise ReproError(f"cannot run '{command[0]}': {error.strerror}") from None
        watchdog.watch(program.pid)
        with _passing_signals_to(program):
            overdue = _wait(program, spool, order.timeout)
        watchdog.watch(None)
        timed_out = any(run.pid == program.pid for run in overdue)
        ending = Death.of(program.returncode, timed_out=timed_out)
        runs = [run for run in spool.runs() if not spool.is_alive(run.pid)]
        reproducers = spool.saved()
        for run in runs:
            is_alone = [other.pid for other in runs].count(run.pid) == 1
            known = ending if run.pid == program.pid else None
            death = _death_in(run, spool, known, is_overdue=run in overdue, is_alone=is_alone)
            reproducers |= _finish(run, death, order.timeout)
        return Ended(ending, reproducers, spool.problems())


@contextlib.contextmanager
def _passing_signals_to(program: subprocess.Popen[bytes]) -> Iterator[None]:
    def pass_on(number: int, _: object) -> None:
        # A terminal has sent its Ctrl-C to the program as well.
        if number != signal.SIGINT or not _is_in_the_foreground():
            program.send_signal(number)

    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    previous = {number: signal.signal(number, pass_on) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _is_in_the_foreground() -> bool:
    with contextlib.suppress(OSError), open("/dev/tty", "rb") as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def _wait(program: subprocess.Popen[bytes], spool: Spool, timeout: float | None) -> set[SpooledRun]:
    """Returns the runs whose processes were stopped for taking too long."""
    stopped_at: dict[SpooledRun, float] = {}
    while timeout is not None and program.poll() is None:
        for run in spool.runs():
            if (now := time.monotonic()) > run.began_at + timeout and spool.is_alive(run.pid):
                is_stuck = now > stopped_at.setdefault(run, now) + _GRACE_SECONDS
                with contextlib.suppress(ProcessLookupError):
                    os.kill(run.pid, signal.SIGKILL if is_stuck else TIME_IS_UP)
        with contextlib.suppress(subprocess.TimeoutExpired):
            program.wait(_POLL_SECONDS)
    program.wait()
    return set(stopped_at)


def _death_in(
    run: SpooledRun, spool: Spool, known: Death | None, *, is_overdue: bool, is_alone: bool
) -> Death | None:
    """None if too little is known for a signature that a replay would match."""
    stack = spool.stack_path(run.pid).read_text(errors="replace")
    if is_overdue:
        return Death(timed_out=True, stack=stack)
    if not is_alone:  # Any of its threads may have been the cause.
        return None
    fatal = re.search(r"^Fatal Python error: (\w+)", stack, re.MULTILINE)
    if fatal and fatal[1] in _FATAL_ERRORS:
        return Death(signal_number=_FATAL_ERRORS[fatal[1]], stack=stack)
    return known if known and known.signal_number not in _FATAL_ERRORS.values() else None


def _finish(run: SpooledRun, death: Death | None, timeout: float | None) -> dict[Path, bool]:
    """The files that the run leaves: pending ones, if it is not known how it died."""
    from repro.backends.relay import RunSoFar
    from repro.reproducer.reading import read_file
    from repro.run.events import RunBegan

    so_far, needs_trust = RunSoFar(), False
    for message in run.messages():
        so_far.receive(message)
        needs_trust |= isinstance(message, RunBegan) and message.pipeline.needs_trust
    files = []
    for capture in so_far.captures():
        # A watcher inside the program, such as that of repro-opt, may have finished it already.
        if capture.pending is not None and capture.pending.path.exists():
            if death is not None:
                if not capture.mode.local:
                    so_far.receive(read_file(capture.pending.path).ir)
                so_far.finish(death, timeout)
            files.append(capture.pending.path)
        files.append(Path(capture.name))
    return {file: needs_trust for file in files if file.exists()}
