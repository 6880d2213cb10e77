"""Read LLVM's streaming log, and show it as text or JSON.

The stream is a training log, or the questions of a compiler in interactive mode. The reader never
waits for a record beyond the one that it yields, so it also serves a live pipe. Sizes are checked
before anything is allocated. A log that is cut short yields its whole records, and then raises.
"""

import json
import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from repro.decisions import tensors
from repro.decisions.policy import TruncatedLogError
from repro.decisions.tensors import Layout, TensorSpec, Value, spec_from_json
from repro.decisions.training_log.writer import header_to_json
from repro.display import one_line
from repro.errors import ReproError

MAX_LINE_BYTES = 4 << 20
# Nearly every line is one of these, and a regular expression is cheaper than the JSON parser.
_USUAL_OBSERVATION = re.compile(rb'\{"observation":(\d{1,18})\}\n')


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
    """Reads the header at once, and observations when iterated. An empty log has no features."""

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
            self._layout = Layout(map(spec_from_json, header["features"]))
            self.features = self._layout.specs
            self.score = spec_from_json(header["score"]) if "score" in header else None
            self.advice = spec_from_json(header["advice"]) if "advice" in header else None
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
    yield json.dumps(header_to_json(reader.features, reader.score, reader.advice))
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
