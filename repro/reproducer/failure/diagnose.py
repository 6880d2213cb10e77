"""Describe a failure from an exception, or from what a dead process left.

Nothing here may depend on our own functions or source, which every release changes. An error that
we raise is known by its class and by the opening clause of its message.
"""

import contextlib
import functools
import inspect
import signal
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from subprocess import CalledProcessError
from types import CodeType, FrameType, FunctionType
from typing import NamedTuple

from xdsl.ir import Operation
from xdsl.passes import ModulePass

from repro.compat.frames import op_in_hand, was_verifying_a_trait
from repro.display import shorten
from repro.ir.symbols import describe_op, op_name, symbol_name, walk
from repro.reproducer.failure.child_process import failed_child
from repro.reproducer.failure.error_text import members_of, message_of, stack_text, traceback_text
from repro.reproducer.failure.inner_passes import pass_names_in_dump
from repro.reproducer.failure.model import Diagnosis, Failure
from repro.reproducer.failure.native_stack import crash_site
from repro.reproducer.failure.signature import (
    format_2_digest,
    message_shape,
    opening_clause,
    signature,
)
from repro.reproducer.failure.sites import (
    Site,
    frames_of,
    is_our_file,
    own_sites,
    sites_in_dump,
    sites_of,
)
from repro.reproducer.failure.wording import wording
from repro.system.death import Death
from repro.system.origins import without_home


def diagnose_exception(
    error: BaseException,
    kind: str,
    step: int | None,
    pass_name: str | None,
    pass_: ModulePass | None,
    module: Operation,
) -> tuple[Diagnosis, Operation | None]:
    """Also returns the op that was being rewritten or verified."""
    type_name = type(error).__name__
    identifier, is_invalid_ir = _Identifier(module), kind != "exception"
    function, facts, code = identifier.identify(error, is_invalid_ir)
    old = identifier.identify_as_format_2(error, is_invalid_ir)
    message, child = message_of(error), failed_child(error)
    site = crash_site((child.said if child else message).split("\n"))
    if child is not None:
        facts = [*facts, child.ending, *wording(child.cause)]
        # Format 1 is compared by the message's first line, so this must not become that line.
        message = f"{message}\n{child}" if message.strip() else message
    failure = Failure(
        step=step,
        pass_name=pass_name,
        kind=kind,
        type=type_name,
        message=without_home(shorten(message, lines=50, width=2000)),
        traceback=without_home(traceback_text(error)),
        signature=signature(pass_name, kind, type_name, function, facts, code, site),
        _format_2_digest=format_2_digest(old.facts, old.code),
    )
    # The place to look at for a group is where its first member was raised.
    first = [*members_of(error), error][0]
    own = own_sites(sites_of(first)) or own_sites(sites_of(error))
    place = _definition(pass_) if kind == "verify" or not own else own[0]
    op = op_in_hand(frames_of(first))
    return Diagnosis(failure, op=describe_op(op) if op else None, place=place and str(place)), op


def diagnose_death(
    step: int | None, pass_name: str | None, death: Death, timeout: float | None = None
) -> Diagnosis:
    """`timeout` is the limit that was in force."""
    timeout, signal_number = timeout if death.timed_out else None, death.signal_number
    sites = sites_in_dump(death.stack)
    own = own_sites(sites)
    if timeout is not None:
        kind, type_name, message = "timeout", "Timeout", f"no result after {timeout:g} s"
    elif signal_number is None:
        kind, type_name, message = "exit", str(death), ""
    else:
        kind = "interrupt" if death.was_asked_to_stop else "signal"
        type_name, message = str(death), signal.strsignal(signal_number) or ""
    identity = _identify_crash(sites) if kind == "signal" else Identity()
    failure = Failure(
        step=step,
        pass_name=pass_name,
        kind=kind,
        type=type_name,
        message=message,
        traceback=without_home(stack_text("Stack", sites)) if sites else "",
        signature=signature(pass_name, kind, type_name, *identity),
        inner_passes=pass_names_in_dump(sites),
        _format_2_digest=format_2_digest(identity.facts, identity.code),
    )
    return Diagnosis(failure, place=str(own[0]) if own else None, timeout=timeout)


def _definition(pass_: ModulePass | None) -> Site | None:
    code = pass_ and getattr(inspect.unwrap(pass_.apply), "__code__", None)
    return Site(code.co_filename, code.co_firstlineno, code.co_qualname) if code else None


class Identity(NamedTuple):
    """The parts of a signature that tell one bug from another of the same type."""

    function: str = ""
    facts: Sequence[str] = ()
    code: Sequence[str] | None = None
    """The statements that failed. None if the kind of failure takes no account of them."""


def _identify_crash(sites: Sequence[Site]) -> Identity:
    if own := _users_sites(sites):
        return Identity(own[0].function, code=[own[0].statement()])
    return Identity()


