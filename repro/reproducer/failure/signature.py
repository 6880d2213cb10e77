"""A failure's signature: `pass:kind:type:function:digest`, and `@site` for a native crash.

It is made from what identifies the bug (the statements that failed, and the shape of the message)
and not from what varies (comments, layout, line numbers, paths, addresses, names in the IR).
"""

import hashlib
import re
import zlib
from collections.abc import Collection, Iterable, Sequence

PRINTED_OP = re.compile(r'(%[\w$.-]+(:\d+)?(, %[\w$.-]+)* = |"\w+\.[\w.]+"\().*')
"""An op as xDSL prints it into a message, to the end of the line."""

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

    Format 2 digests this, so it must stay as it is. `wording.py` builds on it.
    """
    line = PRINTED_OP.sub("", message.strip().partition("\n")[0][:1000])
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
