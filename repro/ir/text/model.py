"""IR as text, with all that it takes to get the same IR back."""

import re
from dataclasses import field
from typing import TYPE_CHECKING, Any

from repro.system.fields import Fields, Frozen
from repro.system.long_text import LongText

if TYPE_CHECKING:
    from xdsl.ir import Attribute

    from repro.compat.contexts import Resources

OUR_ORIGIN = "repro"
"""In stored data, stands for the module of any class of ours, so that it is free to move."""


class Notes(Fields):
    """What parsing the text would not give. Values and blocks go by their names in the text."""

    hints: dict[str, str] = field(default_factory=dict)
    """Name hints that MLIR cannot spell."""
    use_order: dict[str, list[int]] = field(default_factory=dict)
    """A use list, as positions among the uses in the text; -1 is a use from outside the module."""
    attributes: dict[str, list[Any]] = field(default_factory=dict)
    """For each alias that text cannot spell: its approximate text, and the attribute as data."""
    absent: dict[str, str] = field(default_factory=dict)
    """Placeholders for "erased" or "detached" values. Their ops are removed after parsing."""
    blocks: dict[str, str | None] = field(default_factory=dict)
    """Labels that stand for a block in another region, or in none."""
    verbatim: list[str] = field(default_factory=list)
    """Ops whose properties the parser must not fill in or move."""
    unregistered: list[str] = field(default_factory=list)
    """Ops that were unregistered, and stay so even where their dialect is known."""


class Project(Frozen):
    """What is known of the program that held the IR. It is only ever shown, never imported."""

    driver: str | None = None
    """The driver's class, spelled as for `--driver`."""
    context_class: str | None = None
    context_maker: str | None = None
    """With no driver: a function that is declared to return a context of that class."""
    load: tuple[str, ...] = ()
    skips_attribute_checks: bool = False


class IRText(Fields):
    """A module's text, with its blobs, its notes, and what a reader must load first."""

    source: str | LongText
    resources: "Resources" = field(default_factory=dict)
    notes: Notes | None = None
    """None for text that another program wrote."""
    dialect_origins: dict[str, list[str]] = field(default_factory=dict)
    allow_unregistered: bool = False
    missing: list[str] = field(default_factory=list)
    """What could not be stored, as phrases for the user."""
    ops: int | None = None
    project: Project = field(default_factory=Project)

    @property
    def text(self) -> str:
        """The whole text. With a model's weights it is a large copy: prefer `skeleton`."""
        return str(self.source)

    @property
    def skeleton(self) -> str:
        """The text without the digits of large constants."""
        return LongText.of(self.source).skeleton


# An alias, a dialect's attribute, a constant, a blob, or a blank for what could not be stored.
_BOUND_TO_FILE = re.compile(r"[#!]|dense|unit|none|unknown")


class KnownTexts:
    """The text of each attribute that was written, kept so that the next write can reuse it."""

    def __init__(self) -> None:
        self.by_id: dict[int, str] = {}
        self.attributes: dict[int, Attribute] = {}
        """Keeps the attributes alive, so that Python does not reuse their ids."""
        self.has_inexact = False
        """Whether some text, perhaps within another, is only close to its attribute."""

    def keep_self_contained(self) -> None:
        """Forget each text that needs an alias, a blob, a dialect or a note in its file."""
        texts = set(self.by_id.values())
        bound = {text for text in texts if self.has_inexact or _BOUND_TO_FILE.search(text)}
        for number in [number for number, text in self.by_id.items() if text in bound]:
            del self.by_id[number], self.attributes[number]
