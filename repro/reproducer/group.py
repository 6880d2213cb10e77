"""The trailer's `xdsl_repro` group, from a `ReproducerFile` and back.

docs/file-format.md has every key. To add one, give `ReproducerFile` a field with
`metadata=stored()`; nothing here changes. MLIR has only strings and booleans there, so anything
else is JSON in a string.
"""

import dataclasses
import json
import types
import typing
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Any

from repro.errors import ReproError
from repro.ir.text.model import OUR_ORIGIN, IRText, Notes, Project
from repro.pipeline.model import Pipeline, Step
from repro.reproducer.failure.model import Failure, Miscompile
from repro.reproducer.model import FORMAT_VERSION, STORED_AS, Count, ReproducerFile
from repro.reproducer.trailer import Group
from repro.system.fields import type_choices

OUR_GROUP = "xdsl_repro"

_NOTE_SHAPES: dict[str, Any] = {
    "hints": dict[str, str],
    "use_order": dict[str, list[int]],
    "attributes": dict[str, tuple[str, Any]],
    "absent": dict[str, str],
    "blocks": dict[str, str | None],
    "verbatim": list[str],
    "unregistered": list[str],
}
_FAILURE_TEXTS = ("type", "message", "traceback")
_MISCOMPILE_TEXTS = ("function", "input", "before", "after", "arguments")
_STORED_FIELDS = {
    field.metadata[STORED_AS] or field.name: field
    for field in dataclasses.fields(ReproducerFile)
    if STORED_AS in field.metadata
}


def _entry_of(value: object) -> str | bool:
    return value if isinstance(value, str | bool) else json.dumps(value, separators=(",", ":"))


class _Entries:
    """The group's values, each checked as it is read."""

    def __init__(self, entries: Mapping[str, str | bool], file_name: str) -> None:
        self._entries, self._file_name = entries, file_name

    def keys_under(self, prefix: str) -> list[str]:
        return [key for key in self._entries if key.startswith(prefix)]

    def get(self, key: str, shape: Any, default: Any = None) -> Any:
        """The value, if it fits the type `shape`. Otherwise `ReproError`."""
        if (entry := self._entries.get(key)) is None:
            return default
        is_json = isinstance(entry, str) and not {str, bool} & set(type_choices(shape))
        try:
            value = json.loads(str(entry)) if is_json else entry
        except (ValueError, RecursionError):
            raise self.malformed(key, "it is not JSON") from None
        if value is None or not _fits(value, shape):
            raise self.malformed(key, f"it must be {_describe(shape)}")
        return value

    def malformed(self, key: str, why: str) -> ReproError:
        return ReproError(
            f"{self._file_name}: the value of '{key}' in {OUR_GROUP} is malformed: {why}"
        )


def _fits(value: Any, shape: Any) -> bool:
    origin, parts = typing.get_origin(shape), typing.get_args(shape)
    if len(type_choices(shape)) > 1:
        return any(_fits(value, choice) for choice in parts)
    if origin is Annotated:
        number, least, greatest = parts
        return _fits(value, number) and bool(least <= value <= greatest)
    if origin is dict:
        return type(value) is dict and all(_fits(item, parts[1]) for item in value.values())
    if origin is list:
        return type(value) is list and all(_fits(item, parts[0]) for item in value)
    if origin is tuple:  # A list of a fixed length.
        return type(value) is list and len(value) == len(parts) and all(map(_fits, value, parts))
    return shape is Any or type(value) is shape or (shape is float and type(value) is int)


def _describe(shape: Any) -> str:
    origin, parts = typing.get_origin(shape), typing.get_args(shape)
    if len(type_choices(shape)) > 1:
        return " or ".join(_describe(choice) for choice in parts if choice is not types.NoneType)
    if origin is Annotated:
        return f"{_describe(parts[0])} from {parts[1]:,} to {parts[2]:,}"
    if origin is tuple:
        return f"a list of {' and '.join(map(_describe, parts))}"
    if origin is not None:
        return f"{'a list' if origin is list else 'an object'}, each item {_describe(parts[-1])}"
    names = {str: "a string", bool: "true or false, without quotes", int: "an integer"}
    return (names | {float: "a number"}).get(shape, "any value")


