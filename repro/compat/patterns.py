"""Name the pattern that is at work in a stack of frames, and find its source."""

import functools
import inspect
from collections.abc import Iterable, Iterator
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

from xdsl.ir import Operation
from xdsl.pattern_rewriter import GreedyRewritePatternApplier, RewritePattern

from repro.compat.links import op_name
from repro.system.origins import package_path, portable_path

# `impl` is the function that `op_type_rewrite_pattern` puts around the user's own.
_PATTERN_FUNCTIONS = ("match_and_rewrite", "impl")
_APPLIER: CodeType = inspect.unwrap(GreedyRewritePatternApplier.match_and_rewrite).__code__


class Pattern(NamedTuple):
    name: str
    source: str
    """Its file and line."""
    is_appliers: bool = False
    """Not a pattern of the pass, but the greedy applier's own folding or dead-op removal."""


def innermost_pattern(frames: Iterable[FrameType]) -> tuple[Pattern, object] | None:
    """The pattern at work in `frames`, which come innermost first, and the object that it is."""
    callee = None
    for frame in frames:
        code = frame.f_code
        if code.co_name in _PATTERN_FUNCTIONS and code.co_argcount == 3:
            held = frame.f_locals
            pattern, op = held.get(code.co_varnames[0]), held.get(code.co_varnames[1])
            if code is _APPLIER and callee is not None and isinstance(op, Operation):
                return _work_of_applier(callee, op), pattern
            if isinstance(pattern, RewritePattern):
                return describe_pattern(type(pattern)), pattern
        callee = code
    return None


def frames_around(frame: FrameType | None) -> Iterator[FrameType]:
    """`frame`, and then its callers."""
    while frame is not None:
        yield frame
        frame = frame.f_back


def _work_of_applier(callee: CodeType, op: Operation) -> Pattern:
    if callee.co_name.startswith(("erase", "is_trivially_dead")):
        return Pattern("dead-op removal", _source(_APPLIER), is_appliers=True)
    if callee.co_name.startswith(("replace", "try_fold")):
        fold = getattr(getattr(type(op), "fold", None), "__code__", _APPLIER)
        return Pattern(f"folding of {op_name(op)}", _source(fold), is_appliers=True)
    return describe_pattern(GreedyRewritePatternApplier)


@functools.cache
def describe_pattern(cls: type) -> Pattern:
    # A type conversion inherits `match_and_rewrite`, and does its own work in `convert_type`.
    for owner in cls.__mro__:
        for name in ("match_and_rewrite", "convert_type"):
            if isinstance(function := vars(owner).get(name), FunctionType):
                return Pattern(cls.__name__, _source(_undecorated(function).__code__))
    return Pattern(cls.__name__, "")


def _undecorated(function: Any) -> Any:
    function = inspect.unwrap(function)
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    if function.__name__ == "impl" and "func" in cells:
        return _undecorated(cells["func"].cell_contents)
    return function


@functools.cache
def _source(code: CodeType) -> str:
    shorten = package_path if "-packages" in code.co_filename else portable_path
    return f"{shorten(code.co_filename)}:{code.co_firstlineno}"
