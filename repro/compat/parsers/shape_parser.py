"""The parsers for reproducers, which read each distinct type, entry and op shape only once.

In generic form, the same text always means the same thing. Text is remembered only if xDSL's
parser consumed exactly that text, and whatever is unusual or wrong is left to xDSL's parser, so the
IR and the errors are the same as without them. Equal attributes become one shared object.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from xdsl.context import Context
from xdsl.dialects.builtin import UnregisteredOp
from xdsl.ir import Attribute, Block, IRWithUses, Operation, SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.utils.exceptions import ParseError
from xdsl.utils.mlir_lexer import MLIRTokenKind

from repro.compat.contexts import Resources
from repro.compat.links import OPS_HAVE_LOCATIONS, replace_uses
from repro.compat.parsers.exact_parser import ExactParser
from repro.system.literals import STRING
from repro.system.long_text import LongText

T = TypeVar("T")

_LONGEST_REMEMBERED = 2000
# Each dense constant must be counted against the limit on their total size.
_NEVER_REMEMBERED = "dense<"


def _bracketed(depth: int) -> str:
    inner = f"|{_bracketed(depth - 1)}" if depth else ""
    return rf'[(<\[{{](?:[^"()<>\[\]{{}}\n-]++|->?|{STRING}{inner})*+[)>\]}}]'


# An op has ended if the next line starts an op or a block, or ends a region.
_LINE_END = r'(?=\n *+[%"^}])'
_VALUE = r"%(?:[0-9]++|[A-Za-z$._-][A-Za-z0-9$._-]*+)"
_VALUES = rf"{_VALUE}(?:, {_VALUE})*+"
_OP_WITHOUT_REGIONS = re.compile(
    rf'(?:({_VALUES}) = )?"([A-Za-z0-9_$.]++)"\(({_VALUES})?\)( [<{{:].*+)(?<!\{{){_LINE_END}'
)
_ENTRY = re.compile(rf'(?:[^,"()<>\[\]{{}}\n-]++|->?|{STRING}|{_bracketed(4)})++(?=[,}}])')
_TYPE = re.compile(rf"[\w!$.]++(?:{_bracketed(3)})?+(?:(?=[,)]| loc\()|{_LINE_END})")


class _Shape(NamedTuple):
    """All that an op's line says between its operands and its location."""

    properties: dict[str, Attribute]
    attributes: dict[str, Attribute]
    operand_types: tuple[Attribute, ...]
    result_types: tuple[Attribute, ...]


class ShapeParser(ExactParser):
    """Matches a whole line of generic form at once, and builds the op from a remembered shape."""

    _verbatim: Collection[str] = ()
    """The ops that `_parse_generic_operation` builds in a way of its own."""

    def __init__(
        self, ctx: Context, text: str | LongText, name: str, resources: Resources | None
    ) -> None:
        super().__init__(ctx, text, name, resources)
        self._shapes: dict[str, _Shape] = {}
        self._op_classes: dict[str, type[Operation]] = {}
        self._entries: dict[str, tuple[str, Attribute]] = {}
        self._types: dict[str, Any] = {}

    def parse_operation(self) -> Operation:
        span = self._current_token.span
        line = _OP_WITHOUT_REGIONS.match(self._text, span.start, span.start + _LONGEST_REMEMBERED)
        if line is not None:
            if (op := self._op_from(line, span)) is not None:
                return op
            self._resume_from(span.start)
        return super().parse_operation()

    def _op_from(self, line: re.Match[str], span: Any) -> Operation | None:
        """Build the op on `line`, or change no IR and return None to leave it to xDSL's parser."""
        assigned, name, used, rest = line.groups()
        defined = self.ssa_values
        results = assigned[1:].split(", %") if assigned else []
        for result in results:
            if result in defined or result in self.forward_ssa_references:
                return None
        operands: list[SSAValue] = []
        for operand in used[1:].split(", %") if used else ():
            if not (values := defined.get(operand)):
                return None
            operands.append(values[0])
        if (cls := self._op_classes.get(name) or self._op_class(name)) is None:
            return None
        if (shape := self._shape(rest, line.start(4))) is None:
            return None
        if (
            tuple([operand.type for operand in operands]) != shape.operand_types
            or len(set(results)) != len(shape.result_types)
            or len(results) != len(shape.result_types)
            or (shape.attributes and _names_a_property(cls, shape.attributes))
        ):
            return None
        location = self.parse_optional_location() if self.pos < line.end() else None
        if not self._has_reached(line.end()):
            return None
        op = cls.create(
            operands=operands,
            result_types=shape.result_types,
            properties=shape.properties.copy(),
            attributes=shape.attributes.copy(),
            **({"location": location} if location is not None and OPS_HAVE_LOCATIONS else {}),
        )
        for result, value in zip(results, op.results, strict=True):
            self._register_ssa_definition(result, (value,), span)
        return op

    def _op_class(self, name: str) -> type[Operation] | None:
        try:
            cls = self._get_op_by_name(name)
        except ParseError:
            return None
        if cls.name in self._verbatim:
            return None
        # Any other name may mean something else inside an op of another dialect.
        if cls.name == name:
            self._op_classes[name] = cls
        return cls

    def _shape(self, rest: str, start: int) -> _Shape | None:
        """The shape in `rest`, the line from `start` on. The parser is left just after it."""
        text = rest
        if (shape := self._shapes.get(text)) is None and (cut := rest.rfind(" loc(")) > 0:
            shape = self._shapes.get(text := rest[:cut])
        if shape is not None:
            self._resume_from(start + len(text))
            return shape
        if _NEVER_REMEMBERED in rest:
            return None
        self._resume_from(start)
        properties = self.parse_optional_properties_dict()
        attributes = self.parse_optional_attr_dict()
        if self.parse_optional_punctuation(":") is None:
            return None
        signature = self.parse_function_type()
        shape = _Shape(properties, attributes, signature.inputs.data, signature.outputs.data)
        if self._has_reached(start + len(rest)):
            self._shapes[rest] = shape
        elif self._has_reached(start + len(text)):
            self._shapes[text] = shape
        return shape

    def _parse_attribute_entry(self) -> tuple[str, Attribute]:
        return self._parse_once(_ENTRY, self._entries, super()._parse_attribute_entry)

    def parse_optional_type(self) -> Any:
        return self._parse_once(_TYPE, self._types, super().parse_optional_type)

    def _parse_once(self, guess: re.Pattern[str], known: dict[str, T], parse: Callable[[], T]) -> T:
        """Call `parse`, unless the text that `guess` matches is in `known` from an earlier call.

        A result is remembered only if `parse` consumed just that text.
        """
        found = guess.match(self._text, start := self.pos, start + _LONGEST_REMEMBERED)
        if found is None or _NEVER_REMEMBERED in (text := found[0]):
            return parse()
        if (value := known.get(text)) is not None:
            self._resume_from(found.end())
            return value
        value = parse()
        if self._has_reached(found.end()):
            known[text] = value
        return value

    def _has_reached(self, end: int) -> bool:
        """Whether the parser has consumed all before `end`, and nothing after it."""
        position = self.pos
        return position == end or self._text[end:position].isspace()


