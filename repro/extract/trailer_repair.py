"""Mend a `{-# ... #-}` block that a terminal has wrapped or a log has cut short."""

import re
from itertools import takewhile

from repro.errors import ReproError
from repro.literals import STRING, STRING_OR_COMMENT
from repro.reproducer.trailer import CutOffError, format_trailer, split_trailers

_UNCLOSED = re.compile(rf'(?:[^"]|{STRING})*+"')
_PIPELINE = re.compile(r'\s*"?pipeline"?\s*:\s*"')
_BLOCK_LINE = re.compile(r'\s*(\{-#|#-\}|//|["{},]|[\w.]+\s*:\s*(["{]|true|false|$)|$)')
_NEXT_OPTION = re.compile(r"[A-Za-z][\w-]*=")


def repair_trailer(lines: list[str], remarks: list[str]) -> str | None:
    """`lines` begin with the block. None if it is whole and holds no pipeline."""
    block, rest = _join_strings(lines, remarks)
    text = "\n".join(block) + "\n"
    try:
        split_trailers(text, "the block")
    except CutOffError as error:
        groups = error.complete.get("external_resources", {})
        if "pipeline" not in groups.get("mlir_reproducer", {}):
            raise ReproError("the log is cut off before the end of the pipeline") from None
        remarks.append("the closing block is cut off; kept the entries that were complete")
        groups = {name: group for name, group in groups.items() if group}
        return format_trailer(error.complete | {"external_resources": groups})
    if "mlir_reproducer" not in text:
        return None
    progress = takewhile(lambda line: line.lstrip().startswith("// xdsl-repro:"), rest)
    return "\n" + text + "".join(f"{line.strip()}\n" for line in progress)


def _join_strings(lines: list[str], remarks: list[str]) -> tuple[list[str], list[str]]:
    """The lines of the block, each string on one, and the lines after the block."""
    block: list[str] = []
    for index, line in enumerate(lines):
        if line.lstrip().startswith(("```", "~~~")):
            break
        if block and _is_in_string(block[-1]):
            if _is_whole_pipeline(block[-1]) and not line.lstrip().startswith('"'):
                break
            block[-1] = _join(block[-1], line)
            remarks += {"joined a string that was broken across lines"} - set(remarks)
        elif _BLOCK_LINE.match(line):
            block.append(line)
        else:
            break
        for found in re.finditer(rf"{STRING_OR_COMMENT}|(#-\}})", block[-1]):
            if found[1] and not _is_in_string(block[-1][: found.start()]):
                return [*block[:-1], block[-1][: found.end()]], lines[index + 1 :]
    if _is_in_string(block[-1]) and _is_whole_pipeline(block[-1]):
        block[-1] = block[-1].rstrip() + '"'
    return block, []


def _is_in_string(line: str) -> bool:
    return not line.lstrip().startswith("//") and bool(_UNCLOSED.match(line))


def _is_whole_pipeline(line: str) -> bool:
    """Nothing can follow the bracket that closes the outer anchor."""
    found = _PIPELINE.match(line)
    text = line[found.end() :].strip() if found else ""
    return text.startswith("builtin.module(") and text.count("(") == text.count(")")


def _join(left: str, right: str) -> str:
    """A wrap may have eaten a space, which matters only between a pass's options."""
    if not _PIPELINE.match(left):
        return left + right
    braces = left.count("{") - left.count("}")
    option = re.split(r"[ {]", left)[-1]
    if braces > 1 and re.search(r"\w$", left) and re.match(r"\s*\w", right):
        raise ReproError(
            f"the pipeline is broken across lines inside an option's value, after '{option}', "
            "and there may have been a space there; join the lines by hand"
        )
    right = right.lstrip()
    return left + " " * (braces == 1 and "=" in option and bool(_NEXT_OPTION.match(right))) + right
