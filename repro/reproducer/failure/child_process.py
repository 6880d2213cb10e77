"""How a program ended that a pass ran, when that is what the pass's error is about."""

from subprocess import CalledProcessError
from typing import NamedTuple

from repro.reproducer.failure.sites import frames_of, sites_of
from repro.reproducer.failure.tool_output import Transcript

_LONGEST_CHAIN = 5


class FailedChild(NamedTuple):
    ending: str
    """Its signal or exit status."""
    cause: str
    """Its failed assertion or its first error, if it reports those as LLVM's tools do."""
    said: str
    """Its standard error, if the pass captured that."""

    def __str__(self) -> str:
        return ": ".join(filter(None, [f"the child process ended with {self.ending}", self.cause]))


def failed_child(error: BaseException) -> FailedChild | None:
    # An error of ours may come from a policy's program, which a replay does not run.
    if any(site.is_ours() for site in sites_of(error)[-1:]):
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
    return FailedChild(str(ending), cause or "", data.decode(errors="replace"))


def _being_handled(error: BaseException) -> BaseException | None:
    """The error's context, unless it was the host that caught that, before it ran the pass."""
    context = error.__context__
    catchers = frames_of(context)[:1] if context is not None else []
    return context if catchers and catchers[0] in frames_of(error) else None
