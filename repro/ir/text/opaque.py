"""Hold any MLIR project's generic form: ops unregistered, types and attributes as raw text."""

import re
from typing import Any

from xdsl.dialects.builtin import ModuleOp, UnrealizedConversionCastOp, UnregisteredOp
from xdsl.ir import Attribute, Operation
from xdsl.utils.mlir_lexer import MLIRTokenKind

from repro.compat.contexts import stock_context
from repro.compat.exact_parser import ExactParser
from repro.compat.ir_text import IRText, Resources
from repro.compat.literals import STRING, name_or_quoted
from repro.compat.snapshot import Snapshot
from repro.ir.text.raw import RawAttribute, RawType
from repro.ir.text.writer import write_ir

_ALIAS_DEFINITION = re.compile(r"^([#!][\w$.-]+) = .*\n", re.MULTILINE)
_ALIAS = re.compile(r"[#!][\w$.-]+")
_PIECE = re.compile(rf"{STRING}|->|<=|[\w.]++|.", re.DOTALL)
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
# What reductions look into, and xDSL reads without loss.
_UNDERSTOOD = re.compile(r'\(|("[ !#-\[\]-~]*"|@[\w$.]+|array<i32[-:, 0-9]*>)[,}]')


class OpaqueText:
    """Parses modules, and remembers the aliases and blobs that their raw text refers to."""

    def __init__(self) -> None:
        self._aliases: dict[int, tuple[ModuleOp, dict[str, str], Resources]] = {}

    def parse(self, ir: IRText) -> ModuleOp:
        aliases = {found[1]: found[0] for found in _ALIAS_DEFINITION.finditer(ir.text)}
        body = _ALIAS_DEFINITION.sub("\n", ir.text)
        module = _OpaqueParser(body).parse_module()
        self._aliases[id(module)] = module, aliases, ir.resources
        return module

    def write(self, snapshot: Snapshot) -> IRText:
        _, aliases, resources = self._aliases[id(snapshot.roots[0])]
        written = write_ir(snapshot, {})
        used = set(_ALIAS.findall(written.text))
        kept: list[str] = []
        # An alias is defined before those that use it.
        for name, line in reversed(aliases.items()):
            if name in used:
                kept.append(line)
                used.update(_ALIAS.findall(line))
        text = "".join([*reversed(kept), written.text])
        blobs = {
            dialect: needed
            for dialect, table in resources.items()
            if (needed := {key: blob for key, blob in table.items() if _mentions(text, key)})
        }
        return IRText(text, blobs, allow_unregistered=True, ops=written.ops)


def _mentions(text: str, key: str) -> bool:
    return bool(re.search(rf"(?<![\w$.]){re.escape(name_or_quoted(key))}(?![\w$.])", text))


class _OpaqueParser(ExactParser):
    def __init__(self, text: str) -> None:
        super().__init__(stock_context(), text, "<the tool's generic form>", None)
        self._classes: dict[str, type[Operation]] = {
            cls.name: cls for cls in (ModuleOp, UnrealizedConversionCastOp)
        }

    def _get_op_by_name(self, name: str) -> type[Operation]:
        if name not in self._classes:
            self._classes[name] = UnregisteredOp.with_name(name)
        return self._classes[name]

    def parse_optional_type(self) -> Any:
        if self._current_token.kind is MLIRTokenKind.L_PAREN:
            return self.parse_function_type()
        return RawType(self._take_raw(",) \n}"))

    def _parse_optional_block_arg_list(self, block: Any) -> Any:
        # xDSL reads the type of a block argument as an attribute.
        self.parse_attribute = self.parse_type  # type: ignore[method-assign]
        try:
            return super()._parse_optional_block_arg_list(block)
        finally:
            del self.parse_attribute

    def parse_optional_attribute(self) -> Attribute | None:
        found = _UNDERSTOOD.match(self.lexer.input.content, self.pos)
        if found is None:
            return RawAttribute(self._take_raw(",}"))
        if found[0] == "(":
            return self.parse_function_type()
        self._resume_from(found.end(1))
        return ExactParser(self.ctx, found[1], "", None).parse_attribute()

    def parse_optional_location(self) -> Any:
        return RawAttribute(self._take_raw(",) \n")) if self._current_token.text == "loc" else None

    def _take_raw(self, stop_at: str) -> str:
        text, start = self.lexer.input.content, self.pos
        expected: list[str] = []
        for piece in _PIECE.finditer(text, start):
            if not expected and piece[0] in stop_at:
                self._resume_from(piece.start())
                return text[start : piece.start()]
            if piece[0] in _CLOSERS:
                expected.append(_CLOSERS[piece[0]])
            elif expected[-1:] == [piece[0]]:
                expected.pop()
        self.raise_error("the brackets of this attribute or type are never closed")
