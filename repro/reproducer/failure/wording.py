"""The wording of a whole message: what it says about the bug, less what it says about the input."""

import re
from collections.abc import Collection, Iterator

from repro.reproducer.failure.signature import PRINTED_OP, message_shape

_MOST_LINES = 2000
_LONGEST_LINE = 1000

_QUOTED = re.compile(r"""(?<!\w)(['"`])((?=[^\s'"`]*\w)[^\s'"`]+|!?[\w.]+<[^'`]*>)\1(?!\w)""")
_QUOTED_NAME = re.compile(r'([%^@])"[^"]*"')
# Names of ops, attributes and their classes belong to the compiler, and not to one input.
_NAME_IN_CODE = re.compile(r"[a-z]\w*(\.[A-Za-z_]\w*)+|[A-Z]\w*(Op|Attr|Type)")
# So do the names in Python's own messages.
_PYTHONS_WORDING = re.compile(r"' object |has no attribute '|(module named|import name|^name) '")
_LIST = re.compile(r"(?<!\w)('_'|[N_%@^])(, ?\1(?!\w))+")
_HAS_A_WORD = re.compile(r"[^\W\d_]{2}")
_PLURAL = re.compile(r"\b(N \w+?)s\b")
# Other numbers come from the input, but this one tells a child's crash from its refusal.
_CHILDS_ENDING = re.compile(
    r"(?i)\b(?:(?:exit|return)[ _]?(?:code|status)|exited with(?: code| status)?"
    r"|(?:by|with) signal)[ :=(]*+(-?\d+)"
)

# From here on the text is not the author's: it is pytest's explanation, or LLVM's stack dump.
_END = re.compile(r"assert |PLEASE submit a bug report|Please report issues to|Stack dump")
_CARETS = re.compile(r"[\s~]*+\^[\^~-]*+\s*$")
_LOCATION = re.compile(r"^\S+:\d+:\d+: ")
_ASIDE = re.compile(r"(^|: )(warning|note|remark): ")
_STARTS_LIKE_IR = re.compile(r"""[%^"#!{}()\[\]<]|//|(\w+\.[\w.]+|return|module|ins|outs)\b""")
_TWO_WORDS = re.compile(r" [A-Za-z]+ [A-Za-z]+\b")
_ONLY_IN_IR = re.compile(r" : |@[\w$.]+\(")
_OPERANDS = re.compile(r"(?<=\w) [%@^].* : .*| [%@^].*\{$")
_TYPE_OR_IDENTIFIER = re.compile(
    r"(?<![\w.'])([!#]?[\w.]*+<(.*?[^-]>(?= [a-z])|.*>)|[!#][\w.]+"
    r"|(index|(?=\w*[\d_])\w++)(?!\.\w))"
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
        line = _QUOTED.sub(mask_quoted, _QUOTED_NAME.sub(r"\1", line[:_LONGEST_LINE]))
        return _PLURAL.sub(r"\1", _LIST.sub(r"\1", message_shape(line, fixed, ir_names)))

    def detail(line: str) -> str:
        return _LIST.sub(r"\1", _TYPE_OR_IDENTIFIER.sub("N", shape(line)))

    prose = set(_prose([first, *later]))
    # One word alone is most often an item in a list of names.
    details = {detail(line) for line in prose if " " in line or line in map(str.strip, fixed)}
    # A list of complaints need not have a heading, and then later lines repeat the first.
    details.discard(detail(first))
    endings = {code for line in (first, *prose) for code in _CHILDS_ENDING.findall(line)}
    return [shape(first), *sorted(filter(_HAS_A_WORD.search, details)), *sorted(endings)]


def _prose(lines: list[str]) -> Iterator[str]:
    """The lines after the first, less quoted IR, echoed source, tracebacks and compilers' notes."""
    depth, in_traceback = 0, False
    for number, (raw, following) in enumerate(zip(lines, [*lines[1:], ""], strict=True)):
        line = raw.strip()
        # xDSL puts a diagnostic into the IR that it quotes, under the op and behind a bar.
        is_in_region = depth > 0 and not line.startswith("| ")
        depth = max(0, depth - line.startswith("}")) + line.endswith("{")
        line = _LOCATION.sub("", line[:_LONGEST_LINE].lstrip("|*- "))
        in_traceback = line.startswith('File "') or (in_traceback and raw[:1].isspace())
        if _END.match(line) and not in_traceback:
            return
        is_ir = _STARTS_LIKE_IR.match(line) and (
            _ONLY_IN_IR.search(line) or not _TWO_WORDS.search(line)
        )
        is_quoted = is_in_region or is_ir or in_traceback or _CARETS.match(following)
        if number and not (is_quoted or _ASIDE.search(line)):
            yield _OPERANDS.sub("", PRINTED_OP.sub("", line)).strip()
