"""What xDSL's stack frames and messages say about an error."""

import re
from collections.abc import Iterator, Sequence
from types import FrameType, TracebackType

from xdsl.ir import Operation
from xdsl.traits import OpTrait

PRINTED_OP = re.compile(r'(%[\w$.-]+(:\d+)?(, %[\w$.-]+)* = |"\w+\.[\w.]+"\().*')
"""An op as xDSL prints it into a message, to the end of the line."""

_SHARED_CODE = re.compile(
    r"xdsl/(ir|irdl|utils|builder|passes|pattern_rewriter|printer|rewriter|traits"
    r"|dialects/builtin)(/|\.py$)"
)
_MESSENGERS = ("emit_error", "raise_exception")
_OP_VARIABLES = {"emit_error": "self", "verify": "self", "match_and_rewrite": "op"}


def is_shared_by_passes(package_path: str) -> bool:
    """Whether this is a file of xDSL's that every pass goes through."""
    return bool(_SHARED_CODE.match(package_path))


def shows_the_module(error: BaseException) -> bool:
    """xDSL's own errors carry it in a note."""
    return any("builtin.module" in str(note) for note in getattr(error, "__notes__", ()))


def is_messenger(frame: FrameType) -> bool:
    """xDSL raises many unrelated errors through these functions, so they tell none apart."""
    return frame.f_code.co_name in _MESSENGERS


def emitted_message(frames: Sequence[FrameType]) -> str | None:
    """What was given to `emit_error`, which puts it only into a dump of the module."""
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
