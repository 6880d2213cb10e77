"""`repro show`: what a reproducer holds, without loading any pass or dialect."""

import json
import os
from dataclasses import asdict
from typing import Any, Literal

from repro.display import labelled, one_line, plural, printable, shell_command
from repro.errors import ReproError
from repro.reproducer.advice import replay_advice, tool_advice
from repro.reproducer.bytecode import IN_BYTECODE
from repro.reproducer.failure.model import cause_of, headline
from repro.reproducer.model import ReproducerFile
from repro.reproducer.reading import bytecode_error, parse_reproducer, read_long_text
from repro.reproducer.writing import format_ir
from repro.system.files import PathLike
from repro.system.literals import escape_controls
from repro.system.long_text import LongText
from repro.triage.summary import fenced

# GitHub takes 65,536 characters in an issue.
_MOST_INLINE_CHARACTERS = 50_000


def show(path: PathLike, *, format: Literal["text", "json", "markdown", "ir"] = "text") -> str:
    """A summary for people or for scripts, a bug report, or the IR alone."""
    text, name = read_long_text(path)
    file = parse_reproducer(text, name)
    bytes_ = os.path.getsize(name) if os.path.isfile(name) else text.size
    size = {"bytes": bytes_, "lines": text.skeleton.count("\n"), "ops": file.ir.ops}
    match format:
        case "text":
            rows = _rows(file, size)
            if file.failure and file.failure.traceback:
                rows.append(("traceback", file.failure.traceback.strip()))
            return labelled(rows, indent="") + "\n"
        case "json":
            return json.dumps(_as_data(file, size), indent=2) + "\n"
        case "markdown":
            return _markdown(file, size, text)
        case "ir":
            # Only this format imports xDSL, as it depends on what the installed release can parse.
            from repro.ir.text.readable import for_stock_xdsl

            if text.skeleton.startswith(IN_BYTECODE):
                raise bytecode_error(name)
            return for_stock_xdsl(format_ir(file.ir))
    raise ReproError(f"format must be 'text', 'json', 'markdown' or 'ir', not {format!r}")


def _rows(file: ReproducerFile, size: dict[str, Any]) -> list[tuple[str, str]]:
    steps = file.pipeline.steps
    rows = [("pipeline", one_line(str(file.pipeline)))]
    rows += [
        ("option", one_line(f"{name} of {step.name} = {json.dumps(value)}"))
        for step in steps
        for name, value in step.exact.items()
    ]
    if file.made_by:
        rows.append(("made by", one_line(file.made_by)))
    if file.narrowed_from:
        rows.append(("taken from", one_line(file.narrowed_from)))
    if (failure := file.failure) is None:
        rows.append(("failure", "none recorded"))
    else:
        on = f" on {file.failed_on}" if file.failed_on else ""
        rows.append(("failure", one_line(headline(failure, file.pipeline) + on)))
        rows += [("cause", cause_of(failure)), ("signature", one_line(failure.signature))]
    rows += [("in the log", one_line(text)) for text in file.logged]
    times = zip(steps, file.step_seconds, strict=False)
    if file.step_seconds:
        rows.append(("times", ", ".join(f"{step.name} {took:.3g} s" for step, took in times)))
    if decided := [step.name for step in steps if step.decisions is not None]:
        rows.append(("decisions", f"stored for {', '.join(decided)}"))
    versions = ", ".join(f"{name} {version}" for name, version in file.versions.items())
    why_none = "a test" if file.is_test else "MLIR's own format"
    rows.append(("versions", one_line(versions) or f"not recorded ({why_none})"))
    if file.tool:
        version = f" ({one_line(file.tool_version)})" if file.tool_version else ""
        rows.append(("tool", shell_command(file.tool) + version))
    project = file.ir.project
    rows += [("driver", one_line(project.driver))] if project.driver else []
    rows += [("context", one_line(project.context_class))] if project.context_class else []
    counts = (plural(count, unit[:-1]) for unit, count in reversed(size.items()) if count)
    rows.append(("size", ", ".join(counts)))
    rows += [("not stored", phrase) for phrase in file.missing]
    rows += [("note", remark) for remark in file.remarks]
    return [*rows, ("replay", _replay_command(file, file.name))]


def _replay_command(file: ReproducerFile, name: str, *, elsewhere: bool = False) -> str:
    if file.pipeline.from_mlir:
        return tool_advice(file, name)
    return replay_advice(file, name, elsewhere=elsewhere)


def _as_data(file: ReproducerFile, size: dict[str, Any]) -> dict[str, Any]:
    return {
        "pipeline": str(file.pipeline),
        "steps": [step.anchored() for step in file.pipeline.steps],
        "verify_each": file.verify_each,
        "failure": file.failure and asdict(file.failure),
        "made_by": file.made_by,
        "pending": file.pending,
        "step_seconds": file.step_seconds,
        "format_version": file.format_version,
        "versions": file.versions,
        "driver": file.ir.project.driver,
        "context_class": file.ir.project.context_class,
        "tool": file.tool,
        "tool_version": file.tool_version,
        "logged": file.logged,
        "size": size,
        "missing": file.missing,
        "notes": file.remarks,
    }


def _markdown(file: ReproducerFile, size: dict[str, Any], text: LongText) -> str:
    """All text from the file goes inside fences, where Markdown leaves it alone."""
    parts = ["### Summary", fenced(labelled(_rows(file, size)[:-1], indent=""), "text")]
    if file.failure and file.failure.traceback:
        parts += ["### Traceback", fenced(printable(file.failure.traceback), "text")]
    command = fenced(_replay_command(file, "reproducer.mlir", elsewhere=True), "sh")
    if text.size > _MOST_INLINE_CHARACTERS or text.skeleton.startswith(IN_BYTECODE):
        what = "too long to paste" if text.size > _MOST_INLINE_CHARACTERS else "bytecode"
        advice = f"The file is {what}. Attach it as `reproducer.mlir`, to be run with:"
        parts += ["### To reproduce", advice, command]
    else:
        parts += ["### To reproduce", "Save the file below as `reproducer.mlir`, and run:", command]
        parts.append(fenced(escape_controls(str(text)), "mlir"))
    return "\n\n".join(parts) + "\n"
