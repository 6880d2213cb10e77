"""Which passes a failing pass had called, read from a traceback or from a dead process's stack."""

import ast
import contextlib
import linecache
import re
from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from operator import is_not
from types import FrameType

from xdsl.passes import ModulePass

from repro.pipeline.anchors import StepAsPass
from repro.reproducer.failure.sites import Site, frames_of

_CALLS_ITS_OWN_APPLY = re.compile(r"super\(|\bself\.apply\(|\.apply\(self,")


def passes_in(error: BaseException, outer: ModulePass | None) -> list[ModulePass]:
    """The passes other than `outer` that `error` came out of, outermost first.

    A pass may catch an inner pass's error and raise its own from it, so causes count too.
    """
    chain, frames = [error], frames_of(error)
    while (cause := chain[-1].__cause__) is not None and not any(cause is e for e in chain):
        chain.append(cause)
        earlier = frames_of(cause)
        # If the frame that caught the cause went on to call another pass, that is what failed.
        if earlier and earlier[0] in frames:
            called_since = takewhile(partial(is_not, earlier[0]), reversed(frames))
            if any(_pass_of(frame) is not None for frame in called_since):
                break
        frames += earlier
    # By identity, as a pass that calls `super().apply` has several frames.
    found = {id(each): each for each in map(_pass_of, frames) if each is not None}
    return [each for each in found.values() if each is not outer]


def _pass_of(frame: FrameType) -> ModulePass | None:
    code = frame.f_code
    if code.co_name != "apply" or not code.co_argcount:
        return None
    held = frame.f_locals.get(code.co_varnames[0])
    return held if is_a_pass(held) else None


def is_a_pass(applied: object) -> bool:
    """False for a `PassPipeline` or an anchored step, which only hold passes."""
    return issubclass(type(applied), ModulePass) and type(applied) is not StepAsPass


def pass_names_in_dump(sites: Sequence[Site]) -> tuple[str, ...]:
    """As `passes_in`, for the frames of a step.

    A dump names no classes, so this reads the source. It leaves out a pass that it cannot name.
    """
    applies = [
        site
        for caller, site in zip([None, *sites], sites, strict=False)
        if site.function == "apply"
        and not site.file.endswith("xdsl/passes.py")
        and not (caller and _CALLS_ITS_OWN_APPLY.search(caller.source()))
    ]
    return tuple(filter(None, map(_pass_name_at, dict.fromkeys(applies[1:]))))


def _pass_name_at(site: Site) -> str | None:
    classes = []
    with contextlib.suppress(SyntaxError, ValueError, RecursionError, Warning):
        tree = ast.parse("".join(linecache.getlines(site.file)))
        classes = [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
    around = [each for each in classes if each.lineno <= site.line <= (each.end_lineno or 0)]
    if not around:
        return None
    # Other classes may also have a `name` and an `apply`.
    owner = around[-1]
    if "pass" not in " ".join([owner.name, *map(ast.unparse, owner.bases)]).lower():
        return None
    # The pass that is running may be a subclass that inherits this `apply`, and has another name.
    for heir in (each for each in classes if owner.name in map(ast.unparse, each.bases)):
        if not any(isinstance(f, ast.FunctionDef) and f.name == "apply" for f in heir.body):
            return None
    for statement in owner.body:
        match statement:
            case ast.Assign([ast.Name("name")], ast.Constant(str(name))) | ast.AnnAssign(
                ast.Name("name"), value=ast.Constant(str(name))
            ):
                return name
    return None
