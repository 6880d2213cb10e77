"""Describe the failure of an outside tool, from how it ended and what it said.

The functions each recognise one kind of line in an MLIR tool's standard error, and also serve for
reading logs. `Transcript` puts them together to follow a whole run.
"""

import re
import signal
from collections import Counter, deque
from collections.abc import Iterable
from typing import AnyStr, NamedTuple

from repro.display import shorten
from repro.reproducer.failure.model import READING, Failure
from repro.reproducer.failure.signature import (
    CRASH_BANNER,
    format_2_digest,
    message_shape,
    signature,
    wording,
)
from repro.system.death import Death
from repro.system.origins import without_home
from repro.system.spawn import OUT_OF_MEMORY

_LONGEST_LINE = 4000

DUMP_MARK = "// -----// IR Dump "

# MLIR 22 writes `Class (name)`, and later ones `Class: name{options}`.
_DUMP_HEADER = re.compile(
    rf"{DUMP_MARK}(Before|After) .*?( Failed)?(?:: | \()([\w.$+-]*+)(?:(\{{.*\}})|\))?"
    r"(?: \('([\w.$]++)' operation.*)? //----- //"
)
# Printed IR is indented or starts with one of these, so its strings are not taken for messages.
_NOT_IR = r"""(?![\s"%#!^}]|(?:builtin\.)?module |func\.func )"""
_DIAGNOSTIC = re.compile(rf"{_NOT_IR}(?:.*?: )??(error|warning|note|remark): ?(.*)")
_FATAL = re.compile(
    rf"{_NOT_IR}(?:.*?: )??(Assertion [`'](?=.*' failed\.$).*|Assertion failed: .*)"
    r"|(LLVM ERROR: .*|UNREACHABLE executed.*|terminate called .*|  what\(\): .*"
    rf"|SUMMARY: \w+Sanitizer: .*|{OUT_OF_MEMORY}.*)"
)
# Under a diagnostic, MLIR echoes the line of source and then points into it.
CARET = re.compile(r"[ \t~]*+\^~*+$")
_OP_NAME = re.compile(r'(?:%[^=]*+= )?"([\w.$]++)"\(')
_TIMING_RULE = f"==={'-' * 73}==="
_TIMING_ROW = re.compile(r" *+([\d.]++) \( *+[\d.]++%\)  (?!(?:Parser|Output|Rest|Total)$)\S")
_REFUSAL = re.compile(
    r"does not refer to a registered pass|failed to add `|no such option|(unable|trying) to "
    r"schedule (a )?pass|can't run '[^']*+' pass manager|expected pass pipeline to be wrapped"
    r"|Unknown command line argument|unrecognized arguments: |: for the -\S*+ option: "
    r"|(Too many|Not enough) positional |option can't be used with individual pass"
    r"|(?i:unknown|unrecognized|unsupported|unexpected|invalid|no such) (option|flag|argument)\W*--"
)
_FIRST_LINES, _LINES_FROM_CAUSE, _MOST_ERRORS, _MOST_FRAMES = 20, 60, 1000, 256

# With a symbolizer a frame is `#4 0xADDRESS ...`, and without one it is `4 LIBRARY 0xADDRESS ...`.
_FRAME = re.compile(r" *+#?\d++ ++(?:\S++ ++)??0x([0-9a-f]{8,16})\b")
_SYSTEM_CODE = re.compile(
    r"\b(libc[.-]|libpthread|libstdc\+\+|libc\+\+|libgcc|libsystem_|ld-musl|__restore_rt)"
)
# What called these says how the pass was run, or how deep in the IR it was, but not what is wrong.
_SHARED_CALLER = re.compile(r"OpToOpPassAdaptor::run|mlir::detail::walk\b")

_TELLING_FRAMES = 3
_FRAMES_OF_AN_OVERFLOW = 200
"""LLVM prints at most 256."""


class DumpHeader(NamedTuple):
    """The line that MLIR prints above the IR that it dumps before or after a pass."""

    is_before: bool
    has_failed: bool
    pass_name: str
    """Empty for a pass that has no name in pipelines."""
    options: str | None
    """In braces. None if the header does not tell, which MLIR 22's never does."""
    op: str | None
    """What the pass runs on, if the dump is of the whole module around that."""


def _clipped(line: AnyStr) -> AnyStr:
    """Only the two ends of a long line are looked at, which bounds the time that one takes."""
    half = _LONGEST_LINE // 2
    return line if len(line) <= _LONGEST_LINE else line[:half] + line[-half:]


