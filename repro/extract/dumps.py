"""Make a reproducer from a log of `--mlir-print-ir-before-all`: the last pass, and its input."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

from repro.errors import ReproError
from repro.extract.clues import Clues
from repro.extract.found import Found, records_a_failure
from repro.extract.ir_bounds import ir_end, is_around_ops, lost_aliases, without_prose
from repro.extract.trailer_repair import repair_trailer
from repro.extract.writer_lines import WriterLines
from repro.failure.tool_output import DUMP_MARK, DumpHeader, dump_header, is_crash_banner
from repro.reproducer.trailer import format_trailer

_OP_NAME = re.compile(r'\s*+(?:%[^=]++= )?"?([\w.$]++)')
_ARGUMENTS = "Program arguments: "


def from_dumps(lines: WriterLines, headers: Sequence[int], clues: Clues) -> Found:
    """`headers` are the indices of the lines that head a dump."""
    said = list(clues.before(len(lines.log)))
    crash = next((at for at, line in said if is_crash_banner(line.lstrip())), None)
    cause = clues.cause_among(said)
    if cause and crash is not None and cause[1].startswith("error: "):
        cause = None  # The tool survived it.
    end = crash if crash is not None else cause[0] if cause else len(lines.log)
    start, header = _running_at(lines, [at for at in headers if at < end])
    if not header.pass_name:
        raise ReproError("the pass of the last dump has no name that a pipeline could use")
    following = next((at for at in headers if at > start), len(lines.log))
    stops = _Stops(lines, following)
    last = ir_end(without_prose(lines.after(start)), stops, is_one_op=True)

    def ir() -> Iterator[str]:
        return (line for _, line in without_prose(lines.among(range(start + 1, last + 1))))

    lost_aliases(ir(), ())
    remarks = []
    if cause is None and crash is None:
        remarks.append(f"the log shows no failure; took the last pass, '{header.pass_name}'")
    found = _OP_NAME.match(next(line for line in ir() if not is_around_ops(line)))
    top = "builtin.module" if found is None or found[1] == "module" else found[1]
    if top != "builtin.module":
        remarks.append(
            f"the dump holds only the {top} that the pass ran on. If that uses other symbols, make "
            "the log again with --mlir-print-ir-module-scope --mlir-disable-threading"
        )
    step = header.pass_name + _options(header, [line for _, line in said], remarks)
    if (anchor := header.op or top) != "builtin.module":
        step = f"{anchor}({step})"
    settings: dict[str, str | bool] = {"pipeline": f"builtin.module({step})"}
    settings |= {"disable_threading": True, "verify_each": True}
    trailer = format_trailer({"external_resources": {"mlir_reproducer": settings}})
    records_a_failure(trailer, lines.log)
    at, line = next(lines.after(last), (0, ""))
    if at in lines.anchors:  # The blobs of the dump.
        rest = chain([line], (line for _, line in lines.after(at)))
        trailer = repair_trailer(rest, lines.log.shorten, remarks) + trailer
    logged = [f"failed in {header.pass_name}"] * (cause is not None or crash is not None)
    return Found(ir, trailer, remarks, [*logged, *(cause or ())[1:]])


class _Stops:
    def __init__(self, lines: WriterLines, next_header: int) -> None:
        self._anchors, self._next_header = lines.anchors, next_header

    def __contains__(self, index: object) -> bool:
        return index == self._next_header or index in self._anchors


def _running_at(lines: WriterLines, headers: list[int]) -> tuple[int, DumpHeader]:
    """The last pass to begin, but not one that a later dump shows to have finished."""
    finished: list[str] = []
    last_begun = None
    for at in reversed(headers):
        line = lines.at(at) or ""
        if (header := dump_header(line[max(0, line.find(DUMP_MARK)) :])) is None:
            continue
        if not header.is_before:
            finished += [header.pass_name] * (not header.has_failed)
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
    """MLIR 22's header lacks them, but its stack dump repeats the command line."""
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
