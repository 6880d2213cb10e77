"""Find the reproducers in a log."""

import logging
import re
from array import array
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, takewhile
from typing import IO

from repro.display import plural
from repro.errors import ReproError
from repro.reproducer.failure.tool_output import DUMP_MARK
from repro.reproducer.logs.dumps import MAY_BE_CLUE, Clues, from_dumps
from repro.reproducer.logs.ir_bounds import MODULE, ir_end, ir_start, lost_aliases, without_prose
from repro.reproducer.logs.lines import (
    Found,
    LogLines,
    Numbered,
    WriterLines,
    prefix_patterns,
    records_a_failure,
    without_clock,
)
from repro.reproducer.logs.trailer_repair import repair_trailer

_log = logging.getLogger("repro")

_LANDMARK = re.compile(r"\{-#\s*+(?:$|\w+_resources)|// configuration: ++--?pass-pipeline=")
_LONGEST_PREFIX = 10_000


class Log:
    """Reads a log once to note the lines that matter, and then finds its reproducers from those."""

    def __init__(self, lines: LogLines, stream: IO[bytes]) -> None:
        self._lines = lines
        self._landmarks: dict[int, int] = {}
        """For the index of each landmark, the column at which its trailer or header starts."""
        self._headers, self._clues = array("L"), array("L")
        for index, line in enumerate(lines.read(stream)):
            if ("{-#" in line or "// configuration" in line) and (found := _LANDMARK.search(line)):
                self._landmarks[index] = found.start()
            elif DUMP_MARK in line:
                self._headers.append(index)
            elif (":" in line or "UNREACHABLE" in line) and MAY_BE_CLUE.search(line):
                self._clues.append(index)
        self._landmark_lines = list(self._landmarks)
        prefixes = (
            lines[at][: min(column, _LONGEST_PREFIX)] for at, column in self._landmarks.items()
        )
        self._has_many_writers = len(set(map(without_clock, prefixes))) > 1

    def reproducers(self) -> list[Found]:
        """Those that can be used. The others are logged as warnings, or raised if none can."""
        found, problems = [], []
        for index, column in self._landmarks.items():
            try:
                found += self._take(index, column, partial(self._at_landmark, index, column))
            except ReproError as error:
                problems.append(str(error))
        if not found and self._headers:
            index = self._headers[-1]
            found = self._take(index, self._lines[index].index(DUMP_MARK), self._from_dumps)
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
                found = take(WriterLines(self._lines, pattern, self._landmarks))
            except ReproError as error:
                errors.append(error)
                continue
            for remark in found.remarks if found else ():
                _log.warning("%s: %s", place, remark)
            return [found] if found else []
        raise ReproError(f"{place}: {errors[-1 if self._has_many_writers else 0]}")

    def _from_dumps(self, lines: WriterLines) -> Found:
        return from_dumps(lines, self._headers, Clues(lines, self._clues))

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
        start, cut = ir_start(without_prose(chain(same_line, lines.before(index))), self._landmarks)
        start, cut_at = (index, -1) if start == -1 else (start, start)

        def numbered() -> Iterator[Numbered]:
            for at, text in without_prose(chain(lines.among(range(start, index)), same_line)):
                yield at, text[cut:] if at == cut_at else text

        earlier = takewhile(lambda line: line[0] not in self._landmarks, lines.before(start))
        ir = self._noting_gaps(numbered(), index, remarks)
        aliases = lost_aliases(ir, (text for _, text in earlier))
        logged = self._logged(trailer, lines, start, index)
        return Found(
            lambda: chain(aliases, (text for _, text in numbered())), trailer, remarks, logged
        )

    def _after_header(self, index: int, header: str, lines: WriterLines) -> Found:
        """An old reproducer has its pipeline in a comment above the IR."""
        last = ir_end(lines.after(index), self._landmarks, is_one_op=False)

        def ir() -> Iterator[str]:
            return chain([header], (text for _, text in lines.among(range(index + 1, last + 1))))

        return Found(ir, "", [], self._logged(header, lines, index, index))

    def _logged(self, settings: str, lines: WriterLines, first: int, landmark: int) -> list[str]:
        """What the log says about the failure, unless the reproducer records that itself."""
        if records_a_failure(settings, self._lines):
            return []
        return Clues(lines, self._clues).around(first, landmark, self._landmark_lines)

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