def dump_header(line: str) -> DumpHeader | None:
    """The header that `line` starts with, or None."""
    if (found := _DUMP_HEADER.match(_clipped(line))) is None:
        return None
    tells_options = line[found.start(3) - 1] != "(" and len(line) <= _LONGEST_LINE
    options = (found[4] or "") if tells_options else None
    return DumpHeader(found[1] == "Before", bool(found[2]), found[3], options, found[5])


def diagnostic(line: str) -> tuple[str, str] | None:
    """The severity and the message, if `line` is one of MLIR's diagnostics."""
    found = _DIAGNOSTIC.match(_clipped(line))
    return found and (found[1], found[2])


def last_words(line: str, previous: str = "") -> str | None:
    """What a program says as it gives up: a failed assertion, or the like."""
    if (found := _FATAL.match(line := _clipped(line))) is None:
        return None
    if found[1] and _DIAGNOSTIC.match(line, 0, found.start(1)):
        return None
    words = (found[1] or found[2]).strip()
    # `llvm_unreachable` prints its message on a line of its own.
    is_explained = words.startswith("UNREACHABLE") and previous[:1].isalpha()
    return f"{previous.strip()}: {words}" if is_explained and not diagnostic(previous) else words


def last_pass_line(pass_name: str) -> str:
    """A hint that we add to the output of a silent crash, if another pass or none is blamed."""
    return f"(the last pass to begin was '{pass_name}')"


