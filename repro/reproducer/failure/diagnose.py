"""Describe a failure from an exception, or from what a dead process left.

Nothing here may depend on our own functions or source, which every release changes. An error that
we raise is known by its class and by the opening clause of its message.
"""

import functools
import inspect
import signal
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from subprocess import CalledProcessError
from types import CodeType, FrameType, FunctionType
from typing import NamedTuple

from xdsl.ir import Operation
from xdsl.passes import ModulePass

from repro.compat.frames import emitted_message, op_in_hand, was_verifying_a_trait
from repro.display import shorten
from repro.ir.symbols import describe_op, op_name, symbol_name, walk
from repro.reproducer.failure.model import Diagnosis, Failure
from repro.reproducer.failure.signature import (
    format_2_digest,
    message_shape,
    opening_clause,
    signature,
    wording,
)
from repro.reproducer.failure.sites import (
    Site,
    frames_of,
    is_in_library,
    is_our_file,
    own_sites,
    pass_names_in_dump,
    sites_in_dump,
    sites_of,
)
from repro.reproducer.failure.tool_output import Transcript, crash_site
from repro.system.death import Death
from repro.system.origins import package_path, without_home

_LONGEST_CHAIN = 5

LED_TO = "\nwhich led to:\n\n"

_MOST_FRAMES = 60
_MOST_MEMBERS = 100
_MOST_TRACEBACKS = 5
"""Of an error and its causes, and of a group's members."""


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
    ir_names, is_invalid_ir = functools.cache(lambda: _names_in(module)), kind != "exception"
    function, facts, code = _Identifier(ir_names).identify(error, is_invalid_ir)
    old = _Identifier(ir_names, is_format_2=True).identify(error, is_invalid_ir)
    message = said = _message_of(error)
    if child := _failed_child(error):
        ending, cause, said = child
        facts = [*facts, ending, *wording(cause)]
        # Format 1 is compared by the message's first line, so this must not become that line.
        if message.strip():
            message += ": ".join(filter(None, [f"\nthe child process ended with {ending}", cause]))
    site = crash_site(said.split("\n"))
    failure = Failure(
        step=step,
        pass_name=pass_name,
        kind=kind,
        type=type_name,
        message=without_home(shorten(message, lines=50, width=2000)),
        traceback=without_home(_traceback_text(error)),
        signature=signature(pass_name, kind, type_name, function, facts, code, site),
        _format_2_digest=format_2_digest(old.facts, old.code),
    )
    # The place to look at for a group is where its first member was raised.
    first = [*_members_of(error), error][0]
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
    identity = Identity()
    if kind == "signal" and (users := _users_sites(sites)):
        identity = Identity(users[0].function, code=[users[0].statement()])
    failure = Failure(
        step=step,
        pass_name=pass_name,
        kind=kind,
        type=type_name,
        message=message,
        traceback=without_home(_stack_text("Stack", sites)) if sites else "",
        signature=signature(pass_name, kind, type_name, *identity),
        inner_passes=pass_names_in_dump(sites),
        _format_2_digest=format_2_digest(identity.facts, identity.code),
    )
    return Diagnosis(failure, place=str(own[0]) if own else None, timeout=timeout)


def _definition(pass_: ModulePass | None) -> Site | None:
    code = pass_ and getattr(inspect.unwrap(pass_.apply), "__code__", None)
    return Site(code.co_filename, code.co_firstlineno, code.co_qualname) if code else None


class Identity(NamedTuple):
    """The parts of a signature that tell one bug from another of the same type.

    An exception group's signature covers the `repr` of this, so its names must not change.
    """

    function: str = ""
    facts: Sequence[str] = ()
    code: Sequence[str] | None = None
    """The statements that failed. None if the kind of failure takes no account of them."""


class _Identifier(NamedTuple):
    """Finds the `Identity` of an exception. Names from the module's IR are kept out of it."""

    ir_names: Callable[[], set[str]]
    is_format_2: bool = False
    """That format knew a message by its first line alone, with any quoted names in it."""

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
            # A child's own error only spells out its command line, and `_failed_child` knows more.
            if not (self.is_format_2 or isinstance(cause, CalledProcessError)):
                facts.append(self._shape(cause))
        # A group's members are a set here: their order and number are often down to timing.
        members = _members_of(error)
        facts += sorted({f"{type(each).__name__} {self._identify(each)}" for each in members})
        statements = [site.statement() for site in dict.fromkeys(telling)]
        return Identity(telling[0].function if telling else "", facts, statements)

    def _shape(self, error: BaseException) -> str:
        if isinstance(error, BaseExceptionGroup):
            return self._wording(error.message, None)
        if _is_raised_by_us(error):
            return message_shape(opening_clause(_message_of(error)))
        return self._wording(_message_of(error), error)

    def _wording(self, message: str, error: BaseException | None) -> str:
        frames = frames_of(error) if error is not None else []
        frames = [frame for frame in frames if not is_our_file(frame.f_code.co_filename)][-6:]
        literals = {x for frame in frames for x in frame.f_code.co_consts if isinstance(x, str)}
        if self.is_format_2:
            return message_shape(message, literals, self.ir_names())
        literals.update(_strings_that_worded(message, frames))
        return "\n".join(wording(message, literals, self.ir_names()))

    def _broken_traits(self, op: Operation) -> Iterator[str]:
        """Every trait that `op` breaks, as the one that xDSL reports varies between processes."""
        for trait in op.traits:
            try:
                trait.verify(op)
            except Exception as error:
                yield f"{type(trait).__name__} {self._wording(str(error), error)}"


