"""Turn whatever a user calls a pipeline into steps that each hold a pass object.

`as_pipeline` makes the steps. `bind` then finds each step's class by name, converts its options,
checks both if they come from a stranger's file, and builds the pass.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol, TypeAlias

from xdsl.passes import ModulePass, PassPipeline

from repro.compat.contexts import installed_universe
from repro.compat.passes import build_from_options, reads_its_own_options, unguarded
from repro.display import suggestion
from repro.pipeline.describe import described_with, pipeline_applied_by
from repro.pipeline.model import Option, Pipeline, PipelineError, Step, hyphenated, pass_name
from repro.pipeline.option_values import OptionDecoder, convert, is_sequence_type, natural_values
from repro.pipeline.options import COMPUTED, REQUIRED, Field, option_fields
from repro.pipeline.syntax import parse_pipeline
from repro.pipeline.trust import vetted
from repro.system.guard import warn
from repro.system.origins import comes_from, imported_subclasses, is_from_xdsl, missing_code

PassFactories = Mapping[str, Callable[[], type[ModulePass]]]


# Options of MLIR 22 that xDSL's pass of the same name lacks, and how their defaults are printed.
_MLIR_DEFAULTS: dict[str, dict[str, tuple[str, ...]]] = {
    "canonicalize": {
        "disable-patterns": ("",),
        "enable-patterns": ("",),
        "max-iterations": ("10",),
        "max-num-rewrites": ("-1",),
        "region-simplify": ("normal", "true"),
        "test-convergence": ("false",),
        "top-down": ("true",),
    },
    "convert-scf-to-cf": {"allow-pattern-rollback": ("true",)},
    "convert-scf-to-openmp": {"num-threads": ("0",)},
    "gpu-map-parallel-loops": {"mapping-policy": ("outermost-first",)},
    "scf-parallel-loop-tiling": {"no-min-max-bounds": ("false",)},
    "test-pass-create-invalid-ir": {
        "emit-invalid-ir": ("true",),
        "signal-pass-failure": ("false",),
    },
    "test-pass-failure": {"gen-diagnostics": ("false",)},
    "transform-interpreter": {
        "debug-bind-trailing-args": ("",),
        "debug-payload-root-tag": ("",),
        "disable-expensive-checks": ("false",),
    },
}


class HasPipeline(Protocol):
    """A pass manager or a reproducer, which can be given in place of its pipeline."""

    @property
    def pipeline(self) -> "Passes": ...


Passes: TypeAlias = "str | ModulePass | PassPipeline | Pipeline | HasPipeline | Iterable[Passes]"


def as_pipeline(passes: Passes) -> Pipeline:
    """Steps given as text, or read from a file, have no pass object until `bind` is called."""
    match passes:
        case Pipeline():
            return passes
        case str():
            return Pipeline(parse_pipeline(passes))
        case ModulePass():
            return pipeline_applied_by(passes)
        case PassPipeline():
            return as_pipeline(passes.passes)
        case type() if issubclass(passes, ModulePass):
            raise TypeError(f"expected a pass, not its class: write {passes.__name__}()")
        case _ if hasattr(passes, "pipeline"):
            return as_pipeline(passes.pipeline)
        case Iterable() if not isinstance(passes, bytes):
            parts = [as_pipeline(part) for part in passes]
            steps = tuple(step for part in parts for step in part.steps)
            return Pipeline(steps, any(part.is_stored for part in parts))
    raise TypeError(f"expected pipeline text, passes or a pipeline, not {type(passes).__name__}")


def bind(pipeline: Pipeline, known: PassFactories | None = None, *, trust: bool) -> Pipeline:
    """Build the pass of each step that has none. `trust` matters only for a stored pipeline."""
    binder = _Binder(known, trust or not pipeline.is_stored, pipeline.from_mlir)
    return pipeline.with_steps(*map(binder.bind, pipeline.steps))


class _Binder:
    """Builds the passes of one pipeline, and those that are stored in their options."""

    def __init__(self, known: PassFactories | None, trusted: bool, from_mlir: bool) -> None:
        self._known, self._trusted, self._from_mlir = known, trusted, from_mlir

    def bind(self, step: Step) -> Step:
        return step if step.pass_ is not None else described_with(step, self._build(step))

    def _build(self, step: Step) -> ModulePass:
        cls = _find_pass(step, self._known, from_mlir=self._from_mlir)
        fields = option_fields(cls)
        reads_own_options = reads_its_own_options(cls)
        given = {}
        for key, data in step.exact.items():
            if not reads_own_options and key not in fields:
                raise PipelineError(f"'{step.name}' has no option '{key}', which the file stores")
            decoder = OptionDecoder(
                f"the option '{key}' of '{step.name}'", self.bind, self._trusted
            )
            given[key] = decoder.decode(data, fields[key].type if key in fields else None)
        if reads_own_options:
            given |= {hyphenated(option.name): natural_values(option) for option in step.options}
        else:
            given |= self._convert_options(step, fields)
        if self._from_mlir and not reads_own_options:
            # MLIR prints every option, but for a list that is empty.
            for key, field in fields.items():
                if key not in given and field.default is REQUIRED and is_sequence_type(field.type):
                    given[key] = convert(Option(key, ""), field.type)
        if not self._trusted:
            cls = vetted(cls, given)
        arguments = {} if reads_own_options else _arguments(step, fields, given)
        try:
            if reads_own_options:
                return build_from_options(cls, given)
            return cls(**arguments)
        except Exception as error:
            cause = f"'{step.name}' cannot be built: {type(error).__name__}: {error}"
            raise PipelineError(cause, step.place) from error

    def _convert_options(self, step: Step, fields: dict[str, Field]) -> dict[str, Any]:
        converted: dict[str, Any] = {}
        dropped = []
        for option in step.options:
            key = hyphenated(option.name)
            if key not in fields:
                self._check_mlir_default(step, option, fields)
                dropped.append(key)
                continue
            try:
                value: Any = convert(option, fields[key].type)
            except ValueError as error:
                raise PipelineError(f"the option '{key}' {error}", option.place) from None
            if key in converted and not option.xdsl_syntax and is_sequence_type(fields[key].type):
                value = converted[key] + value
            converted[key] = value
        if dropped:
            warn(
                "dropped options that only MLIR's '%s' has, all at their defaults: %s",
                step.name,
                ", ".join(dropped),
            )
        return converted

    def _check_mlir_default(self, step: Step, option: Option, fields: dict[str, Field]) -> None:
        key = hyphenated(option.name)
        defaults = _MLIR_DEFAULTS.get(hyphenated(step.name), {}).get(key)
        if defaults is not None:
            if ("true" if option.value is None else option.value.strip("{}")) in defaults:
                return
            message = (
                f"only MLIR's '{step.name}' has the option '{key}', and '{option}' is not its "
                f"default ({key}={defaults[0]}), so xDSL's pass cannot stand in for it"
            )
        else:
            message = f"'{step.name}' has no option '{option.name}'" + (
                suggestion(key, fields) or f" (its options: {', '.join(fields) or 'none'})"
            )
            if self._from_mlir:
                message += ". MLIR wrote this file, so it is likely an option that only MLIR has"
        raise PipelineError(message, option.place)


def _arguments(step: Step, fields: dict[str, Field], given: dict[str, Any]) -> dict[str, Any]:
    """For the constructor of the step's pass, by the names of its fields."""
    arguments = {}
    for key, field in fields.items():
        if (value := given.get(key, field.default)) is REQUIRED:
            raise PipelineError(f"'{step.name}' needs the option '{key}'", step.place)
        if value is not COMPUTED:
            arguments[field.name] = value
    return arguments


def _find_pass(step: Step, known: PassFactories | None, *, from_mlir: bool) -> type[ModulePass]:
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
        # The user's pass may have moved to another module, but xDSL's cannot stand in for it.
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
            "MLIR has, or a project that is built on it"
        )
    return f"unknown pass '{name}'" + (
        suggestion(name, factories)
        or f". --load adds a pass of yours; mlir-opt[{name}] runs one that only MLIR has"
    )
