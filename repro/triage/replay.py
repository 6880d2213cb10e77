"""`repro replay`: does the file still fail as it records?"""

from collections.abc import Iterable
from dataclasses import replace

from repro.backends.case import Case, Setup
from repro.backends.replay import Replay, compare
from repro.system.files import PathLike


def replay(
    path: PathLike,
    *,
    tool: PathLike | None = None,
    runner: str | None = None,
    driver: str | None = None,
    load: Iterable[PathLike] = (),
    trust: bool = False,
    timeout: float | None = None,
) -> Replay:
    """Raises `ReproError` if the file cannot be run here."""
    case = Case.open(path, Setup.of(tool, load, trust, driver, runner), timeout, will_replay=True)
    record = case.replay()
    result = compare(case.file, record.failure)
    if result.verdict != "same" or result.recorded is None:
        case.file.warn_of_missing()
    notes = (*case.backend.notes(case.file, record), *result.notes)
    return replace(result, notes=notes, blame=case.blame(record))
