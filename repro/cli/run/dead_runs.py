"""Finish the pending files of the runs whose processes died under `repro run`."""

import os
import re
import signal
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from repro.cli.run.spool import SavedFile, Spool, SpooledRun
from repro.errors import ReproError, os_cause
from repro.reproducer.bytecode import with_trailer
from repro.reproducer.model import ReproducerFile
from repro.reproducer.reading import read_file
from repro.reproducer.writing import format_reproducer, reproducer_text
from repro.system.death import Death
from repro.system.files import write_atomically
from repro.system.origins import without_home

_FATAL_ERRORS = {
    "Segmentation": signal.SIGSEGV,
    "Aborted": signal.SIGABRT,
    "Bus": signal.SIGBUS,
    "Illegal": signal.SIGILL,
    "Floating": signal.SIGFPE,
}
"""By the first word that `faulthandler` has for each."""


class Progress(NamedTuple):
    """What it takes to finish a run's pending files, and those files do not say."""

    needs_trust: bool = False
    made_by: str = ""
    test: str | None = None
    tool: str | None = None
    """For a run in MLIR's Python bindings: their name for `--tool`."""
    captures: Sequence[tuple[str, str, bool]] = ()
    """For each: its pending file, its destination, and whether it is in local mode."""
    seconds: Sequence[float] = ()
    """Of each pass that has ended."""
    pass_began_at: float | None = None
    """By `time.monotonic`, while a pass is running."""
    target: str | None = None
    """The op that an anchored pass is running on."""
    missing: Sequence[str] = ()
    local_step: int | None = None
    """The step that the run's `.local` file is for."""

    @staticmethod
    def of(run: SpooledRun) -> "Progress":
        fields: dict[str, Any] = {}
        for note in run.notes():
            for name, value in note.items():
                fields[name] = fields.get(name, []) + value if isinstance(value, list) else value
        return Progress(**fields)


class _RunDeath(NamedTuple):
    """How and when the process of a run died."""

    death: Death
    at: float
    """By `time.monotonic`."""


def finish_dead_runs(
    spool: Spool,
    stopped_at: Mapping[SpooledRun, float] = {},
    waited_for: Mapping[int, Death] = {},
    ended_at: float = 0.0,
) -> None:
    """`stopped_at` has the runs whose processes were stopped for taking too long, and when.

    `waited_for` has, by PID, the endings that we saw ourselves, at the time `ended_at`.
    """
    seen = {pid: _RunDeath(death, ended_at) for pid, death in waited_for.items()}
    runs = [run for run in spool.runs() if not spool.is_alive(run.pid)]
    for run in runs:
        stack, progress = spool.stack_path(run.pid), Progress.of(run)
        died: _RunDeath | None
        if run in stopped_at:
            death = Death(timed_out=True, stack=stack.read_text(errors="replace"))
            died = _RunDeath(death, stopped_at[run])
        elif [other.pid for other in runs].count(run.pid) > 1:
            died = None  # Any of its threads may have been the cause.
        else:
            died = _crash(stack, seen.get(run.pid))
            if died is None and progress.tool:
                died = seen.get(run.pid)  # A replay with a tool compares no Python stack.
        _finish(run, progress, died, spool)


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


def _finish(run: SpooledRun, progress: Progress, died: _RunDeath | None, spool: Spool) -> None:
    """Turn the run's pending files into reproducers. If `died` is unknown, they stay pending."""
    for pending, destination, is_local in progress.captures:
        signature = None
        # A watcher inside the program, such as that of repro-opt, may have finished it already.
        if died is not None and os.path.exists(pending):
            try:
                local = run.local_path if is_local else None
                file = _with_death(Path(pending), local, progress, died, spool.order().timeout)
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


def _write_with_tool(file: ReproducerFile, pending: Path, destination: Path, tool: str) -> None:
    """The bindings print the pending file's bytecode. If they need `--driver` for it, it stays."""
    from repro.backends.tool.backend import ToolBackend
    from repro.backends.tool.program import Program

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
    pending: Path,
    local_path: Path | None,
    progress: Progress,
    died: _RunDeath,
    timeout: float | None,
) -> ReproducerFile:
    """In local mode, `local_path` is the pending file of the step that was running."""
    # Imported only now, as it brings in xDSL.
    from repro.reproducer.failure.diagnose import diagnose_death

    file = read_file(pending)
    assert file.failure is not None, "a pending file reads as a death in its last step"
    step, pass_name, seconds = file.failure.step, file.failure.pass_name, list(progress.seconds)
    if progress.pass_began_at is not None:
        seconds.append(max(0.0, died.at - progress.pass_began_at))
    if local_path and step is not None and step == progress.local_step:
        # Only the whole run's file has the decisions that the step made.
        pipeline = file.pipeline.with_steps(file.pipeline.steps[step])
        local = read_file(local_path).with_inner_origins(file.inner_origins)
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
