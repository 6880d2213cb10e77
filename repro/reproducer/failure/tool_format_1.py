"""Compare a tool's failure of today with one that a format 1 file records.

Format 1 named no pass if the tool had given a message, and none for a hang. Its cause was the first
assertion or error anywhere in the output. With neither, it named the last pass to begin.
"""

import re
import signal

from repro.reproducer.failure.model import Failure, is_tool_hang
from repro.reproducer.failure.signature import message_shape
from repro.reproducer.failure.tool_output import last_pass_line
from repro.system.spawn import OUT_OF_MEMORY

_LATER_SIGNATURE = re.compile(r":[0-9a-f]{10,12}(@\w+)?$")
_OLD_CAUSE = re.compile(r"(?=(Assertion .*|LLVM ERROR: .*|UNREACHABLE executed.*|(?<=error: ).+))")
_COMPARED_CHARACTERS = 120
"""A traceback's lines are cut short, so a message can be found there only by its beginning."""


def is_same_bug(recorded: Failure, observed: Failure) -> bool:
    """False unless `recorded` is a tool's failure with a signature that is no longer made."""
    if is_tool_hang(recorded):
        return observed.kind == "timeout"
    if {recorded.kind, observed.kind} != {"tool"} or _LATER_SIGNATURE.search(recorded.signature):
        return False
    if observed.message.startswith(OUT_OF_MEMORY):  # In format 1, the tool saw an allocation fail.
        return "out of memory" in recorded.message or "bad_alloc" in recorded.traceback
    if recorded.type not in _old_types(observed.type):
        return False
    if recorded.message:
        said = [observed.message, *_OLD_CAUSE.findall(observed.traceback)]
        return _shape(recorded.message) in map(_shape, said)
    last_line = last_pass_line(recorded.pass_name or "")
    return recorded.pass_name == observed.pass_name or observed.traceback.endswith(last_line)


def _shape(message: str) -> str:
    return message_shape(message)[:_COMPARED_CHARACTERS]


def _old_types(type: str) -> list[str]:
    """Format 1 gave the exit status of a script around the tool, and not the signal behind it."""
    number = signal.Signals.__members__.get(type)
    statuses = () if number is None else (128 + number, 256 - number)
    return [type, *(f"exit status {status}" for status in statuses)]
