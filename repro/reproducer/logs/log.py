"""Find the reproducers in a log, or else make one from its IR dumps, with what it says of each."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, dropwhile, takewhile
from operator import not_
from typing import IO, NamedTuple

from repro.display import plural, shorten
from repro.errors import ReproError
from repro.reproducer.failure.signature import CRASH_BANNER
from repro.reproducer.failure.tool_output import (
    DUMP_MARK,
    DumpHeader,
    diagnostic,
    dump_header,
    last_words,
)
from repro.reproducer.logs.lines import (
    LogLines,
    Numbered,
    WriterLines,
    prefix_patterns,
    without_clock,
)
from repro.reproducer.logs.parts import (
    MODULE,
    depth_change,
    ir_end,
    ir_start,
    is_around_ops,
    lost_aliases,
    repair_trailer,
    without_prose,
)
from repro.reproducer.reading import parse_reproducer
from repro.reproducer.trailer import format_trailer
from repro.reproducer.writing import logged_line
from repro.system.long_text import CHUNK

_log = logging.getLogger("repro")

_LONGEST_PREFIX = 10_000
_FAILED_PASS = re.compile(
    r"Pipeline failed while executing (.*?)(?:: reproducer gen|: failed to|$)"
)
_ANNOUNCEMENT = "Failures have been detected while processing"
_WITHOUT_PLACE = re.compile(r"LLVM ERROR: |UNREACHABLE|SUMMARY: ")
_OP_NAME = re.compile(r'\s*+(?:%[^=]++= )?"?([\w.$]++)')
_SYMBOL = re.compile(r"(?>.*?' operation: @)(.*)\) //----- //")
_OWN_SYMBOL = re.compile(r'sym_name = "([^"]*+)"|^[^@{]*+@(?:"([^"]*+)"|([\w$.-]++))')
_ARGUMENTS = "Program arguments: "


class Found(NamedTuple):
    """A reproducer in a log. Its IR is read from the log again when it is written out."""

    ir: Callable[[], Iterable[str]]
    """Gives the lines of the IR."""
    trailer: str
    remarks: list[str]
    logged: list[str]
    """What the log says about the failure."""

    def chunks(self, log: LogLines) -> Iterator[str]:
        """The file in pieces, without blank lines before or after the IR."""
        batch: list[str] = []
        size = blank_lines = 0
        for line in dropwhile(not_, self.ir()):
            if line:
                batch.append("\n" * blank_lines + line + "\n")
            blank_lines = 0 if line else blank_lines + 1
            if (size := size + len(line)) > CHUNK:
                yield from log.expand("".join(batch))
                batch, size = [], 0
        yield from log.expand("".join([*batch, self.trailer, *map(logged_line, self.logged)]))


class Log:
    """Reads a log once to note the lines that matter, and then finds its reproducers from those."""

    def __init__(self, lines: LogLines, stream: IO[bytes]) -> None:
        lines.read(stream)
        self._lines, self._landmarks = lines, list(lines.landmarks)
        prefixes = (lines[at][: min(end, _LONGEST_PREFIX)] for at, end in lines.landmarks.items())
        self._has_many_writers = len(set(map(without_clock, prefixes))) > 1

    def reproducers(self) -> list[Found]:
        """Those that can be used. The others are logged as warnings, or raised if none can."""
        found, problems = [], []
        for index, column in self._lines.landmarks.items():
            try:
                found += self._take(index, column, partial(self._at_landmark, index, column))
            except ReproError as error:
                problems.append(str(error))
        if not found and self._lines.headers:
            index = self._lines.headers[-1]
            found = self._take(index, self._lines[index].index(DUMP_MARK), _from_dumps)
        if not found:
            raise ReproError("\n".join(problems) or self._why_none())
        for problem in problems:
            _log.warning("skipped %s", problem)
        return found

    def _take(
        self, index: int, column: int, take: Callable[[WriterLines], Found | None]
    ) -> list[Found]:
        """Call `take` with each guess at the logger's prefix, from the text before `column`."""
        place, prefix = f"{self._lines.name}:{index + 1}", self._lines[index][:column]
        is_prefix = prefix.strip() and column <= _LONGEST_PREFIX and not MODULE.search(prefix)
        errors = []
        for pattern in (
            prefix_patterns(prefix, has_many_writers=self._has_many_writers)
            if is_prefix
            else [None]
        ):
            try:
                found = take(WriterLines(self._lines, pattern))
            except ReproError as error:
                errors.append(error)
                continue
            for remark in found.remarks if found else ():
                _log.warning("%s: %s", place, remark)
            return [found] if found else []
        raise ReproError(f"{place}: {errors[-1 if self._has_many_writers else 0]}")

    def _at_landmark(self, index: int, column: int, lines: WriterLines) -> Found | None:
        """The reproducer at a landmark. None if that starts a trailer with no pipeline."""
        line = self._lines[index]
        first = line[column:] if lines.prefix is None else lines.at(index) or ""
        if line.startswith("//", column):
            return self._after_header(index, first, lines)
        remarks: list[str] = []
        block = chain([first], (text for _, text in lines.after(index)))
        trailer = repair_trailer(block, self._lines.shorten, remarks)
        if "mlir_reproducer" not in trailer:
            return None
        # The IR may end on the line on which the trailer starts. That part gets the index -1.
        same_line = [(-1, line[:column])] if lines.prefix is None else []
        landmarks = self._lines.landmarks
        start, cut = ir_start(without_prose(chain(same_line, lines.before(index))), landmarks)
        start, cut_at = (index, -1) if start == -1 else (start, start)

        def numbered() -> Iterator[Numbered]:
            for at, text in without_prose(chain(lines.among(range(start, index)), same_line)):
                yield at, text[cut:] if at == cut_at else text

        earlier = takewhile(lambda line: line[0] not in landmarks, lines.before(start))
        ir = self._noting_gaps(numbered(), index, remarks)
        aliases = lost_aliases(ir, (text for _, text in earlier))
        logged = self._logged(trailer, lines, start, index)
        return Found(
            lambda: chain(aliases, (text for _, text in numbered())), trailer, remarks, logged
        )

    def _after_header(self, index: int, header: str, lines: WriterLines) -> Found:
        """An old reproducer has its pipeline in a comment above the IR."""
        last = ir_end(lines.after(index), self._lines.landmarks, is_one_op=False)

        def ir() -> Iterator[str]:
            return chain([header], (text for _, text in lines.among(range(index + 1, last + 1))))

        return Found(ir, "", [], self._logged(header, lines, index, index))

    def _logged(self, settings: str, lines: WriterLines, first: int, landmark: int) -> list[str]:
        """What the log says about the failure, unless the reproducer records that itself."""
        if _records_a_failure(settings, self._lines):
            return []
        landmarks, end = self._landmarks, len(self._lines)
        previous, _ = next(lines.nearest(landmarks, range(landmark - 1, -1, -1)), (-1, ""))
        following, _ = next(lines.nearest(landmarks, range(landmark + 1, end)), (end, ""))
        before = lines.clues(range(first - 1, previous, -1))
        after = lines.clues(range(landmark + 1, following))
        cause = _cause_among(before) or (_cause_among(after[::-1]) if following == end else None)
        # MLIR names the pass after the reproducer, unless a script prints the file later.
        opening = lines.clues(range(landmarks[0] - 1, -1, -1))
        is_named_first = any(_FAILED_PASS.search(line) for _, line in opening)
        notes = (_FAILED_PASS.search(line) for _, line in (before if is_named_first else after))
        passes = [f"failed in {note[1].strip('[]')}" for note in notes if note][:1]
        return [shorten(text, lines=1, width=2000) for text in (*passes, *(cause or ())[1:])]

    def _noting_gaps(self, ir: Iterator[Numbered], end: int, remarks: list[str]) -> Iterator[str]:
        """Yield the lines of `ir`, and add a remark if other output lay between them."""
        count = first = 0
        expected = None
        for at, text in chain(ir, [(end, "")]):
            for skipped in range(expected or at, at):
                if self._lines[skipped].strip():
                    count, first = count + 1, first or skipped + 1
            expected = at + 1 if at >= 0 else expected
            yield text
        if count:
            remarks.append(
                f"left out {plural(count, 'line')} of other output from within the IR, "
                f"the first being line {first}"
            )

    def _why_none(self) -> str:
        lines, name = self._lines, self._lines.name
        if lines[0].startswith("ML\ufffdR"):
            return f"{name} is MLIR bytecode, not a log; the commands that take --tool can read it"
        for index in range(len(lines)):
            if MODULE.search(lines[index]):
                return (
                    f"{name}:{index + 1}: a module begins here, but no pipeline follows it: the "
                    "log is cut off before the {-# ... #-} block, or this is not a reproducer. "
                    "`repro make` makes one from IR and a tool's command line"
                )
        if "\0" in lines[0]:
            return f"{name} is not UTF-8 text; save it as UTF-8"
        return f"{name} holds no reproducer, and no dump from --mlir-print-ir-before-all"


