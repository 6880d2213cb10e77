"""Whether a failure that was just seen is the one that a file records."""

from dataclasses import replace

from repro.reproducer.failure import format_1
from repro.reproducer.failure.model import HARD_KINDS, Failure
from repro.reproducer.failure.signature import for_any_build, with_digest


def as_format_2(failure: Failure) -> Failure:
    """A failure that was just seen, with the very signature that format 2 gave it."""
    digest = vars(failure).get("_format_2_digest")
    return replace(failure, signature=with_digest(failure.signature, digest)) if digest else failure


def is_same_failure(recorded: Failure, observed: Failure) -> bool:
    if for_any_build(recorded.signature) == for_any_build(observed.signature):
        return True
    observed = as_format_2(observed)
    if recorded.signature == observed.signature:
        return True
    texts = [format_1.Texts(f.signature, f.message, f.traceback) for f in (recorded, observed)]
    if format_1.is_same_bug(*texts) or format_1.is_same_crash_but_for_the_host(*texts):
        return True
    # A pending file says only "died", which fits any hard ending. An interrupt fits a timeout,
    # because people press Ctrl-C on a pass that hangs.
    stands_for = {"died": (*HARD_KINDS, "interrupt"), "interrupt": ("timeout",)}
    return recorded.pass_name == observed.pass_name and observed.kind in stands_for.get(
        recorded.kind, ()
    )