class Transcript:
    """Reads a tool's standard error as it comes, and keeps only what tells how the run went.

    It knows which pass is running if the tool dumps the IR before and after each one.
    """

    def __init__(self, omit: bytes = b"") -> None:
        self._omit = omit
        """Text that we put into the tool's input, and that the user should not see."""
        self.begun: list[tuple[str, str | None]] = []
        """The name of each pass that began, with the op that it ran on. A caller may clear it.

        Passes that another pass runs, as `inline` does, are left out.
        """
        self.last_begun: str | None = None
        """The name of the last pass to begin, even if another pass ran it."""
        self.seconds: float | None = None
        """The time that all the passes took, from `--mlir-timing`."""
        self.refusals: list[str] = []
        """What the tool said against its flags or the pipeline."""
        self._running: list[str] = []
        self._failed_pass: str | None = None
        self._error: str | None = None
        """The first error since a pass last began or succeeded. The run survived earlier ones."""
        self._errors: set[str] = set()
        self._last_words: str | None = None
        self._frames: list[str] = []
        self._has_crashed = self._in_dump = self._in_timing = False
        self._pass_without_op: str | None = None
        """A pass that has begun, until its dump shows which op it runs on."""
        self._unfinished = b""
        self._held = self._previous = ""
        self._first: list[str] = []
        self._recent: deque[str] = deque(maxlen=3)
        self._from_cause: list[str] = []
        self._count = self._cause_at = 0

    def feed(self, data: bytes) -> None:
        """Read the next piece of standard error. Empty `data` marks its end."""
        *lines, rest = (self._unfinished + (data or b"\n\n")).split(b"\n")
        self._unfinished = _clipped(rest)
        for line in lines:
            shown = _clipped(line.replace(self._omit, b""))
            self._read(shown.decode(errors="replace").rstrip("\r"))

    def death(self, returncode: int) -> Death:
        """A shell or Python script around the tool turns a signal into an exit status."""
        if self._has_crashed or self._running:
            for number in (returncode - 128, 256 - returncode):
                if 1 < number < signal.NSIG // 2:
                    return Death(signal_number=number)
        return Death.of(returncode)

    def is_crash(self, returncode: int) -> bool:
        return bool(self._has_crashed or self._last_words or self.death(returncode).signal_number)

    def cause(self, returncode: int) -> str | None:
        """What ended the run, in the tool's words."""
        if self._has_crashed or self.death(returncode).signal_number:
            return self._last_words
        return self._error if self._failed_pass and self._error else self._last_words or self._error

    def bears_out(self, failure: Failure, returncode: int) -> bool:
        """Whether this run, which had no dumps to tell its passes, ended in `failure` too."""
        if not returncode or str(self.death(returncode)) != failure.type:
            return False
        shape = message_shape(failure.message)
        if self.is_crash(returncode):
            return shape == message_shape(without_home(self._last_words or ""))
        return not failure.message or shape in self._errors

    def failure(self, returncode: int, *, on_reading: bool = False) -> Failure:
        pass_name = self._running[0] if self._running else self._failed_pass
        death, cause = str(self.death(returncode)), without_home(self.cause(returncode) or "")
        place = READING if on_reading else ""
        site = crash_site(self._frames)
        return Failure(
            step=None,
            pass_name=pass_name,
            kind="tool",
            type=death,
            message=shorten(cause, lines=1, width=2000),
            traceback=self.text(),
            signature=signature(pass_name, "tool", death, place, wording(cause), (), site),
            _format_2_digest=format_2_digest([message_shape(cause)], ()),
        )

    def text(self) -> str:
        """What the tool said, without dumps. If that is long, its start and the cause."""
        repeated = len(self._first) - self._cause_at
        gap = ["..."] if repeated < 0 and self._from_cause else []
        lines = [*self._first, *gap, *self._from_cause[max(0, repeated) :]]
        return without_home(shorten("\n".join(lines), lines=len(lines)))

    def _read(self, line: str) -> None:
        # A line is held back until the next one shows that it is no echo of the source.
        if not CARET.match(line):
            self._interpret(self._held)
        self._held = ""
        if DUMP_MARK in line and (header := dump_header(line[line.index(DUMP_MARK) :])):
            self._follow(header.pass_name or "(unnamed)", header.is_before, header.has_failed)
        elif self._in_dump and not (CRASH_BANNER.match(line) or last_words(line)):
            self._in_dump = bool(line)
            if self._pass_without_op and ((found := _OP_NAME.match(line)) or not line):
                self.begun.append((self._pass_without_op, found and found[1]))
                self._pass_without_op = None
        elif self._in_timing or line == _TIMING_RULE:
            self._in_timing = not line.endswith("  Total")
            if row := _TIMING_ROW.match(line):
                self.seconds = (self.seconds or 0.0) + float(row[1])
        elif line:
            self._in_dump = False
            self._held = line
            self._keep(line)

    def _follow(self, pass_name: str, is_before: bool, has_failed: bool) -> None:
        self._in_dump = True
        if is_before:
            self.last_begun = pass_name
        elif self._running:
            self._running.pop()
        # After a pass has failed on one function, MLIR may go on to the others.
        if not self._running and self._failed_pass is None:
            if has_failed:
                self._failed_pass = pass_name
            else:
                self._error = self._last_words = None
        if is_before:
            self._pass_without_op = None if self._running else pass_name
            self._running.append(pass_name)

    def _interpret(self, line: str) -> None:
        if not line:
            return
        severity, message = diagnostic(line) or (None, "")
        if words := last_words(line, self._previous):
            self._last_words = words
            self._keep_from_here()
        elif CRASH_BANNER.match(line):
            if not (self._has_crashed or self._last_words):
                self._keep_from_here()
            self._has_crashed = True
        elif self._has_crashed and _FRAME.match(line):
            if len(self._frames) < _MOST_FRAMES:
                self._frames.append(line)
        elif severity == "error":
            if self._error is None and self._failed_pass is None:
                self._error = message
                self._keep_from_here()
            if len(self._errors) < _MOST_ERRORS:
                self._errors.add(message_shape(without_home(message)))
        may_refuse = severity == "error" or (severity is None and line[0] not in ' "%#!}')
        has_room = len(self.refusals) < _MOST_ERRORS
        if may_refuse and has_room and not self._running and _REFUSAL.search(line):
            self.refusals.append(line)
        self._previous = line

    def _keep(self, line: str) -> None:
        self._count += 1
        self._recent.append(line)
        if len(self._first) < _FIRST_LINES:
            self._first.append(line)
        if len(self._from_cause) < _LINES_FROM_CAUSE:
            self._from_cause.append(line)

    def _keep_from_here(self) -> None:
        self._from_cause, self._cause_at = list(self._recent), self._count - len(self._recent)


def crash_site(lines: Iterable[str]) -> list[str]:
    """The innermost frames of the program's own code, from the stack that LLVM prints as it dies.

    Many frames have no symbol, and a library is loaded at another address in each run. That moves
    it by whole pages, so a frame is known by the last three digits of its address, which hold for
    one build only.
    """
    frames = [(found[1][-3:], line) for line in lines if (found := _FRAME.match(line))]
    if len(frames) >= _FRAMES_OF_AN_OVERFLOW:
        # The stack runs out anywhere in a recursion, so take the frames that repeat.
        counts = Counter(address for address, _ in frames)
        most = max(counts.values())
        return sorted(address for address, count in counts.items() if 2 * count > most)
    site: dict[str, None] = {}
    is_past_handler = False
    for address, line in frames:
        # The dump begins with LLVM's signal handler, which ends at the first frame of the system.
        if _SYSTEM_CODE.search(line):
            is_past_handler = True
        elif is_past_handler and len(site) < _TELLING_FRAMES:
            if site and _SHARED_CALLER.search(line):
                break
            site[address] = None
    return list(site)