def _records_a_failure(settings: str, log: LogLines) -> bool:
    """Whether a trailer or an old header tells of a failure. Raises if it cannot be read."""
    lines = settings.split("\n")
    whole = (line if '"0x' in line else "".join(log.expand(line)) for line in lines)
    file = parse_reproducer("module {}\n" + "\n".join(whole), "the reproducer")
    return file.failure is not None or bool(file.logged)


def _cause_among(backwards: Sequence[Numbered]) -> tuple[int, str] | None:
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


def _from_dumps(lines: WriterLines) -> Found:
    """A reproducer of the pass that was running, from the dumps of `--mlir-print-ir-before-all`."""
    headers, said = lines.log.headers, lines.clues(range(len(lines.log) - 1, -1, -1))
    crash = next((at for at, line in said if CRASH_BANNER.match(line.lstrip())), None)
    cause = _cause_among(said)
    if cause and crash is not None and cause[1].startswith("error: "):
        cause = None  # An error before a crash is not its cause: the tool went on.
    end = crash if crash is not None else cause[0] if cause else len(lines.log)
    start, header = _running_at(lines, [at for at in headers if at < end])
    if not header.pass_name:
        raise ReproError("the pass of the last dump has no name that a pipeline could use")
    following = (at for at in headers if at > start and lines.at(at) is not None)
    dump = lines.among(range(start + 1, next(following, len(lines.log))))
    last = ir_end(without_prose(dump), lines.log.landmarks, is_one_op=True)

    def ir() -> Iterator[str]:
        return (line for _, line in without_prose(lines.among(range(start + 1, last + 1))))

    lost_aliases(ir(), ())  # Raises if a part of the dump is gone.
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
    symbol = _SYMBOL.match(lines.at(start) or "")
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
    _records_a_failure(trailer, lines.log)  # For its check of the pipeline.
    at, line = next(lines.after(last), (0, ""))
    if at in lines.log.landmarks:  # The blobs of the dump.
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
