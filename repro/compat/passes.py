"""xDSL's pass options and pipelines, which were renamed and changed between releases."""

import functools
from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypeAlias

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass, PassPipeline
from xdsl.utils import exceptions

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


def options_in(spec: object) -> Options:
    """The options in xDSL's parsed text of one pass."""
    options: Options = getattr(spec, _OPTIONS)
    return options


def reads_its_own_options(cls: type[ModulePass]) -> bool:
    return any(
        getattr(cls, method).__func__ is not getattr(ModulePass, method).__func__
        for method in ("from_spec", "from_pass_spec")
        if hasattr(ModulePass, method)
    )


def build_from_options(cls: type[ModulePass], options: Options) -> ModulePass:
    """For a pass that reads its own options."""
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
