"""LLVM's streaming log: reading, showing and writing it, and `logging_to`, for a whole run.

The stream is a training log, or the questions of a compiler in interactive mode.
"""

import json
import logging
import math
import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

from repro.decisions import tensors
from repro.decisions.tensors import Layout, TensorSpec, Value
from repro.display import one_line
from repro.errors import ReproError
from repro.system.descriptors import HeldFile
from repro.system.files import is_special
from repro.system.guard import context_manager

MAX_LINE_BYTES = 4 << 20
# Nearly every line is one of these, and a regular expression is cheaper than the JSON parser.
_USUAL_OBSERVATION = re.compile(rb'\{"observation":(\d{1,18})\}\n')


class TruncatedLogError(ReproError):
    """A log stops in the middle of a record. Everything before that has been read."""


@dataclass(slots=True)
class Observation:
    """One decision. In a training log the last two features are the default and the one taken."""

    context: str
    number: int
    features: dict[str, Value]
    reward: Value | None


def read_log(path: str | os.PathLike[str]) -> Iterator[Observation]:
    """Stream a log's observations. If it was cut short, raise `ReproError` after the last."""
    with open(path, "rb") as stream:
        yield from LogReader(stream, os.fspath(path))


class LogReader:
    """Reads the header at once, and observations when iterated. An empty log has no features.

    It never waits for a record beyond the one that it yields, so it also serves a live pipe. Sizes
    are checked before anything is allocated.
    """

    def __init__(self, stream: IO[bytes], name: str, *, live: bool = False) -> None:
        self._stream = stream
        self._name = name
        self._live = live
        self._count = 0
        self.features: tuple[TensorSpec, ...] = ()
        self.score: TensorSpec | None = None
        self.advice: TensorSpec | None = None
        self._layout = Layout(())
        self._header_line = stream.readline(MAX_LINE_BYTES)
        if self._header_line:
            self._read_header()

    def _read_header(self) -> None:
        if not self._header_line.startswith(b"{"):
            raise ReproError(f"{self._name} is not a decision log: it has no JSON header")
        header = self._parse(self._header_line)
        try:
            if not isinstance(header.get("features"), list):
                raise ReproError('it has no list of "features"')
            self._layout = Layout(map(tensors.spec_from_json, header["features"]))
            self.features = self._layout.specs
            self.score = tensors.spec_from_json(header["score"]) if "score" in header else None
            self.advice = tensors.spec_from_json(header["advice"]) if "advice" in header else None
        except ReproError as error:
            raise ReproError(f"{self._name} has a bad header: {error}") from None

    def __iter__(self) -> Iterator[Observation]:
        context = ""
        while line := self._stream.readline(MAX_LINE_BYTES):
            if usual := _USUAL_OBSERVATION.fullmatch(line):
                number = int(usual[1])
            elif self._live and line == self._header_line:
                continue  # LLVM starts again each time that a pipeline builds its advisor.
            else:
                match self._parse(line):
                    case {"context": str(context)} as record if "observation" not in record:
                        continue
                    case {"observation": int(number)} as record if "context" not in record:
                        pass
                    case _:
                        raise self._damage(f"expected a context or an observation: {line!r:.60}")
            features = self._layout.unpack(self._read_tensors(self._layout.size))
            self._count += 1
            try:
                reward = self._read_outcome(self.score, number) if self.score else None
            except TruncatedLogError:
                yield Observation(context, number, features, None)
                raise
            yield Observation(context, number, features, reward)

    def _read_outcome(self, score: TensorSpec, number: int) -> Value:
        line = self._stream.readline(MAX_LINE_BYTES)
        if line != b'{"outcome":%d}\n' % number and self._parse(line).get("outcome") != number:
            raise self._damage(f"expected the outcome of observation {number}: {line!r:.60}")
        return tensors.unpack(score, self._read_tensors(tensors.byte_size(score)))

    def _read_tensors(self, size: int) -> bytes:
        data = self._stream.read(size + 1)
        if len(data) <= size:
            raise self._cut()
        if data[size] != ord("\n"):
            raise self._damage("the tensors are not of the size that the header gives")
        return data[:size]

    def _parse(self, line: bytes) -> dict[str, Any]:
        if not line.endswith(b"\n"):
            if len(line) < MAX_LINE_BYTES:
                raise self._cut()
            raise self._damage(f"a line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB")
        try:
            record = json.loads(line.decode())
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise self._damage(f"expected a JSON object: {line!r:.60}")
        return record

    def _cut(self) -> TruncatedLogError:
        return TruncatedLogError(f"{self._name} is cut short after {self._count} observation(s)")

    def _damage(self, reason: str) -> ReproError:
        return ReproError(f"{self._name} is malformed after {self._count} observation(s): {reason}")


