"""Which passes a failing pass had called, read from a traceback or from a dead process's stack."""

import ast
import contextlib
import linecache
from collections.abc import Sequence

from xdsl.passes import ModulePass

from repro.pipeline.anchors import StepAsPass
from repro.reproducer.failure.sites import Site, frames_of


def passes_in(error: BaseException, outer: ModulePass | None) -> list[ModulePass]:
    """The passes other than `outer` that `error` came out of, outermost first.

    A pass may catch an inner pass's error and raise its own from it, so causes count too.
    """
    chain = [error]
    for link in chain:
        if link.__cause__ is not None and not any(link.__cause__ is each for each in chain):
            chain.append(link.__cause__)
    # By identity, as a pass that calls `super().apply` has several frames.
    found: dict[int, ModulePass] = {}
    for frame in (frame for link in chain for frame in frames_of(link)):
        code = frame.f_code
        if code.co_name == "apply" and code.co_argcount:
            held = frame.f_locals.get(code.co_varnames[0])
            if held is not outer and is_a_pass(held):
                found[id(held)] = held  # type: ignore[assignment]
    return list(found.values())


def is_a_pass(applied: object) -> bool:
    """False for a `PassPipeline` or an anchored step, which only hold passes."""
    return issubclass(type(applied), ModulePass) and type(applied) is not StepAsPass


def pass_names_in_dump(sites: Sequence[Site]) -> tuple[str, ...]:
    """As `passes_in`, for the frames of a step.

    A dump names no classes, so this reads the source. It leaves out a pass whose `apply` is in a
    class that has no name, or that does not look like a pass.
    """
    applies = [
        site
        for caller, site in zip([None, *sites], sites, strict=False)
        if site.function == "apply"
        and not site.file.endswith("xdsl/passes.py")
        and not (caller and "super(" in caller.source())
    ]
    return tuple(filter(None, map(_pass_name_at, dict.fromkeys(applies[1:]))))


def _pass_name_at(site: Site) -> str | None:
    classes = []
    with contextlib.suppress(SyntaxError, ValueError, RecursionError, Warning):
        classes = [
            node
            for node in ast.walk(ast.parse("".join(linecache.getlines(site.file))))
            if isinstance(node, ast.ClassDef) and node.lineno <= site.line <= (node.end_lineno or 0)
        ]
    if not classes:
        return None
    # Other classes may also have a `name` and an `apply`.
    owner = classes[-1]
    if "pass" not in " ".join([owner.name, *map(ast.unparse, owner.bases)]).lower():
        return None
    for statement in owner.body:
        match statement:
            case ast.Assign([ast.Name("name")], ast.Constant(str(name))) | ast.AnnAssign(
                ast.Name("name"), value=ast.Constant(str(name))
            ):
                return name
    return None
