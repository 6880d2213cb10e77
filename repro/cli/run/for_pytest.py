"""What `pytest --repro-dir` captures besides the passes that fail in pytest's own process."""

import collections
import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from repro.compat.frames import inside_the_verifier
from repro.reproducer.writing import reproducer_text
from repro.run import events
from repro.run.capture.destinations import standing_instruments
from repro.run.record import Record
from repro.run.recording import ModuleSnapshot, RunView
from repro.system.files import deliver
from repro.system.guard import Guard
from repro.system.made_by import made_by

_MOST_STEPS = 50


class Subprocesses:
    """Captures in the Python processes that tests start, as `repro run` does."""

    def __init__(self) -> None:
        # These modules need POSIX, so on Windows they must not be imported.
        from repro.cli.run.spool import Order
        from repro.cli.run.supervisor import prepare_spool

        folder = tempfile.mkdtemp(prefix="repro-")
        self._spool = prepare_spool(folder, Order(os.path.join(folder, "files"), os.getcwd()))

    @contextlib.contextmanager
    def during_a_test(self) -> Iterator[None]:
        from repro.cli.run.import_hooks import reach_children

        try:
            with contextlib.ExitStack() as reaching:
                with Guard("reach subprocesses"):  # A fixture may have replaced `Popen`.
                    reaching.callback(reach_children(str(self._spool.folder)))
                yield
        finally:
            with Guard("clear the spool"):
                self._spool.clear()
                shutil.rmtree(self._spool.folder / "files", ignore_errors=True)

    def move_files(self, free_path: Callable[[], Path]) -> None:
        from repro.cli.run.supervisor import finish_dead_runs

        with Guard("collect the reproducers of subprocesses"):
            finish_dead_runs(self._spool)
            for saved in self._spool.saved():
                path = free_path()
                path.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(saved.path, path)

    def close(self) -> None:
        shutil.rmtree(self._spool.folder, ignore_errors=True)


class RecentSteps:
    """Remembers the IR before each of a test's latest steps, in case one leaves invalid IR."""

    def __init__(self) -> None:
        self._steps: collections.deque[tuple[Record, ModuleSnapshot]]
        self._steps = collections.deque(maxlen=_MOST_STEPS)

    @contextlib.contextmanager
    def during_a_test(self) -> Iterator[None]:
        standing_instruments.append(instrument := lambda: self)
        try:
            yield
        finally:
            standing_instruments.remove(instrument)
            self._steps.clear()

    def observe(self, event: events.Event, run: RunView) -> None:
        if isinstance(event, events.StepBegan) and (before := run.snapshot()):
            self._steps.append((run.record(), before))

    def write_if_to_blame(self, errors: list[BaseException], free_path: Callable[[], Path]) -> None:
        """If the verifier raised one of `errors`, find the latest step that breaks valid IR so.

        The test may have broken the IR itself, so only a replay can tell.
        """
        from repro.backends.case import Case, Setup

        types = [type(each).__name__ for each in errors if inside_the_verifier(each.__traceback__)]
        if not types:
            return
        for record, before in reversed(list(self._steps)):
            with Guard("replay a step"), tempfile.TemporaryDirectory() as folder:
                file = record.reproducer(before.ir(), local=True)
                file = replace(file, verify_each=True, made_by=made_by())
                deliver(reproducer_text(file), trial := Path(folder, "trial.mlir"))
                # The test has imported its code. To load `[tool.repro]` could change later tests.
                failure = Case.open(trial, Setup(trust=True), None).replay().failure
                if failure and failure.kind == "verify" and failure.type in types:
                    deliver(reproducer_text(replace(file, failure=failure)), free_path())
                    return
