"""Write LLVM's streaming log, and log the decisions of a whole run with `logging_to`.

Each record is flushed at once. The output suits the strictest readers: a context is named only when
it gets an observation, and with a score in the header every observation gets exactly one outcome,
zero unless it is rewarded.
"""

import json
import logging
import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from contextvars import ContextVar
from pathlib import Path
from typing import IO, cast

from repro.decisions.tensors import Layout, TensorSpec, Value, byte_size, pack, spec_to_json
from repro.errors import ReproError
from repro.system.descriptors import HeldFile
from repro.system.files import is_special
from repro.system.guard import context_manager


class LogWriter:
    """Writes one training log; or, given `advice`, the stream that asks an outside policy."""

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

    def reward(self, value: object) -> None:
        """Reward the latest observation, if it has no outcome yet. The log must have a score."""
        assert self._score is not None
        data = pack(self._score, value)
        if self._awaiting_outcome:
            self._write_outcome(data)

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
                self._writers[features].switch_context(str(self._episode))
                self._cleanup.callback(self._writers[features].finish)

        def observe(values: Mapping[str, Value]) -> None:
            with self._lock:
                self._writers[features].observe(values)

        return observe

    def reward(self, value: float) -> None:
        with self._lock:
            for writer in self._writers.values():
                writer.reward(value)
                writer.switch_context(str(self._episode + 1))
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
