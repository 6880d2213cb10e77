"""One function for each `repro` command. Those that run passes do so in forked children."""

from repro.triage.bisect import bisect
from repro.triage.extract import extract
from repro.triage.make import make
from repro.triage.profile.command import profile
from repro.triage.reduce import reduce
from repro.triage.replay import replay
from repro.triage.show import show
from repro.triage.trace.command import trace
from repro.triage.triage.command import triage

__all__ = ["bisect", "extract", "make", "profile", "reduce", "replay", "show", "trace", "triage"]
