"""A parser for text that we wrote. It keeps track of what the notes on that text refer to."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import UnregisteredOp
from xdsl.ir import Attribute, Block, IRWithUses, Operation, SSAValue
from xdsl.utils.mlir_lexer import MLIRTokenKind

from repro.compat.contexts import Resources
from repro.compat.links import replace_uses
from repro.compat.parsers.shape_parser import ShapeParser
from repro.system.long_text import LongText


class NotesParser(ShapeParser):
    """Records the names and the order of what it parses, so that the loader can apply the notes."""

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

    def keeps_verbatim(self, cls: type[Operation]) -> bool:
        return cls.name in self._verbatim

    def _parse_generic_operation(self, op_type: type[Operation]) -> Operation:
        if not self.keeps_verbatim(op_type):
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
