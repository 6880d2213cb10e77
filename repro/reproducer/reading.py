"""Read a reproducer. Nothing is run or imported, and the IR stays text until it is loaded."""

import codecs
import contextlib
import io
import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import IO, NamedTuple

from repro.errors import ReproError
from repro.ir.text.model import IRText
from repro.limits import MAX_FILE_BYTES
from repro.pipeline.model import Pipeline, PipelineError
from repro.pipeline.syntax import parse_stored_pipeline
from repro.reproducer.bytecode import BYTECODE_MAGIC, IN_BYTECODE, trailer_in
from repro.reproducer.failure.model import Failure
from repro.reproducer.group import OUR_GROUP, read_group, read_ir_notes
from repro.reproducer.model import ReproducerFile
from repro.reproducer.run_line import read_test
from repro.reproducer.trailer import Group, split_trailers
from repro.system.literals import STRING, STRING_OR_COMMENT, unquote
from repro.system.long_text import CHUNK, LongText, joined

_OLD_HEADER = re.compile(r"""// configuration: +--?pass-pipeline=(['"])(.*)\1(.*)""")
_OLD_VERIFY_OFF = re.compile(r"-verify-each=(false|0)|// note: verifyPasses=false")
_PROGRESS_LINE = re.compile(
    rf"^// xdsl-repro: (?:running step (\d{{1,9}}) of .*|decision ({STRING})"
    rf"|inner origin ({STRING}))\n",
    re.MULTILINE,
)
_LOGGED_LINE = re.compile(rf"^// xdsl-repro: the log said ({STRING})$", re.MULTILINE)
_ONLY_COMMENTS = re.compile(r"(?:\s++|//[^\n]*+)*+")
_PROSE = re.compile(r"\s*(\[?[A-Z]\w*+(?![.(]\w| = )|\[?\d+[-:/]\d|[\w./-]+:\d+:\d+: )")
_START = re.compile(r"\S.{0,79}", re.DOTALL)
_MLIR_KEYS = ("pipeline", "disable_threading", "verify_each")


class Source(NamedTuple):
    """A file's contents, which are bytes only for MLIR bytecode, and its name for messages."""

    content: LongText | bytes
    name: str


def read_source(path: str | os.PathLike[str]) -> Source:
    with _opened(path) as (stream, name):
        chunks = _chunks(stream, name)
        first = next(chunks, b"")
        if first.startswith(BYTECODE_MAGIC):
            return Source(b"".join([first, *chunks]), name)
        return Source(LongText.gather(_decoded(chain([first], chunks), name)), name)


def read_bytes(path: str | os.PathLike[str]) -> tuple[bytes, str]:
    """The contents of a file, or of standard input for `-`, and a name for messages."""
    with _opened(path) as (stream, name):
        return read_stream(stream, name), name


def read_stream(stream: IO[bytes], name: str) -> bytes:
    data = io.BytesIO()
    data.writelines(_chunks(stream, name))
    return data.getvalue()


def decode(data: bytes, name: str) -> str:
    return joined(_decoded(_chunks(io.BytesIO(data), name), name))


def decode_long(data: bytes, name: str) -> LongText:
    return LongText.gather(_decoded(_chunks(io.BytesIO(data), name), name))


def read_long_text(path: str | os.PathLike[str]) -> tuple[LongText, str]:
    """Of bytecode that we captured, it gives the trailer, and `IN_BYTECODE` for the IR."""
    content, name = read_source(path)
    if not isinstance(content, bytes):
        return content, name
    if not (trailer := trailer_in(content)):
        raise bytecode_error(name)
    return LongText(IN_BYTECODE + trailer), name


def read_file(path: str | os.PathLike[str]) -> ReproducerFile:
    return parse_reproducer(*read_long_text(path))


@contextlib.contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[tuple[IO[bytes], str]]:
    if path == "-":
        yield sys.stdin.buffer, "<stdin>"
    else:
        with open(path, "rb") as stream:
            yield stream, os.fspath(path)


def _chunks(stream: IO[bytes], name: str) -> Iterator[bytes]:
    too_large = ReproError(f"{name} is larger than {MAX_FILE_BYTES >> 30} GiB, the limit")
    if os.path.isfile(name) and os.path.getsize(name) > MAX_FILE_BYTES:
        raise too_large
    size = 0
    while chunk := stream.read(CHUNK):
        if (size := size + len(chunk)) > MAX_FILE_BYTES:
            raise too_large
        yield chunk


def _decoded(chunks: Iterable[bytes], name: str) -> Iterator[str]:
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8-sig")(), True)
    position = 0
    for chunk in chain(filter(None, chunks), [b""]):
        if not position and chunk.startswith(BYTECODE_MAGIC):
            raise bytecode_error(name)
        position += len(chunk)
        try:
            if text := decoder.decode(chunk, final=not chunk):
                yield text
        except UnicodeDecodeError as error:
            at = position - len(error.object) + error.start
            raise ReproError(
                f"{name} is not UTF-8 text ({error.reason} at byte {at}); save it as UTF-8"
            ) from None


def bytecode_error(name: str) -> ReproError:
    return ReproError(
        f"{name} is MLIR bytecode, which xDSL cannot read; "
        "`mlir-opt FILE --mlir-print-op-generic` turns it into text, and so does --tool"
    )


def is_prose(line: str) -> bool:
    """No line of IR starts as a sentence, a date or a logger's tag does."""
    return bool(_PROSE.match(line))