def write_group(file: ReproducerFile) -> Group:
    steps = dict(_keyed_steps(file.pipeline.steps))
    notes = vars(file.ir.notes) if file.ir.notes else {}
    file = replace(file, step_seconds=[round(seconds, 6) for seconds in file.step_seconds])
    # What replay needs comes first, so that it is the last to be lost if the file is cut off.
    values: dict[str, Any] = {
        "pass_origins": {step.name: step.origin for step in steps.values() if step.origin},
        "dialect_origins": file.ir.dialect_origins,
        **vars(file.ir.project),
        "options": {key: step.exact for key, step in steps.items() if step.exact},
        **{f"ir.{key}": value for key, value in notes.items()},
        "decisions": {k: step.decisions for k, step in steps.items() if step.decisions is not None},
        **{key: getattr(file, field.name) for key, field in _STORED_FIELDS.items()},
        "ops": file.ir.ops,
        **{f"version.{name}": version for name, version in file.versions.items()},
    }
    if (failure := file.failure) is not None:
        values |= {
            "failure.kind": failure.kind,
            "failure.signature": failure.signature,
            "failure.step": failure.step,
            "failure.pass": failure.pass_name,
            "failure.inner_passes": failure.inner_passes,
            **{f"failure.{name}": getattr(failure, name) for name in _FAILURE_TEXTS},
        }
        if failure.kind == "miscompile" and failure.miscompile is not None:
            values |= {f"failure.{key}": value for key, value in vars(failure.miscompile).items()}
    return {
        "format_version": str(FORMAT_VERSION),
        "allow_unregistered_dialect": file.ir.allow_unregistered,
        **{key: _entry_of(value) for key, value in values.items() if not _is_empty(value)},
    }


def read_ir_notes(ir: IRText, group: Group, name: str) -> IRText:
    """`ir` with what the group says about it: its notes, its dialects and its project."""
    entries = _Entries(group, name)
    _read_version(entries, name)
    empty = vars(Notes())
    notes = {key: entries.get(f"ir.{key}", kind, empty[key]) for key, kind in _NOTE_SHAPES.items()}
    return replace(
        ir,
        notes=Notes(**notes),
        dialect_origins=entries.get("dialect_origins", dict[str, list[str]], {}),
        allow_unregistered=entries.get("allow_unregistered_dialect", bool, False),
        ops=entries.get("ops", Count),
        project=Project(
            driver=entries.get("driver", str),
            context_class=entries.get("context_class", str),
            context_maker=entries.get("context_maker", str),
            load=tuple(entries.get("load", list[str], [])),
            skips_attribute_checks=entries.get("skips_attribute_checks", bool, False),
        ),
    )


def read_group(file: ReproducerFile, group: Group) -> ReproducerFile:
    """`file` with all that the group says, each value checked for its type and range."""
    entries = _Entries(group, file.name)
    version = _read_version(entries, file.name)
    failure = _read_failure(entries)
    steps = _read_steps(entries, file.pipeline.steps, version)
    stored = {
        field.name: entries.get(key, field.type, getattr(file, field.name))
        for key, field in _STORED_FIELDS.items()
    }
    return replace(
        file,
        ir=read_ir_notes(file.ir, group, file.name),
        pipeline=Pipeline(steps, True, failure is not None and failure.kind == "tool"),
        failure=failure,
        format_version=version,
        versions={
            key.removeprefix("version."): entries.get(key, str)
            for key in entries.keys_under("version.")
        },
        **stored,
    )


def _read_version(entries: _Entries, name: str) -> int:
    version: int = entries.get("format_version", Annotated[int, 1, 10**9], 1)
    if version > FORMAT_VERSION:
        writer = entries.get("version.xdsl_repro", str)
        raise ReproError(
            f"{name} has format version {version}"
            + (f" (from xdsl-repro {writer})" if writer else "")
            + f", and this xdsl-repro reads up to version {FORMAT_VERSION}; upgrade it"
        )
    return version


