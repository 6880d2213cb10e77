"""Show text that came from a file or a pass without letting it act on the terminal or shell."""

import re
import shlex
from collections.abc import Callable, Iterable

_NOT_PLAIN_ASCII = re.compile(r"[^\n\t -~]")
_NOT_PLAIN_IN_QUOTES = rb"[^ -~]|['\\!]"


class ShownAsMessage:
    """A command's result, which a notebook or a prompt shows as the command would print it.

    A dataclass that inherits from this needs `repr=False`, and a `__str__`.
    """

    def __repr__(self) -> str:
        return str(self)


def printable(text: str, spell: Callable[[str], str] = ascii) -> str:
    """`text` with control and invisible characters, but for newline and tab, spelled out.

    `spell` gives a character as a quoted literal.
    """
    return _NOT_PLAIN_ASCII.sub(
        lambda found: found[0] if found[0].isprintable() else spell(found[0])[1:-1], text
    )


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def shorten(text: str, *, lines: int, width: int = 240) -> str:
    """The first `lines` lines of `text`, each cut to `width`. Dots show where text is left out."""
    kept = text.strip().split("\n")
    cut = [line if len(line) <= width else f"{line[:width]}..." for line in kept[:lines]]
    return "\n".join([*cut, "..."] if len(kept) > lines else cut)


def shell_command(words: Iterable[str]) -> str:
    """A command that a shell splits back into `words`, on one line and free of escapes."""

    def quote(word: str) -> str:
        if word.isprintable():
            return shlex.quote(word)
        data = word.encode(errors="backslashreplace")
        # Escape no more than we must: the user should be able to read a stranger's command.
        escaped = re.sub(_NOT_PLAIN_IN_QUOTES, lambda found: b"\\x%02x" % ord(found[0]), data)
        return f"$'{escaped.decode()}'"

    return " ".join(map(quote, words))


def labelled(rows: Iterable[tuple[str, str]], indent: str = "  ") -> str:
    """Lay out `label: text` rows with the texts aligned. No text can pass for another row."""
    rows = list(rows)
    width = max((len(label) for label, _ in rows), default=0) + 2
    return "\n".join(
        f"{indent}{label + ':':{width}}" + printable(text).replace("\n", f"\n{indent}{'':{width}}")
        for label, text in rows
    )


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of an error message that names the nearest of `known`, if one is near."""
    import difflib

    nearest = difflib.get_close_matches(name, list(known), n=1)
    return f"; did you mean '{nearest[0]}'?" if nearest else ""


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"