class _Identifier:
    """Finds the `Identity` of an exception. Names from the module's IR are kept out of it."""

    def __init__(self, module: Operation) -> None:
        self._module = module
        self._is_format_2 = False

    def identify_as_format_2(self, error: BaseException, is_invalid_ir: bool) -> Identity:
        """That format knew a message by its first line alone, with any quoted names in it."""
        old = copy(self)
        old._is_format_2 = True
        return old.identify(error, is_invalid_ir)

    def identify(self, error: BaseException, is_invalid_ir: bool) -> Identity:
        frames = frames_of(error)
        op = op_in_hand(frames) if is_invalid_ir else None
        if op is None:
            return self._identify(error)
        if was_verifying_a_trait(frames) and (broken := sorted(self._broken_traits(op))):
            return Identity(broken[0].partition(" ")[0], [op_name(op), *broken])
        identity = self._identify(error)
        return identity._replace(facts=[*identity.facts, op_name(op)])

    def _identify(self, error: BaseException) -> Identity:
        if isinstance(error, MemoryError | KeyboardInterrupt):  # These can strike anywhere.
            return Identity()
        sites = sites_of(error)
        if isinstance(error, RecursionError):
            return Identity(_looping_function(sites))
        # The pass's own functions tell bugs apart, and so does the statement that raised.
        telling = _users_sites(sites)
        telling += [site for site in sites[-1:] if not (site.is_ours() or site.is_pythons())]
        facts = [self._shape(error)]
        if (cause := error.__cause__) is not None:
            causes = _users_sites(sites_of(cause))
            facts += [type(cause).__name__, *(site.statement() for site in causes)]
            # A child's own error only spells out its command line, and `failed_child` knows more.
            if not (self._is_format_2 or isinstance(cause, CalledProcessError)):
                facts.append(self._shape(cause))
        # A group's members are a set here: their order and number are often down to timing.
        members = members_of(error)
        facts += sorted({f"{type(each).__name__} {self._identify(each)}" for each in members})
        statements = [site.statement() for site in dict.fromkeys(telling)]
        return Identity(telling[0].function if telling else "", facts, statements)

    def _shape(self, error: BaseException) -> str:
        if isinstance(error, BaseExceptionGroup):
            return self._wording(error.message, None)
        if any(site.is_ours() for site in sites_of(error)[-1:]):
            return message_shape(opening_clause(message_of(error)))
        return self._wording(message_of(error), error)

    def _wording(self, message: str, error: BaseException | None) -> str:
        frames = frames_of(error) if error is not None else []
        frames = [frame for frame in frames if not is_our_file(frame.f_code.co_filename)][-6:]
        literals = {x for frame in frames for x in frame.f_code.co_consts if isinstance(x, str)}
        if self._is_format_2:
            return message_shape(message, literals, self._ir_names)
        literals.update(_strings_that_worded(message, frames))
        return "\n".join(wording(message, literals, self._ir_names))

    def _broken_traits(self, op: Operation) -> Iterator[str]:
        """Every trait that `op` breaks, as the one that xDSL reports varies between processes."""
        for trait in op.traits:
            try:
                trait.verify(op)
            except Exception as error:
                shape = self._wording(str(error), error)
                yield f"{type(trait).__name__} {shape}"

    @functools.cached_property
    def _ir_names(self) -> set[str]:
        def names() -> Iterator[str | None]:
            for op in walk(self._module):
                yield symbol_name(op)
                yield from (result.name_hint for result in op.results)
                for block in (block for region in op.regions for block in region.blocks):
                    yield from (named.name_hint for named in (block, *block.args))

        # The pass may have left the IR in any state.
        with contextlib.suppress(Exception):
            return set(filter(None, names()))
        return set()


def _users_sites(sites: Sequence[Site]) -> list[Site]:
    return own_sites([site for site in sites if not site.is_ours()])


def _looping_function(sites: list[Site]) -> str:
    """Names a recursion by its first function in the alphabet, wherever the stack ran out."""
    counts = Counter(site.function for site in sites)
    most = max(counts.values(), default=0)
    loop = [s for s in sites if counts[s.function] * 2 > most and not s.is_ours()]
    return min((site.function for site in own_sites(loop) or loop), default="")


def _strings_that_worded(message: str, frames: Sequence[FrameType]) -> Iterator[str]:
    """The strings in `frames`' code, and in each helper that wrote a part of `message`.

    A helper that collects complaints has returned by the time that they are raised, so it is looked
    for among the functions and methods of the module that raised.
    """
    for frame in frames:
        yield from _strings_in(frame.f_code)
    beside = list(frames[-1].f_globals.values()) if frames else []
    methods = [each for cls in beside if issubclass(type(cls), type) for each in vars(cls).values()]
    for function in beside + methods:
        if type(function) is FunctionType and function.__globals__ is frames[-1].f_globals:
            strings = list(_strings_in(function.__code__))
            if any(" " in text and text in message for text in map(str.strip, strings)):
                yield from strings


def _strings_in(code: CodeType) -> Iterator[str]:
    """With those of nested code, as a comprehension has code of its own only before Python 3.12."""
    for item in code.co_consts:
        if isinstance(item, CodeType):
            yield from _strings_in(item)
        elif isinstance(item, str):
            yield item