def _read_steps(entries: _Entries, steps: tuple[Step, ...], version: int) -> tuple[Step, ...]:
    origins = entries.get("pass_origins", dict[str, str], {})
    options = entries.get("options", dict[str, dict[str, Any]], {})
    decisions = entries.get("decisions", dict[str, list[str]], {})
    try:
        options = _upgrade(options) if version == 1 else options
    except RecursionError:
        raise entries.malformed("options", "it is nested too deeply") from None
    return tuple(
        replace(
            step,
            origin=origins.get(step.name),
            exact=options.get(key, {}),
            decisions=tuple(decisions[key]) if key in decisions else None,
        )
        for key, step in _keyed_steps(steps)
    )


def _read_failure(entries: _Entries) -> Failure | None:
    kind, signature = entries.get("failure.kind", str), entries.get("failure.signature", str)
    if kind is None or signature is None:
        return None
    return Failure(
        step=entries.get("failure.step", Count),
        pass_name=entries.get("failure.pass", str),
        inner_passes=tuple(entries.get("failure.inner_passes", list[str], [])),
        kind=kind,
        signature=signature,
        **{name: entries.get(f"failure.{name}", str, "") for name in _FAILURE_TEXTS},
        miscompile=_read_miscompile(entries) if kind == "miscompile" else None,
    )


def _read_miscompile(entries: _Entries) -> Miscompile:
    return Miscompile(
        **{name: entries.get(f"failure.{name}", str, "") for name in _MISCOMPILE_TEXTS},
        steps_blamed=entries.get("failure.steps_blamed", Annotated[int, 1, 10**9], 1),
        load=tuple(entries.get("failure.load", list[str], [])),
    )


def _keyed_steps(steps: tuple[Step, ...]) -> Iterator[tuple[str, Step]]:
    """Keys such as `cse#2`, which still fit after someone deletes other passes from the text."""
    seen: Counter[str] = Counter()
    for step in steps:
        seen[step.name] += 1
        yield f"{step.name}#{seen[step.name]}", step


def _is_empty(value: object) -> bool:
    return not value and type(value) not in (int, float)


# These are the names in files of format 1. They stay, wherever the classes move.
_PIPELINE, _STEP = "repro.pipeline.model:Pipeline", "repro.pipeline.model:Step"
_ANCHORED_STEP_ORIGIN = "repro.pipeline.binding"


def _upgrade(data: Any) -> Any:
    """Stored options of format 1 in today's form. Unknown shapes are left for the decoder.

    Format 1 named our classes by the modules that they were in then. It stored a pipeline, or a
    pass under an anchor, as the fields of private classes.
    """
    match data:
        case ["dataclass", name, {"_steps": ["tuple", *steps]}] if name == _PIPELINE:
            return ["pipeline", *map(_upgrade_step, steps)]
        case ["pass", {"origin": origin, "exact": {"step": step}}] if (
            origin == _ANCHORED_STEP_ORIGIN
        ):
            return ["pass", _upgrade_step(step)]
        case ["dataclass", str(name), dict(fields)] if name.startswith("repro."):
            return ["dataclass", f"{OUR_ORIGIN}:{name.rpartition(':')[2]}", _upgrade(fields)]
        case list():
            return list(map(_upgrade, data))
        case dict():
            return dict(zip(data, map(_upgrade, data.values()), strict=True))
    return data


def _upgrade_step(step: Any) -> Any:
    match step:
        case [
            "dataclass",
            name,
            {"anchor": ["tuple", *anchor], "pass_": ["pass", {"text": str(text)} as description]},
        ] if name == _STEP:
            opened = "".join(f"{op}(" for op in ("builtin.module", *anchor))
            return _upgrade(description) | {"text": opened + text + ")" * (len(anchor) + 1)}
    return step
