"""A reproducer as text. docs/file-format.md describes every key."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from repro.ir.text.model import IRText
from repro.literals import quote
from repro.pipeline.model import Pipeline, Step
from repro.reproducer.model import FORMAT_VERSION, ReproducerFile
from repro.reproducer.trailer import Group, Sections, format_trailer

OUR_GROUP = "xdsl_repro"


def format_reproducer(file: ReproducerFile) -> str:
    groups: dict[str, Group] = {
        "mlir_reproducer": {
            "pipeline": str(file.pipeline),
            "disable_threading": True,
            "verify_each": file.verify_each,
        }
    }
    if file.format_version is not None:
        groups[OUR_GROUP] = _our_group(file)
    return format_ir(file.ir, groups)


def file_text(file: ReproducerFile) -> str:
    """IR that came with no pipeline stays plain IR."""
    return format_reproducer(file) if len(file.pipeline) or file.failure else format_ir(file.ir)


def format_ir(ir: IRText, groups: dict[str, Group] | None = None) -> str:
    """With no `groups`, the IR and its blobs alone, which stock xdsl-opt can open."""
    sections: Sections = {
        "dialect_resources": {name: dict(blobs) for name, blobs in ir.resources.items()},
        "external_resources": groups or {},
    }
    return ir.text.rstrip("\n") + "\n" + format_trailer(sections)


def step_line(pipeline: Pipeline, index: int) -> str:
    """Appended to a pending file when a step begins."""
    name = pipeline.steps[index].name
    return f"// xdsl-repro: running step {index + 1} of {len(pipeline)}: {name}\n"


def decision_line(record: str) -> str:
    return f"// xdsl-repro: decision {quote(record)}\n"


def keyed_steps(steps: tuple[Step, ...]) -> Iterator[tuple[str, Step]]:
    """Keys such as `cse#2`, which still fit after someone deletes other passes from the text."""
    seen: Counter[str] = Counter()
    for step in steps:
        seen[step.name] += 1
        yield f"{step.name}#{seen[step.name]}", step


def _our_group(file: ReproducerFile) -> Group:
    steps = dict(keyed_steps(file.pipeline.steps))
    notes = vars(file.ir.notes) if file.ir.notes else {}
    # What replay needs comes first, so that it is the last to be lost if the file is cut off.
    structured: dict[str, Any] = {
        "pass_origins": {step.name: step.origin for step in steps.values() if step.origin},
        "dialect_origins": file.ir.dialect_origins,
        "options": {key: step.exact for key, step in steps.items() if step.exact},
        **{f"ir.{key}": value for key, value in notes.items()},
        "decisions": {k: step.decisions for k, step in steps.items() if step.decisions is not None},
        "missing": file.missing,
        "ops": file.ir.ops,
        "step_seconds": [round(seconds, 6) for seconds in file.step_seconds],
        "timeout": file.timeout,
    }
    group: Group = {
        "format_version": str(FORMAT_VERSION),
        "allow_unregistered_dialect": file.ir.allow_unregistered,
    }
    if file.pending:
        group["pending"] = True
    group |= {k: json.dumps(v, separators=(",", ":")) for k, v in structured.items() if v}
    group |= {f"version.{name}": version for name, version in file.versions.items()}
    texts: dict[str, object] = {"narrowed_from": file.narrowed_from}
    if (failure := file.failure) is not None:
        texts |= {
            "failure.kind": failure.kind,
            "failure.signature": failure.signature,
            "failure.step": failure.step,
            "failure.pass": failure.pass_name,
            "failure.on": file.failed_on,
            "failure.type": failure.type,
            "failure.message": failure.message,
            "failure.traceback": failure.traceback,
        }
    return group | {key: str(text) for key, text in texts.items() if text not in (None, "")}
