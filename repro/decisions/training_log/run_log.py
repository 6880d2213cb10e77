"""Stream the decisions of every advisor in a run to training logs.

A log has one header, so each distinct feature list gets a file: the first the path that was given,
the others a sibling named after their decision. A trainer takes a context's last reward as the
result of all its decisions, so a context is an episode: "0" until the first reward, then "1".
"""

import logging
import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from contextvars import ContextVar
from pathlib import Path

from repro.decisions.tensors import TensorSpec, Value
from repro.decisions.training_log.file import LogFile
from repro.decisions.training_log.writer import LogWriter
from repro.errors import ReproError
from repro.system.atomic import is_special
from repro.system.context_manager import context_manager

# Always declared: when the header is written, nobody knows whether a reward will come.
_REWARD = TensorSpec("reward", "float")


class _RunLog:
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
                writer.reward(str(self._episode), value)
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
