"""Patches that make xDSL skip slow work. They are only for processes that our commands own."""

import contextlib
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NoReturn

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr
from xdsl.ir import Region
from xdsl.utils.diagnostic import Diagnostic


def skip_diagnostic_dumps() -> None:
    """Stop xDSL from printing the whole module into each error, which is slow."""

    def raise_exception(self: Diagnostic, ir: object, underlying_error: Exception) -> NoReturn:
        raise underlying_error

    Diagnostic.raise_exception = raise_exception  # type: ignore[method-assign]


@contextlib.contextmanager
def dense_values_printed_by(print_values: Callable[..., None]) -> Iterator[None]:
    """Replace the printing of `dense<...>`, for which xDSL makes an object of each element.

    `print_values` is given the attribute, the printer and xDSL's own method. A printer cannot do
    this itself, as custom forms call the attribute's method directly.
    """
    dense_class: Any = DenseIntOrFPElementsAttr
    stock = dense_class.print_without_type
    dense_class.print_without_type = lambda self, printer: print_values(self, printer, stock)
    try:
        yield
    finally:
        dense_class.print_without_type = stock


@contextlib.contextmanager
def blocks_counted_once() -> Iterator[None]:
    """Cache the number of blocks in each region, which xDSL's verifier counts again for each block.

    The IR must not change inside this context.
    """
    blocks_class: Any = type(Region().blocks)
    length = blocks_class.__len__
    # A region is known by its first block, as each `region.blocks` is a new object.
    count = cache(lambda first: length(first.parent.blocks) if first else 0)
    blocks_class.__len__ = lambda self: count(self.first)
    try:
        yield
    finally:
        blocks_class.__len__ = length
