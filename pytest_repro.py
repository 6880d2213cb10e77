"""The pytest plug-in: reproducers for failing tests, and reproducers as regression tests.

Every pytest run loads this file, so it imports `repro` only once it has been asked for something.
It uses nothing that pytest 7.0 and pluggy 1.0 lack.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import subprocess
import sys
import time
import zlib
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import Any

import pytest

_MOST_NAME_CHARACTERS = 120


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("xdsl-repro").addoption(
        "--repro-dir",
        metavar="DIR",
        help="a test that fails inside an xDSL pass leaves its reproducer in DIR",
    )
    parser.addini("repro_regressions", "folders of reproducers to run as tests", type="paths")
    parser.addini("repro_replay_args", "flags for `repro replay`, such as --load", type="args")


def pytest_configure(config: pytest.Config) -> None:
    if folder := config.getoption("repro_dir"):
        config.pluginmanager.register(_Capture(config.invocation_params.dir / folder))
    if folders := config.getini("repro_regressions"):
        for folder in folders:
            if not folder.is_dir():
                raise pytest.UsageError(f"repro_regressions: '{folder}' is not a folder")
        config.pluginmanager.register(_Regressions([folder.resolve() for folder in folders]))
        # With no paths given, pytest would look only in `testpaths`.
        if not config.option.file_or_dir and config.invocation_params.dir == config.rootpath:
            roots = [(config.rootpath / path).resolve() for path in config.args]
            config.args += [
                str(f) for f in folders if not any(map(f.resolve().is_relative_to, roots))
            ]


class _Capture:
    """The plug-in behind `--repro-dir`: captures during each test, and keeps files if it fails."""

    def __init__(self, folder: Path) -> None:
        from repro.cli.run.for_pytest import RecentSteps, Subprocesses

        self._folder = folder
        self._unclaimed: dict[Path, None] = {}
        """Files that the running test may have written, and that no failure has reported yet."""
        self._began_at = time.time()
        self._steps = RecentSteps()
        self._subprocesses = Subprocesses() if os.name == "posix" else None

    def pytest_unconfigure(self) -> None:
        if self._subprocesses:
            self._subprocesses.close()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        from repro.run.capture.capture import Mode
        from repro.run.capture.capture_all import CaptureAll

        self._stem = _stem_for(item.nodeid)
        # Remove this test's files from an earlier pytest run, which would pass for new ones.
        _remove(path for path in self._files_of(item.nodeid) if ".pending-" not in path.name)
        try:
            with contextlib.ExitStack() as capturing:
                capturing.enter_context(CaptureAll(lambda: (self._free_path(), Mode())))
                capturing.enter_context(self._steps.during_a_test())
                if self._subprocesses:
                    capturing.enter_context(self._subprocesses.during_a_test())
                yield
        finally:
            # The test expected these pipelines to fail.
            _remove(self._unclaimed)
            self._unclaimed.clear()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if not report.failed:
            return
        errors = _chain(call.excinfo.value if call.excinfo else None)
        if self._subprocesses:
            self._subprocesses.move_files(self._free_path)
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
    from repro import PipelineFailure, read_reproducer

    if failures := [error for error in errors if isinstance(error, PipelineFailure)]:
        return any(path.name in str(failure) for failure in failures)
    with contextlib.suppress(Exception):
        recorded = read_reproducer(path).failure
        return any(
            recorded and recorded.type == type(error).__name__ and recorded.message in str(error)
            for error in errors
        )
    return False


def _remove(paths: Iterable[Path]) -> None:
    for path in list(paths):
        with contextlib.suppress(OSError):
            path.unlink()


class _Regressions:
    """The plug-in behind `repro_regressions`: each `.mlir` file there is a test that replays it."""

    def __init__(self, folders: list[Path]) -> None:
        self._folders = folders

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.File | None:
        if file_path.suffix == ".mlir" and any(
            map(file_path.resolve().is_relative_to, self._folders)
        ):
            return _ReproducerFile.from_parent(parent, path=file_path)
        return None


class _ReproducerFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield _ReplayItem.from_parent(self, name="replay")


class _ReplayItem(pytest.Item):
    def runtest(self) -> None:
        # -P keeps a script named repro.py in the working directory from shadowing the package.
        command = [sys.executable, "-P", "-m", "repro", "replay", str(self.path)]
        result = subprocess.run(
            [*command, *self.config.getini("repro_replay_args")],
            cwd=self.config.rootpath,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if result.returncode:
            pytest.fail(f"{self.path}: {result.stdout}{result.stderr}", pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"replay of {self.path.name}"
