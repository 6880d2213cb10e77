"""Contexts for reading IR, and what they hold: dialect classes and resource blobs."""

import functools
from collections.abc import Callable, Mapping

from xdsl.context import Context
from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects import get_all_dialects
from xdsl.dialects.builtin import Builtin, UnregisteredAttr, UnregisteredOp
from xdsl.ir import Attribute, Dialect, Operation, TypeAttribute
from xdsl.universe import Universe

from repro.compat.ir_text import Resources
from repro.errors import ReproError
from repro.system.origins import comes_from, imported_subclasses, is_from_xdsl, load_hint

Definition = type[Operation] | type[Attribute]

installed_universe = functools.cache(Universe.get_multiverse)


def _context_with(dialects: Mapping[str, Callable[[], Dialect]]) -> Context:
    ctx = Context()
    for name, factory in dialects.items():
        ctx.register_dialect(name, factory)
    return ctx


def new_context() -> Context:
    """A context with the dialects of xDSL and of its installed plug-ins."""
    return _context_with(installed_universe().all_dialects)


def stock_context() -> Context:
    return _context_with(get_all_dialects())


def replace_dialect(ctx: Context, dialect: Dialect) -> None:
    ctx._registered_dialects[dialect.name] = lambda: dialect
    ctx._loaded_dialects[dialect.name] = dialect
    for op in dialect.operations:
        define(ctx, op)
    for attribute in dialect.attributes:
        define(ctx, attribute)


def _table(ctx: Context, cls: Definition) -> dict[str, Definition]:
    ctx.get_optional_dialect(cls.name.partition(".")[0])
    if issubclass(cls, Operation):
        return ctx._loaded_ops  # type: ignore[return-value]
    return ctx._loaded_types if issubclass(cls, TypeAttribute) else ctx._loaded_attrs  # type: ignore[return-value]


def namesake(ctx: Context, cls: Definition) -> Definition | None:
    """The class that `ctx` would give for the name of `cls`."""
    known = _table(ctx, cls).get(cls.name)
    return None if known and issubclass(known, UnregisteredOp | UnregisteredAttr) else known


def define(ctx: Context, cls: Definition) -> None:
    _table(ctx, cls)[cls.name] = cls


def supply_dialects(ctx: Context, origins: Mapping[str, list[str]]) -> None:
    """Give `ctx` the already imported classes of these dialects, or say how to get them."""
    for name, places in origins.items():
        dialect = ctx.get_optional_dialect(name)
        members: list[Definition] = [*dialect.operations, *dialect.attributes] if dialect else []
        imported: list[Definition] = [
            *imported_subclasses(Operation),
            *imported_subclasses(Attribute),
        ]
        for origin in places:
            classes = [
                cls
                for cls in imported
                if str(vars(cls).get("name")).partition(".")[0] == name and comes_from(cls, origin)
            ]
            if not classes and all(map(is_from_xdsl, members)):
                raise ReproError(f"the file needs the dialect '{name}': {load_hint(origin)}")
            for cls in reversed(classes):
                known = namesake(ctx, cls)
                if known is None or (is_from_xdsl(known) and not is_from_xdsl(cls)):
                    define(ctx, cls)


def current_blobs(ctx: Context | None) -> Resources:
    """A copy of the blob tables, which live outside the IR and so outside any snapshot."""
    return {
        dialect.name: dict(interface._blob_storage)
        for dialect in (Builtin, *(ctx.loaded_dialects if ctx else ()))
        if (interface := dialect.get_interface(OpAsmDialectInterface))
    }


def store_blob(interface: OpAsmDialectInterface, key: str, blob: str) -> str:
    """Store `blob` under `key`, or under a new key if that one holds something else.

    xDSL keeps one table for the whole process, so other modules may be using the key.
    """
    table = interface._blob_storage
    free, number = key, 0
    while table.get(free, "") not in ("", blob):
        free, number = f"{key}_{number}", number + 1
    table[free] = blob
    return free
