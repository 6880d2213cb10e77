"""`repro profile`: where a reproducer's pipeline spends its time."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import product

from repro.backends.case import Setup
from repro.backends.tool.backend import ToolBackend
from repro.backends.tool.steps import ToolSteps
from repro.backends.xdsl.backend import XdslBackend
from repro.errors import ReproError
from repro.reproducer.model import ReproducerFile
from repro.reproducer.reading import parse_reproducer, read_text
from repro.system.files import PathLike, refuse_to_overwrite, write_output
from repro.triage.profile.measure import Profile, Profiler, compared, slowest_first
from repro.triage.profile.text import perfetto_trace


def profile(
    path: PathLike,
    *,
    repeats: int = 3,
    against: PathLike | None = None,
    trace: PathLike | None = None,
    step: int | None = None,
    output: PathLike | None = None,
    tool: PathLike | None = None,
    driver: str | None = None,
    load: Iterable[PathLike] = (),
    trust: bool = False,
    timeout: float | None = None,
) -> Profile:
    """`against` is another reproducer, or a saved `to_json`. `trace` is written for Perfetto.

    `output` receives the local reproducer of `step`, an index from 0, or of the slowest step.
    """
    if repeats < 1:
        raise ReproError("repeats must be at least 1")
    if step is not None and output is None:
        raise ReproError("a step was chosen, but no file to write its reproducer to")
    for source, written in product(filter(None, (path, against)), filter(None, (trace, output))):
        refuse_to_overwrite(source, written)
    setup = Setup.of(tool, load, trust, driver)
    backend = setup.tool_backend() or setup.xdsl_backend()
    theirs = None if against is None else _read_other(against, backend, repeats, timeout)
    profiler = _profiler(parse_reproducer(*setup.read_text(path)), backend, timeout)
    result, times = profiler.measure(repeats), []
    if isinstance(profiler, Profiler):
        times = profiler.time_patterns(result)
        result = replace(result, hottest=profiler.hottest(result), patterns=slowest_first(times))
    if trace is not None:
        write_output(perfetto_trace(result, times), trace)
    if output is not None:
        write_output(profiler.reproducer(result.slowest_step if step is None else step), output)
    return result if theirs is None else compared(result, theirs)


def _profiler(
    file: ReproducerFile, backend: ToolBackend | XdslBackend, timeout: float | None
) -> Profiler | ToolSteps:
    if isinstance(backend, XdslBackend):
        return Profiler(file, backend, timeout)
    file.warn_of_gaps()
    return ToolSteps(file, backend, timeout)


def _read_other(
    path: PathLike, backend: ToolBackend | XdslBackend, repeats: int, timeout: float | None
) -> list[tuple[str, float]]:
    text, name = read_text(path)
    if not re.match(r'\s*\{\s*"', text):
        measured = _profiler(parse_reproducer(text, name), backend, timeout).measure(repeats)
        return [(step.name, step.seconds) for step in measured.steps]
    try:
        return [(str(step["name"]), float(step["seconds"])) for step in json.loads(text)["steps"]]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise ReproError(f"{name} is not what `repro profile --json` writes") from None