def has_external_resources(text: str) -> bool:
    if "external_resources" not in text:
        return False
    marks = re.findall(rf"{STRING_OR_COMMENT}|(\{{-#|\bexternal_resources(?=\s*:))", text)
    return "{-#" in marks and "external_resources" in marks[marks.index("{-#") :]


def parse_ir_alone(text: str | LongText, name: str) -> IRText:
    """The IR of a file that may or may not have a pipeline."""
    ir, groups, _ = _split(text, name)
    return read_ir_notes(ir, groups[OUR_GROUP], name) if OUR_GROUP in groups else ir


def parse_reproducer(
    source: str | LongText, name: str, *, needs_pipeline: bool = True
) -> ReproducerFile:
    """With no stored pipeline, that of a RUN line is taken.

    Unless it `needs_pipeline`, such a file is plain IR instead, with no steps.
    """
    ir, groups, tail = _split(source, name)
    text = LongText.of(source).skeleton
    settings = groups.get("mlir_reproducer", {})
    if "pipeline" not in settings and (header := _OLD_HEADER.search(text)):
        verify_off = _OLD_VERIFY_OFF.search(text, header.end(2), header.end() + 40)
        settings = {"pipeline": header[2], "verify_each": not verify_off}
    pipeline_text, verify_each = settings.get("pipeline"), settings.get("verify_each", True)
    if not isinstance(pipeline_text, str):
        if not needs_pipeline:
            plain = parse_ir_alone(source, name)
            return ReproducerFile(plain, Pipeline(()), format_version=None, name=name)
        if (test := read_test(ir, name)) is not None:
            return test
        raise ReproError(
            f"{name} has no pipeline, so it is not a reproducer, or it is cut off before "
            "the {-# ... #-} block that ends one. For plain IR and a tool's command line, "
            "`repro make -o FILE -- mlir-opt IR FLAGS` makes one"
        )
    if not isinstance(verify_each, bool):
        raise ReproError(f"{name}: verify_each must be true or false, without quotes")
    if _ONLY_COMMENTS.fullmatch(ir.skeleton):
        raise ReproError(f"{name} has a pipeline but no IR")
    try:
        steps = parse_stored_pipeline(pipeline_text)
    except PipelineError as error:
        raise ReproError(f"{name}: {error}") from None
    remarks = [f"ignored the unknown key '{key}'" for key in settings if key not in _MLIR_KEYS]
    edges = [found[0] for part in (ir.skeleton, tail) if (found := _START.search(part))]
    if any(is_prose(edge) or edge.startswith("```") for edge in edges):
        remarks.append("there is text around the IR; if this is a log, use `repro extract`")
    file = ReproducerFile(
        *(ir, Pipeline(steps, True), verify_each),
        uses_threads=settings.get("disable_threading") is False,
        logged=_logged(tail),
        name=name,
        remarks=remarks,
    )
    if OUR_GROUP in groups:
        file = read_group(file, groups[OUR_GROUP])
        return _with_progress(file, tail) if file.pending else file
    if steps and all(step.anchor[:1] == ("any",) for step in steps):
        remarks.append(
            "the passes run on the module's children, as `any(...)` says. Until late 2025, "
            "--mlir-generate-reproducer added that anchor by mistake: remove it if so"
        )
    pipeline = Pipeline(steps, is_stored=True, from_mlir=True)
    return replace(file, pipeline=pipeline, format_version=None)


def _logged(tail: str) -> list[str]:
    try:
        return list(map(unquote, _LOGGED_LINE.findall(tail)))
    except ValueError:  # They are only comments.
        return []


def _split(text: str | LongText, name: str) -> tuple[IRText, dict[str, Group], str]:
    ir_text, sections, tail = split_trailers(text, name)
    resources = {
        dialect: {key: blob for key, blob in blobs.items() if isinstance(blob, str)}
        for dialect, blobs in sections.get("dialect_resources", {}).items()
    }
    return IRText(ir_text, resources), sections.get("external_resources", {}), tail


def _with_progress(file: ReproducerFile, tail: str) -> ReproducerFile:
    """Take the lines that a run appended to its pending file out of the IR, and read them.

    A torn last line is skipped.
    """
    from repro.reproducer.failure.signature import signature  # It is slow to load, for `show`.

    steps = list(file.pipeline.steps)
    running = None
    decisions: dict[int, list[str]] = {}
    origins = []
    for number, record, origin in _PROGRESS_LINE.findall(tail):
        if number and 0 < int(number) <= len(steps):
            running = int(number) - 1
        elif record and running is not None:
            try:
                decisions.setdefault(running, []).append(unquote(record))
            except ValueError as error:
                raise ReproError(f"{file.name}: a decision is malformed: {error}") from None
        elif origin:
            with contextlib.suppress(ValueError):
                origins.append(unquote(origin))
    file = file.with_inner_origins(origins)
    for index, records in decisions.items():
        steps[index] = replace(steps[index], decisions=tuple(records))
    pass_name = None if running is None else steps[running].name
    failure = Failure(
        step=running,
        pass_name=pass_name,
        kind="died",
        type="",
        message="the process left this pending file, unless it is still running",
        traceback="",
        signature=signature(pass_name, "died", ""),
    )
    # Anything but comments after the trailer stays, as it may be IR that someone has added.
    text = LongText.of(file.ir.source)
    if _ONLY_COMMENTS.fullmatch(tail):
        text = text.between(0, len(text.skeleton) - len(tail))
    ir = replace(file.ir, source=text)
    return replace(file, ir=ir, pipeline=file.pipeline.with_steps(*steps), failure=failure)
