"""`pytest --repro-dir`: capture during each test, and keep the files if it fails.

This uses nothing that pytest 7.0 and pluggy 1.0 lack.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import shutil
import tempfile
import time
import zlib
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from repro.compat.frames import inside_the_verifier
from repro.reproducer.reading import read_file
from repro.reproducer.writing import reproducer_text
from repro.run import events
from repro.run.capture.capture import standing_instruments
from repro.run.capture.capture_all import CaptureAll
from repro.run.capture.destinations import Mode
from repro.run.pipeline_failure import PipelineFailure
from repro.run.record import Record
from repro.run.recording import ModuleSnapshot, RunView
from repro.system.files import deliver
from repro.system.guard import Guard
from repro.system.made_by import made_by

if _REACHES_SUBPROCESSES := os.name == "posix":
    from repro.cli.run.dead_runs import finish_dead_runs
    from repro.cli.run.import_hooks import reach_children
    from repro.cli.run.spool import Order
    from repro.cli.run.supervisor import prepare_spool

_MOST_STEPS = 50
_MOST_NAME_CHARACTERS = 120


class CapturePlugin:
    """Captures in pytest's own process and, as `repro run` does, in those that tests start."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._unclaimed: dict[Path, None] = {}
        """Files that the running test may have written, and that no failure has reported yet."""
        self._began_at = time.time()
        self._steps = _RecentSteps()
        self._spool = None
        if _REACHES_SUBPROCESSES:
            scratch = tempfile.mkdtemp(prefix="repro-")
            self._spool = prepare_spool(scratch, Order(os.path.join(scratch, "files"), os.getcwd()))

    def pytest_unconfigure(self) -> None:
        if self._spool:
            shutil.rmtree(self._spool.folder, ignore_errors=True)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        self._stem = _stem_for(item.nodeid)
        # Remove this test's files from an earlier pytest run, which would pass for new ones.
        _remove(path for path in self._files_of(item.nodeid) if ".pending-" not in path.name)
        with contextlib.ExitStack() as capturing:
            capturing.callback(self._forget_the_test)
            capturing.enter_context(CaptureAll(lambda: (self._free_path(), Mode())))
            standing_instruments.append(instrument := lambda: self._steps)
            capturing.callback(standing_instruments.remove, instrument)
            if self._spool:
                with Guard("reach subprocesses"):  # A fixture may have replaced `Popen`.
                    capturing.callback(reach_children(str(self._spool.folder)))
            yield

    def _forget_the_test(self) -> None:
        _remove(self._unclaimed)  # The test expected these pipelines to fail.
        self._unclaimed.clear()
        self._steps.latest.clear()
        if self._spool:
            with Guard("clear the spool"):
                self._spool.clear()
                shutil.rmtree(self._spool.folder / "files", ignore_errors=True)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if not report.failed:
            return
        errors = _chain(call.excinfo.value if call.excinfo else None)
        if self._spool:
            with Guard("collect the reproducers of subprocesses"):
                finish_dead_runs(self._spool)
                for saved in self._spool.saved():
                    self._folder.mkdir(parents=True, exist_ok=True)
                    shutil.move(saved.path, self._free_path())
        if errors and not self._recording_one_of(errors):
            self._steps.write_if_to_blame(errors, self._free_path)
        for path in self._recording_one_of(errors) or self._written():
            del self._unclaimed[path]
            _attach(path, report)

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, report: pytest.TestReport) -> None:
        """pytest-xdist calls this, in its main process, when a test has killed its worker."""
        for path in self._files_of(report.nodeid):
            if path.stat().st_mtime >= self._began_at:
                _attach(path, report)

    def _free_path(self) -> Path:
        stem = self._stem
        names = (f"{stem}.{n}.mlir" if n > 1 else f"{stem}.mlir" for n in itertools.count(1))
        path = next(path for path in map(self._folder.joinpath, names) if not path.exists())
        self._unclaimed[path] = None
        return path

    def _files_of(self, test: str) -> list[Path]:
        return sorted(self._folder.glob(f"{_stem_for(test)}*.mlir"))

    def _written(self) -> list[Path]:
        return [path for path in self._unclaimed if path.exists()]

    def _recording_one_of(self, errors: list[BaseException]) -> list[Path]:
        return [path for path in self._written() if _records_one_of(path, errors)]

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        """List the files. Under pytest-xdist, only the reports bring them to this process."""
        stats = terminalreporter.stats
        lines = {
            f"{report.nodeid}: {value}": None
            for report in (*stats.get("failed", ()), *stats.get("error", ()))
            for name, value in getattr(report, "user_properties", ())
            if name == "reproducer"
        }
        if lines:
            terminalreporter.section("reproducers")
            terminalreporter.line("\n".join(lines))


