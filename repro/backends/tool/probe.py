"""Name the C++ pattern at fault, with MLIR's action log and its debug counter.

The log lists each *try* of a pattern, whether or not it matched. The counter lets only the first so
many tries happen. MLIR refuses to use both at once, so each has runs of its own.
"""

import contextlib
import functools
import math
import os
import re
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import unified_diff
from typing import NamedTuple

from repro.backends.backend import Check, EditableIR, Probe
from repro.backends.tool.program import Call, Program
from repro.backends.tool.runs import GENERIC, ONE_THREAD, ToolRuns, flags_for
from repro.backends.watcher import deadline
from repro.backends.xdsl.blame import narrow
from repro.compat.frames import Pattern
from repro.errors import ReproError
from repro.ir.text.model import IRText
from repro.pipeline.model import Pipeline
from repro.reproducer.failure.model import Failure
from repro.reproducer.writing import format_ir
from repro.run.blame import Blame

_LOG = "--log-actions-to"
_COUNTER = "--mlir-debug-counter"
_FIRST_TRIES = _COUNTER + "=apply-pattern-skip=0,apply-pattern-count={}"
# The line at the end of a try, or the one at its start, which has `pattern: NAME (OP ...)`.
# A name may itself hold brackets, as in `(anonymous namespace)::`.
_LOGGED = re.compile(
    r"^\[thread [^\]\n]*+\] (?:completed `apply-pattern`|begins .*? Action `apply-pattern pattern: "
    r'(?P<pattern>.*?) \((?:%[^=\n]*+= )?"?(?P<op>[\w.$]++)(?![\w )]*+::))',
    re.MULTILINE,
)
_NAMESPACE = re.compile(r"(?:\(anonymous namespace\)|\{anonymous\}|\b\w++)::")
_SLOWDOWN = 10
_MOST_SECONDS_FOR_A_HANG = 4


class _Log(NamedTuple):
    call: Call
    tries: list[Pattern]
    running: Pattern | None
    """The innermost try that had not ended when the log did."""


