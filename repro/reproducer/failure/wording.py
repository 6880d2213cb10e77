"""The wording of a whole message: what it says about the bug, less what it says about the input."""

import re
from collections.abc import Collection, Iterator

from repro.reproducer.failure.signature import PRINTED_OP, message_shape

_MOST_LINES = 2000
_LONGEST_LINE = 1000

_QUOTED = re.compile(r"""(?<!\w)(['"`])([^\s'"`]+|!?[\w.]+<[^'`]*>)\1(?!\w)""")
# Names of ops, attributes and their classes belong to the compiler, and not to one input.
_NAME_IN_CODE = re.compile(r"[a-z]\w*(\.[A-Za-z_]\w*)+|[A-Z]\w*(Op|Attr|Type)")
# So do the names in Python's own messages.
_PYTHONS_WORDING = re.compile(r"' object |has no attribute '|(module named|import name|^name) '")
_LIST = re.compile(r"(?<!\w)('_'|[N_%@^])(, ?\1(?!\w))+")
_HAS_A_WORD = re.compile(r"[^\W\d_]{2}")
_PLURAL = re.compile(r"\b(N \w+?)s\b")

# From here on the text is not the author's: it is pytest's explanation, or LLVM's stack dump.
_END = re.compile(r"assert |PLEASE submit a bug report|Please report issues to|Stack dump")
_CARETS = re.compile(r"[\s~]*+\^[\^~-]*+\s*$")
_ASIDE = re.compile(r"(^|: )(warning|note|remark): ")
_STARTS_LIKE_IR = re.compile(r"""[%^"#!{}()\[\]<]|//|(\w+\.[\w.]+|return|module|ins|outs)\b""")
_TWO_WORDS = re.compile(r" [A-Za-z]+ [A-Za-z]+\b")
_ONLY_IN_IR = re.compile(r" : |@[\w$.]+\(")
_OPERANDS = re.compile(r"(?<=\w) [%@^].* : .*| [%@^].*\{$")
_TYPE_OR_IDENTIFIER = re.compile(
    r"(?<![\w.'])([!#]?[\w.]*+<.*>|[!#][\w.]+|(index|(?=\w*[\d_])\w++)(?!\.\w))"
)


def wording(
    message: str, literals: Collection[str] = (), ir_names: Collection[str] = ()
) -> list[str]:
    """The shape of the first line, and then of each different later line that is prose.

    `literals` are the strings in the code that raised the error, and count as fixed wording.
    """
    first, *later = message.strip().split("\n", _MOST_LINES)[:_MOST_LINES]
    if first.startswith("assert "):
        return [""]
    fixed = {part for text in literals for part in text.split("\n")}

    def mask_quoted(found: re.Match[str]) -> str:
        is_fixed = found[2] in fixed or any(found[0] in text for text in fixed)
        is_code = _NAME_IN_CODE.fullmatch(found[2]) or _PYTHONS_WORDING.search(found.string)
        return found[0] if is_fixed or is_code else "'_'"

    def shape(line: str) -> str:
        # A symbol's name may be quoted too, and `message_shape` needs those quotes to find its end.
        line = _QUOTED.sub(mask_quoted, re.sub(r'([%^@])"[^"]*"', r"\1", line[:_LONGEST_LINE]))
        return _PLURAL.sub(r"\1", _LIST.sub(r"\1", message_shape(line, fixed, ir_names)))

    details = set()
    for line in dict.fromkeys(_prose([first, *later])):
        # One word alone is most often an item in a list of names.
        if " " in line or line in map(str.strip, fixed):
            details.add(_LIST.sub(r"\1", _TYPE_OR_IDENTIFIER.sub("N", shape(line))))
    return [shape(first), *sorted(filter(_HAS_A_WORD.search, details))]


def _prose(lines: list[str]) -> Iterator[str]:
    """The lines after the first, less quoted IR, echoed source, tracebacks and compilers' notes."""
    depth, in_traceback = 0, False
    for number, (raw, following) in enumerate(zip(lines, [*lines[1:], ""], strict=True)):
        line, is_in_region = raw.strip(), depth > 0
        depth = max(0, depth - line.startswith("}")) + line.endswith("{")
        line = line[:_LONGEST_LINE].lstrip("|*- ")
        if _END.match(line):
            return
        in_traceback = line.startswith('File "') or (in_traceback and raw[:1].isspace())
        is_ir = _STARTS_LIKE_IR.match(line) and (
            _ONLY_IN_IR.search(line) or not _TWO_WORDS.search(line)
        )
        is_quoted = is_in_region or is_ir or in_traceback or _CARETS.match(following)
        if number and not (is_quoted or _ASIDE.search(line)):
            yield _OPERANDS.sub("", PRINTED_OP.sub("", line)).strip()
