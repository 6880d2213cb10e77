"""Describe a failure from an exception, or from what a dead process left."""

import contextlib
import linecache
import os
import re
import signal
import traceback
from collections import Counter
from collections.abc import Iterator
from types import FrameType
from typing import NamedTuple

from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.traits import OpTrait

from repro.display import shorten
from repro.failure.model import Diagnosis, Failure
from repro.failure.signature import message_shape, signature
from repro.ir.symbols import describe_op, op_name, symbol_name, walk
from repro.system.origins import package_path, without_home

_SHARED_CODE = re.compile(
    r"(repro|xdsl/(ir|irdl|utils|builder|passes|pattern_rewriter|printer|rewriter|traits"
    r"|dialects/builtin))(/|\.py$)"
)
# An error raised through these has the same innermost frames whatever its cause.
_MESSENGERS = ("emit_error", "raise_exception")
_OP_HOLDERS = {"emit_error": "self", "verify": "self", "match_and_rewrite": "op"}
_DUMPED_FRAME = re.compile(r'^  File "(.*)", line (\d+) in (.*)$', re.MULTILINE)
_MOST_FRAMES = 60
_MOST_CAUSES = 5
_LIBRARY = os.path.dirname(os.__file__)


class _Site(NamedTuple):
    file: str
    line: int
    function: str

    def source(self) -> str:
        return linecache.getline(self.file, self.line).strip()

    def is_shared(self) -> bool:
        """In code that every pass goes through, and so says nothing about this one."""
        in_python = self.file.startswith(_LIBRARY) and "-packages" not in self.file
        return (
            in_python or self.file[:1] == "<" or bool(_SHARED_CODE.match(package_path(self.file)))
        )

    def __str__(self) -> str:
        return f"{self.file}:{self.line}, in {self.function}\n{self.source()}".strip()


def diagnose_exception(
    error: BaseException,
    kind: str,
    step: int | None,
    pass_name: str | None,
    pass_: ModulePass | None,
    module: Operation,
) -> tuple[Diagnosis, Operation | None]:
    """Also returns the op that was being rewritten or verified."""
    frames = list(traceback.walk_tb(error.__traceback__))
    message = _message(error, frames)
    op = _op_in_hand(frames)
    sites = _sites(frames)
    type_name = type(error).__name__
    if isinstance(error, RecursionError):
        # The stack runs out at any point of the loop; the loop itself is the bug.
        counts = Counter(site.function for site in sites)
        loop = [site for site in sites if counts[site.function] * 2 > max(counts.values())]
        own = sorted(_own(loop) or loop, key=lambda site: site.function)[:1]
        facts: list[str] = []
    elif isinstance(error, MemoryError | KeyboardInterrupt):
        own, facts = _own(sites), []
    else:
        own = _own(sites)
        facts = [site.source() for site in (*own, *sites[-1:])]
        facts.append(message_shape(message, _literals(frames), _ir_names(module)))
        if kind != "exception" and op is not None:
            facts.append(op_name(op))
        if (root := error.__cause__) is not None:
            causes = _sites(list(traceback.walk_tb(root.__traceback__)))
            facts += [type(root).__name__, *(site.source() for site in _own(causes))]
    varies = isinstance(error, MemoryError | KeyboardInterrupt)
    function = "" if varies else next((site.function for site in (*own, *sites[-1:])), "")
    if op is not None and kind != "exception" and (broken := _broken_traits(op, frames, module)):
        function, facts = broken[0].partition(" ")[0], [op_name(op), *broken]
    failure = Failure(
        step=step,
        pass_name=pass_name,
        kind=kind,
        type=type_name,
        message=without_home(shorten(message, lines=50, width=2000)),
        traceback=_traceback_text(error),
        signature=signature(pass_name, kind, type_name, function, facts),
    )
    place = _definition(pass_) if kind == "verify" or not own else own[0]
    return Diagnosis(failure, op=describe_op(op) if op else None, place=place and str(place)), op


def diagnose_death(
    step: int | None,
    pass_name: str | None,
    stack: str,
    *,
    signal_number: int | None = None,
    exit_code: int | None = None,
    timeout: float | None = None,
) -> Diagnosis:
    """`stack` is what `faulthandler` wrote, if it had the chance."""
    current = stack.partition("Current thread")[2].partition("\n\n")[0] or stack
    sites = [_Site(file, int(line), name) for file, line, name in _DUMPED_FRAME.findall(current)]
    # What lies outside the step is the command's own start-up.
    inside = next((i for i, site in enumerate(sites) if site.function == "apply_step"), None)
    sites = sites[:inside][::-1]
    own = _own(sites)
    if timeout is not None:
        kind, type_name, message = "timeout", "Timeout", f"no result after {timeout:g} s"
    elif signal_number is None:
        kind, type_name, message = "exit", f"exit status {exit_code}", ""
    else:
        kind = "interrupt" if asks_to_stop(signal_number) else "signal"
        type_name, message = signal_name(signal_number), signal.strsignal(signal_number) or ""
    crash_site = own[:1] if kind == "signal" else []
    failure = Failure(
        step=step,
        pass_name=pass_name,
        kind=kind,
        type=type_name,
        message=message,
        traceback=without_home(_stack_text("Stack", sites)) if sites else "",
        signature=signature(
            pass_name,
            kind,
            type_name,
            "".join(site.function for site in crash_site),
            [site.source() for site in crash_site],
        ),
    )
    return Diagnosis(failure, place=str(own[0]) if own else None, timeout=timeout)


