"""How `repro-opt` reads MLIR text: as xdsl-opt does, and reproducers besides."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from repro.compat.stock import parse_as_xdsl_opt
from repro.reproducer.reading import decode, has_external_resources, parse_ir_alone


def parse_input(ctx: Context, data: bytes, name: str, implicit_module: bool) -> ModuleOp:
    text = decode(data, name)
    if has_external_resources(text):
        from repro.ir.text.loader import load_ir

        return load_ir(ctx, parse_ir_alone(text, name), name)
    # Not `text`: xDSL's lexer does not take a lone carriage return for the end of a line.
    return parse_as_xdsl_opt(ctx, data.decode("utf-8-sig"), name, implicit_module)
