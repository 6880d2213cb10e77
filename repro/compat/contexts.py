"""Contexts for reading IR, and what they hold: dialect classes and resource blobs."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.dialects.builtin import Builtin, UnregisteredAttr
from xdsl.ir import Attribute, BuiltinAttribute, Dialect, Operation, TypeAttribute
from xdsl.universe import Universe

from repro.compat.relied_on import what_is_missing
from repro.system.origins import comes_from, imported_subclasses, is_from_xdsl, missing_code

Resources = dict[str, dict[str, str]]
"""Blobs as hexadecimal text, by dialect and key."""

Definition = type[Operation] | type[Attribute]

installed_universe = functools.cache(Universe.get_multiverse)
_stock_dialects = functools.cache(get_all_dialects)


def _context_with(dialects: Mapping[str, Callable[[], Dialect]]) -> Context:
    ctx = Context()
    for name, factory in dialects.items():
        ctx.register_dialect(name, factory)
    return ctx


def new_context() -> Context:
    """A context with the dialects of xDSL and of its installed plug-ins."""
    return _context_with(installed_universe().all_dialects)


def stock_context() -> Context:
    """A context with xDSL's own dialects only."""
    return _context_with(_stock_dialects())


@functools.lru_cache(maxsize=4096)
def is_stock_definition(cls: Definition) -> bool:
    """Whether `stock_context` knows `cls`, found without the cost of loading its dialect."""
    # `issubclass` would walk all the subclasses of these abstract classes to say no.
    if BuiltinAttribute in cls.__mro__:
        return UnregisteredAttr not in cls.__mro__
    factory = _stock_dialects().get(cls.name.partition(".")[0])
    return factory is not None and cls in (*factory().operations, *factory().attributes)


def added_by(universe: Universe, kind: str) -> dict[str, Any]:
    """The "dialects", "passes", "targets" or "frontends" of `universe`, less xDSL's own."""
    factories = getattr(universe, f"all_{kind}", {})  # Early releases have only the first two.
    return {name: factory for name, factory in factories.items() if not is_from_xdsl(factory)}


def offer_dialect(ctx: Context, name: str, factory: Callable[[], Dialect]) -> None:
    """Load a dialect into `ctx`, in place of any of the same name.

    If `factory` raises, say for want of an optional package, the error waits until the dialect is
    used.
    """
    try:
        replace_dialect(ctx, factory())
    except Exception:
        if not what_is_missing():
            ctx._registered_dialects[name] = factory


def replace_dialect(ctx: Context, dialect: Dialect) -> None:
    if not what_is_missing():
        ctx._registered_dialects[dialect.name] = lambda: dialect
        ctx._loaded_dialects[dialect.name] = dialect
    for op in dialect.operations:
        define(ctx, op)
    for attribute in dialect.attributes:
        define(ctx, attribute)


def namesake(ctx: Context, cls: Definition) -> Definition | None:
    """The registered class that `ctx` would give for the name of `cls`."""
    ctx.get_optional_dialect(cls.name.partition(".")[0])
    loaded: Iterable[Definition] = ctx.loaded_ops
    if not issubclass(cls, Operation):
        loaded = ctx.loaded_types if issubclass(cls, TypeAttribute) else ctx.loaded_attrs
    return next((known for known in loaded if known.name == cls.name), None)


def define(ctx: Context, cls: Definition) -> None:
    """Make `ctx` give `cls` for its name, in place of any other class."""
    if what_is_missing():
        # xDSL's public methods refuse to replace a class.
        with contextlib.suppress(Exception):
            ctx.load_op(cls) if issubclass(cls, Operation) else ctx.load_attr_or_type(cls)
        return
    ctx.get_optional_dialect(cls.name.partition(".")[0])
    table: dict[str, Any] = ctx._loaded_ops
    if not issubclass(cls, Operation):
        table = ctx._loaded_types if issubclass(cls, TypeAttribute) else ctx._loaded_attrs
    table[cls.name] = cls


def supply_dialects(ctx: Context, origins: Mapping[str, list[str]]) -> None:
    """Give `ctx` the already imported classes of these dialects, or say how to get them."""
    for name, places in origins.items():
        dialect = ctx.get_optional_dialect(name)
        members: list[Definition] = [*dialect.operations, *dialect.attributes] if dialect else []
        imported = [*imported_subclasses(Operation), *imported_subclasses(Attribute)]
        for origin in places:
            classes = [
                cls
                for cls in imported
                if str(vars(cls).get("name")).partition(".")[0] == name and comes_from(cls, origin)
            ]
            if not classes and all(map(is_from_xdsl, members)):
                raise missing_code(f"the dialect '{name}'", origin)
            for cls in reversed(classes):
                known = namesake(ctx, cls)
                if known is None or (is_from_xdsl(known) and not is_from_xdsl(cls)):
                    define(ctx, cls)


def current_blobs(ctx: Context | None) -> Resources:
    """A copy of the blob tables, which live outside the IR and so outside any snapshot."""
    if what_is_missing():
        return {}
    from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface

    return {
        dialect.name: dict(interface._blob_storage)
        for dialect in (Builtin, *(ctx.loaded_dialects if ctx else ()))
        if (interface := dialect.get_interface(OpAsmDialectInterface))
    }


def store_blob(interface: Any, key: str, blob: str) -> str:
    """Store `blob` under `key`, or under a new key if that one holds something else.

    xDSL keeps one table for the whole process, so other modules may be using the key.
    """
    table: dict[str, str] = interface._blob_storage
    free, number = key, 0
    while table.get(free, "") not in ("", blob):
        free, number = f"{key}_{number}", number + 1
    table[free] = blob
    return free