def asks_to_stop(signal_number: int | None) -> bool:
    return signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def signal_name(number: int) -> str:
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")


def _sites(frames: list[tuple[FrameType, int]]) -> list[_Site]:
    return [
        # Whether a comprehension has a frame of its own depends on the version of Python.
        _Site(code.co_filename, line or 0, re.sub(r"\.<locals>\.<\w+>", "", code.co_qualname))
        for frame, line in frames
        if (code := frame.f_code).co_name not in _MESSENGERS
    ]


def _own(sites: list[_Site]) -> list[_Site]:
    """The two innermost functions of the pass's own, innermost first."""
    by_function: dict[str, _Site] = {}
    for site in reversed(sites):
        if len(by_function) < 2 and site.function not in by_function and not site.is_shared():
            by_function[site.function] = site
    return list(by_function.values())


def _definition(pass_: ModulePass | None) -> _Site | None:
    code = getattr(getattr(pass_, "apply", None), "__code__", None)
    return code and _Site(code.co_filename, code.co_firstlineno, code.co_qualname)


def _message(error: BaseException, frames: list[tuple[FrameType, int]]) -> str:
    try:
        message = str(error)
    except Exception:
        return "<str() of the exception failed>"
    # `emit_error` puts its own message only into the dump of the module.
    if len(frames) > 1 and frames[-2][0].f_code.co_name == "emit_error":
        said = str(frames[-2][0].f_locals.get("message"))
        return said if message in said else f"{said}: {message}"
    return message


def _op_in_hand(frames: list[tuple[FrameType, int]]) -> Operation | None:
    for frame, _ in reversed(frames):
        if variable := _OP_HOLDERS.get(frame.f_code.co_name):
            held = frame.f_locals.get(variable)
            if isinstance(held, Operation):
                return held
    return None


def _broken_traits(
    op: Operation, frames: list[tuple[FrameType, int]], module: Operation
) -> list[str]:
    """All of them, if a trait failed: which comes first differs from one process to the next."""
    holders = (
        frame.f_locals.get("self") for frame, _ in frames if frame.f_code.co_name == "verify"
    )
    broken = []
    for trait in op.traits if any(isinstance(held, OpTrait) for held in holders) else ():
        try:
            trait.verify(op)
        except Exception as error:
            literals = _literals(list(traceback.walk_tb(error.__traceback__)))
            shape = message_shape(str(error), literals, _ir_names(module))
            broken.append(f"{type(trait).__name__} {shape}")
    return sorted(broken)


def _literals(frames: list[tuple[FrameType, int]]) -> set[str]:
    constants = (item for frame, _ in frames[-6:] for item in frame.f_code.co_consts)
    return {item for item in constants if isinstance(item, str)}


def _ir_names(module: Operation) -> set[str]:
    def names() -> Iterator[str | None]:
        for op in walk(module):
            yield symbol_name(op)
            yield from (result.name_hint for result in op.results)
            for block in (block for region in op.regions for block in region.blocks):
                yield from (named.name_hint for named in (block, *block.args))

    # The pass may have left the IR in any state.
    with contextlib.suppress(Exception):
        return set(filter(None, names()))
    return set()


def _traceback_text(error: BaseException) -> str:
    """Without notes, in which xDSL keeps a dump of the whole module."""
    chain = [error]
    for link in chain:
        earlier = link.__cause__ or (None if link.__suppress_context__ else link.__context__)
        if earlier is not None and len(chain) < _MOST_CAUSES:
            chain.append(earlier)
    parts = [
        _stack_text("Traceback", _sites(list(traceback.walk_tb(link.__traceback__))))
        + f"{type(link).__qualname__}: {shorten(_message(link, []), lines=20, width=500)}\n"
        for link in reversed(chain)
    ]
    return without_home("\nwhich led to:\n\n".join(parts))


def _stack_text(title: str, sites: list[_Site]) -> str:
    entries = [(package_path(site.file), site) for site in sites[-_MOST_FRAMES:]]
    lines = [
        f'  File "{file}", line {site.line}, in {site.function}\n    {site.source()}\n'
        for file, site in entries
        if not file.startswith(("repro/manager", "repro/run/", "repro/pipeline/"))
    ]
    return f"{title} (most recent call last):\n{''.join(lines)}"
