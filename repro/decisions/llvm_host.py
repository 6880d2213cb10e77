"""Be the policy for LLVM's inliner, or for its register allocator's eviction or priority advisor.

`record` and `replay` run the compiler with the flags of its interactive mode added, and return its
exit status. No index that the mask forbids is sent, and on any error the compiler is killed.
"""

import contextlib
import os
import re
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from repro.decisions.channel import open_channel
from repro.decisions.policies.log_replay import LogReplay, check_used_up, logged_features
from repro.decisions.policies.onnx_model import OnnxModel
from repro.decisions.policy import Policy, PolicyFactory, TruncatedLogError, check_mask, enrich
from repro.decisions.tensors import Layout, TensorSpec, Value, normalize, pack
from repro.decisions.training_log.reader import LogReader
from repro.decisions.training_log.writer import LogFile, LogWriter
from repro.errors import ReproError


@dataclass(frozen=True)
class _LlvmAdvisor:
    """One of LLVM's advisors: how to turn it on, and what to answer when there is no model."""

    decision: str
    flags: tuple[str, ...]
    channel_flag: str
    fallback: Policy
    silence: str
    """Why the compiler may have asked nothing."""


def _last_allowed(inputs: Mapping[str, Value]) -> int:
    # The last slot is the live range itself. Preferring it avoids long chains of evictions.
    return max((index for index, flag in enumerate(inputs["mask"]) if flag), default=0)


_NO_GREEDY = "only the greedy allocator of -O1 and above asks, and only when it must choose"
_ADVISORS = {
    "inline": _LlvmAdvisor(
        "inlining_decision",
        ("-enable-ml-inliner=release", "-inliner-interactive-include-default"),
        "-inliner-interactive-channel-base",
        lambda inputs: inputs["inlining_default"],
        "-passes=scc-oz-module-inliner and default<Oz> ask about calls; -passes=inline does not",
    ),
    "eviction": _LlvmAdvisor(
        "index_to_evict",
        ("-regalloc-enable-advisor=release",),
        "-regalloc-evict-interactive-channel-base",
        _last_allowed,
        _NO_GREEDY,
    ),
    "priority": _LlvmAdvisor(
        "priority",
        ("-regalloc-enable-priority-advisor=release",),
        "-regalloc-priority-interactive-channel-base",
        lambda inputs: inputs["li_size"],
        _NO_GREEDY,
    ),
}


def record(
    command: Sequence[str],
    log: Path,
    *,
    model: Path | None,
    advisor: str | None,
    report: Callable[[str], None],
) -> int:
    chosen = _choose(command, advisor)
    factory: PolicyFactory = OnnxModel(model) if model else lambda *specs: chosen.fallback
    if model and not model.exists():
        raise ReproError(f"there is no model at {model}")
    with contextlib.closing(LogFile(log)) as file:
        status, count = _serve(command, chosen, factory, file)
        if status == 0:
            file.begin()
        if file.has_begun:
            hint = f" ({chosen.silence})" if status == count == 0 else ""
            report(f"recorded {count} decision(s) in {log}{hint}")
    return _exit_code(command, status, report)


def replay(
    command: Sequence[str], log: Path, *, advisor: str | None, report: Callable[[str], None]
) -> int:
    if logged := logged_features(log):
        names = {known.decision: name for name, known in _ADVISORS.items()}
        recorded = names.get(logged[-1].name)
        if recorded is None:
            raise ReproError(f"{log} holds {logged[-1].name!r}, which is no decision of LLVM's")
        if advisor not in (None, recorded):
            raise ReproError(f"{log} holds decisions of the {recorded} advisor, not {advisor}")
        advisor = recorded
    decisions = LogReplay(log)
    status, count = _serve(command, _choose(command, advisor), decisions, None)
    if status == 0:
        check_used_up(decisions)
        report(f"replayed {count} decision(s) from {log}")
    return _exit_code(command, status, report)


def _choose(command: Sequence[str], advisor: str | None) -> _LlvmAdvisor:
    """The advisor that the user named, or else the usual one for `opt` or `llc`."""
    tool = re.fullmatch(r"(opt|llc)(-[\d.]+)?", os.path.basename(command[0]))
    if tool is None:
        if advisor is None:
            raise ReproError(f"{command[0]} is named neither opt nor llc: choose an --advisor")
        return _ADVISORS[advisor]
    offered = ["inline"] if tool[1] == "opt" else ["eviction", "priority"]
    if advisor is not None and advisor not in offered:
        raise ReproError(f"{tool[1]} has no {advisor} advisor, only {' and '.join(offered)}")
    return _ADVISORS[advisor or offered[0]]


def _serve(
    command: Sequence[str], advisor: _LlvmAdvisor, factory: PolicyFactory, log: LogFile | None
) -> tuple[int, int]:
    """Run the compiler and answer it. Returns its status and the number of decisions."""
    count = 0
    with open_channel(
        lambda base: [*command, *advisor.flags, f"{advisor.channel_flag}={base}"],
        read=".out",
        write=".in",
        # In a process group of its own, the compiler would be stopped for reading the terminal.
        stdin=subprocess.DEVNULL if os.isatty(0) else None,
    ) as channel:
        try:
            reader = LogReader(channel.incoming, f"the stream from {command[0]}", live=True)
            if reader.advice is not None and channel.outgoing is not None:
                host = _Host(reader.features, reader.advice, factory, log)
                for observation in reader:
                    reply = host.answer(observation.context, observation.features)
                    count += 1
                    channel.outgoing.write(reply)
                    channel.outgoing.flush()
        except BrokenPipeError:
            pass  # The compiler died waiting for a reply, and its status says how.
        except TruncatedLogError:
            if not channel.process.poll():  # Likewise if it died in the middle of a question.
                raise
        return channel.process.wait(), count


class _Host:
    """Answers the compiler's questions from a policy, and logs them if there is a log."""

    def __init__(
        self,
        inputs: Sequence[TensorSpec],
        decision: TensorSpec,
        factory: PolicyFactory,
        log: LogFile | None,
    ) -> None:
        self._decision = decision
        self._policy = enrich(factory(inputs, decision))
        # A training log has the extra outputs before the default, which only the inliner gives.
        split = -1 if inputs[-1].name == "inlining_default" else len(inputs)
        logged = Layout([*inputs[:split], *self._policy.outputs, *inputs[split:], decision]).specs
        self._writer = log and LogWriter(log.begin(), logged)
        self._context: str | None = None

    def answer(self, context: str, inputs: Mapping[str, Value]) -> bytes:
        advice, values = self._policy.advise(inputs)
        advice = normalize(self._decision, advice)
        if "mask" in inputs:
            check_mask(inputs["mask"], self._decision, advice, context)
        if self._writer:
            if context != self._context:
                self._context = context
                self._writer.switch_context(context)
            names = [spec.name for spec in self._policy.outputs]
            outputs = dict(zip(names, values, strict=True))
            self._writer.observe({**inputs, **outputs, self._decision.name: advice})
        return pack(self._decision, advice)


def _exit_code(command: Sequence[str], status: int, report: Callable[[str], None]) -> int:
    if status >= 0:
        return status
    report(f"{command[0]} was killed by signal {-status}")
    return 128 - status
