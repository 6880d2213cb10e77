"""Turn `IRText` back into IR: parse the text, then apply the notes.

People edit reproducers, so a note that no longer fits the text is passed over.
"""

import contextlib
from functools import partial
from typing import TYPE_CHECKING

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnrealizedConversionCastOp
from xdsl.ir import Block, IRWithUses, Use

from repro.compat.contexts import supply_dialects
from repro.compat.links import set_hint, set_uses, stray_use
from repro.compat.parsers import describe_parse_error, parse_with_blobs
from repro.compat.relied_on import what_is_missing
from repro.errors import ReproError
from repro.ir.text.model import IRText, Notes
from repro.ir.text.readable import for_stock_xdsl
from repro.ir.text.values import AttributeDecoder
from repro.system.long_text import SHORTEST_CUT, LongText

if TYPE_CHECKING:
    from repro.compat.parsers.shape_parser import NotesParser


def load_ir(ctx: Context, ir: IRText, name: str) -> ModuleOp:
    """Parse `ir` in `ctx`, or raise `ReproError`. `name` is the file's name, for messages."""
    supply_dialects(ctx, ir.dialect_origins)
    ctx.allow_unregistered |= ir.allow_unregistered
    # The notes match an alias by its whole text, so nothing may be cut out of a noted alias.
    noted = (text for text, _ in ir.notes.attributes.values()) if ir.notes else ()
    if (text := LongText.of(ir.source)).cuts and max(map(len, noted), default=0) < SHORTEST_CUT:
        # Try the quick way, with long constants cut out. If that fails, parse the whole text: a
        # cut constant may be inside raw text, and a real error needs its true position.
        with contextlib.suppress(ReproError):
            return _load(ctx, ir, text, name)
    return _load(ctx, ir, LongText(ir.text), name)


def _load(ctx: Context, ir: IRText, text: LongText, name: str) -> ModuleOp:
    parser = None
    try:
        if what_is_missing():
            return parse_with_blobs(ctx, for_stock_xdsl(ir.text), name, ir.resources)
        # Imported late, as this module fails to import if xDSL lacks a name that we rely on.
        from repro.compat.parsers.shape_parser import NotesParser, ShapeParser

        if (notes := ir.notes) is None:
            parser = ShapeParser(ctx, text, name, ir.resources)
            parser.reads_mlirs_text = True
            return parser.parse_module()
        decoder = AttributeDecoder(ctx)
        parser = NotesParser(
            ctx,
            text,
            name,
            ir.resources,
            aliases={
                alias: (approximate, partial(decoder.decode, structure))
                for alias, (approximate, structure) in notes.attributes.items()
            },
            unregistered=notes.unregistered,
            verbatim=notes.verbatim,
            outside_labels=notes.blocks,
        )
        module = parser.parse_module()
        _restore_uses(parser, notes)
        _restore_names_and_absences(parser, notes)
        return module
    except ReproError:
        raise
    except Exception as error:
        raise ReproError(describe_parse_error(error, parser.place if parser else name)) from error


def _restore_uses(parser: "NotesParser", notes: Notes) -> None:
    """Point branches at their noted targets, and put each use list in its original order."""

    def as_parsed(used: IRWithUses) -> list[Use]:
        order = parser.op_order
        return sorted(used.uses, key=lambda use: (order.get(id(use.operation), -1), use.index))

    disordered = list(parser.used_early)
    for label, target in notes.blocks.items():
        if isinstance(block := parser.named.get(target or ""), Block):
            for use in list(parser.outside[label].uses):
                use.operation.successors[use.index] = block
            disordered.append(block)
    for value in disordered:
        set_uses(value, as_parsed(value)[::-1])
    for name, order in notes.use_order.items():
        if (used := parser.named.get(name)) is not None:
            uses = as_parsed(used)
            if sorted(index for index in order if index >= 0) == list(range(len(uses))):
                set_uses(used, [uses[index] if index >= 0 else stray_use(used) for index in order])


def _restore_names_and_absences(parser: "NotesParser", notes: Notes) -> None:
    for name, hint in notes.hints.items():
        if name in parser.named:
            set_hint(parser.named[name], hint)
    for name, fate in notes.absent.items():
        placeholder = getattr(parser.named.get(name), "op", None)
        if isinstance(placeholder, UnrealizedConversionCastOp) and not placeholder.operands:
            placeholder.detach()
            if fate == "erased":
                placeholder.erase(safe_erase=False)
