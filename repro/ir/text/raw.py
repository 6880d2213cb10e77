"""Attributes and types that are only their text."""

from xdsl.ir import BuiltinAttribute, Data, TypeAttribute
from xdsl.parser import AttrParser
from xdsl.printer import Printer


class RawAttribute(Data[str], BuiltinAttribute):
    name = "repro.raw"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        parser.raise_error("raw text has no syntax of its own")

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(self.data)

    print_builtin = print_parameter


class RawType(RawAttribute, TypeAttribute):
    pass