def show_log(path: Path, *, as_json: bool) -> Iterator[str]:
    with path.open("rb") as stream:
        reader = LogReader(stream, str(path))
        yield from _json_lines(reader) if as_json else _text_lines(reader)


def _text_lines(reader: LogReader) -> Iterator[str]:
    yield from (f"feature {spec}" for spec in reader.features)
    if reader.score:
        yield f"score {reader.score}"
    if reader.advice:
        yield f"advice {reader.advice} (asked for, but not in this stream)"
    names = [one_line(spec.name) for spec in reader.features]
    context = None
    count = 0
    for observation in reader:
        count += 1
        if observation.context != context:
            context = observation.context
            yield f'context "{one_line(context)}"'
        fields = [
            f"{name}={_text(spec, observation.features[spec.name])}"
            for name, spec in zip(names, reader.features, strict=True)
        ]
        if reader.score and observation.reward is not None:
            fields.append(f"-> {_text(reader.score, observation.reward)}")
        yield f"  {observation.number}: {' '.join(fields)}"
    yield f"{count} observation(s)"


def _text(spec: TensorSpec, value: Value) -> str:
    style = ".7g" if spec.type == "float" else ""
    numbers = ",".join(format(number, style) for number in tensors.elements(value))
    return numbers if tensors.is_scalar(spec) else f"[{numbers}]"


def _json_lines(reader: LogReader) -> Iterator[str]:
    yield json.dumps(_header_to_json(reader.features, reader.score, reader.advice))
    for observation in reader:
        features = {name: _json(value) for name, value in observation.features.items()}
        yield json.dumps(
            {
                "context": observation.context,
                "observation": observation.number,
                "features": features,
                "reward": _json(observation.reward),
            }
        )


def _json(value: Value) -> object:
    if isinstance(value, tuple):
        return [_json(number) for number in value]
    # JSON has no spelling for NaN or infinity.
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


class LogWriter:
    """Writes one training log; or, given `advice`, the stream that asks an outside policy.

    Each record is flushed at once. The output suits the strictest readers: a context is named only
    when it gets an observation, and with a score in the header every observation gets exactly one
    outcome, zero unless it is rewarded.
    """

    def __init__(
        self,
        stream: IO[bytes],
        features: Iterable[TensorSpec],
        *,
        score: TensorSpec | None = None,
        advice: TensorSpec | None = None,
    ) -> None:
        self._stream = stream
        self._layout = Layout(features)
        self._score = score
        self._context: str | None = None
        self._counts: dict[str | None, int] = {}
        self._awaiting_outcome = False
        self._write(_line(_header_to_json(self._layout.specs, score, advice)))

    def observe(self, values: Mapping[str, object], context: str = "") -> None:
        data = self._layout.pack(values)
        self.finish()
        number = self._counts.get(context, 0)
        opening = b"" if context == self._context else _line({"context": context})
        self._write(b'%b{"observation":%d}\n%b\n' % (opening, number, data))
        self._context, self._counts[context] = context, number + 1
        self._awaiting_outcome = self._score is not None

    def reward(self, value: object) -> None:
        """Reward the latest observation, if it has no outcome yet. The log must have a score."""
        assert self._score is not None
        data = tensors.pack(self._score, value)
        if self._awaiting_outcome:
            self._write_outcome(data)

    def finish(self) -> None:
        """Leave the log complete, by giving zero to an observation that has had no reward."""
        if self._score is not None and self._awaiting_outcome:
            self._write_outcome(bytes(tensors.byte_size(self._score)))

    def _write_outcome(self, data: bytes) -> None:
        self._awaiting_outcome = False
        self._write(b'{"outcome":%d}\n%b\n' % (self._counts[self._context] - 1, data))

    def _write(self, record: bytes) -> None:
        self._stream.write(record)
        self._stream.flush()


