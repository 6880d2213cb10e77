"""An attribute as data, however deep or shared its parts are."""

from typing import Any

from xdsl.context import Context
from xdsl.ir import Attribute

from repro.ir.text import values
from repro.ir.text.parts import bottom_up, is_record


def encode_flat(attribute: Attribute) -> list[Any]:
    """A list of its distinct parts that ends with itself. Each refers to earlier ones by number."""
    references: dict[int, list[Any]] = {}
    table = []
    for value, _ in bottom_up(attribute, references.__contains__):
        if isinstance(value, Attribute) or is_record(type(value)):
            table.append(values.encode(value, refer_to=lambda part: references.get(id(part))))
            references[id(value)] = ["part", len(table) - 1]
    return ["parts", *table]


class AttributeDecoder(values.Decoder):
    def __init__(self, ctx: Context) -> None:
        super().__init__(ctx)
        self._parts: list[object] = []

    def build_other(self, data: Any, declared: Any) -> Any:
        match data:
            case ["parts", *table]:
                self._parts = parts = []
                for part in table:
                    parts.append(self.decode(part))
                return parts[-1]
            case ["part", int(number)]:
                return self._parts[number]
        return super().build_other(data, declared)
