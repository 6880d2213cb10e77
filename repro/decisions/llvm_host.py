"""Be the policy for LLVM's inliner, or for its register allocator's eviction or priority advisor.

`record` and `replay` run the compiler with the flags of its interactive mode added, and return its
exit status. No index that the mask forbids is sent, and on any error the compiler is killed.
"""

import contextlib
import os
import re
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from repro.decisions.onnx_model import OnnxModel
from repro.decisions.policy import (
    LogReplay,
    Policy,
    PolicyFactory,
    check_mask,
    check_used_up,
    enrich,
    logged_features,
)
from repro.decisions.process import open_channel
from repro.decisions.tensors import Layout, TensorSpec, Value, normalize, pack
from repro.decisions.training_log import LogFile, LogReader, LogWriter, TruncatedLogError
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
                for reply in _replies(reader, reader.advice, factory, log):
                    count += 1
                    channel.outgoing.write(reply)
                    channel.outgoing.flush()
        except BrokenPipeError:
            pass  # The compiler died waiting for a reply, and its status says how.
        except TruncatedLogError:
            if not channel.process.poll():  # Likewise if it died in the middle of a question.
                raise
        return channel.process.wait(), count


def _replies(
    questions: LogReader, decision: TensorSpec, factory: PolicyFactory, log: LogFile | None
) -> Iterator[bytes]:
    """Answer the compiler's questions from a policy, and log them if there is a log."""
    inputs = questions.features
    policy = enrich(factory(inputs, decision))
    # A training log has the extra outputs before the default, which only the inliner gives.
    split = -1 if inputs[-1].name == "inlining_default" else len(inputs)
    logged = Layout([*inputs[:split], *policy.outputs, *inputs[split:], decision]).specs
    writer = log and LogWriter(log.begin(), logged)
    for asked in questions:
        advice, values = policy.advise(asked.features)
        advice = normalize(decision, advice)
        if "mask" in asked.features:
            check_mask(asked.features["mask"], decision, advice, asked.context)
        if writer:
            outputs = {spec.name: value for spec, value in zip(policy.outputs, values, strict=True)}
            writer.observe({**asked.features, **outputs, decision.name: advice}, asked.context)
        yield pack(decision, advice)


def _exit_code(command: Sequence[str], status: int, report: Callable[[str], None]) -> int:
    if status >= 0:
        return status
    report(f"{command[0]} was killed by signal {-status}")
    return 128 - status
