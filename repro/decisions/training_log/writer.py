"""Write LLVM's streaming log. Each record is flushed at once, and none is kept in memory.

The output suits the strictest readers: a context is named only when it gets an observation, and
with a score in the header every observation gets exactly one outcome, zero unless it is rewarded.
"""

import json
from collections.abc import Iterable, Mapping
from typing import IO

from repro.decisions.tensors import Layout, TensorSpec, byte_size, pack, spec_to_json
from repro.errors import ReproError


class LogWriter:
    """A training log; or, given `advice`, the stream that asks an outside policy."""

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
        self._context = ""
        self._context_is_written = False
        self._counts: dict[str, int] = {}
        self._awaiting_outcome = False
        self._write(_line(header_to_json(self._layout.specs, score, advice)))

    def switch_context(self, name: str) -> None:
        self.finish()
        self._context = name
        self._context_is_written = False

    def observe(self, values: Mapping[str, object]) -> None:
        data = self._layout.pack(values)
        self.finish()
        number = self._counts.get(self._context, 0)
        opening = b"" if self._context_is_written else _line({"context": self._context})
        self._write(b'%b{"observation":%d}\n%b\n' % (opening, number, data))
        self._counts[self._context] = number + 1
        self._context_is_written = True
        self._awaiting_outcome = self._score is not None

    def reward(self, context: str, value: object) -> None:
        """Reward the latest observation of the current context, if it has had any."""
        if self._score is None:
            raise ReproError("this log was opened without a score, so it takes no rewards")
        if context != self._context:
            raise ReproError(f"a reward for {context!r} came while logging {self._context!r}")
        data = pack(self._score, value)
        if self._awaiting_outcome:
            self._write_outcome(data)
        elif self._context_is_written:
            raise ReproError(f"the latest observation of {context!r} already has its reward")

    def finish(self) -> None:
        """Leave the log complete, by giving zero to an observation that has had no reward."""
        if self._score is not None and self._awaiting_outcome:
            self._write_outcome(bytes(byte_size(self._score)))

    def _write_outcome(self, data: bytes) -> None:
        self._awaiting_outcome = False
        self._write(b'{"outcome":%d}\n%b\n' % (self._counts[self._context] - 1, data))

    def _write(self, record: bytes) -> None:
        self._stream.write(record)
        self._stream.flush()


def header_to_json(
    features: Iterable[TensorSpec], score: TensorSpec | None, advice: TensorSpec | None
) -> dict[str, object]:
    header: dict[str, object] = {"features": [spec_to_json(spec) for spec in features]}
    for key, spec in (("score", score), ("advice", advice)):
        if spec is not None:
            header[key] = spec_to_json(spec)
    return header


def _line(record: object) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"
