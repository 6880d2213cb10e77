"""Text for attributes, each distinct one printed once and checked by parsing it back.

An attribute that does not come back exactly is written as an alias, with its structure in the
notes. Other tools read the alias's approximate text; we read the structure. A part that is large
or deep is an alias too, so that text grows with the number of distinct parts, and stays shallow.
"""

import math
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from io import StringIO
from typing import TYPE_CHECKING, Any

from xdsl.context import Context
from xdsl.dialects.builtin import (
    AnyFloat,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    UnregisteredAttr,
    UnregisteredOp,
)
from xdsl.ir import Attribute, TypeAttribute
from xdsl.printer import Printer

from repro.compat import dense
from repro.compat.contexts import Definition, define, is_stock_definition, stock_context
from repro.compat.links import LOCATION_CLASSES, UNKNOWN_LOCATION
from repro.compat.parsers import parse_attribute_alone
from repro.display import printable, shorten
from repro.errors import ReproError
from repro.ir.text.model import KnownTexts
from repro.ir.text.parts import Extents, Fingerprints
from repro.ir.text.plain import RawAttribute, plain_text
from repro.limits import MAX_DENSE_BYTES
from repro.system.guard import import_late
from repro.system.literals import hide_split_marker, name_or_quoted, quote_bytes
from repro.system.long_text import SHORTEST_CUT, Cutter
from repro.system.origins import is_from_xdsl, origin_of

if TYPE_CHECKING:
    from repro.ir.text.values import AttributeDecoder

_MOST_PARTS_SPELLED_OUT = 1_000_000
_LONGEST_SURELY_SMALL = 40
_LONGEST_TEXT_KEPT = 500
_MOST_TEXTS_KEPT = 4096

_parsed_texts: dict[str, Attribute] = {}
"""What short texts parse to, kept for the whole process."""


class _AttributePrinter(Printer):
    """xDSL's printer, less the spellings that its own parser misreads."""

    whole: Attribute
    handles: list[tuple[str, str]]
    """Gathers the resource handles that are printed."""
    alias_of: Callable[[Attribute], str | None] | None
    """Gives the alias to print in place of a part, or None to spell the part out."""
    dense_as_hex: bool
    _in_array = False

    def print_string_literal(self, string: str) -> None:
        self.print_bytes_literal(string.encode())  # Not every release keeps to MLIR's escapes.

    def print_bytes_literal(self, bytestring: bytes) -> None:
        self.print_string(quote_bytes(bytestring))

    def print_resource_handle(self, dialect: str, handle: str) -> None:
        self.handles.append((dialect, handle))
        self.print_string(name_or_quoted(handle))

    def print_float(self, value: float, type: AnyFloat) -> None:
        if math.isfinite(value):
            spellings = (f"{value:.{digits}e}" for digits in (6, 8, 16))
            self.print_string(next(text for text in spellings if _rounds_to(text, value, type)))
        elif self._in_array and math.isinf(value):
            # xDSL reads no hexadecimal in an array, but both it and MLIR overflow to infinity.
            self.print_string("1.0e999" if value > 0 else "-1.0e999")
        else:
            super().print_float(value, type)

    def print_attribute(self, attribute: Attribute) -> None:
        if attribute is not self.whole and self.alias_of and (alias := self.alias_of(attribute)):
            self.print_string(alias)
            return
        self._in_array = self._in_array or isinstance(attribute, DenseArrayBase)
        if isinstance(attribute, DenseIntOrFPElementsAttr) and (
            len(attribute) if self.dense_as_hex else not dense.is_listed(attribute)
        ):
            self.print_string(f"dense<{dense.literal(attribute, as_hex=self.dense_as_hex)}> : ")
            self.print_attribute(attribute.type)
        else:
            super().print_attribute(attribute)
        self._in_array = self._in_array and not isinstance(attribute, DenseArrayBase)


def _rounds_to(text: str, value: float, type: AnyFloat) -> bool:
    try:
        return float(text) == value or type.unpack(type.pack((float(text),)), 1)[0] == value
    except (OverflowError, NotImplementedError):  # xDSL cannot pack every float type.
        return False


