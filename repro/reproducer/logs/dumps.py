"""What a log says about a failure, and a reproducer from its `--mlir-print-ir-before-all` dumps."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, takewhile

from repro.display import shorten
from repro.errors import ReproError
from repro.reproducer.failure.tool_output import (
    DUMP_MARK,
    DumpHeader,
    diagnostic,
    dump_header,
    is_caret,
    is_crash_banner,
    last_words,
)
from repro.reproducer.logs.ir_bounds import (
    depth_change,
    ir_end,
    is_around_ops,
    lost_aliases,
    without_prose,
)
from repro.reproducer.logs.lines import Found, Numbered, WriterLines, records_a_failure
from repro.reproducer.logs.trailer_repair import repair_trailer
from repro.reproducer.trailer import format_trailer

MAY_BE_CLUE = re.compile(
    r"error: |Assertion |LLVM ERROR: |UNREACHABLE|SUMMARY: |Pipeline failed while|Stack dump"
    r"|Program arguments: "
)

_FAILED_PASS = re.compile(
    r"Pipeline failed while executing (.*?)(?:: reproducer gen|: failed to|$)"
)
_ANNOUNCEMENT = "Failures have been detected while processing"
_WITHOUT_PLACE = re.compile(r"LLVM ERROR: |UNREACHABLE|SUMMARY: ")
_MOST_LOOKED_AT = 200
_OP_NAME = re.compile(r'\s*+(?:%[^=]++= )?"?([\w.$]++)')
_SYMBOL = re.compile(r"' operation: @(.*)\) //----- //")
_OWN_SYMBOL = re.compile(r'sym_name = "([^"]*+)"|^[^@{]*+@(?:"([^"]*+)"|([\w$.-]++))')
_ARGUMENTS = "Program arguments: "


class Clues:
    """Finds the lines of a log that say which pass failed, and why."""

    def __init__(self, lines: WriterLines, places: Sequence[int]) -> None:
        """`places` are the indices of the lines that match `MAY_BE_CLUE`."""
        self._lines, self._places = lines, places

    def around(self, first: int, landmark: int, landmarks: Sequence[int]) -> list[str]:
        """The failed pass and the cause, for the reproducer from line `first` to its `landmark`."""
        here = bisect_left(landmarks, landmark)
        previous = self._own_landmark(landmarks, range(here - 1, -1, -1), -1)
        following = self._own_landmark(
            landmarks, range(here + 1, len(landmarks)), len(self._lines.log)
        )
        before, after = list(self.before(first, previous)), list(self._after(landmark, following))
        cause = self.cause_among(before)
        if cause is None and following == len(self._lines.log):
            cause = self.cause_among(after[::-1])
        # MLIR names the pass after the reproducer, unless a script prints the file later.
        is_named_first = any(_FAILED_PASS.search(line) for _, line in self.before(landmarks[0], -1))
        notes = (_FAILED_PASS.search(line) for _, line in (before if is_named_first else after))
        passes = [f"failed in {note[1].strip('[]')}" for note in notes if note][:1]
        return [shorten(text, lines=1, width=2000) for text in (*passes, *(cause or ())[1:])]

    def before(self, index: int, stop: int = -1) -> Iterator[Numbered]:
        """The clues between `stop` and `index`, the nearest to `index` first."""
        end = bisect_left(self._places, index)
        places = self._places[max(0, end - _MOST_LOOKED_AT) : end][::-1]
        return self._own(takewhile(lambda at: at > stop, places))

    def cause_among(self, backwards: Sequence[Numbered]) -> tuple[int, str] | None:
        """The last assertion or the like, or else the last error."""
        for at, line in backwards:
            start = found.start() if (found := _WITHOUT_PLACE.search(line)) else 0
            if words := last_words(line.lstrip()) or (
                not diagnostic(line) and '"' not in line[:start] and last_words(line[start:])
            ):
                return at, words
        for at, line in backwards:
            severity, message = diagnostic(line.lstrip()) or (None, "")
            if severity == "error" and _ANNOUNCEMENT not in message:
                return at, f"error: {message}"
        return None

    def _after(self, index: int, stop: int) -> Iterator[Numbered]:
        start = bisect_left(self._places, index + 1)
        places = self._places[start : start + _MOST_LOOKED_AT]
        return self._own(takewhile(lambda at: at < stop, places))

    def _own(self, places: Iterator[int]) -> Iterator[Numbered]:
        """This writer's lines among `places`, but not source lines that a diagnostic quotes."""
        for at in places:
            is_quote = at + 1 < len(self._lines.log) and is_caret(self._lines.at(at + 1) or "")
            if not is_quote and (line := self._lines.at(at)) is not None:
                yield at, line

    def _own_landmark(self, landmarks: Sequence[int], order: range, default: int) -> int:
        nearby = (landmarks[index] for index in order[:_MOST_LOOKED_AT])
        return next((at for at in nearby if self._lines.at(at) is not None), default)


