"""`repro profile`: where a reproducer's pipeline spends its time."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import product

from repro.backends.case import Case, Setup, parse_source
from repro.errors import ReproError
from repro.reproducer.reading import read_source
from repro.reproducer.writing import format_reproducer
from repro.system.files import PathLike, refuse_to_overwrite, write_output
from repro.triage.profile.measure import Profiler, compared, slowest_first
from repro.triage.profile.result import Profile, perfetto_trace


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
    case = Case.open(path, Setup.of(tool, load, trust, driver), timeout)
    theirs = None if against is None else _times_in(against, case, repeats)
    profiler = Profiler(case)
    result = profiler.measure(repeats)
    times = profiler.time_patterns(result)
    result = replace(result, hottest=profiler.hottest(result), patterns=slowest_first(times))
    if trace is not None:
        write_output(perfetto_trace(result, times), trace)
    if output is not None:
        local = profiler.local_reproducer(result.slowest_step if step is None else step)
        write_output(format_reproducer(local), output)
    return result if theirs is None else compared(result, theirs)


def _times_in(path: PathLike, case: Case, repeats: int) -> list[tuple[str, float]]:
    """Each step's name and seconds: from a saved profile, or measured on `case`'s backend."""
    content, name = source = read_source(path)
    if isinstance(content, bytes) or not re.match(r'\s*\{\s*"', content.skeleton):
        file = parse_source(source, case.backend)
        file.warn_of_gaps()
        measured = Profiler(case.with_file(file)).measure(repeats)
        return [(step.name, step.seconds) for step in measured.steps]
    text = str(content)
    try:
        return [(str(step["name"]), float(step["seconds"])) for step in json.loads(text)["steps"]]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise ReproError(f"{name} is not what `repro profile --json` writes") from None
