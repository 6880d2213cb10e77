"""How passes, their options and pipeline callbacks differ between releases of xDSL.

Also the guard on `transform-interpreter`, a pass that runs other passes which the IR names.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.util import find_spec
from types import FunctionType, SimpleNamespace
from typing import Any, TypeAlias

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass, PassPipeline
from xdsl.transforms import get_all_passes
from xdsl.utils import exceptions

from repro.errors import UntrustedError
from repro.system.origins import is_from_xdsl

Callback: TypeAlias = Callable[[ModulePass | None, ModuleOp, ModulePass | None], None]
Options: TypeAlias = Mapping[str, tuple[Any, ...]]

PipelineTextError: type[BaseException] = getattr(exceptions, "ArgSpecParseError", None) or getattr(
    exceptions, "PassPipelineParseError", exceptions.ParseError
)
"""What xDSL raises for bad pipeline text. It is no `Exception`."""

_SPEC_MODULE, _SPEC_CLASS, _OPTIONS = (
    ("xdsl.utils.arg_spec", "ArgSpec", "parameters")
    if find_spec("xdsl.utils.arg_spec")
    else ("xdsl.utils.parse_pipeline", "PipelinePassSpec", "args")
)

Vet = Callable[[type[ModulePass], Mapping[str, object]], type[ModulePass]]
"""Given a pass class and its options, returns the class to build, or raises."""

_RUN_MLIR_OPT = ("mlir-opt", "apply-eqsat-pdl")
_INTERPRETER = "transform-interpreter"
_PASS_TABLE = "get_all_passes"
_GUARDS = "_repro_guards"


def options_in(spec: object) -> Options:
    """The options in xDSL's parsed text of one pass."""
    options: Options = getattr(spec, _OPTIONS)
    return options


def reads_its_own_options(cls: type[ModulePass]) -> bool:
    """Whether `cls` overrides the method with which xDSL builds a pass from its options."""
    return any(
        getattr(cls, method).__func__ is not getattr(ModulePass, method).__func__
        for method in ("from_spec", "from_pass_spec")
        if hasattr(ModulePass, method)
    )


def build_from_options(cls: type[ModulePass], options: Options) -> ModulePass:
    """Build a pass that reads its own options, by handing them to it as xDSL would."""
    named = {name.replace("-", "_"): values for name, values in options.items()}
    return cls.from_pass_spec(getattr(import_module(_SPEC_MODULE), _SPEC_CLASS)(cls.name, named))


def declared_options(pass_: ModulePass) -> Options:
    """The options that a pass would print for itself."""
    return options_in(pass_.pipeline_pass_spec())


def with_ends(callback: Callback) -> Callback:
    """`callback`, made safe to call before the first pass and after the last.

    Early releases call it only between two passes, so one written for them takes no None.
    """
    if _calls_back_at_the_ends():
        return callback

    def between(previous: ModulePass | None, module: ModuleOp, next: ModulePass | None) -> None:
        if previous is not None and next is not None:
            callback(previous, module, next)

    return between


@functools.cache
def _calls_back_at_the_ends() -> bool:
    calls: list[object] = []
    PassPipeline((), lambda *call: calls.append(call)).apply(Context(), ModuleOp([]))
    return bool(calls)


def starts_a_program(cls: type[ModulePass]) -> bool:
    return any(getattr(base, "name", None) in _RUN_MLIR_OPT for base in cls.__mro__)


def guarded(cls: type[ModulePass], vet: Vet) -> type[ModulePass]:
    """`cls`, or if it runs passes that the IR names, a subclass that shows each one to `vet`."""
    for base in cls.__mro__:
        if vars(base).get("name") == _INTERPRETER and is_from_xdsl(base):
            return _guarded_subclass(cls, base, vet)
    return cls


def unguarded(cls: type[ModulePass]) -> type[ModulePass]:
    """The class that `guarded` was given."""
    original: type[ModulePass] = vars(cls).get(_GUARDS, cls)
    return original


@functools.cache
def _guarded_subclass(cls: type[ModulePass], stock: type[ModulePass], vet: Vet) -> type[ModulePass]:
    """The `apply` of `stock` finds passes through the global `get_all_passes`.

    The subclass runs the same code with that one global replaced. So xDSL is not patched, and a
    failure has the same frames with and without the guard.
    """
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
