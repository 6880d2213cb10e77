"""The passes that ship with xdsl-repro.

Every xDSL tool imports this module at start-up, so each pass is loaded only when it is named.
"""

from collections.abc import Callable
from importlib import import_module

from xdsl.passes import ModulePass
from xdsl.universe import Universe


def _lazy(module: str, class_name: str) -> Callable[[], type[ModulePass]]:
    return lambda: getattr(import_module(f"{__name__}.{module}"), class_name)


def _emit_pass() -> type[ModulePass]:
    from repro.pipeline.project.driver import EmitPass

    return EmitPass


UNIVERSE = Universe(
    all_passes={
        "advised-inline": _lazy("advised_inline", "AdvisedInlinePass"),
        "advised-score": _lazy("advised_score", "AdvisedScorePass"),
        "advised-unroll": _lazy("advised_unroll", "AdvisedUnrollPass"),
        "repro-emit": _emit_pass,
        "test-module-pass": _lazy("do_nothing", "DoNothingPass"),
        "test-pass-crash": _lazy("crash", "CrashPass"),
        "test-pass-create-invalid-ir": _lazy("create_invalid_ir", "CreateInvalidIRPass"),
        "test-pass-failure": _lazy("fail", "FailPass"),
    }
)
