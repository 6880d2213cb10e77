"""`repro replay`: does the file still fail as it records?"""

from collections.abc import Iterable
from dataclasses import replace

from repro.backends.attempt import default_timeout
from repro.backends.case import Setup
from repro.backends.xdsl.blame import blame_invalid_ir
from repro.reduce.criteria import Replay, SameFailure, compare
from repro.reproducer.reading import parse_reproducer
from repro.system.files import PathLike


def replay(
    path: PathLike,
    *,
    tool: PathLike | None = None,
    driver: str | None = None,
    load: Iterable[PathLike] = (),
    trust: bool = False,
    timeout: float | None = None,
) -> Replay:
    """Raises `ReproError` if the file cannot be run here."""
    setup = Setup.of(tool, load, trust, driver)
    file = parse_reproducer(*setup.read_text(path))
    file.warn_of_gaps()
    backend = setup.backend()
    limit = timeout or default_timeout(file)
    outcome = SameFailure().try_in_child(backend, file, limit, is_asked=bool(timeout))
    result = compare(file, outcome.failure)
    notes = backend.notes(file, outcome.record) if outcome.record else []
    blame = outcome.record and outcome.record.blame
    blame = blame or blame_invalid_ir(file, backend, outcome.failure, limit)
    return replace(result, notes=(*notes, *result.notes), blame=blame)