def _names_a_property(cls: type[Operation], attributes: dict[str, Attribute]) -> bool:
    """Whether an attribute has a property's name. xDSL's parser would make it a property."""
    if not issubclass(cls, IRDLOperation):
        return False
    return not cls.get_irdl_definition().properties.keys().isdisjoint(attributes)


class NotesParser(ShapeParser):
    """For text that we wrote. Records names and order, so that the loader can apply the notes."""

    def __init__(
        self,
        ctx: Context,
        text: str | LongText,
        name: str,
        resources: Resources,
        *,
        aliases: Mapping[str, tuple[str, Callable[[], Attribute]]],
        unregistered: Collection[str],
        verbatim: Collection[str],
        outside_labels: Collection[str],
    ) -> None:
        """The keyword arguments come from the notes.

        `aliases` has the text written for each alias, and a function that builds its exact
        attribute. The function is used unless someone has edited that text.
        """
        super().__init__(ctx, text, name, resources)
        self._aliases, self._verbatim = aliases, verbatim
        self._unregistered = {op: UnregisteredOp.with_name(op) for op in unregistered}
        self.named: dict[str, Any] = {}
        """Values and blocks, by their names in the text."""
        self.used_early: list[IRWithUses] = []
        """Values used before their definition, which leaves their uses in another order."""
        self.op_order: dict[int, int] = {}
        """The order in which ops were built, by their ids."""
        self.outside = {label: Block() for label in outside_labels}
        """An empty block for each successor that is not in the region of the op that names it."""

    def _parse_alias_def(self) -> None:
        alias = self._current_token.text
        if alias in self._aliases:
            text, make = self._aliases[alias]
            line = f"{alias} = {text}\n"
            if self._text.startswith(line, self.pos):
                self.attribute_aliases[alias] = make()
                self._resume_from(self.pos + len(line))
                return
        super()._parse_alias_def()

    def _get_op_by_name(self, name: str) -> type[Operation]:
        return self._unregistered.get(name) or super()._get_op_by_name(name)

    def parse_operation(self) -> Operation:
        op = super().parse_operation()
        self.op_order[id(op)] = len(self.op_order)
        if self._current_token.kind is MLIRTokenKind.EOF:
            self._resolve_out_of_scope_uses()
        return op

    def _parse_generic_operation(self, op_type: type[Operation]) -> Operation:
        if op_type.name not in self._verbatim:
            return super()._parse_generic_operation(op_type)
        plain = super()._parse_generic_operation(_Verbatim)
        plain.__class__ = op_type
        return plain

    def _register_ssa_definition(self, name: str, values: Sequence[SSAValue], span: Any) -> None:
        if name in self.forward_ssa_references:
            self.used_early += values
        super()._register_ssa_definition(name, values, span)
        if len(values) == 1:
            self.named[f"%{name}"] = values[0]

    def _parse_block(self) -> Block:
        label = self._current_token.text
        block = self.named[label] = super()._parse_block()
        return block

    def parse_optional_successor(self) -> Block | None:
        if self._current_token.text in self.outside:
            return self.outside[self._consume_token().text]
        return super().parse_optional_successor()

    def _resolve_out_of_scope_uses(self) -> None:
        """Link up each use of a value whose region has ended, as xDSL's verifier accepts those."""
        for name, references in list(self.forward_ssa_references.items()):
            if (value := self.named.get(f"%{name}")) is not None and list(references) == [0]:
                replace_uses(self.forward_ssa_references.pop(name)[0], value)
                self.used_early.append(value)


class _Verbatim(Operation):
    """Built in place of an op whose own class would add defaults."""

    name = "builtin.verbatim"
