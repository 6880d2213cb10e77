"""A new reproducer from IR and a pipeline, with what this process knows of their code."""

import sys
from collections.abc import Iterable
from dataclasses import replace

from repro._version import __version__
from repro.compat.relied_on import xdsl_version
from repro.ir.text.model import IRText
from repro.pipeline.model import Pipeline
from repro.reproducer.model import ReproducerFile
from repro.system.guard import Guard, import_late
from repro.system.origins import without_home


def assemble(
    ir: IRText,
    pipeline: Pipeline,
    *,
    verify_each: bool,
    also_missing: Iterable[str] = (),
    inner_origins: Iterable[str] = (),
) -> ReproducerFile:
    """A new file that records no run yet."""
    phrases, project = list(ir.missing), ir.project
    if project.context_class and not (project.driver or project.context_maker):
        phrases.append(
            f"the state of its context, a {project.context_class}. If the passes need that, "
            "give --driver a function that builds one"
        )
    phrases += [phrase for step in pipeline.steps for phrase in step.missing]
    missing = list(dict.fromkeys(map(without_home, [*phrases, *also_missing])))
    file = ReproducerFile(ir, pipeline, verify_each, missing=missing, versions=current_versions())
    file = file.with_inner_origins(inner_origins)
    if project.driver is None and len(file.load_flags()) > 1:
        with Guard("find the modules that others import"):
            import_late("repro.pipeline.project.needed_code")
            from repro.pipeline.project.needed_code import imported_by_others

            needless = imported_by_others(project.load, tuple(file.origins()))
            file = replace(file, imported_anyway=list(needless))
    return file


def current_versions() -> dict[str, str]:
    xdsl = "unknown"
    with Guard("find xDSL's version"):  # That searches `sys.path`, which a pass may have changed.
        xdsl = xdsl_version()
    return {
        "python": ".".join(map(str, sys.version_info[:3])),
        "xdsl": xdsl,
        "xdsl_repro": __version__,
    }
