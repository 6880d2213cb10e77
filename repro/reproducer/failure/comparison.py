"""Whether a failure that was just seen is the one that a file records, in any format."""

import re
import signal
import sys
from dataclasses import replace

from repro.compat.frames import is_shared_by_passes
from repro.reproducer.failure.diagnose import LED_TO
from repro.reproducer.failure.model import HARD_KINDS, Failure, is_tool_hang
from repro.reproducer.failure.signature import (
    for_any_build,
    message_shape,
    opening_clause,
    with_digest,
)
from repro.reproducer.failure.sites import COMPREHENSIONS
from repro.reproducer.failure.tool_output import last_pass_line
from repro.system.spawn import OUT_OF_MEMORY

_OLD_SIGNATURE = re.compile(r"([^:]*:){3,}[0-9a-f]{8}")
_FRAME = re.compile(r'^  File "(?=.*+\n    )(.*)", line \d+, in (.*)\n    (.*)$', re.MULTILINE)
_COMMENT_OR_STRING = re.compile(r"""#.*|(?<!\\)("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')""")
_LAYOUT = re.compile(r"""\b[rbfu]{1,2}["']|["'\s(),\\]""", re.IGNORECASE)
_WRAPPED = re.compile(r"""[,\\]$|^([-+*/%|&.]|(and|or|if|else|for)\b(?!.*:$)|[rbf]*["'])""")
_OUR_PACKAGES = ("repro/", "repro_passes/")
_OUR_ERRORS = ("ReproError", "PipelineError")
_OLD_PASS_WRAPPER = '  File "repro/compat/apply_hook.py", '
"""As those files name it, wherever that code is today."""
_MEMBER_COUNT = re.compile(r" \(\d+ sub-exceptions?\)")

_Frame = tuple[str, str, str]
"""Its file, function and source line."""

_LATER_SIGNATURE = re.compile(r":[0-9a-f]{10,12}(@\w+)?$")
_OLD_CAUSE = re.compile(r"(?=(Assertion .*|LLVM ERROR: .*|UNREACHABLE executed.*|(?<=error: ).+))")
_COMPARED_CHARACTERS = 120
"""A traceback's lines are cut short, so a message can be found there only by its beginning."""


def as_format_2(failure: Failure) -> Failure:
    """A failure that was just seen, with the very signature that format 2 gave it."""
    digest = vars(failure).get("_format_2_digest")
    return replace(failure, signature=with_digest(failure.signature, digest)) if digest else failure


def is_same_failure(recorded: Failure, observed: Failure) -> bool:
    # A pending file says only "died", which fits any hard ending. An interrupt fits a timeout,
    # because people press Ctrl-C on a pass that hangs.
    stands_for = {"died": (*HARD_KINDS, "interrupt"), "interrupt": ("timeout",)}
    fits = observed.kind in stands_for.get(recorded.kind, ())
    old = as_format_2(observed)
    return (
        for_any_build(recorded.signature) == for_any_build(observed.signature)
        or (fits and recorded.pass_name == observed.pass_name)
        or recorded.signature == old.signature
        or _is_same_in_format_1(recorded, old)
        or _is_same_crash_but_for_the_host(recorded, old)
        or _is_same_in_a_tools_format_1(recorded, observed)
    )


def _is_same_in_format_1(recorded: Failure, observed: Failure) -> bool:
    """That signature was a digest of raw source lines, ours among them, and cannot be made again.

    The same lines are in its traceback, so the two tracebacks are compared in its place.
    """
    is_old = _OLD_SIGNATURE.fullmatch
    if not is_old(recorded.signature) or is_old(observed.signature):
        return False
    if recorded.signature.split(":")[:3] != observed.signature.split(":")[:3]:
        return False
    # A replay takes its decisions from the file, so it lacks the error of the policy behind one.
    chains = [failure.traceback.split(LED_TO)[::-1][:2] for failure in (recorded, observed)]
    depth = 1 if recorded.kind == "signal" else 2
    is_ours = _is_our_error(recorded) or _is_our_error(observed)
    return _shape(recorded, is_ours) == _shape(observed, is_ours) and all(
        _same_tracebacks(old, new, depth) for old, new in zip(*chains, strict=False)
    )