def _names_in(module: Operation) -> set[str]:
    names: list[str | None] = []
    try:
        for op in walk(module):
            names += [symbol_name(op), *(result.name_hint for result in op.results)]
            for block in (block for region in op.regions for block in region.blocks):
                names += [named.name_hint for named in (block, *block.args)]
    except Exception:  # The pass may have left the IR in any state.
        return set()
    return set(filter(None, names))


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


def _failed_child(error: BaseException) -> tuple[str, str, str] | None:
    """If the error is about a program that the pass ran: how that ended, why, and all it said.

    The cause is its failed assertion or its first error, if it reports those as LLVM's tools do.
    """
    # An error of ours may come from a policy's program, which a replay does not run.
    if _is_raised_by_us(error):
        return None
    link: BaseException | None = error
    for _ in range(_LONGEST_CHAIN):
        if link is None or isinstance(link, CalledProcessError):
            break
        link = link.__cause__ or _being_handled(link)
    if not (isinstance(link, CalledProcessError) and isinstance(link.returncode, int)):
        return None
    said = link.stderr or link.output
    data = said if isinstance(said, bytes) else str(said or "").encode(errors="replace")
    transcript = Transcript()
    transcript.feed(data)
    transcript.feed(b"")
    ending, cause = transcript.death(link.returncode), transcript.cause(link.returncode)
    return str(ending), cause or "", data.decode(errors="replace")


def _is_raised_by_us(error: BaseException) -> bool:
    return any(site.is_ours() for site in sites_of(error)[-1:])


def _being_handled(error: BaseException) -> BaseException | None:
    """The error's context, unless it was the host that caught that, before it ran the pass."""
    context = error.__context__
    catchers = frames_of(context)[:1] if context is not None else []
    return context if catchers and catchers[0] in frames_of(error) else None


def _members_of(error: BaseException) -> list[BaseException]:
    """The errors in an exception group, with the groups inside it opened too."""
    found: list[BaseException] = []
    stack: list[BaseException] = [error] if isinstance(error, BaseExceptionGroup) else []
    while stack and len(found) < _MOST_MEMBERS:
        if isinstance(item := stack.pop(), BaseExceptionGroup):
            stack += reversed(item.exceptions)
        else:
            found.append(item)
    return found


def _message_of(error: BaseException) -> str:
    """For a group, its own message and then a line for each member."""
    message = _plain_message(error)
    if (emitted := emitted_message(frames_of(error))) is not None:
        message = emitted if message in emitted else f"{emitted}: {message}"
    members = (f"{type(each).__name__}: {_message_of(each)}" for each in _members_of(error))
    lines = dict.fromkeys(line.partition("\n")[0].removesuffix(": ") for line in members)
    return "\n".join([message, *lines])


def _traceback_text(error: BaseException) -> str:
    """Without notes, in which xDSL keeps a dump of the whole module."""
    members = list(dict.fromkeys(map(_chain_text, _members_of(error))))
    return _chain_text(error) + "".join(
        "\nwhich holds:\n\n" + textwrap.indent(text, "  | ", lambda line: True)
        for text in members[:_MOST_TRACEBACKS]
    )


def _stack_text(title: str, sites: Sequence[Site]) -> str:
    """Leaves out the frames of our library that only led to the user's code or to xDSL's."""
    shown: list[Site] = []
    has_met_their_code = False
    for site in reversed(sites[-_MOST_FRAMES:]):
        if not is_in_library(site.file):
            has_met_their_code |= not site.is_pythons()
        elif has_met_their_code:
            continue
        shown.append(site)
    lines = [
        f'  File "{package_path(site.file)}", line {site.line}, in {site.function}\n'
        f"    {site.source()}\n"
        for site in reversed(shown)
    ]
    return f"{title} (most recent call last):\n{''.join(lines)}"


def _chain_text(error: BaseException) -> str:
    chain = [error]
    for link in chain:
        earlier = link.__cause__ or (None if link.__suppress_context__ else link.__context__)
        if earlier is not None and len(chain) < _MOST_TRACEBACKS:
            chain.append(earlier)
    parts = []
    for link in reversed(chain):
        # A group that only led to the error gets no tracebacks of its members, so it lists them.
        lists_members = link is not error and isinstance(link, BaseExceptionGroup)
        said = _message_of(link) if lists_members else _plain_message(link)
        last_line = f"{type(link).__qualname__}: {shorten(said, lines=20, width=500)}\n"
        parts.append(_stack_text("Traceback", sites_of(link)) + last_line)
    return LED_TO.join(parts)


def _plain_message(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "<str() of the exception failed>"
