"""Run the program with our `sitecustomize` on its path, and collect the files that it leaves."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Sequence
from importlib.util import cache_from_source
from pathlib import Path
from typing import NamedTuple

import repro
from repro.cli.run import import_hooks, sitecustomize
from repro.cli.run.spool import Order, SavedFile, Spool, SpooledRun
from repro.errors import ReproError, os_cause
from repro.system.death import Death
from repro.system.signals import SignalRelay
from repro.system.spawn import spawn
from repro.system.watchdog import Watchdog

_TIME_IS_UP = signal.SIGVTALRM
"""Stops a process for `--timeout`. Hardly any program uses it, and it leaves no core dump."""
_POLL_SECONDS = 0.1
_GRACE_SECONDS = 1.0


class ProgramResult(NamedTuple):
    ending: Death
    files: list[SavedFile]
    """Those to list."""
    expected: int
    """How many more there are, of failures that a test or a process expected."""
    problems: list[str]


def run_program(command: Sequence[str], order: Order) -> ProgramResult:
    """Once the program has started, this does not raise, as its status must not be lost."""
    with Watchdog() as watchdog:
        spool = prepare_spool(watchdog.make_scratch(), order)
        search_path = filter(None, [str(spool.folder), os.environ.get("PYTHONPATH")])
        env = os.environ | {"PYTHONPATH": os.pathsep.join(search_path)}
        with SignalRelay() as relay, contextlib.ExitStack() as running:
            try:
                program = running.enter_context(spawn(command, watchdog, env=env, close_fds=False))
            except OSError as error:
                raise ReproError(f"cannot run '{command[0]}': {error.strerror}") from None
            with relay.passing_on_to(program):
                stopped_at = _wait(program, spool, order.timeout)
        ended_at = time.monotonic()
        timed_out = any(run.pid == program.pid for run in stopped_at)
        ending = Death.of(program.returncode, timed_out=timed_out)
        try:
            if spool.runs():
                from repro.cli.run.dead_runs import finish_dead_runs

                finish_dead_runs(spool, stopped_at, {program.pid: ending}, ended_at)
            files = spool.saved()
            failures = [file for file in files if file.signature != ""]
            expected = set(failures) if ending.status == 0 else spool.expected(failures)
            listed = [file for file in files if file not in expected]
            return ProgramResult(ending, listed, len(expected), spool.problems())
        except Exception as error:
            return ProgramResult(ending, [], 0, [f"could not collect the files: {os_cause(error)}"])


def prepare_spool(folder: str, order: Order) -> Spool:
    """After this, each Python that has `folder` on its PYTHONPATH captures as `order` says."""
    spool = Spool(folder)
    spool.write_order(order._replace(stop_signal=_TIME_IS_UP if order.timeout else None))
    Path(folder, "__pycache__").mkdir(exist_ok=True)
    for module, name in (sitecustomize, "sitecustomize"), (import_hooks, sitecustomize.HOOKS):
        source = str(module.__file__)
        copy = shutil.copy2(source, f"{folder}/{name}.py")
        # With its bytecode, as under PYTHONDONTWRITEBYTECODE each process would compile it again.
        with contextlib.suppress(OSError):
            shutil.copy(cache_from_source(source), cache_from_source(copy))
    Path(folder, "package").symlink_to(Path(repro.__file__).parent)
    return spool


def _wait(
    program: subprocess.Popen[bytes], spool: Spool, timeout: float | None
) -> dict[SpooledRun, float]:
    """Returns the runs whose processes were stopped for taking too long, and when."""
    stopped_at: dict[SpooledRun, float] = {}
    while timeout is not None and program.poll() is None:
        for run in spool.runs():
            if (now := time.monotonic()) > run.began_at + timeout and spool.is_alive(run.pid):
                is_stuck = now > stopped_at.setdefault(run, now) + _GRACE_SECONDS
                with contextlib.suppress(OSError):
                    os.kill(run.pid, signal.SIGKILL if is_stuck else _TIME_IS_UP)
        with contextlib.suppress(subprocess.TimeoutExpired):
            program.wait(_POLL_SECONDS)
    program.wait()
    return stopped_at
