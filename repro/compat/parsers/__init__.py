"""Parse IR, and describe parse errors for our users.

The modules here are subclasses of xDSL's parser, each adding one job to the one before:
`FileParser` < `ExactParser` < `ShapeParser` < `NotesParser`. `OpaqueParser` also extends
`ShapeParser`. Import one only once `what_is_missing` has found nothing.
"""

import re
from dataclasses import replace

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute
from xdsl.parser import Parser
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Span

from repro.compat.contexts import Resources
from repro.compat.relied_on import what_is_missing
from repro.display import shorten
from repro.system.literals import name_or_quoted, quote

_ONLY_WORDS = r"(?!dense|array|loc|.*\b0[xX])[#!@]?[\w.+-]+(<[\w, ?]*>| : \w+)?"
"""Such as `tensor<4xf32>` or `#arith.overflow<none>`. Our parser, which takes a while to import,
differs from xDSL's only on strings, constants, locations and the names of blobs."""


def parse_as_xdsl_opt(ctx: Context, text: str, name: str, implicit_module: bool = True) -> ModuleOp:
    """Text that xdsl-opt reads gives the same IR. MLIR's locations and deep nests are read too."""
    if what_is_missing():
        return Parser(ctx, text, name).parse_module(implicit_module)
    from repro.compat.parsers.file_parser import FileParser

    return FileParser(ctx, text, name).parse_module(implicit_module)


def parse_with_blobs(ctx: Context, text: str, name: str, resources: Resources) -> ModuleOp:
    """Parse with xDSL's own parser. It takes blobs only from the text, so they are appended."""
    for dialect, blobs in resources.items():
        entries = ", ".join(f"{name_or_quoted(key)}: {quote(blob)}" for key, blob in blobs.items())
        text += f"{{-# dialect_resources: {{ {dialect}: {{ {entries} }} }} #-}}\n"
    return Parser(ctx, text, name).parse_module()


def parse_attribute_alone(
    ctx: Context, text: str, aliases: dict[str, Attribute], *, may_name_blobs: bool
) -> Attribute:
    """Parse `text`, which must hold one attribute and nothing else, as a reproducer is read."""
    if re.fullmatch(_ONLY_WORDS, text) and not may_name_blobs:
        parser = Parser(ctx, text)
    else:
        from repro.compat.parsers.exact_parser import ExactParser

        parser = ExactParser(ctx, text, "<attribute>", None)
    parser.attribute_aliases = aliases
    attribute = parser.parse_attribute()
    if parser.pos != len(text):
        parser.raise_error("text follows the attribute")
    return attribute


def describe_parse_error(error: Exception, place: str, line_offset: int = 0) -> str:
    """The place, the cause and a bounded excerpt: one line of IR can be megabytes long."""
    if not isinstance(error, ParseError):
        # Ops and attributes raise what they like while they are built.
        cause = shorten(f"{type(error).__name__}: {error}", lines=3)
        return f"{place}: the IR cannot be built: {cause}"
    # The error's own span may be of a subclass that can cover only a string literal.
    span = Span(error.span.start, error.span.end, error.span.input, line_offset)
    start = max(span.input.get_start_of_line(span.start), span.start - 80)
    end = min(span.input.get_end_of_line(span.start), span.start + 80)
    excerpt = replace(span, start=start, end=end).text.rstrip()
    cause = shorten(error.msg, lines=3)
    if "builtin.unregistered does not have a custom format" in cause:
        cause = "no registered dialect has this op, so it can be read only in generic form"
    elif cause.endswith("is not registered"):
        cause += " (see --load and --allow-unregistered-dialect)"
    return f"{span.get_location()}: {cause}\n  {excerpt}\n  {' ' * (span.start - start)}^"
