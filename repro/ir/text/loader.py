"""Turn `IRText` back into IR: parse the text, then apply the notes.

People edit reproducers, so a note that no longer fits the text is passed over.
"""

from collections.abc import Sequence
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnrealizedConversionCastOp, UnregisteredOp
from xdsl.ir import Block, IRWithUses, Operation, SSAValue, Use
from xdsl.parser import Parser
from xdsl.utils.lexer import Span
from xdsl.utils.mlir_lexer import MLIRTokenKind

from repro.compat.contexts import supply_dialects
from repro.compat.exact_parser import ExactParser
from repro.compat.ir_text import IRText, Notes
from repro.compat.parser import describe_parse_error
from repro.errors import ReproError
from repro.ir.text import values


def load_ir(ctx: Context, ir: IRText, name: str) -> ModuleOp:
    supply_dialects(ctx, ir.dialect_origins)
    ctx.allow_unregistered |= ir.allow_unregistered
    parser: Parser | None = None
    try:
        if ir.notes is None:
            parser = ExactParser(ctx, ir.text, name, ir.resources)
        else:
            parser = _NotesParser(ctx, ir, name)
        return parser.parse_module()
    except ReproError:
        raise
    except Exception as error:
        place = parser._current_token.span.get_location() if parser else name
        raise ReproError(describe_parse_error(error, str(place))) from error


class _NotesParser(ExactParser):
    def __init__(self, ctx: Context, ir: IRText, name: str) -> None:
        super().__init__(ctx, ir.text, name, ir.resources)
        self._notes = ir.notes or Notes()
        self._unregistered = {op: UnregisteredOp.with_name(op) for op in self._notes.unregistered}
        self._named: dict[str, Any] = {}
        self._used_early: list[IRWithUses] = []
        self._op_order: dict[int, int] = {}
        self._outside = {label: Block() for label in self._notes.blocks}

    def parse_module(self, allow_implicit_module: bool = True) -> ModuleOp:
        module = super().parse_module(allow_implicit_module)
        self._apply_notes()
        return module

    def _parse_alias_def(self) -> None:
        alias = self._current_token.text
        if alias in self._notes.attributes:
            text, structure = self._notes.attributes[alias]
            line = f"{alias} = {text}\n"
            if self.lexer.input.content.startswith(line, self.pos):
                self.attribute_aliases[alias] = values.decode(structure, self.ctx)
                self._resume_from(self.pos + len(line))
                return
        super()._parse_alias_def()

    def _get_op_by_name(self, name: str) -> type[Operation]:
        return self._unregistered.get(name) or super()._get_op_by_name(name)

    def parse_operation(self) -> Operation:
        op = super().parse_operation()
        self._op_order[id(op)] = len(self._op_order)
        if self._current_token.kind is MLIRTokenKind.EOF:
            self._resolve_out_of_scope_uses()
        return op

    def _parse_generic_operation(self, op_type: type[Operation]) -> Operation:
        if op_type.name not in self._notes.verbatim:
            return super()._parse_generic_operation(op_type)
        plain = super()._parse_generic_operation(_Verbatim)
        plain.__class__ = op_type
        return plain

    def _register_ssa_definition(self, name: str, values: Sequence[SSAValue], span: Span) -> None:
        if name in self.forward_ssa_references:
            self._used_early += values
        super()._register_ssa_definition(name, values, span)
        if len(values) == 1:
            self._named[f"%{name}"] = values[0]

    def _parse_block(self) -> Block:
        label = self._current_token.text
        block = self._named[label] = super()._parse_block()
        return block

    def parse_optional_successor(self) -> Block | None:
        if self._current_token.text in self._outside:
            return self._outside[self._consume_token().text]
        return super().parse_optional_successor()

    def _resolve_out_of_scope_uses(self) -> None:
        """xDSL's verifier accepts a use of a value whose region has ended."""
        for name, references in list(self.forward_ssa_references.items()):
            if (value := self._named.get(f"%{name}")) is not None and list(references) == [0]:
                self.forward_ssa_references.pop(name)[0].replace_all_uses_with(value)
                self._used_early.append(value)

    def _apply_notes(self) -> None:
        notes, named = self._notes, self._named
        for label, target in notes.blocks.items():
            if isinstance(block := named.get(target or ""), Block):
                for use in list(self._outside[label].uses):
                    use.operation.successors[use.index] = block
                self._used_early.append(block)
        for value in self._used_early:
            _set_uses(value, self._uses_as_parsed(value)[::-1])
        for name, order in notes.use_order.items():
            if name in named:
                self._reorder_uses(named[name], order)
        for name, hint in notes.hints.items():
            if name in named:
                named[name]._name = hint
        for name, fate in notes.absent.items():
            stand_in = getattr(named.get(name), "op", None)
            if isinstance(stand_in, UnrealizedConversionCastOp) and not stand_in.operands:
                stand_in.detach()
                if fate == "erased":
                    stand_in.erase(safe_erase=False)

    def _uses_as_parsed(self, used: IRWithUses) -> list[Use]:
        order = self._op_order
        return sorted(used.uses, key=lambda use: (order.get(id(use.operation), -1), use.index))

    def _reorder_uses(self, used: SSAValue | Block, order: list[int]) -> None:
        uses = self._uses_as_parsed(used)
        if sorted(index for index in order if index >= 0) == list(range(len(uses))):
            _set_uses(used, [uses[index] if index >= 0 else _stray_use(used) for index in order])


class _Verbatim(Operation):
    """Built in place of an op whose own class would add defaults."""

    name = "builtin.verbatim"


def _stray_use(used: SSAValue | Block) -> Use:
    """A use by an op that was taken out of the module and never erased: it keeps `used` alive."""
    if isinstance(used, Block):
        return UnrealizedConversionCastOp.create(successors=[used])._successor_uses[0]
    return UnrealizedConversionCastOp.create(operands=[used])._operand_uses[0]


def _set_uses(used: IRWithUses, uses: list[Use]) -> None:
    used.first_use = None
    for use in reversed(uses):
        used.add_use(use)
