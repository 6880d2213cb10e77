"""The errors and warnings for a file that is run without a flag that it needs."""

import contextlib
import logging
from collections.abc import Iterator

from xdsl.context import Context

from repro.display import one_line, shell_command
from repro.errors import MissingCodeError, ReproError
from repro.pipeline.model import Pipeline, PipelineError
from repro.pipeline.project.driver import Driver, EmitPass
from repro.reproducer.advice import tool_advice
from repro.reproducer.model import ReproducerFile
from repro.system.origins import UNSAVED

_log = logging.getLogger("repro")


def refuse_without_tool(file: ReproducerFile) -> None:
    if file.needs_tool():
        raise ReproError(
            f"{file.name} records a run of an MLIR tool, for which xDSL's passes cannot stand in; "
            f"name it with --tool, as in: {tool_advice(file, file.name)}"
        )


@contextlib.contextmanager
def naming_all_flags(file: ReproducerFile, driver: Driver) -> Iterator[None]:
    """Make a `MissingCodeError` from the block list every missing flag, not just the first.

    If MLIR wrote a pipeline that xDSL cannot build, the error names the tool to use.
    """
    try:
        yield
    except MissingCodeError as error:
        if error.flags:
            loads = [f"--load={origin}" for origin in file.origins() if origin != UNSAVED]
            error.flags = _lacking(file.load_flags(), driver) or _lacking(
                [*loads, *error.flags], driver
            )
        raise
    except PipelineError as error:
        if not file.pipeline.from_mlir:
            raise
        raise PipelineError(f"{error}\nRun it with: {tool_advice(file, file.name)}") from None


def require_targets(file: ReproducerFile, bound: Pipeline, driver: Driver) -> None:
    """Raise if the driver lacks an output target, which would look like a failure of its step."""
    for target in (step.pass_.target for step in bound.steps if isinstance(step.pass_, EmitPass)):
        if not driver.has_target(str(target)):
            if flags := _lacking(file.load_flags(), driver):
                raise MissingCodeError(f"the target '{target}'", "", flags)
            raise ReproError(f"unknown target '{target}': --driver adds those of your project")


def warn_of_another_driver(file: ReproducerFile, driver: Driver) -> None:
    """Warn if the file was recorded with a driver or context that this run lacks."""
    project, flags = file.ir.project, _lacking(file.load_flags(), driver)
    if project.context_class and type(driver.ctx) is Context:
        recorded = f"in a context of the class {project.context_class}"
    elif project.driver and driver.name is None:
        recorded = f"with the driver {project.driver}"
    else:
        return
    _log.warning(
        "%s was recorded %s, which its passes may need: add %s",
        *(file.name, one_line(recorded), shell_command(flags)),
        extra={"flags": flags},
    )


def _lacking(flags: list[str], driver: Driver) -> list[str]:
    """Those of `flags` that the user has not given."""
    given = {f"--load={source}" for source in driver.loaded}
    return [
        flag
        for flag in dict.fromkeys(flags)
        if flag not in given and not (driver.name and flag.startswith("--driver="))
    ]
