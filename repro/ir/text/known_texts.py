"""What one writer of a run's snapshots leaves for the next, as they hold the same attributes."""

import re

from xdsl.ir import Attribute

# An alias, a dialect's attribute, a constant, a blob, or a placeholder for what is missing.
_BOUND_TO_FILE = re.compile(r"[#!]|dense|unit|none|unknown")


class KnownTexts:
    def __init__(self) -> None:
        self.by_id: dict[int, str] = {}
        self.attributes: dict[int, Attribute] = {}
        """Kept, so that their ids are not given to others."""
        self.has_inexact = False
        """Whether some text, perhaps within another, is only close to its attribute."""

    def keep_self_contained(self) -> None:
        """Forget each text that needs an alias, a blob, a dialect or a note in its file."""
        texts = set(self.by_id.values())
        bound = {text for text in texts if self.has_inexact or _BOUND_TO_FILE.search(text)}
        for number in [number for number, text in self.by_id.items() if text in bound]:
            del self.by_id[number], self.attributes[number]