class AttributeWriter:
    """Spells the attributes of one file, and gathers the aliases, blobs and dialects they need."""

    def __init__(self, known: KnownTexts | None = None) -> None:
        self._known = known or KnownTexts()
        self._known.keep_self_contained()
        self.aliases: dict[str, str] = {}
        """The text of each alias, in an order in which each is defined before it is used."""
        self.as_data: dict[str, list[object]] = {}
        """For the aliases whose text is approximate: that text, and the attribute's structure."""
        self.cutter = Cutter()
        self.handles: list[tuple[str, str]] = []
        self.missing: list[str] = []
        self.dialect_origins: dict[str, list[str]] = {}
        self.has_unregistered = False
        self._fingerprints, self._extents = Fingerprints(), Extents()
        self._texts: dict[Hashable, str] = {}
        self._aliased: dict[str, Attribute] = {}
        self._waiting: list[Attribute] = []
        """The parts that need an alias before the attribute at hand can be spelled."""
        self._splat_bytes = 0
        self._classes: set[type] = set()
        self._classes_checked = 0
        self._decoder: AttributeDecoder | None = None
        """One for all attributes, as it keeps the classes that it has found, which is slow."""

    def texts(self, attributes: list[Attribute]) -> list[str]:
        """The text of each attribute. This is a quicker `text` for many at once."""
        methods, known = self._fingerprints, self._texts.get
        ids, by_id = list(map(id, attributes)), self._known.by_id
        new = {n: attribute for n, attribute in zip(ids, attributes, strict=True) if n not in by_id}
        self._known.attributes |= new
        try:
            by_id |= {
                number: known(key := methods[attribute.__class__](attribute))
                or self._new_text(attribute, key)
                for number, attribute in new.items()
            }
        except Exception:  # One of them is very deep, or broken.
            by_id |= {number: self.text(attribute) for number, attribute in new.items()}
        return list(map(by_id.__getitem__, ids))

    def text(self, attribute: Attribute) -> str:
        try:
            key = self._fingerprints.of(attribute)
            return self._texts.get(key) or self._new_text(attribute, key)
        except Exception as error:  # An attribute may hold anything, even itself.
            self.missing.append(
                f"a value of the class {type(attribute).__qualname__}, "
                f"which raises {type(error).__name__} when it is read"
            )
            return _blank(attribute)

    def type_texts(self, types: list[Attribute]) -> list[str]:
        """As `texts`, but an attribute that is no type gets a type alias.

        xDSL lets any attribute be the type of a value, but parses only types there.
        """
        texts = self.texts(types)
        if all(issubclass(cls, TypeAttribute) for cls in set(map(type, types))):
            return texts
        for index, (attribute, text) in enumerate(zip(types, texts, strict=True)):
            if not isinstance(attribute, TypeAttribute):
                if ("type", text) not in self._texts:
                    stored = self._stored(attribute, "none", sigil="!")
                    self._texts["type", text] = stored if stored in self.aliases else "none"
                texts[index] = self._texts["type", text]
        return texts

    def location_texts(self, locations: list[Attribute]) -> list[str]:
        for cls in dict.fromkeys(map(type, locations)):
            if not issubclass(cls, (*LOCATION_CLASSES, RawAttribute)):
                self.missing.append(f"a {cls.__qualname__}, which stands where a location belongs")
                locations = [UNKNOWN_LOCATION if type(at) is cls else at for at in locations]
        return self.texts(locations)

    def note_class(self, cls: Definition) -> None:
        """Record where `cls` came from, unless any xDSL tool knows it."""
        if UnregisteredAttr in cls.__mro__ or UnregisteredOp in cls.__mro__:
            self.has_unregistered = True
        elif not (
            cls in self._classes
            or (is_from_xdsl(cls) and is_stock_definition(cls))
            or issubclass(cls, RawAttribute)
        ):
            self._classes.add(cls)
            define(self._ctx, cls)
            origins = self.dialect_origins.setdefault(cls.name.partition(".")[0], [])
            if (origin := origin_of(cls)) not in origins:
                origins.append(origin)

    @cached_property
    def _ctx(self) -> Context:
        ctx = stock_context()
        ctx.allow_unregistered = True
        return ctx

    def _new_text(self, attribute: Attribute, key: Hashable) -> str:
        """Spell an attribute, after the parts that need aliases. Those nest too deep to recurse."""
        outer, stack = self._waiting, [(attribute, key)]
        try:
            while stack:
                self._waiting = []
                if stack[-1][1] in self._texts:
                    stack.pop()
                elif (text := self._spell(*stack[-1])) is not None:
                    self._texts[stack.pop()[1]] = text
                else:
                    stack += [(part, self._fingerprints.of(part)) for part in self._waiting[::-1]]
        finally:
            self._waiting = outer
        return self._texts[key]

    def _spell(self, attribute: Attribute, key: Hashable) -> str | None:
        """The text of `attribute`, or None if the parts now in `_waiting` must be spelled first."""
        text = plain_text(attribute, self._part_text, self._hex) or self._checked(attribute, key)
        if self._waiting:
            return None
        # A constant that many ops use is then written once.
        if isinstance(attribute, DenseIntOrFPElementsAttr):
            return self._alias_of(attribute, text) or text
        return text

    def _part_text(self, part: Attribute) -> str:
        known = self._texts.get(self._fingerprints.of(part))
        if known is not None and len(known) <= _LONGEST_SURELY_SMALL:
            return known
        return self._alias_of(part) or self.text(part)

    def _alias_of(self, part: Attribute, text: str | None = None) -> str | None:
        """The alias of `part`, or None if it is small enough to be spelled out in place."""
        if not self._extents.is_unwieldy(part):
            return None
        key = self._fingerprints.of(part)
        if (text := text or self._texts.get(key)) is None:
            self._waiting.append(part)
            return "#waiting"
        if text not in self.aliases:
            text = self._texts[key] = self._define(f"{_sigil(part)}part", part, text)
        return text

    def _define(self, stem: str, attribute: Attribute, text: str) -> str:
        alias = f"{stem}{len(self.aliases)}"
        self.aliases[alias], self._aliased[alias] = text, attribute
        return alias

    def _hex(self, attribute: DenseIntOrFPElementsAttr) -> str:
        whole, data = attribute.data.data, dense.shortest_data(attribute)
        if len(data) < len(whole):
            # The parser limits the bytes that splats expand to. Past half of that limit, spell
            # them out in full, and leave the other half for splats too short to come here.
            self._splat_bytes += len(whole)
            data = whole if self._splat_bytes > MAX_DENSE_BYTES // 2 else data
        is_long = 2 * len(data) >= SHORTEST_CUT
        return self.cutter.quoted(data) if is_long else f'"0x{data.hex().upper()}"'

    def _checked(self, attribute: Attribute, key: Hashable) -> str:
        """The first spelling that parses back exactly. Failing that, an alias from `_stored`."""
        if self._classes_checked != len(self._fingerprints):
            self._classes_checked = len(self._fingerprints)
            for cls in self._fingerprints.attribute_classes():
                self.note_class(cls)
        if dense.is_long_and_odd(attribute):
            return self._odd_constant(attribute)
        approximate, parses = _blank(attribute), False
        for text in self._spellings(attribute):
            if self._waiting or self._is_exact(_parsed_texts.get(text), key):
                return text
            parsed = self._parse(text) if printable(text) == text else None
            if self._is_exact(parsed, key):
                return text
            if not parses or parsed is not None:
                # An unregistered attribute's body is raw text, and may span lines.
                approximate, parses = printable(text).replace("\n", " "), parsed is not None
        return self._stored(attribute, approximate, _sigil(attribute), parses=parses)

    def _odd_constant(self, attribute: DenseIntOrFPElementsAttr) -> str:
        as_hex = not dense.comes_back(attribute, as_hex=False)
        text = f"dense<{dense.literal(attribute, as_hex=as_hex)}> : {self.text(attribute.type)}"
        if as_hex and not dense.comes_back(attribute, as_hex=True):
            return self._stored(attribute, text, "#", parses=True)
        return text

    def _spellings(self, attribute: Attribute) -> Iterator[str]:
        """The texts to try for `attribute`, best first."""
        extent = self._extents.of(attribute)
        if extent.own_size > _MOST_PARTS_SPELLED_OUT:
            return
        ways: list[tuple[Any, bool]] = [(self._alias_of, False), (self._alias_of, True)]
        if self._extents.is_unwieldy(attribute) and extent.size < _MOST_PARTS_SPELLED_OUT:
            ways.append((None, True))  # A dialect's parser may take no alias for a part.
        for way in ways:
            printer = _AttributePrinter(stream := StringIO())
            printer.whole, printer.handles = attribute, self.handles
            printer.alias_of, printer.dense_as_hex = way
            try:
                printer.print_attribute(attribute)
            except Exception:  # Any dialect's printer may be what is broken.
                continue
            yield hide_split_marker(stream.getvalue())

    def _parse(self, text: str) -> Attribute | None:
        try:
            parsed = parse_attribute_alone(
                self._ctx, text, self._aliased, may_name_blobs=bool(self.handles)
            )
        except Exception:  # Any dialect's parser may be what is broken.
            return None
        if len(text) <= _LONGEST_TEXT_KEPT and not self._extents.is_unwieldy(parsed):
            if len(_parsed_texts) >= _MOST_TEXTS_KEPT:
                _parsed_texts.clear()
            _parsed_texts[text] = parsed
        return parsed

    def _is_exact(self, parsed: Attribute | None, key: Hashable) -> bool:
        return parsed is not None and self._fingerprints.of(parsed) == key

    def _stored(
        self, attribute: Attribute, approximate: str, sigil: str, *, parses: bool = False
    ) -> str:
        """Define an alias whose exact structure goes into the notes, and return it.

        If the structure cannot be stored, say so in `missing`, and return the best text that loads.
        `parses` says whether the text `approximate` does.
        """
        import_late("repro.ir.text.values")  # Few attributes come here.
        from repro.ir.text import values

        try:
            is_flat = self._extents.is_unwieldy(attribute)
            structure = values.encode_flat(attribute) if is_flat else values.encode(attribute)
            if not parses:
                self._decoder = self._decoder or values.AttributeDecoder(self._ctx)
                self._decoder.decode(structure)
        except values.UnstorableError as error:
            reason = f"holds {error} and does not parse back as it was"
        except ReproError:
            reason = "can be neither parsed nor built again"
        else:
            alias = self._define(f"{sigil}exact", attribute, approximate)
            self.as_data[alias] = [approximate, structure]
            return alias
        shown = shorten(approximate, lines=1, width=80)
        self.missing.append(f"the exact value of the attribute {shown}, which {reason}")
        self._known.has_inexact = True
        return approximate if parses else _blank(attribute)


def _sigil(attribute: Attribute) -> str:
    return "!" if isinstance(attribute, TypeAttribute) else "#"


def _blank(attribute: object) -> str:
    """The simplest text of the right kind, to write in place of what cannot be stored."""
    if isinstance(attribute, LOCATION_CLASSES):
        return "loc(unknown)"
    return "none" if isinstance(attribute, TypeAttribute) else "unit"
