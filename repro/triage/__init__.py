"""One function for each `repro` command. Those that run passes do so in forked children."""

from repro.extract.log import extract
from repro.triage.bisecting import bisect
from repro.triage.grouping import triage
from repro.triage.profiling import profile
from repro.triage.reducing import reduce
from repro.triage.replaying import replay
from repro.triage.showing import show

__all__ = ["bisect", "extract", "profile", "reduce", "replay", "show", "triage"]
