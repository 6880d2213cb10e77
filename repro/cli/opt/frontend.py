"""How `repro-opt` reads MLIR text: as xdsl-opt does, and reproducers besides."""

from dataclasses import dataclass
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.frontend.mlir import MLIRFrontend

from repro.compat.parser import FileParser
from repro.reproducer.reading import decode, has_external_resources, parse_ir_alone


@dataclass(frozen=True)
class ReproducerFrontend(MLIRFrontend):
    def parse(self, ctx: Context, input: IO[bytes], input_name: str = "input") -> ModuleOp:
        text = decode(input.read(), input_name)
        if has_external_resources(text):
            from repro.ir.text.loader import load_ir

            return load_ir(ctx, parse_ir_alone(text, input_name), input_name)
        return FileParser(ctx, text, input_name).parse_module(not self.no_implicit_module)
