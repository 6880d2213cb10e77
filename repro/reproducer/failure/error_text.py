"""An exception's message and traceback, as a reproducer records them."""

import textwrap
from collections.abc import Sequence

from repro.compat.frames import emitted_message
from repro.display import shorten
from repro.reproducer.failure.sites import Site, frames_of, sites_of
from repro.system.origins import package_path

LED_TO = "\nwhich led to:\n\n"

_MOST_FRAMES = 60
_MOST_MEMBERS = 100
_MOST_TRACEBACKS = 5
"""Of an error and its causes, and of a group's members."""


def members_of(error: BaseException) -> list[BaseException]:
    """The errors in an exception group, with the groups inside it opened too."""
    found: list[BaseException] = []
    stack: list[BaseException] = [error] if isinstance(error, BaseExceptionGroup) else []
    while stack and len(found) < _MOST_MEMBERS:
        if isinstance(item := stack.pop(), BaseExceptionGroup):
            stack += reversed(item.exceptions)
        else:
            found.append(item)
    return found


def message_of(error: BaseException) -> str:
    """For a group, its own message and then a line for each member."""
    message = _plain_message(error)
    if (emitted := emitted_message(frames_of(error))) is not None:
        message = emitted if message in emitted else f"{emitted}: {message}"
    members = (f"{type(each).__name__}: {message_of(each)}" for each in members_of(error))
    lines = dict.fromkeys(line.partition("\n")[0].removesuffix(": ") for line in members)
    return "\n".join([message, *lines])


def traceback_text(error: BaseException) -> str:
    """Without notes, in which xDSL keeps a dump of the whole module."""
    members = list(dict.fromkeys(map(_chain_text, members_of(error))))
    return _chain_text(error) + "".join(
        "\nwhich holds:\n\n" + textwrap.indent(text, "  | ", lambda line: True)
        for text in members[:_MOST_TRACEBACKS]
    )


def stack_text(title: str, sites: Sequence[Site]) -> str:
    """Leaves out the frames of our library that only led to the user's code or to xDSL's."""
    shown: list[Site] = []
    has_met_their_code = False
    for site in reversed(sites[-_MOST_FRAMES:]):
        if not site.is_in_our_library():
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
        said = message_of(link) if lists_members else _plain_message(link)
        last_line = f"{type(link).__qualname__}: {shorten(said, lines=20, width=500)}\n"
        parts.append(stack_text("Traceback", sites_of(link)) + last_line)
    return LED_TO.join(parts)


def _plain_message(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "<str() of the exception failed>"