def _header_to_json(
    features: Iterable[TensorSpec], score: TensorSpec | None, advice: TensorSpec | None
) -> dict[str, object]:
    header: dict[str, object] = {"features": [tensors.spec_to_json(spec) for spec in features]}
    for key, spec in (("score", score), ("advice", advice)):
        if spec is not None:
            header[key] = tensors.spec_to_json(spec)
    return header


def _line(record: object) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


class LogFile:
    """A log's file, opened at once but emptied only by `begin`.

    So a run that fails to start leaves an older log as it was, and leaves no new file behind.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._created = not os.path.lexists(path)
        self._stream = HeldFile(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self.has_begun = False

    def begin(self) -> IO[bytes]:
        if not self.has_begun and not is_special(self._path):
            self._stream.truncate(0)
        self.has_begun = True
        return cast(IO[bytes], self._stream)

    def close(self) -> None:
        self._stream.close()
        if self._created and not self.has_begun:
            self._path.unlink(missing_ok=True)


# Always declared: when the header is written, nobody knows whether a reward will come.
_REWARD = TensorSpec("reward", "float")


class _RunLog:
    """The logs of one `logging_to` block.

    A log has one header, so each distinct feature list gets a file: the first gets the given path,
    and the others a sibling named after their decision. A trainer takes a context's last reward as
    the result of all its decisions, so each reward starts a new context: "0", then "1", and so on.
    """

    def __init__(self, path: Path, cleanup: ExitStack) -> None:
        self._path = path
        self._cleanup = cleanup
        self.first_file = cleanup.enter_context(closing(LogFile(path)))
        self._siblings: set[Path] = set()
        self._writers: dict[tuple[TensorSpec, ...], LogWriter] = {}
        self._episode = 0
        self._lock = threading.Lock()

    def observer(self, features: tuple[TensorSpec, ...]) -> Callable[[Mapping[str, Value]], None]:
        with self._lock:
            if features not in self._writers:
                file = self._sibling(features[-1].name) if self._writers else self.first_file
                self._writers[features] = LogWriter(file.begin(), features, score=_REWARD)
                self._cleanup.callback(self._writers[features].finish)

        def observe(values: Mapping[str, Value]) -> None:
            with self._lock:
                self._writers[features].observe(values, str(self._episode))

        return observe

    def reward(self, value: float) -> None:
        with self._lock:
            for writer in self._writers.values():
                writer.reward(value)
            self._episode += 1

    def _sibling(self, decision: str) -> LogFile:
        if is_special(self._path):
            raise ReproError(
                f"{decision!r} needs a second log beside {self._path}, which is no regular file"
            )
        stem = f"{self._path.stem}.{re.sub(r'[^A-Za-z0-9_]', '_', decision)}"
        path, number = self._path.with_name(stem + self._path.suffix), 1
        while path in self._siblings:
            number += 1
            path = self._path.with_name(f"{stem}.{number}{self._path.suffix}")
        self._siblings.add(path)
        logging.getLogger(__name__).warning(
            "a log holds one feature list, so %r is logged to %s", decision, path
        )
        return self._cleanup.enter_context(closing(LogFile(path)))


_current: ContextVar[_RunLog | None] = ContextVar("decision_log", default=None)


@context_manager
def logging_to(path: str | os.PathLike[str]) -> Iterator[None]:
    """Log the decisions of every advisor that is built in this block, in this thread."""
    with ExitStack() as cleanup:
        log = _RunLog(Path(path), cleanup)
        cleanup.callback(_current.reset, _current.set(log))
        pid = os.getpid()
        try:
            yield
        finally:
            if os.getpid() != pid:
                cleanup.pop_all()  # A process that a pass forked leaves the log to its parent.
        log.first_file.begin()  # A run with no advisor must not pass off an older log as its own.


def log_reward(value: float) -> None:
    """Reward all decisions since the previous reward. With none, or with no log, do nothing."""
    if (log := _current.get()) is not None:
        log.reward(value)


def observer(features: tuple[TensorSpec, ...]) -> Callable[[Mapping[str, Value]], None]:
    """A function that logs one observation, or drops it if nobody is logging."""
    log = _current.get()
    return (lambda values: None) if log is None else log.observer(features)
