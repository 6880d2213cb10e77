"""A failure's signature: `pass:kind:type:function:digest`.

It is made from what identifies the bug (the statements that failed, and the shape of the message)
and not from what varies (comments, layout, line numbers, paths, addresses, names in the IR).
"""

import hashlib
import re
import zlib
from collections.abc import Collection, Iterable

from repro.compat.frames import PRINTED_OP

_VARYING = [
    (re.compile(r"<[A-Za-z_][\w.]*(\[| \d| object| at 0x).*>"), "<object>"),
    (re.compile(r"\{.*\}"), "{}"),
    (re.compile(r'([%^@])("[^"]*"|[\w$.#-]+)'), r"\1"),
    (re.compile(r"""(?<![\w>])(\w:|~|\.{0,2}|[\w.-]+)[/\\][^\s'"]+"""), "<path>"),
    (re.compile(r"0x[0-9a-fA-F]+\b|(?<![\w.])-?\d+(\.\d+)?(e[-+]?\d+)?|(?<=\dx)\d+"), "N"),
]
_WORD = re.compile(r"(?<![\w$.-])[\w$.-]*\w")


def signature(
    pass_name: str | None,
    kind: str,
    type: str,
    function: str = "",
    facts: Iterable[str] = (),
    code: Iterable[str] | None = None,
) -> str:
    """A digest that covers `code` has ten digits, so it is never taken for format 1's eight."""
    parts = [pass_name or "pipeline", kind, type, function]
    known = [*facts, *(code or ())]
    data = "\0".join(known).encode(errors="replace")
    if code is not None:
        parts.append(hashlib.blake2b(data, digest_size=5).hexdigest())
    elif known:
        parts.append(f"{zlib.crc32(data):08x}")
    return re.sub(r"\s+", "-", ":".join(filter(None, parts)))


def opening_clause(message: str) -> str:
    """What one of our messages says went wrong, without the advice that may follow."""
    return re.split(r"\. |; |\n", message, maxsplit=1)[0]


def message_shape(
    message: str, literals: Collection[str] = (), ir_names: Collection[str] = ()
) -> str:
    """The first line, less what varies. `literals` are the strings in the code that raised it."""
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
