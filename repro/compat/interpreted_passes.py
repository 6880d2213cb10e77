"""xDSL's `transform-interpreter` builds the passes that the IR names. Have a say in each of them.

Its `apply` takes their classes from the global `get_all_passes`, and builds each with
`from_pass_spec`. A guarded subclass runs the same code with that one global replaced, so xDSL is
not patched, and a failure has the same frames with and without the guard.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from types import FunctionType, SimpleNamespace
from typing import Any

from xdsl.passes import ModulePass
from xdsl.transforms import get_all_passes

from repro.compat.passes import options_in
from repro.errors import UntrustedError
from repro.system.origins import is_from_xdsl

Vet = Callable[[type[ModulePass], Mapping[str, object]], type[ModulePass]]
"""Given a pass class and its options, returns the class to build, or raises."""

_INTERPRETER = "transform-interpreter"
_PASS_TABLE = "get_all_passes"
_GUARDS = "_repro_guards"


def guarded(cls: type[ModulePass], vet: Vet) -> type[ModulePass]:
    """`cls`, or if it runs passes that the IR names, a subclass that shows each one to `vet`."""
    for base in cls.__mro__:
        if vars(base).get("name") == _INTERPRETER and is_from_xdsl(base):
            return _guarded_subclass(cls, base, vet)
    return cls


def unguarded(cls: type[ModulePass]) -> type[ModulePass]:
    original: type[ModulePass] = vars(cls).get(_GUARDS, cls)
    return original


@functools.cache
def _guarded_subclass(cls: type[ModulePass], stock: type[ModulePass], vet: Vet) -> type[ModulePass]:
    apply: Any = inspect.unwrap(stock.apply)
    if _PASS_TABLE not in apply.__code__.co_names:
        raise UntrustedError(f"this xDSL's '{_INTERPRETER}' could run any pass, unchecked")

    def vetted_passes() -> dict[str, Callable[[], object]]:
        return {name: functools.partial(builder, find) for name, find in get_all_passes().items()}

    def builder(find: Callable[[], type[ModulePass]]) -> object:
        def build(spec: Any) -> ModulePass:
            return vet(find(), options_in(spec)).from_pass_spec(spec)

        return SimpleNamespace(from_pass_spec=build, from_spec=build)

    scope = apply.__globals__ | {_PASS_TABLE: vetted_passes}
    members = {"apply": FunctionType(apply.__code__, scope, closure=apply.__closure__)}
    guard = type(stock.__name__, (stock,), members | {_GUARDS: stock})
    # The guard comes between a user's subclass and xDSL's class, where `super().apply` finds it.
    return guard if cls is stock else type(cls.__name__, (cls, guard), {_GUARDS: cls})
