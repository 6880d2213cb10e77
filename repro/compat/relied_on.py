"""The insides of xDSL that we rely on, and whether the installed release still has them.

If one is missing, IR is written by xDSL's own printer and read by its own parser. That is slower
and not always exact, but a failure still leaves a file.
"""

import contextlib
import functools
import sys
from importlib.metadata import distribution

from xdsl.context import Context
from xdsl.dialects.builtin import Builtin, UnrealizedConversionCastOp, i1
from xdsl.ir import Block, Region
from xdsl.parser import Parser
from xdsl.pattern_rewriter import GreedyRewritePatternApplier, PatternRewriteWalker

from repro.system.guard import warn

NAMES = {
    "Operation": "_operands _operand_uses _successors _successor_uses _next_op",
    "OpResult": "_type _name first_use add_use",
    "Use": "_prev_use _next_use",
    "Block": "_args _name _first_op _last_op _next_block first_use",
    "Region": "_first_block _last_block",
    "Context": "_registered_dialects _loaded_dialects _loaded_ops _loaded_attrs _loaded_types",
    "OpAsmDialectInterface": "_blob_storage",
    "Parser": """
        _TensorLiteralElement _consume_token _current_token _get_op_by_name _parse_alias_def
        _parse_attribute_entry _parse_block _parse_bool_int_or_float _parse_builtin_densearray_attr
        _parse_dense_literal_type _parse_dialect_resource_handle _parse_generic_operation
        _parse_optional_block_arg_list _parse_tensor_literal_element _parse_token _parser_state
        _register_ssa_definition _resume_from attribute_aliases forward_ssa_references
    """,
    "PatternRewriteWalker": "_worklist",
    "Worklist": "_map",
    "MLIRLexer": "_lex_string_literal _unescaped_characters_regex",
    "xdsl.parser": "AttrParser ParserState",
    "xdsl.utils.lexer": "Input Span Token",
    "xdsl.utils.mlir_lexer": "KIND_BY_PUNCTUATION_SPELLING MLIRLexer MLIRToken MLIRTokenKind",
}
"""The names, by the class or module that has them. A test checks that none is left out."""

INTERPRETER_NAMES = ("_impls", "_callable_impls", "_ext_impls")
"""Private names of `InterpreterFunctions`. `require_interpreter` checks for these."""


@functools.cache
def what_is_missing() -> str | None:
    """None if xDSL has all the names. Otherwise a clause that says which it lacks, logged once."""
    samples = _samples()
    missing = [
        f"{owner}.{name}"
        for owner, names in NAMES.items()
        for name in names.split()
        if not hasattr(samples.get(owner), name)
    ]
    if not missing:
        return None
    more = f" and {len(missing) - 3} more" if len(missing) > 3 else ""
    clause = f"xDSL {xdsl_version()} has no {', '.join(missing[:3])}{more}"
    warn(
        "%s, which xdsl-repro relies on. It will use xDSL's own printer and parser, "
        "so reproducers may be inexact. Look for a newer xdsl-repro.",
        clause,
    )
    return clause


@functools.cache
def xdsl_version() -> str:
    """The installed release, for messages and records. Never choose behaviour by it."""
    # `importlib.metadata.version` would import an email parser, and run it on xDSL's whole README.
    found = distribution("xdsl")
    text = found.read_text("METADATA") or ""
    return text.partition("\nVersion: ")[2].partition("\n")[0] or found.version


def _samples() -> dict[str, object]:
    """For each owner in `NAMES` that can be made, an object that should have its names.

    A class would not do, as it does not show the fields that its constructor sets.
    """
    block = Block(arg_types=[i1])
    block.add_op(op := UnrealizedConversionCastOp.create(operands=block.args, result_types=[i1]))
    walker = PatternRewriteWalker(GreedyRewritePatternApplier([]))
    samples = {
        "Operation": op,
        "OpResult": op.results[0],
        "Use": next(iter(block.args[0].uses)),
        "Block": block,
        "Region": Region(block),
        "Context": Context(),
        "PatternRewriteWalker": walker,
        "Worklist": getattr(walker, "_worklist", None),
        "Parser": (parser := Parser(Context(), "")),
        "MLIRLexer": getattr(parser, "lexer", None),
    }
    with contextlib.suppress(ImportError, AttributeError):
        from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface

        samples["OpAsmDialectInterface"] = Builtin.get_interface(OpAsmDialectInterface)
    # The other owners are modules, which xDSL's parser has imported if they exist.
    return {name: sys.modules.get(name) for name in NAMES} | samples
