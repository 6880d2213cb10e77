"""Write and read the trailer, MLIR's `{-# ... #-}` block of grouped strings and booleans."""

import re
from collections.abc import Callable
from typing import NoReturn

from repro.errors import ReproError
from repro.system.literals import STRING, STRING_OR_COMMENT, name_or_quoted, quote, unquote
from repro.system.long_text import Cutter, Hex, LongText, is_long_hex

Group = dict[str, str | bool]
Sections = dict[str, dict[str, Group]]

# With no group in it, `re` can skip quickly to a character that may begin a match.
_BLOCK_START = rf"{STRING_OR_COMMENT}|\{{-#"
_TOKEN = rf"(?:\s++|//[^\n]*+)*+({STRING}|#-\}}|[\w$.+-]++|.|\Z)"
_NAME = r"[A-Za-z_][\w$.]*"
_BOOLEANS = {"true": True, "false": False}
_SECTIONS = ("dialect_resources", "external_resources")


class CutOffError(ReproError):
    """The text ends inside a trailer."""

    def __init__(self, message: str, complete: Sections) -> None:
        super().__init__(message)
        self.complete = complete
        """The entries that came before the cut."""


def format_trailer(sections: Sections, cutter: Cutter | None = None) -> str:
    """The block, or "" if it is empty. A `cutter` puts a short mark in place of each long blob."""

    def value_text(section: str, value: str | bool) -> str:
        if isinstance(value, bool):
            return str(value).lower()
        if cutter and section == "dialect_resources" and is_long_hex(value):
            return cutter.quoted(value)
        # MLIR takes any string that starts with 0x for a blob.
        is_text = section == "external_resources" and value.startswith("0x")
        return '"\\30' + quote(value)[2:] if is_text else quote(value)

    def group_text(section: str, name: str, group: Group) -> str:
        entries = (f"      {name_or_quoted(k)}: {value_text(section, v)}" for k, v in group.items())
        return f"    {name}: {{\n" + ",\n".join(entries) + "\n    }"

    def section_text(section: str) -> str:
        groups = (group_text(section, name, group) for name, group in sections[section].items())
        return f"  {section}: {{\n" + ",\n".join(groups) + "\n  }"

    body = ",\n".join(section_text(section) for section in sections if sections[section])
    return f"\n{{-#\n{body}\n#-}}\n" if body else ""


def split_trailers(source: str | LongText, name: str) -> tuple[LongText, Sections, str]:
    """The text with its blocks left out, their merged entries, and what follows the last one."""
    sections: Sections = {}
    pieces: list[str | LongText] = []
    whole = LongText.of(source)
    text, cuts, position = whole.skeleton, dict(whole.cuts), 0
    starts = re.compile(_BLOCK_START).finditer
    while start := next((m for m in starts(text, position) if m[0] == "{-#"), None):
        end = _BlockReader(text, cuts, name, start.end(), sections).read()
        # Keeping the line breaks keeps the line numbers in later messages right.
        pieces += [
            whole.between(position, start.start()),
            "\n" * text.count("\n", start.start(), end),
        ]
        position = end
    return LongText.join([*pieces, whole.between(position, len(text))]), sections, text[position:]


class _BlockReader:
    """Parses one block into `sections`. `cuts` holds the long blobs cut out of the text."""

    def __init__(
        self, text: str, cuts: dict[int, Hex], name: str, position: int, sections: Sections
    ) -> None:
        self._text, self._cuts, self._name, self._sections = text, cuts, name, sections
        self._start = self._end = position
        self._token, self._match_token = "", re.compile(_TOKEN).match
        self._advance()

    def read(self) -> int:
        self._entries("#-}", self._section)
        return self._end

    def _section(self, name: str) -> None:
        if name not in _SECTIONS:
            self._fail(f"'{name}' is not one of {' or '.join(_SECTIONS)}")
        groups = self._sections.setdefault(name, {})
        self._braced(lambda group_name: self._group(groups.setdefault(group_name, {})))

    def _group(self, group: Group) -> None:
        def entry(key: str) -> None:
            if self._token not in _BOOLEANS and self._token[:1] != '"':
                self._fail(f"expected a string or a boolean for '{key}'")
            group[key] = _BOOLEANS[self._token] if self._token in _BOOLEANS else self._string()
            self._advance()

        self._braced(entry)

    def _braced(self, read_value: Callable[[str], None]) -> None:
        self._expect("{")
        self._entries("}", read_value)
        self._advance()

    def _entries(self, closer: str, read_value: Callable[[str], None]) -> None:
        while self._token != closer:
            key = self._token if re.fullmatch(_NAME, self._token) else self._string()
            self._advance()
            self._expect(":")
            read_value(key)
            if self._token != closer:
                self._expect(",")

    def _string(self) -> str:
        if self._token == '""' and isinstance(cut := self._cuts.get(self._start + 1), str):
            return cut
        if self._token == '"' and self._text[self._end :].strip().count("\n"):
            self._fail("a string is broken across lines")
        if len(self._token) < 2 or self._token[0] != '"':
            self._fail("expected a name or a string")
        try:
            return unquote(self._token)
        except ValueError as error:
            self._fail(str(error))

    def _expect(self, token: str) -> None:
        if self._token != token:
            self._fail(f"expected '{token}'")
        self._advance()

    def _advance(self) -> None:
        found = self._match_token(self._text, self._end)
        assert found is not None
        self._token, (self._start, self._end) = found[1], found.span(1)

    def _fail(self, message: str) -> NoReturn:
        place = f"{self._name}:{self._text.count(chr(10), 0, self._start) + 1}"
        if "#-}" not in self._text[self._start :]:
            raise CutOffError(
                f"{place}: the file is cut off inside its closing {{-# ... #-}} block; "
                "`repro extract` may be able to repair it",
                self._sections,
            )
        advice = "`repro extract` takes a reproducer out of a log, and mends what it can"
        raise ReproError(f"{place}: in the {{-# ... #-}} block, {message}; {advice}")
