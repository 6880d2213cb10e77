"""A parser that reads each distinct type, dictionary entry and op shape only once.

In generic form, the same text always means the same thing. Text is remembered only if xDSL's
parser consumed exactly that text, and whatever is unusual or wrong is left to xDSL's parser, so the
IR and the errors are the same as without this class. Equal attributes become one shared object.
"""

import re
from typing import Any, NamedTuple

from xdsl.context import Context
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.utils.exceptions import ParseError

from repro.compat.contexts import Resources
from repro.compat.parsers.exact_parser import ExactParser
from repro.compat.parsers.file_parser import OPS_HAVE_LOCATIONS
from repro.system.literals import STRING
from repro.system.long_text import LongText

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

    def keeps_verbatim(self, cls: type[Operation]) -> bool:
        """Whether `_parse_generic_operation` builds ops of this class in a way of its own."""
        return False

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
        if self.keeps_verbatim(cls):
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
        return self._parse_once(self._end_of(_ENTRY), self._entries, super()._parse_attribute_entry)

    def parse_optional_type(self) -> Any:
        return self._parse_once(self._end_of(_TYPE), self._types, super().parse_optional_type)

    def _end_of(self, pattern: re.Pattern[str]) -> int:
        """Where `pattern` ends if it matches here and its text may be remembered, or else -1."""
        start = self.pos
        found = pattern.match(self._text, start, start + _LONGEST_REMEMBERED)
        return found.end() if found and _NEVER_REMEMBERED not in found[0] else -1


def _names_a_property(cls: type[Operation], attributes: dict[str, Attribute]) -> bool:
    """Whether an attribute has a property's name. xDSL's parser would make it a property."""
    if not issubclass(cls, IRDLOperation):
        return False
    return not cls.get_irdl_definition().properties.keys().isdisjoint(attributes)