def from_dumps(lines: WriterLines, headers: Sequence[int], clues: Clues) -> Found:
    """A reproducer of the pass that was running. `headers` are the lines that head a dump."""
    said = list(clues.before(len(lines.log)))
    crash = next((at for at, line in said if is_crash_banner(line.lstrip())), None)
    cause = clues.cause_among(said)
    if cause and crash is not None and cause[1].startswith("error: "):
        cause = None  # An error before a crash is not its cause: the tool went on.
    end = crash if crash is not None else cause[0] if cause else len(lines.log)
    start, header = _running_at(lines, [at for at in headers if at < end])
    if not header.pass_name:
        raise ReproError("the pass of the last dump has no name that a pipeline could use")
    following = (at for at in headers if at > start and lines.at(at) is not None)
    dump = lines.among(range(start + 1, next(following, len(lines.log))))
    last = ir_end(without_prose(dump), lines.landmarks, is_one_op=True)

    def ir() -> Iterator[str]:
        return (line for _, line in without_prose(lines.among(range(start + 1, last + 1))))

    lost_aliases(ir(), ())
    remarks = []
    if cause is None and crash is None:
        remarks.append(f"the log shows no failure; took the last pass, '{header.pass_name}'")
    top = _op_name(next(line for line in ir() if not is_around_ops(line)))
    if top != "builtin.module":
        remarks.append(
            f"the dump holds only the {top} that the pass ran on. If that uses other symbols, make "
            "the log again with --mlir-print-ir-module-scope --mlir-disable-threading"
        )
    step = header.pass_name + _options(header, [line for _, line in said], remarks)
    symbol = _SYMBOL.search(lines.at(start) or "")
    paths = _paths_to(header.op, symbol and symbol[1], ir()) if header.op else []
    if len(paths) > 1:
        remarks.append(
            f"the log does not tell which {header.op} the pass ran on; took "
            f"{' > '.join(paths[0])}, but it may be {' > '.join(paths[1])}"
        )
    path = paths[0] if paths else (header.op or top,)
    for anchor in reversed(path[1:] if path[0] == "builtin.module" else path):
        step = f"{anchor}({step})"
    settings: dict[str, str | bool] = {"pipeline": f"builtin.module({step})"}
    settings |= {"disable_threading": True, "verify_each": True}
    trailer = format_trailer({"external_resources": {"mlir_reproducer": settings}})
    records_a_failure(trailer, lines.log)
    at, line = next(lines.after(last), (0, ""))
    if at in lines.landmarks:  # The blobs of the dump.
        rest = chain([line], (line for _, line in lines.after(at)))
        trailer = repair_trailer(rest, lines.log.shorten, remarks) + trailer
    logged = [] if cause is None and crash is None else [f"failed in {header.pass_name}"]
    return Found(ir, trailer, remarks, [*logged, *(cause or ())[1:]])


def _op_name(line: str) -> str:
    found = _OP_NAME.match(line)
    return "builtin.module" if found is None or found[1] == "module" else found[1]


def _paths_to(op: str, symbol: str | None, ir: Iterable[str]) -> list[tuple[str, ...]]:
    """For the ops with this name and symbol: the names of the ops from the top down to each."""
    around: list[str] = []
    paths: dict[tuple[str, ...], None] = {}
    for line in ir:
        if is_around_ops(line):
            continue
        if (name := _op_name(line)) == op and _OP_NAME.match(line):
            own = _OWN_SYMBOL.search(line)
            if symbol == (own and own[own.lastindex or 0]):
                paths[*around, name] = None
        if (change := depth_change(line)) < 0:
            del around[change:]
        around += [name] * change
    return list(paths)


def _running_at(lines: WriterLines, headers: list[int]) -> tuple[int, DumpHeader]:
    """The last pass to begin, but not one that a later dump shows to have finished."""
    finished: list[str] = []
    last_begun = None
    for at in reversed(headers):
        line = lines.at(at) or ""
        if (header := dump_header(line[max(0, line.find(DUMP_MARK)) :])) is None:
            continue
        if not header.is_before:
            if not header.has_failed:
                finished.append(header.pass_name)
        elif finished[-1:] == [header.pass_name]:
            finished.pop()
            last_begun = last_begun or (at, header)
        else:
            return at, header
    if last_begun is None:
        raise ReproError(
            "the log has no dump from before a pass; make it with --mlir-print-ir-before-all"
        )
    return last_begun


def _options(header: DumpHeader, said: list[str], remarks: list[str]) -> str:
    """The pass's options. MLIR 22's header lacks them, but its stack dump has the command line."""
    if header.options is not None:
        return header.options
    name = re.escape(header.pass_name)
    use = rf"(?<![\w-])(?:--?)?{name}(?![\w-])(?:\{{([^{{}}]*+)\}}|=(\S++(?: \w[\w-]*+=\S++)*+))?"
    command = next((line for line in said if _ARGUMENTS in line), "")
    given = {found[1] or found[2] or "" for found in re.finditer(use, command)}
    if len(given) == 1:
        return f"{{{options}}}" if (options := given.pop()) else ""
    remarks.append(
        f"the log does not tell the options of '{header.pass_name}'; add any to the pipeline"
    )
    return ""