def _is_same_crash_but_for_the_host(recorded: Failure, observed: Failure) -> bool:
    """In format 2, `repro run` named a crash after the host if the pass had no code of its own."""
    _, wrapper, inside_the_pass = recorded.traceback.partition(_OLD_PASS_WRAPPER)
    return (
        bool(wrapper)
        and recorded.signature.startswith(f"{observed.signature}:")
        and observed.kind == "signal"
        and not _own_frames(_FRAME.findall(inside_the_pass))
    )


def _is_our_error(failure: Failure) -> bool:
    frames = _FRAME.findall(failure.traceback.split(LED_TO)[-1])
    # Format 1 left the runner's frames out, so an error of the runner's may have no frames.
    return not frames or frames[-1][0].startswith(_OUR_PACKAGES) or failure.type in _OUR_ERRORS


def _shape(failure: Failure, is_ours: bool) -> str:
    if failure.kind == "signal":  # The message is only the system's wording of the signal's name.
        return ""
    message = _MEMBER_COUNT.sub("", failure.message)
    return message_shape(opening_clause(message) if is_ours else message)


def _same_tracebacks(recorded: str, observed: str, depth: int) -> bool:
    """Compares the innermost frames of the pass's own functions, and the last one if xDSL's."""
    both: list[list[_Frame]] = [_FRAME.findall(recorded), _FRAME.findall(observed)]
    # If our library raised, the recorded traceback may stop short, at whatever called us.
    ends_in_library = any(file.startswith("repro/") for file, _, _ in both[1][-1:])
    telling = [_own_frames(frames)[:depth] for frames in both]
    for frames, chosen in zip(both, telling, strict=True):
        if frames and is_shared_by_passes(frames[-1][0]) and not ends_in_library:
            chosen.append(frames[-1])
    return len(telling[0]) == len(telling[1]) and all(
        old[1] == new[1] and _same_line(old[2], new[2]) for old, new in zip(*telling, strict=True)
    )


def _own_frames(frames: list[_Frame]) -> list[_Frame]:
    """One for each function that is not shared code, innermost first."""
    by_function: dict[str, _Frame] = {}
    for file, function, source in reversed(frames):
        is_shared = file.startswith((*_OUR_PACKAGES, "<")) or is_shared_by_passes(file)
        is_pythons = file.removesuffix(".py").partition("/")[0] in sys.stdlib_module_names
        if not (is_shared or is_pythons or function in COMPREHENSIONS):
            by_function.setdefault(function, (file, function, source))
    return list(by_function.values())


def _same_line(first: str, second: str) -> bool:
    """Ignores comments and layout. A line of a wrapped statement need only be part of the other."""
    lines = [_COMMENT_OR_STRING.sub(lambda found: found[1] or "", line) for line in (first, second)]
    short, long = sorted(lines, key=lambda line: len(_LAYOUT.sub("", line)))
    code = _COMMENT_OR_STRING.sub("", short)
    open_brackets = sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))
    is_wrapped = _WRAPPED.search(short.strip()) or open_brackets
    short, long = _LAYOUT.sub("", short), _LAYOUT.sub("", long)
    return short in long if is_wrapped else short == long


def _is_same_in_a_tools_format_1(recorded: Failure, observed: Failure) -> bool:
    """Format 1 named no pass if the tool had given a message, and none for a hang.

    Its cause was the first assertion or error anywhere in the output. With neither, it named the
    last pass to begin.
    """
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
        starts = [message_shape(text)[:_COMPARED_CHARACTERS] for text in said]
        return message_shape(recorded.message)[:_COMPARED_CHARACTERS] in starts
    last_line = last_pass_line(recorded.pass_name or "")
    return recorded.pass_name == observed.pass_name or observed.traceback.endswith(last_line)


def _old_types(type: str) -> list[str]:
    """Format 1 gave the exit status of a script around the tool, and not the signal behind it."""
    number = signal.Signals.__members__.get(type)
    statuses = () if number is None else (128 + number, 256 - number)
    return [type, *(f"exit status {status}" for status in statuses)]
