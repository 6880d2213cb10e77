"""A failure's signature: `pass:kind:type:function:digest`, and `@site` for a native crash.

It is made from what identifies the bug (the statements that failed, and the shape of the message)
and not from what varies (comments, layout, line numbers, paths, addresses, names in the IR).
"""

import hashlib
import re
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence

CRASH_BANNER = re.compile(r"PLEASE submit a bug report|Please report issues to|Stack dump")

# An op as xDSL prints it into a message, to the end of the line.
_PRINTED_OP = re.compile(r'(%[\w$.-]+(:\d+)?(, %[\w$.-]+)* = |"\w+\.[\w.]+"\().*')
_VARYING = [
    (re.compile(r"<[A-Za-z_][\w.]*(\[| \d| object| at 0x).*>"), "<object>"),
    (re.compile(r"\{.*\}"), "{}"),
    (re.compile(r'([%^@])("[^"]*"|[\w$.#-]+)'), r"\1"),
    (re.compile(r"""(?<![\w>])(\w:|~|\.{0,2}|[\w.-]+)[/\\][^\s'"]+"""), "<path>"),
    (re.compile(r"0x[0-9a-fA-F]+\b|(?<![\w.])-?\d+(\.\d+)?(e[-+]?\d+)?|(?<=\dx)\d+"), "N"),
]
_DIGESTS = re.compile(r":([0-9a-f]{12})(@[0-9a-f]{6})?$")
_SPACES = re.compile(r"\s+")
_WORD = re.compile(r"(?<![\w$.-])[\w$.-]*\w")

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
_END = re.compile(rf"assert |{CRASH_BANNER.pattern}")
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


def signature(
    pass_name: str | None,
    kind: str,
    type: str,
    function: str = "",
    facts: Iterable[str] = (),
    code: Iterable[str] | None = None,
    site: Sequence[str] = (),
) -> str:
    """The digest has twelve digits, so it is never taken for one of an earlier format."""
    parts = [pass_name or "pipeline", kind, type, function]
    known = [*facts, *(code or ())]
    if known or code is not None:
        parts.append(_digest(known, 6) + (f"@{_digest(site, 3)}" if site else ""))
    return _SPACES.sub("-", ":".join(filter(None, parts)))


def for_any_build(signature: str) -> str:
    """Without the site of a native crash, which moves whenever the program is built again."""
    return _DIGESTS.sub(r":\1", signature)


def format_2_digest(facts: Iterable[str], code: Iterable[str] | None) -> str:
    """What format 2 made of its own facts, among which was only a message's first line."""
    known = [*facts, *(code or ())]
    if code is not None:
        return _digest(known, 5)
    return f"{zlib.crc32(_joined(known)):08x}" if known else ""


def with_digest(signature: str, digest: str) -> str:
    return _DIGESTS.sub(f":{digest}", signature)


def _digest(texts: Iterable[str], size: int) -> str:
    return hashlib.blake2b(_joined(texts), digest_size=size).hexdigest()


def _joined(texts: Iterable[str]) -> bytes:
    return "\0".join(texts).encode(errors="replace")


def opening_clause(message: str) -> str:
    """What one of our messages says went wrong, without the advice that may follow."""
    return re.split(r"\. |; |\n", message, maxsplit=1)[0]


def message_shape(
    message: str, literals: Collection[str] = (), ir_names: Collection[str] = ()
) -> str:
    """The first line, less what varies. `literals` are the strings in the code that raised it.

    Format 2 digests this, so it must stay as it is. `wording` builds on it.
    """
    line = _PRINTED_OP.sub("", message.strip().partition("\n")[0][:1000])
    if line.startswith("assert "):  # Under pytest, a bare assert explains itself.
        return ""
    # A name from the IR is masked, unless the word is part of the message's fixed wording.
    phrases = (text for text in literals if " " in text.lstrip() and text.strip() in line)
    fixed = {word for text in phrases for word in _WORD.findall(text)}
    key = line.strip("'\"")
    if fixed or (key in ir_names and key not in literals):
        names = set(ir_names) - fixed
        line = _WORD.sub(lambda word: "_" if word[0] in names else word[0], line)
    for pattern, replacement in _VARYING:
        line = pattern.sub(replacement, line)
    return line[:200]


def wording(
    message: str, literals: Collection[str] = (), ir_names: Collection[str] = ()
) -> list[str]:
    """What a whole message says about the bug, less what it says about the input.

    That is the shape of the first line, and then of each different later line that is prose.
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
            yield _OPERANDS.sub("", _PRINTED_OP.sub("", line)).strip()
