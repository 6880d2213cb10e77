"""Run the program with our `sitecustomize` on its path, and finish the runs that die in it."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.util import cache_from_source
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import repro
from repro.cli.run import import_hooks, sitecustomize
from repro.cli.run.spool import Order, SavedFile, Spool, SpooledRun
from repro.errors import ReproError
from repro.system.death import Death
from repro.system.files import os_cause, write_atomically
from repro.system.origins import without_home
from repro.system.signals import SignalRelay
from repro.system.spawn import spawn
from repro.system.watchdog import Watchdog

if TYPE_CHECKING:
    from repro.reproducer.model import ReproducerFile

_TIME_IS_UP = signal.SIGVTALRM
"""Stops a process for `--timeout`. Hardly any program uses it, and it leaves no core dump."""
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


class ProgramResult(NamedTuple):
    ending: Death
    files: list[SavedFile]
    """Those to list."""
    expected: int
    """How many more there are, of failures that a test or a process expected."""
    problems: list[str]


class _RunDeath(NamedTuple):
    """How and when the process of a run died."""

    death: Death
    at: float
    """By `time.monotonic`."""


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
        timed_out = any(run.pid == program.pid for run in stopped_at)
        ending = Death.of(program.returncode, timed_out=timed_out)
        try:
            finish_dead_runs(spool, stopped_at, {program.pid: _RunDeath(ending, time.monotonic())})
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


def finish_dead_runs(
    spool: Spool,
    stopped_at: Mapping[SpooledRun, float] = {},
    waited_for: Mapping[int, _RunDeath] = {},
) -> None:
    """`stopped_at` is from `_wait`. `waited_for` has, by PID, the endings that we saw ourselves."""
    runs = [run for run in spool.runs() if not spool.is_alive(run.pid)]
    for run in runs:
        stack = spool.stack_path(run.pid)
        if run in stopped_at:
            death = Death(timed_out=True, stack=stack.read_text(errors="replace"))
            _finish(run, _RunDeath(death, stopped_at[run]), spool)
        elif [other.pid for other in runs].count(run.pid) > 1:
            _finish(run, None, spool)  # Any of its threads may have been the cause.
        else:
            died = _crash(stack, waited_for.get(run.pid))
            if died is None and run.progress().tool:
                died = waited_for.get(run.pid)  # A replay with a tool compares no Python stack.
            _finish(run, died, spool)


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


def _crash(stack_path: Path, program: _RunDeath | None) -> _RunDeath | None:
    """How a process died, by its stack file or, if it is the program, by its exit status.

    None if too little is known for a signature that a replay would match.
    """
    stack = stack_path.read_text(errors="replace")
    fatal = re.search(r"^Fatal Python error: (\w+)", stack, re.MULTILINE)
    if fatal and fatal[1] in _FATAL_ERRORS:
        # The program may have gone on for long after this process wrote its stack and died.
        age = time.time() - stack_path.stat().st_mtime
        death = Death(signal_number=_FATAL_ERRORS[fatal[1]], stack=stack)
        return _RunDeath(death, time.monotonic() - age)
    lacks_stack = program and program.death.signal_number in _FATAL_ERRORS.values()
    return None if lacks_stack else program


def _finish(run: SpooledRun, died: _RunDeath | None, spool: Spool) -> None:
    """Turn the run's pending files into reproducers. If `died` is unknown, they stay pending."""
    # Here and below, imports wait until they are needed, as they bring in xDSL.
    from repro.reproducer.writing import reproducer_text

    progress = run.progress()
    for pending, destination, is_local in progress.captures:
        signature = None
        # A watcher inside the program, such as that of repro-opt, may have finished it already.
        if died is not None and os.path.exists(pending):
            try:
                file = _with_death(Path(pending), run, died, is_local, spool.order().timeout)
                if progress.tool:
                    _write_with_tool(file, Path(pending), Path(destination), progress.tool)
                else:
                    write_atomically(Path(destination), reproducer_text(file))
                os.unlink(pending)
                signature = file.failure.signature if file.failure else None
            except (ReproError, OSError) as error:
                spool.add_problem(f"could not finish {pending}: {os_cause(error)}")
        for path in (pending, destination):
            origin = None, progress.made_by, progress.test, run.began_at
            spool.add_saved(SavedFile(path, progress.needs_trust, signature, *origin))


def _write_with_tool(file: "ReproducerFile", pending: Path, destination: Path, tool: str) -> None:
    """The bindings print the pending file's bytecode. If they need `--driver` for it, it stays."""
    from repro.backends.tool.backend import ToolBackend
    from repro.backends.tool.program import Program
    from repro.reproducer.bytecode import with_trailer
    from repro.reproducer.writing import format_reproducer

    bytecode = pending.read_bytes()
    trailer = format_reproducer(replace(file, ir=replace(file.ir, source=""))).lstrip()
    try:
        backend = ToolBackend(Program([tool], trust=True))
        ir = replace(file.ir, source=backend.text_of_bytecode(bytecode, str(pending)))
        data = format_reproducer(backend.signed(replace(file, ir=ir))).encode()
    except ReproError:
        data = with_trailer(bytecode, f"\n{trailer}")
    write_atomically(destination, data)


def _with_death(
    pending: Path, run: SpooledRun, died: _RunDeath, is_local: bool, timeout: float | None
) -> "ReproducerFile":
    from repro.reproducer.failure.diagnose import diagnose_death
    from repro.reproducer.reading import read_file

    file, progress = read_file(pending), run.progress()
    assert file.failure is not None, "a pending file reads as a death in its last step"
    step, pass_name, seconds = file.failure.step, file.failure.pass_name, list(progress.seconds)
    if progress.pass_began_at is not None:
        seconds.append(max(0.0, died.at - progress.pass_began_at))
    if is_local and step is not None and step == progress.local_step:
        # Only the whole run's file has the decisions that the step made.
        pipeline = file.pipeline.with_steps(file.pipeline.steps[step])
        local = read_file(run.local_path).with_inner_origins(file.inner_origins)
        file = replace(local, pipeline=pipeline, made_by=file.made_by)
        step, seconds = 0, seconds[step:]
    diagnosis = diagnose_death(step, pass_name, died.death, timeout)
    return replace(
        file,
        pending=False,
        failure=diagnosis.failure,
        failed_on=progress.target and without_home(progress.target),
        timeout=diagnosis.timeout,
        step_seconds=seconds,
        missing=list(dict.fromkeys([*file.missing, *map(without_home, progress.missing)])),
    )
