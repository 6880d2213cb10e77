"""Describe a pass object as a step, and say what about it cannot be stored.

Describing only reads: it calls no `default_factory`, and no method of an option's value.
"""

import contextlib
import dataclasses
import functools
import json
from typing import Any

from xdsl.passes import ModulePass, PassPipeline
from xdsl.transforms import get_all_passes

from repro.compat.passes import declared_options, reads_its_own_options, starts_a_program, unguarded
from repro.pipeline.model import EMITTER, HoldsStep, Option, Pipeline, Step, hyphenated, pass_name
from repro.pipeline.options import REQUIRED, Field, default_of, option_fields
from repro.system.guard import Guard, import_late
from repro.system.origins import is_from_xdsl, origin_of

_Settings = dict[str, tuple[Field, Any]]
_stock_passes = functools.cache(get_all_passes)


def pipeline_applied_by(applied: ModulePass | PassPipeline) -> Pipeline:
    if isinstance(applied, PassPipeline):
        parts = map(pipeline_applied_by, applied.passes)
        return Pipeline(tuple(step for part in parts for step in part.steps))
    if not isinstance(applied, ModulePass):
        raise TypeError(f"expected a pass, not {type(applied).__name__}")
    return Pipeline((applied.step if isinstance(applied, HoldsStep) else describe(applied),))


def redescribe(pipeline: Pipeline) -> Pipeline:
    """A bound pipeline as its passes are now: an earlier run may have changed their state."""
    return pipeline.with_steps(
        *(described_with(step, step.pass_) for step in pipeline.steps if step.pass_ is not None)
    )


def described_with(step: Step, pass_: ModulePass) -> Step:
    return dataclasses.replace(describe(pass_, step.anchor), decisions=step.decisions)


def describe(pass_: ModulePass, anchor: tuple[str, ...] = ()) -> Step:
    """Never raises: a pass that cannot be described can still be run."""
    with Guard("describe a pass"):
        return _describe(pass_, anchor)
    cls = unguarded(type(pass_))
    name = pass_name(cls)
    missing = (f"the options of '{name}', which could not be read",)
    return Step(anchor, name, origin=origin_of(cls), missing=missing, pass_=pass_)


def _describe(pass_: ModulePass, anchor: tuple[str, ...]) -> Step:
    cls = unguarded(type(pass_))
    name = pass_name(cls)
    is_stock = is_from_xdsl(cls) and name in _stock_passes() and _stock_passes()[name]() is cls
    is_emitter = name == EMITTER and cls.__module__.startswith("repro.")
    origin = None if is_stock or is_emitter else origin_of(cls)
    step = Step(anchor, name, origin=origin, needs_trust=starts_a_program(cls), pass_=pass_)
    if settings := _settings(pass_):
        step = _with_options(step, cls, settings)
    if hidden := _hidden_state(pass_):
        phrase = f"the state of '{name}' that is not in its options: {', '.join(hidden)}"
        step = dataclasses.replace(step, missing=(*step.missing, phrase))
    return step


def _with_options(step: Step, cls: type[ModulePass], settings: _Settings) -> Step:
    # Many runs set no option, and so need none of this code.
    import_late("repro.pipeline.option_values", "repro.pipeline.trust")
    from repro.pipeline.option_values import spell, why_not_stored
    from repro.pipeline.trust import names_a_file, runs_a_target

    options, exact = [], {}
    missing: list[str] = []
    needs_trust = step.needs_trust or runs_a_target(step.name, vars(step.pass_))
    for key, (field, value) in settings.items():
        inner: list[Step] = []
        try:
            if (text := spell(value, field.type)) is not None:
                options.append(Option(key, text))
            else:
                exact[key] = _stored(value, inner)
        except Exception as error:
            missing.append(f"the option '{key}' of '{step.name}', which {why_not_stored(error)}")
        missing += (phrase for each in inner for phrase in each.missing)
        needs_trust |= any(each.needs_trust for each in inner)
        if not field.is_model and names_a_file(cls, key, value):
            needs_trust = True
            missing.append(_contents_of(value, key, step.name))
    return dataclasses.replace(
        step, options=tuple(options), exact=exact, missing=tuple(missing), needs_trust=needs_trust
    )


def models_named(step: Step) -> list[str]:
    """Phrases for the models that a step would consult, for a file that holds no decisions."""
    settings = _settings(step.pass_) if step.pass_ else {}
    return [
        _contents_of(value, key, step.name)
        for key, (field, value) in settings.items()
        if field.is_model and value and step.decisions is None
    ]


def _contents_of(file: object, option: str, pass_name: str) -> str:
    return f"the contents of '{file}', named by the option '{option}' of '{pass_name}'"


def _settings(pass_: ModulePass) -> _Settings:
    """The options that differ from their defaults."""
    if reads_its_own_options(type(pass_)):
        scalars = tuple[str | int | float | bool, ...]
        return {
            hyphenated(name): (Field(name, scalars, REQUIRED, False), value)
            for name, value in declared_options(pass_).items()
        }
    return {
        key: (field, value)
        for key, field in option_fields(type(pass_)).items()
        if not _is_default(value := getattr(pass_, field.name, field.default), field.default)
    }


def _is_default(value: object, default: object) -> bool:
    """Compared as stored data, because `==`, `hash` and `repr` may be the user's code."""
    if value is default or type(value) is not type(default):
        return value is default
    inner: list[Step] = []
    with contextlib.suppress(Exception):  # `_with_options` meets the same error, and reports it.
        is_same = json.dumps(_stored(value, inner)) == json.dumps(_stored(default, inner))
        return is_same and not any(step.missing for step in inner)
    return False


def _stored(value: object, inner: list[Step]) -> Any:
    """`value` as JSON data. Each pass in it is described, and its step is added to `inner`."""
    import_late("repro.pipeline.option_values")
    from repro.pipeline.option_values import encode_option

    def describe_inner(step: Step) -> Step:
        inner.append(step if step.pass_ is None else _describe(step.pass_, step.anchor))
        return inner[-1]

    return encode_option(value, describe_inner)


def _hidden_state(pass_: ModulePass) -> list[str]:
    fields = {field.name: field for field in dataclasses.fields(pass_)}

    def is_hidden(name: str, value: object) -> bool:
        if (field := fields.get(name)) is None:
            is_cache = isinstance(getattr(type(pass_), name, None), functools.cached_property)
            return not (is_cache or name.startswith("__"))
        return not (field.init or _is_default(value, default_of(field)))

    return [name for name, value in vars(pass_).items() if is_hidden(name, value)]