def _stem_for(test: str) -> str:
    """Tests whose names differ only in punctuation still get a file each."""
    file, _, name = test.partition("::")
    readable = re.sub(r"[^\w.-]+", "-", f"{Path(file).name}-{name}").strip("-")
    return f"{readable[:_MOST_NAME_CHARACTERS]}.{zlib.crc32(test.encode(errors='replace')):08x}"


def _attach(path: Path, report: Any) -> None:
    """Add the path to the failure's own text, which is all that JUnit XML takes from a report."""
    line = f"reproducer: {path}"
    if hasattr(report.longrepr, "addsection"):
        report.longrepr.addsection("xdsl-repro", line)
    else:
        report.longrepr = f"{report.longrepr}\n{line}"
    report.user_properties.append(("reproducer", str(path)))


def _chain(error: BaseException | None) -> list[BaseException]:
    errors: list[BaseException] = []
    while error is not None and error not in errors:
        errors.append(error)
        error = error.__cause__ or error.__context__
    return errors


def _records_one_of(path: Path, errors: list[BaseException]) -> bool:
    """Whether the reproducer at `path` records one of the errors that failed the test."""
    if failures := [error for error in errors if isinstance(error, PipelineFailure)]:
        return any(path.name in str(failure) for failure in failures)
    with contextlib.suppress(Exception):
        recorded = read_file(path).failure
        return any(
            recorded and recorded.type == type(error).__name__ and recorded.message in str(error)
            for error in errors
        )
    return False


def _remove(paths: Iterable[Path]) -> None:
    for path in list(paths):
        with contextlib.suppress(OSError):
            path.unlink()


class _RecentSteps:
    """Remembers the IR before each of a test's latest steps, in case one leaves invalid IR."""

    def __init__(self) -> None:
        self.latest: deque[tuple[Record, ModuleSnapshot]] = deque(maxlen=_MOST_STEPS)

    def observe(self, event: events.Event, run: RunView) -> None:
        if isinstance(event, events.StepBegan) and (before := run.snapshot()):
            self.latest.append((run.record(), before))

    def write_if_to_blame(self, errors: list[BaseException], free_path: Callable[[], Path]) -> None:
        """If the verifier raised one of `errors`, find the latest step that breaks valid IR so.

        The test may have broken the IR itself, so only a replay can tell.
        """
        from repro.backends.case import Case, Setup

        types = [type(each).__name__ for each in errors if inside_the_verifier(each.__traceback__)]
        if not types:
            return
        for record, before in reversed(list(self.latest)):
            with Guard("replay a step"), tempfile.TemporaryDirectory() as folder:
                file = record.reproducer(before.ir(), local=True)
                file = replace(file, verify_each=True, made_by=made_by())
                deliver(reproducer_text(file), trial := Path(folder, "trial.mlir"))
                # The test has imported its code. To load `[tool.repro]` could change later tests.
                failure = Case.open(trial, Setup(trust=True), None).replay().failure
                if failure and failure.kind == "verify" and failure.type in types:
                    deliver(reproducer_text(replace(file, failure=failure)), free_path())
                    return
