"""Find pass classes by name."""

from collections.abc import Callable, Mapping

from xdsl.passes import ModulePass

from repro.compat.contexts import installed_universe
from repro.compat.interpreted_passes import unguarded
from repro.display import suggestion
from repro.pipeline.fields import hyphenated, pass_name
from repro.pipeline.model import PipelineError, Step
from repro.system.origins import comes_from, imported_subclasses, is_from_xdsl, missing_code

PassFactories = Mapping[str, Callable[[], type[ModulePass]]]


def find_pass(step: Step, known: PassFactories | None, *, from_mlir: bool) -> type[ModulePass]:
    """Look in `known`; with None, among the installed passes and then all imported ones.

    A pass whose origin is recorded is also found if its module has been imported.
    """
    factories = installed_universe().all_passes if known is None else known
    wanted = hyphenated(step.name)
    factory = factories.get(step.name) or next(
        (factory for name, factory in factories.items() if hyphenated(name) == wanted), None
    )
    try:
        registered = factory() if factory else None
    except (Exception, SystemExit) as error:
        cause = f"{type(error).__name__}: {error}"
        raise PipelineError(f"cannot import the pass '{step.name}': {cause}") from error
    if registered and (step.origin is None or comes_from(registered, step.origin)):
        return registered
    imported: list[type[ModulePass]] = [
        cls
        for cls in imported_subclasses(ModulePass)
        if hyphenated(pass_name(cls)) == wanted
        and (step.origin or "name" in vars(cls))
        and not _is_private(cls)
    ]
    if step.origin is not None:
        if same := [cls for cls in imported if comes_from(cls, step.origin)]:
            return same[-1]
        if step.origin.startswith("repro.") and not step.origin.startswith("repro.py"):
            raise PipelineError(f"a file cannot name '{step.name}', which is private to xdsl-repro")
        # xDSL's pass of the same name is not the one that ran.
        if registered and not is_from_xdsl(registered):
            return registered
        raise missing_code(f"the pass '{step.name}'", step.origin)
    if known is None and imported:
        places = sorted({f"{cls.__module__}.{cls.__qualname__}" for cls in imported})
        if len(places) == 1:
            return imported[-1]
        raise PipelineError(f"'{step.name}' could be any of {', '.join(places)}", step.place)
    raise PipelineError(_why_unknown(step.name, factories, from_mlir), step.place)


def _is_private(cls: type[ModulePass]) -> bool:
    return cls.__module__.startswith("repro.") or unguarded(cls) is not cls


def _why_unknown(name: str, factories: PassFactories, from_mlir: bool) -> str:
    if name.startswith("unknown<"):
        return f"MLIR wrote '{name}' for a pass that was never registered; it cannot be replayed"
    if from_mlir:
        return (
            f"xDSL has no pass '{name}'. MLIR wrote this file, so it is likely a pass that only "
            "MLIR has: run it with `repro replay --tool mlir-opt`"
        )
    return f"unknown pass '{name}'" + (
        suggestion(name, factories)
        or f". --load adds a pass of yours; mlir-opt[{name}] runs one that only MLIR has"
    )
