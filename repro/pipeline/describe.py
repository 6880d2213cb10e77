"""Describe a pass object as a step, and say what about it cannot be stored.

Describing only reads: it calls no `default_factory`, and no method of an option's value.
"""

import contextlib
import dataclasses
import functools
import json
from typing import Any

from xdsl.passes import ModulePass
from xdsl.transforms import get_all_passes

from repro.compat.passes import declared_options, reads_its_own_options, unguarded
from repro.ir.text import values
from repro.pipeline.model import EMITTER, Option, Step, hyphenated
from repro.pipeline.options import REQUIRED, Field, default_of, option_fields, pass_name, spell
from repro.pipeline.stored_options import encode_option
from repro.pipeline.trust import names_a_file, runs_a_target, starts_a_program
from repro.system.guard import Guard
from repro.system.origins import is_from_xdsl, origin_of

_stock_passes = functools.cache(get_all_passes)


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
    options, exact = [], {}
    missing: list[str] = []
    needs_trust = starts_a_program(cls) or runs_a_target(name, vars(pass_))

    def describe_inner(inner: Step) -> Step:
        nonlocal needs_trust
        step = inner if inner.pass_ is None else _describe(inner.pass_, inner.anchor)
        needs_trust |= step.needs_trust
        missing.extend(step.missing)
        return step

    for key, (field, value) in _settings(pass_).items():
        try:
            if (text := spell(value, field.type)) is not None:
                options.append(Option(key, text))
            else:
                exact[key] = encode_option(value, describe_inner)
        except Exception as error:
            missing.append(f"the option '{key}' of '{name}', which {_why_not_stored(error)}")
        if not field.is_model and names_a_file(cls, key, value):
            needs_trust = True
            missing.append(_contents_of(value, key, name))
    if hidden := _hidden_state(pass_):
        missing.append(f"the state of '{name}' that is not in its options: {', '.join(hidden)}")
    is_stock = is_from_xdsl(cls) and name in _stock_passes() and _stock_passes()[name]() is cls
    is_emitter = name == EMITTER and cls.__module__.startswith("repro.")
    origin = None if is_stock or is_emitter else origin_of(cls)
    return Step(
        anchor, name, tuple(options), exact, origin, tuple(missing), needs_trust, pass_=pass_
    )


def models_named(step: Step) -> list[str]:
    """Phrases for the models that a step would consult, for a file that holds no decisions."""
    settings = _settings(step.pass_) if step.pass_ else {}
    return [
        _contents_of(value, key, step.name)
        for key, (field, value) in settings.items()
        if field.is_model and value and step.decisions is None
    ]


def _why_not_stored(error: Exception) -> str:
    if isinstance(error, values.UnstorableError):
        return f"holds {error}"
    if isinstance(error, RecursionError):
        return "holds a cycle"
    # Another thread may be changing the value as we read it.
    return f"could not be read ({type(error).__name__})"


def _contents_of(file: object, option: str, pass_name: str) -> str:
    return f"the contents of '{file}', named by the option '{option}' of '{pass_name}'"


def _settings(pass_: ModulePass) -> dict[str, tuple[Field, Any]]:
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

    def stored(item: object) -> str:
        return json.dumps(encode_option(item, describe_inner))

    def describe_inner(inner: Step) -> Step:
        step = inner if inner.pass_ is None else _describe(inner.pass_, inner.anchor)
        if step.missing:
            raise values.UnstorableError
        return step

    if value is default:
        return True
    with contextlib.suppress(Exception):  # `_describe` meets the same error, and reports it.
        return type(value) is type(default) and stored(value) == stored(default)
    return False


def _hidden_state(pass_: ModulePass) -> list[str]:
    fields = {field.name: field for field in dataclasses.fields(pass_)}

    def is_hidden(name: str, value: object) -> bool:
        if (field := fields.get(name)) is None:
            is_cache = isinstance(getattr(type(pass_), name, None), functools.cached_property)
            return not (is_cache or name.startswith("__"))
        return not (field.init or _is_default(value, default_of(field)))

    return [name for name, value in vars(pass_).items() if is_hidden(name, value)]
