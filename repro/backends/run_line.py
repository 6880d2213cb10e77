"""The command for the RUN line of a test: the project's own tool, wherever that will do."""

import contextlib
import importlib.metadata
from pathlib import Path

from xdsl.passes import PassPipeline

from repro.compat.passes import PipelineTextError
from repro.errors import ReproError
from repro.pipeline.binding import as_pipeline
from repro.pipeline.driver import Driver
from repro.pipeline.model import EMITTER, Pipeline
from repro.reproducer.model import ReproducerFile
from repro.system.origins import portable_path


def test_command(file: ReproducerFile, bound: Pipeline, driver: Driver) -> list[str]:
    flags = ["--allow-unregistered-dialect"] * file.ir.allow_unregistered
    flags += ["--disable-verify"] * (not file.verify_each)
    if bound.steps and (last := bound.steps[-1]).name == EMITTER:
        flags += ["-t", vars(last.pass_)["target"]]
        bound = bound.with_steps(*bound.steps[:-1])
    program = _own_tool(driver) if driver.tool else None if file.load_flags() else ["xdsl-opt"]
    if file.is_miscompile:
        program, flags = None, [*flags, "--verify-results"]
    with contextlib.suppress(Exception, PipelineTextError):
        text = ",".join(str(step.pass_) for step in bound.steps)
        parsed = as_pipeline(PassPipeline.parse_spec(driver.passes, text))
        if program and parsed == bound and not (driver.tool and driver.loaded):
            return [*program, "%s", *["-p", text] * bool(text), *flags]
    if any(step.exact for step in bound.steps):
        raise ReproError("no RUN line can spell this pipeline's options; leave out --as-test")
    return ["repro-opt", "%s", *["-p", str(bound)] * bool(bound.steps), *file.load_flags(), *flags]


def _own_tool(driver: Driver) -> list[str] | None:
    """The installed script in the driver's module, or else that module if it can be run."""
    assert driver.home is not None
    if driver.requires_flags:
        return None
    modules = (driver.home.__name__, type(driver.tool).__module__)
    for script in importlib.metadata.entry_points(group="console_scripts"):
        if script.module in modules:
            return [script.name]
    file = driver.home.__file__
    if file is None or ".run()" not in Path(file).read_text(errors="replace"):
        return None
    if driver.home.__package__:
        return ["python", "-m", driver.home.__name__]
    return ["python", portable_path(file)]
