"""`repro bisect`: find the step that miscompiles."""

from collections.abc import Iterable

from repro.backends.setup import Setup
from repro.oracles.command import FailsCheck
from repro.reduce.bisection import Bisection, find_step
from repro.reproducer.reading import read_file
from repro.system.outputs import PathLike, refuse_to_overwrite


def bisect(
    path: PathLike,
    output: PathLike,
    *,
    check: str,
    driver: str | None = None,
    load: Iterable[PathLike] = (),
    trust: bool = False,
    timeout: float | None = None,
) -> Bisection:
    """Write the local reproducer of the first step after which the command `check` fails.

    Raises `ReproError` if there is no such step.
    """
    refuse_to_overwrite(path, output)
    file = read_file(path)
    file.warn_of_gaps()
    backend = Setup.of(None, load, trust, driver).xdsl_backend()
    return find_step(file, backend, FailsCheck(check), output, timeout)
