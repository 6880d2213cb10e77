"""Compare a failure of today with one that a format 1 file records.

Its signature was a digest of raw source lines, ours among them, and cannot be made again. The same
lines are in its traceback, so the two tracebacks are compared in its place. The same is done for
one signature of format 2: that of a crash under `repro run` which was named after the host's code.
"""

import re
import sys
from typing import NamedTuple

from repro.compat.frames import is_shared_by_passes
from repro.reproducer.failure.error_text import LED_TO
from repro.reproducer.failure.signature import message_shape, opening_clause
from repro.reproducer.failure.sites import COMPREHENSIONS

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


class Texts(NamedTuple):
    signature: str
    message: str
    traceback: str

    @property
    def kind(self) -> str:
        return self.signature.split(":")[1]

    @property
    def type(self) -> str:
        return self.signature.split(":")[2]


def is_same_bug(recorded: Texts, observed: Texts) -> bool:
    """False unless `recorded` has a signature of the kind that is no longer made."""
    if [bool(_OLD_SIGNATURE.fullmatch(f.signature)) for f in (recorded, observed)] != [True, False]:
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


def is_same_crash_but_for_the_host(recorded: Texts, observed: Texts) -> bool:
    """Whether `recorded` took its function from the host, as the pass had none of its own."""
    _, wrapper, inside_the_pass = recorded.traceback.partition(_OLD_PASS_WRAPPER)
    return (
        bool(wrapper)
        and recorded.signature.startswith(f"{observed.signature}:")
        and observed.kind == "signal"
        and not _own_frames(_FRAME.findall(inside_the_pass))
    )


def _is_our_error(failure: Texts) -> bool:
    frames = _FRAME.findall(failure.traceback.split(LED_TO)[-1])
    # Format 1 left the runner's frames out, so an error of the runner's may have no frames.
    return not frames or frames[-1][0].startswith(_OUR_PACKAGES) or failure.type in _OUR_ERRORS


def _shape(failure: Texts, is_ours: bool) -> str:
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
    return _same_frames(*telling)


def _own_frames(frames: list[_Frame]) -> list[_Frame]:
    """One for each function that is not shared code, innermost first."""
    by_function: dict[str, _Frame] = {}
    for file, function, source in reversed(frames):
        is_shared = file.startswith((*_OUR_PACKAGES, "<")) or is_shared_by_passes(file)
        if not (is_shared or _is_pythons(file) or function in COMPREHENSIONS):
            by_function.setdefault(function, (file, function, source))
    return list(by_function.values())


def _is_pythons(file: str) -> bool:
    return file.removesuffix(".py").partition("/")[0] in sys.stdlib_module_names


def _same_frames(recorded: list[_Frame], observed: list[_Frame]) -> bool:
    return len(recorded) == len(observed) and all(
        old[1] == new[1] and _same_line(old[2], new[2])
        for old, new in zip(recorded, observed, strict=True)
    )


def _same_line(first: str, second: str) -> bool:
    """Ignores comments and layout. A line of a wrapped statement need only be part of the other."""
    lines = [_COMMENT_OR_STRING.sub(lambda found: found[1] or "", line) for line in (first, second)]
    short, long = sorted(lines, key=lambda line: len(_LAYOUT.sub("", line)))
    is_wrapped = _WRAPPED.search(short.strip()) or _depth(short)
    short, long = _LAYOUT.sub("", short), _LAYOUT.sub("", long)
    return short in long if is_wrapped else short == long


def _depth(line: str) -> int:
    code = _COMMENT_OR_STRING.sub("", line)
    return sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))
