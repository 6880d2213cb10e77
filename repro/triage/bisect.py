"""`repro bisect`: find the step that miscompiles."""

from collections.abc import Iterable

from repro.backends.setup import Setup
from repro.errors import ReproError
from repro.oracles.command import FailsCheck
from repro.oracles.function import FunctionFails, UsersFunction
from repro.reduce.bisection import Bisection, find_step
from repro.reduce.miscompile_bisection import find_miscompile
from repro.reduce.tool_bisection import find_tool_step
from repro.reproducer.reading import parse_reproducer
from repro.system.outputs import PathLike, refuse_to_overwrite


def bisect(
    path: PathLike,
    output: PathLike,
    *,
    check: str | UsersFunction | None = None,
    tool: PathLike | None = None,
    driver: str | None = None,
    load: Iterable[PathLike] = (),
    trust: bool = False,
    timeout: float | None = None,
) -> Bisection:
    """Write the local reproducer of the first step after which `check` fails.

    With no `check`, it is the first that changes what a function does.
    Raises `ReproError` if there is no such step.
    """
    refuse_to_overwrite(path, output)
    setup = Setup.of(tool, load, trust, driver)
    file = parse_reproducer(*setup.read_text(path))
    file.warn_of_gaps()
    if (outside := setup.tool_backend()) is not None:
        if not isinstance(check, str):
            raise ReproError("with an outside tool, bisect needs a command to --check the IR with")
        return find_tool_step(file, outside, FailsCheck(check), output, timeout)
    backend = setup.xdsl_backend()
    if check is None:
        return find_miscompile(file, backend, output, timeout)
    oracle = FunctionFails(check) if callable(check) else FailsCheck(check)
    return find_step(file, backend, oracle, output, timeout)
