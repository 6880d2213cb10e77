"""Read a reproducer. Nothing is run or imported, and the IR stays text until it is loaded."""

import io
import json
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import IO, Any

from xdsl.utils.hints import isa

from repro.errors import ReproError
from repro.failure.model import Failure
from repro.failure.signature import signature
from repro.ir.text.model import IRText, Notes
from repro.limits import MAX_FILE_BYTES
from repro.literals import STRING, STRING_OR_COMMENT, unquote
from repro.pipeline.model import Pipeline, PipelineError, Step
from repro.pipeline.syntax import parse_stored_pipeline
from repro.reproducer import format_1
from repro.reproducer.model import FORMAT_VERSION, ReproducerFile
from repro.reproducer.trailer import Group, split_trailers
from repro.reproducer.writing import OUR_GROUP, keyed_steps

OLD_HEADER = re.compile(r"""// configuration: +--?pass-pipeline=(['"])(.*)\1(.*)""")

_OLD_VERIFY_OFF = re.compile(r"-verify-each=(false|0)|// note: verifyPasses=false")
_PROGRESS_LINE = re.compile(
    rf"^// xdsl-repro: (?:running step (\d{{1,9}}) of .*|decision ({STRING}))\n", re.MULTILINE
)
_ONLY_COMMENTS = re.compile(r"(?:\s++|//[^\n]*+)*+")
_PROSE = re.compile(r"\s*(\[?[A-Z]\w*+(?![.(]\w| = )|\[?\d+[-:/]\d|[\w./-]+:\d+:\d+: )")
_MLIR_KEYS = ("pipeline", "disable_threading", "verify_each")
_NOTE_SHAPES: dict[str, Any] = {
    "hints": dict[str, str],
    "use_order": dict[str, list[int]],
    "attributes": dict[str, list[Any]],
    "absent": dict[str, str],
    "blocks": dict[str, str | None],
    "verbatim": list[str],
    "unregistered": list[str],
}


class NoPipelineError(ReproError):
    pass


def read_bytes(path: str | os.PathLike[str]) -> tuple[bytes, str]:
    """The contents of a file, or of standard input for `-`, and a name for messages."""
    if path == "-":
        return read_stream(sys.stdin.buffer, "<stdin>"), "<stdin>"
    with open(path, "rb") as stream:
        return read_stream(stream, os.fspath(path)), os.fspath(path)


def read_stream(stream: IO[bytes], name: str) -> bytes:
    too_large = ReproError(f"{name} is larger than {MAX_FILE_BYTES >> 30} GiB, the limit")
    if os.path.isfile(name) and os.path.getsize(name) > MAX_FILE_BYTES:
        raise too_large
    pieces, size = [], 0
    while piece := stream.read(1 << 20):
        pieces.append(piece)
        if (size := size + len(piece)) > MAX_FILE_BYTES:
            raise too_large
    return b"".join(pieces)


def decode(data: bytes, name: str, errors: str = "strict") -> str:
    if data.startswith(b"ML\xefR"):
        raise ReproError(
            f"{name} is MLIR bytecode, which xDSL cannot read; "
            "`mlir-opt FILE --mlir-print-op-generic` turns it into text"
        )
    try:
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", errors).read()
    except UnicodeDecodeError as error:
        raise ReproError(f"{name} is not UTF-8 text ({error}); save it as UTF-8") from None


def read_text(path: str | os.PathLike[str], errors: str = "strict") -> tuple[str, str]:
    data, name = read_bytes(path)
    return decode(data, name, errors), name


def read_file(path: str | os.PathLike[str]) -> ReproducerFile:
    return parse_reproducer(*read_text(path))


def is_prose(line: str) -> bool:
    """No line of IR starts as a sentence, a date or a logger's tag does."""
    return bool(_PROSE.match(line))


def has_external_resources(text: str) -> bool:
    if "external_resources" not in text:
        return False
    marks = re.findall(rf"{STRING_OR_COMMENT}|(\{{-#|\bexternal_resources(?=\s*:))", text)
    return "{-#" in marks and "external_resources" in marks[marks.index("{-#") :]


def parse_ir_alone(text: str, name: str) -> IRText:
    """The IR of a file that may or may not have a pipeline."""
    ir, groups, _ = _split(text, name)
    return _OurGroup(groups[OUR_GROUP], name).complete(ir) if OUR_GROUP in groups else ir


def parse_reproducer(text: str, name: str) -> ReproducerFile:
    ir, groups, tail = _split(text, name)
    settings = groups.get("mlir_reproducer", {})
    if "pipeline" not in settings and (header := OLD_HEADER.search(text)):
        verify_off = _OLD_VERIFY_OFF.search(text, header.end(2), header.end() + 40)
        settings = {"pipeline": header[2], "verify_each": not verify_off}
    pipeline_text, verify_each = settings.get("pipeline"), settings.get("verify_each", True)
    if not isinstance(pipeline_text, str):
        raise NoPipelineError(
            f"{name} has no pipeline, so it is not a reproducer, or it is cut off before "
            "the {-# ... #-} block that ends one"
        )
    if not isinstance(verify_each, bool):
        raise ReproError(f"{name}: verify_each must be true or false, without quotes")
    if _ONLY_COMMENTS.fullmatch(ir.text):
        raise ReproError(f"{name} has a pipeline but no IR")
    try:
        steps = parse_stored_pipeline(pipeline_text)
    except PipelineError as error:
        raise ReproError(f"{name}: {error}") from None
    remarks = [f"ignored the unknown key '{key}'" for key in settings if key not in _MLIR_KEYS]
    edges = (ir.text.lstrip()[:80], tail.lstrip()[:80])
    if any(is_prose(edge) or edge.startswith("```") for edge in edges):
        remarks.append("there is text around the IR; if this is a log, use `repro extract`")
    if OUR_GROUP in groups:
        file = ReproducerFile(ir, Pipeline(steps, True), verify_each, name=name, remarks=remarks)
        return _OurGroup(groups[OUR_GROUP], name).apply_to(file, tail)
    if steps and all(step.anchor[:1] == ("any",) for step in steps):
        remarks.append(
            "the passes run on the module's children, as `any(...)` says. Until late 2025, "
            "--mlir-generate-reproducer added that anchor by mistake: remove it if so"
        )
    pipeline = Pipeline(steps, is_stored=True, from_mlir=True)
    return ReproducerFile(
        ir, pipeline, verify_each, format_version=None, name=name, remarks=remarks
    )


