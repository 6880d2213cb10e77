"""A compiler, such as `iree-compile`, takes no pipeline, but can write MLIR's own reproducer.

Its whole pipeline names passes that its opt tool lacks, so we ask for the local reproducer.
"""

import logging
import os
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Any

from repro.backends.tool.command_line import CommandLine, Recorder
from repro.backends.tool.program import Program, environment
from repro.display import shorten
from repro.errors import ReproError
from repro.reproducer.failure.diagnose import diagnose_death
from repro.reproducer.failure.model import Failure
from repro.reproducer.failure.tool_output import Transcript
from repro.reproducer.model import ReproducerFile
from repro.reproducer.reading import parse_reproducer
from repro.system.death import Death
from repro.system.spawn import spawn
from repro.system.watchdog import Watchdog

REPRODUCER_FLAG = "--mlir-pass-pipeline-crash-reproducer"

_LOCAL = ("--mlir-pass-pipeline-local-reproducer", "--mlir-disable-threading")
_SECONDS_TO_WRITE = 20

_log = logging.getLogger("repro")


def record_compiler(program: Program, timeout: float) -> tuple[ReproducerFile, Failure]:
    """The file, and the failure to report. The file records one only if the opt tool fails too."""
    text, failure = _local_reproducer(program, timeout)
    file = parse_reproducer(text, f"the reproducer of {program.name}")
    if (tool := _opt_tool_of(program)) is None:
        _log.warning("found no opt tool beside %s, so the file was not replayed", program.name)
        return file, failure
    line = CommandLine(runs_reproducer=True)
    line.allows_unregistered = any("allow-unregistered-dialect" in w for w in program.words)
    try:
        recorded = Recorder(tool, line, timeout).record(text.encode(), file.name)
    except ReproError as error:
        _log.warning("the file does not replay: %s", error)
        return file, failure
    if recorded.failure is None:
        _log.warning("%s does not fail on the file; it may need flags of %s", tool, program.name)
    return recorded, recorded.failure or failure


def _local_reproducer(program: Program, timeout: float) -> tuple[str, Failure]:
    said, hang = Transcript(), None
    with Watchdog() as watchdog:
        path = Path(watchdog.make_scratch(), "local.mlir")
        # Of a flag that is given twice, the last one counts.
        ours = [f"{REPRODUCER_FLAG}={path}", *_LOCAL]
        if (words := without_output(program.words[1:])) != program.words[1:]:
            words += ["-o", str(path.with_name("output"))]  # It may refuse to run without one.
        command = [program.path, *words, *ours]
        streams: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with spawn(command, watchdog, own_group=True, env=environment(), **streams) as compiler:
            try:
                _, errors = compiler.communicate(timeout=timeout)
            except subprocess.TimeoutExpired:
                hang = diagnose_death(None, None, Death(timed_out=True), timeout).failure
                # MLIR takes this signal for a crash of the running pass, and writes the file.
                os.killpg(compiler.pid, signal.SIGABRT)
                try:
                    _, errors = compiler.communicate(timeout=_SECONDS_TO_WRITE)
                except subprocess.TimeoutExpired:
                    raise ReproError(f"{program.name} hangs, and writes no reproducer") from None
        said.feed(errors)
        said.feed(b"")
        if not compiler.returncode:
            raise ReproError(
                f"on one thread the command succeeds, and {program.name} writes a reproducer only "
                "if a pass fails"
            )
        if not path.exists():
            ending = "hangs" if hang else f"ended with {said.death(compiler.returncode)}"
            raise ReproError(
                f"{program.name} {ending} outside its passes, so it wrote no reproducer"
                + ("" if hang else f":\n{shorten(said.text(), lines=4)}")
            )
        return path.read_text(errors="replace"), hang or said.failure(compiler.returncode)


def without_output(words: list[str]) -> list[str]:
    """Without `-o FILE`, so that to make a reproducer overwrites nothing."""
    kept, rest = [], iter(words)
    for word in rest:
        if word in ("-o", "--o"):
            next(rest, None)
        elif not word.startswith(("-o=", "--o=")):
            kept.append(word)
    return kept


def _opt_tool_of(program: Program) -> str | None:
    """`iree-opt` for `iree-compile`, from the same folder."""
    folder, name = os.path.split(program.name)
    while name:
        tool = f"{name}-opt"
        if shutil.which(os.path.join(os.path.dirname(program.path), tool)):
            return os.path.join(folder, tool)
        name = name.rpartition("-")[0]
    return None
