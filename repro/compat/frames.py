"""Read xDSL's stack frames and messages, to find the op and the pattern that were at work."""

import functools
import inspect
import linecache
import re
from collections.abc import Iterator, Sequence
from types import CodeType, FrameType, FunctionType, TracebackType
from typing import Any, NamedTuple

from xdsl.ir import Operation
from xdsl.pattern_rewriter import GreedyRewritePatternApplier
from xdsl.traits import OpTrait

from repro.system.origins import package_path, portable_path

_SHARED_CODE = re.compile(
    r"xdsl/(ir|irdl|utils|builder|passes|pattern_rewriter|printer|rewriter|traits"
    r"|dialects/builtin)(/|\.py$)"
)
_MESSENGERS = ("emit_error", "raise_exception")
_OP_VARIABLES = {"emit_error": "self", "verify": "self", "match_and_rewrite": "op"}
"""For each of these functions, the local variable that holds the op."""
# `impl` is the function that `op_type_rewrite_pattern` puts around the user's own.
_PATTERN_FUNCTIONS = ("match_and_rewrite", "impl")
# A type conversion inherits `match_and_rewrite`, and does its own work in `convert_type`.
_OWN_METHODS = ("match_and_rewrite", "convert_type")
_APPLIER: CodeType = inspect.unwrap(GreedyRewritePatternApplier.match_and_rewrite).__code__


def is_shared_by_passes(package_path: str) -> bool:
    """Whether this is a file of xDSL's that every pass goes through."""
    return bool(_SHARED_CODE.match(package_path))


def failed_in_the_printer(traceback: str) -> bool:
    return "printer.py" in traceback


def shows_the_module(error: BaseException) -> bool:
    """Whether `error` has the module's text in a note, as xDSL's own errors do."""
    return any("builtin.module" in str(note) for note in getattr(error, "__notes__", ()))


def is_messenger(frame: FrameType) -> bool:
    """Whether `frame` only raises an error for its caller, and so tells no two errors apart."""
    return frame.f_code.co_name in _MESSENGERS


def emitted_message(frames: Sequence[FrameType]) -> str | None:
    """The message given to `emit_error`, which xDSL puts only into its dump of the module."""
    if len(frames) > 1 and frames[-2].f_code.co_name == "emit_error":
        return str(frames[-2].f_locals.get("message"))
    return None


def op_in_hand(frames: Sequence[FrameType]) -> Operation | None:
    """The op that was being rewritten or verified."""
    return next((held for held in _held(frames) if isinstance(held, Operation)), None)


def was_verifying_a_trait(frames: Sequence[FrameType]) -> bool:
    return any(isinstance(held, OpTrait) for held in _held(frames))


def inside_the_verifier(entry: TracebackType | None) -> TracebackType | None:
    """The rest of a traceback, from where it enters `Operation.verify`."""
    while entry is not None and entry.tb_frame.f_code is not Operation.verify.__code__:
        entry = entry.tb_next
    return entry


def _held(frames: Sequence[FrameType]) -> Iterator[object]:
    for frame in reversed(frames):
        if variable := _OP_VARIABLES.get(frame.f_code.co_name):
            yield frame.f_locals.get(variable)


class Pattern(NamedTuple):
    """A rewrite pattern, as we describe it to the user."""

    name: str
    source: str
    """Its file and line."""
    is_appliers: bool = False
    """True if this is no pattern, but the greedy applier's own folding or dead-op removal."""


Actor = tuple[Pattern, object]
"""A pattern at work: its description, and the object itself."""

UNKNOWN_ACTOR: Actor = Pattern("an unknown pattern", ""), None


def running_pattern(frame: FrameType | None) -> Actor | None:
    """The innermost pattern that is running in `frame` or in its callers."""
    callee = None
    while frame is not None:
        code = frame.f_code
        if code.co_name in _PATTERN_FUNCTIONS and (actor := _actor_in(frame, callee)):
            return actor
        frame, callee = frame.f_back, code
    return None


def raising_pattern(frames: Sequence[FrameType]) -> Actor | None:
    """The innermost pattern among the frames of a traceback."""
    callee = None
    for frame in reversed(frames):
        if frame.f_code.co_name in _PATTERN_FUNCTIONS and (actor := _actor_in(frame, callee)):
            return actor
        callee = frame.f_code
    return None


def pattern_at(file: str, line: int, function: str) -> Pattern | None:
    """The pattern at a line of a stack dump. Dumps name no classes, so this reads the source."""
    lines = linecache.getlines(file)[:line] if function in _OWN_METHODS else []
    for text in reversed(lines):
        if found := re.match(r"\s*class (\w+)", text):
            return Pattern(found[1], _shortened(file, line))
    return None


def _actor_in(frame: FrameType, callee: CodeType | None) -> Actor | None:
    """The pattern that `frame` belongs to, if any. `callee` is the code that it has called."""
    code, held = frame.f_code, frame.f_locals
    if code is _APPLIER and callee is not None:
        return _work_of_applier(callee.co_name, held["op"].__class__), held["self"]
    first: Any = held.get("self")
    if first is None and code.co_argcount:
        first = held.get(code.co_varnames[0])
    pattern = _describe_if_pattern(first.__class__)
    return None if pattern is None else (pattern, first)


@functools.cache
def _describe_if_pattern(cls: type) -> Pattern | None:
    return describe_pattern(cls) if hasattr(cls, "match_and_rewrite") else None


@functools.cache
def _work_of_applier(callee: str, op_class: type) -> Pattern:
    """Describe what the greedy applier is doing, from the function that it has called."""
    if callee.startswith(("erase", "is_trivially_dead")):
        return Pattern("dead-op removal", _source(_APPLIER), is_appliers=True)
    if callee.startswith(("replace", "try_fold")):
        fold = getattr(getattr(op_class, "fold", None), "__code__", _APPLIER)
        return Pattern(f"{op_class.__name__} folding", _source(fold), is_appliers=True)
    return describe_pattern(GreedyRewritePatternApplier)


@functools.cache
def describe_pattern(cls: type) -> Pattern:
    for owner in cls.__mro__:
        for name in _OWN_METHODS:
            if isinstance(function := vars(owner).get(name), FunctionType):
                return Pattern(cls.__name__, _source(_undecorated(function).__code__))
    return Pattern(cls.__name__, "")


def _undecorated(function: Any) -> Any:
    """The user's own function, from under `op_type_rewrite_pattern` and other decorators."""
    function = inspect.unwrap(function)
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    if function.__name__ == "impl" and "func" in cells:
        return _undecorated(cells["func"].cell_contents)
    return function


@functools.cache
def _source(code: CodeType) -> str:
    return _shortened(code.co_filename, code.co_firstlineno)


def _shortened(file: str, line: int) -> str:
    return f"{package_path(file) if '-packages' in file else portable_path(file)}:{line}"