def _split(text: str, name: str) -> tuple[IRText, dict[str, Group], str]:
    ir_text, sections, tail = split_trailers(text, name)
    resources = {
        dialect: {key: blob for key, blob in blobs.items() if isinstance(blob, str)}
        for dialect, blobs in sections.get("dialect_resources", {}).items()
    }
    return IRText(ir_text, resources), sections.get("external_resources", {}), tail


class _OurGroup:
    def __init__(self, entries: Mapping[str, str | bool], name: str) -> None:
        self._entries, self._name = entries, name
        self._version = self._data("format_version", int, FORMAT_VERSION)
        if self._version > FORMAT_VERSION:
            writer = self._text("version.xdsl_repro")
            raise ReproError(
                f"{name} has format version {self._version}"
                + (f" (from xdsl-repro {writer})" if writer else "")
                + f", and this xdsl-repro reads up to version {FORMAT_VERSION}; upgrade it"
            )

    def complete(self, ir: IRText) -> IRText:
        empty = vars(Notes())
        notes = {k: self._data(f"ir.{k}", shape, empty[k]) for k, shape in _NOTE_SHAPES.items()}
        return replace(
            ir,
            notes=Notes(**notes),
            dialect_origins=self._data("dialect_origins", dict[str, list[str]], {}),
            allow_unregistered=self._entries.get("allow_unregistered_dialect") is True,
            ops=self._data("ops", int, None),
        )

    def apply_to(self, file: ReproducerFile, tail: str) -> ReproducerFile:
        origins = self._data("pass_origins", dict[str, str], {})
        options = self._data("options", dict[str, dict[str, Any]], {})
        if self._version == 1:
            options = format_1.upgrade(options)
        decisions = self._data("decisions", dict[str, list[str]], {})
        steps = [
            replace(
                step,
                origin=origins.get(step.name),
                exact=options.get(key, {}),
                decisions=tuple(decisions[key]) if key in decisions else None,
            )
            for key, step in keyed_steps(file.pipeline.steps)
        ]
        pending = self._entries.get("pending") is True
        failure = self._follow_progress(tail, steps) if pending else self._failure()
        timeout = self._data("timeout", float | int, None)
        return replace(
            file,
            ir=self.complete(file.ir),
            pipeline=Pipeline(tuple(steps), True, failure is not None and failure.kind == "tool"),
            failure=failure,
            failed_on=self._text("failure.on"),
            timeout=timeout if timeout and 0 < timeout < 1e9 else None,
            step_seconds=self._data("step_seconds", list[float | int], []),
            missing=self._data("missing", list[str], []),
            narrowed_from=self._text("narrowed_from"),
            pending=pending,
            format_version=self._version or FORMAT_VERSION,
            versions={
                key.removeprefix("version."): str(value)
                for key, value in self._entries.items()
                if key.startswith("version.")
            },
        )

    def _failure(self) -> Failure | None:
        kind, recorded = self._text("failure.kind"), self._text("failure.signature")
        if kind is None or recorded is None:
            return None
        return Failure(
            step=self._data("failure.step", int, None),
            pass_name=self._text("failure.pass"),
            kind=kind,
            type=self._text("failure.type") or "",
            message=self._text("failure.message") or "",
            traceback=self._text("failure.traceback") or "",
            signature=recorded,
        )

    def _follow_progress(self, tail: str, steps: list[Step]) -> Failure:
        """Read the lines that a run appended to its pending file. A torn last line is skipped."""
        running = None
        decisions: dict[int, list[str]] = {}
        for number, record in _PROGRESS_LINE.findall(tail):
            if number and 0 < int(number) <= len(steps):
                running = int(number) - 1
            elif record and running is not None:
                try:
                    decisions.setdefault(running, []).append(unquote(record))
                except ValueError as error:
                    raise ReproError(f"{self._name}: a decision is malformed: {error}") from None
        for index, records in decisions.items():
            steps[index] = replace(steps[index], decisions=tuple(records))
        pass_name = None if running is None else steps[running].name
        return Failure(
            step=running,
            pass_name=pass_name,
            kind="died",
            type="",
            message="the process left this pending file, unless it is still running",
            traceback="",
            signature=signature(pass_name, "died", ""),
        )

    def _text(self, key: str) -> str | None:
        value = self._entries.get(key)
        return value if isinstance(value, str) else None

    def _data(self, key: str, shape: Any, default: Any) -> Any:
        if key not in self._entries:
            return default
        try:
            value = json.loads(str(self._entries[key]))
            if isa(value, shape):
                return value
        except (ValueError, RecursionError):
            pass
        raise ReproError(f"{self._name}: the value of '{key}' in {OUR_GROUP} is malformed")
