"""Names for values and blocks that are unique in the file, and give their hints back."""

import re
from collections.abc import Iterable

_SPELLABLE_HINT = re.compile(r"[A-Za-z_$.-][A-Za-z0-9_$.-]*")
# The parser would drop a `_1` suffix from such a name, or take it for an unnamed block.
_MISREAD_HINT = re.compile(r".*_[0-9]+|bb[0-9]+")


class Namer:
    def __init__(self, sigil: str, unnamed: str, unspellable: dict[str, str]) -> None:
        """A hint that MLIR cannot spell goes into `unspellable`, by the name given instead."""
        self._sigil, self._unnamed, self._unspellable = sigil, sigil + unnamed, unspellable
        self._numbered = 0
        self._counts: dict[str | None, int] = {}

    def names(self, hints: Iterable[str | None]) -> list[str]:
        counts, sigil = self._counts, self._sigil
        names = []
        for hint in hints:
            count = counts.get(hint)
            if count is None and hint is not None and _SPELLABLE_HINT.fullmatch(hint):
                count = 1 if _MISREAD_HINT.fullmatch(hint) else 0
            if count is None:
                names.append(f"{self._unnamed}{self._numbered}")
                self._numbered += 1
                if hint is not None:
                    self._unspellable[names[-1]] = hint
            else:
                counts[hint] = count + 1
                names.append(f"{sigil}{hint}_{count}" if count else f"{sigil}{hint}")
        return names