class ToolProbe(Probe):
    """Looks inside a tool's pass. Where it cannot, the answer stops at the pass."""

    def __init__(self, program: Program, ir: EditableIR, step: Pipeline, timeout: float) -> None:
        self._program, self._ir, self._step = program, ir, step
        self._timeout = _SLOWDOWN * timeout
        self._seconds_for_a_hang = math.ceil(min(timeout / 2, _MOST_SECONDS_FOR_A_HANG))
        self._text, self._flags = ir.write(), [*flags_for(ir.file), ONE_THREAD]

    def log(self, cpu_seconds: int | None = None) -> _Log:
        text, flags = format_ir(self._text), [*self._flags, "--verify-each=0"]
        with _terminal() as (path, written), deadline("the pass had ended", self._timeout):
            flags.append(f"{_LOG}={path}")
            call = self._program.call(text, self._step, optional=flags, cpu_seconds=cpu_seconds)
        tries, running = [], []
        for found in _LOGGED.finditer(written.decode(errors="replace")):
            if found["op"]:
                tries.append(_pattern(found["pattern"], found["op"]))
                running.append(tries[-1])
            elif running:
                running.pop()
        return _Log(call, tries, running[-1] if running else None)

    def after(self, tries: int, flags: Sequence[str] = GENERIC) -> IRText:
        """The step's output if only so many tries happen. Raises `ReproError` if it then fails."""
        runs = ToolRuns(self._program, self._text, self._flags, self._ir.file.verify_each)
        with deadline("the pass had ended", self._timeout):
            return runs.printed(self._step, [*flags, _FIRST_TRIES.format(tries)])[0]

    def find_rewrite(self, check: Check) -> Blame:
        @functools.cache
        def is_bad(count: int) -> bool | None:
            try:
                return bool(check(self._ir.reopened(self.after(count))))
            except ReproError:
                return None

        tries = self.log().tries
        # A call on no IR, only to learn whether the tool takes the counter.
        self._program.call("", None, optional=[_FIRST_TRIES.format(0)])
        if lacking := self._lacking(_LOG, _COUNTER):
            return lacking
        if not tries or is_bad(0):
            return Blame(summary="none: the pass does this with no pattern, by itself or by a fold")
        good, bad = narrow(range(len(tries) + 1), is_bad)
        if is_bad(bad) is False:  # `narrow` takes it for granted that all the tries are bad.
            return Blame(summary="not known: the check held when the pass was run again")
        if bad > good + 1:
            summary = (
                f"one of tries {good + 1:,} to {bad:,} of {len(tries):,}, or the pass's own code; "
                "with only some of those, the pass fails or its output cannot be checked"
            )
            return _among(summary, tries[good:bad])
        before = self._ir.write_for_people() if is_bad(good) is None else self.after(good, ())
        old, new = (text.text.splitlines() for text in (before, self.after(bad, ())))
        return Blame(
            summary=f"try {bad:,} of {len(tries):,}, {_describe(tries[good])}",
            patterns=(tries[good],),
            rewrites=(bad, bad),
            diff="\n".join(list(unified_diff(old, new, lineterm="", n=2))[2:]),
        )

    def blame_failure(self, failure: Failure) -> Blame | None:
        if failure.kind == "timeout":
            return self._blame_hang(self._seconds_for_a_hang)
        log = self.log()
        if not log.call.said.is_crash(log.call.returncode):
            return None
        return self._lacking(_LOG) or _running(log, "was running")

    def _blame_hang(self, cpu_seconds: int) -> Blame | None:
        """Stop the pass twice. If the longer run gets no further, it is stuck in one place."""
        early, late = self.log(cpu_seconds), self.log(2 * cpu_seconds)
        if not late.call.returncode:
            return None
        if len(late.tries) > len(early.tries):
            latest = late.tries[len(late.tries) // 2 :]
            return _among("these patterns were still being tried when the pass was stopped", latest)
        return self._lacking(_LOG) or _running(late, "had not returned")

    def _lacking(self, *flags: str) -> Blame | None:
        """Call it once the tool has been given `flags`."""
        refused = {flag.partition("=")[0] for flag in self._program.refused}
        lacked = [flag for flag in flags if flag in refused]
        if not lacked:
            return None
        return Blame(summary=f"not known: {self._program.name} lacks {' and '.join(lacked)}")


@contextlib.contextmanager
def _terminal() -> Iterator[tuple[str, bytearray]]:
    """The path of a new terminal, and all that has been written to it by the end of the block.

    LLVM buffers what it writes to any other file, and so a crash would lose the end of the log.
    """
    reader, writer = os.openpty()
    written = bytearray()

    def read() -> None:
        with contextlib.suppress(OSError):  # Linux marks the end with an error.
            while data := os.read(reader, 1 << 16):
                written.extend(data)

    thread = threading.Thread(target=read, daemon=True)
    thread.start()
    try:
        yield os.ttyname(writer), written
    finally:
        os.close(writer)
        thread.join()
        os.close(reader)


@functools.cache
def _pattern(logged_name: str, op: str) -> Pattern:
    """The log gives no file and line, so the op stands in their place."""
    return Pattern(_NAMESPACE.sub("", logged_name) or "a pattern with no name", f"on {op}")


def _describe(pattern: Pattern) -> str:
    return f"{pattern.name} {pattern.source}"


def _running(log: _Log, what: str) -> Blame:
    if log.running is None:
        return Blame(summary="none: no pattern was running")
    return Blame(summary=f"{_describe(log.running)} {what}", patterns=(log.running,))


def _among(summary: str, tries: list[Pattern]) -> Blame:
    counts = dict(Counter(tries).most_common())
    return Blame(summary=summary, patterns=tuple(counts), counts=tuple(counts.values()))
