"""The pytest plug-in: reproducers for failing tests, and reproducers as regression tests.

Every pytest run loads this file, so it imports `repro` only once it has been asked for something.
It uses nothing that pytest 7.0 and pluggy 1.0 lack.
"""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

_RAN_IN_PART = re.compile(r"^repro: warning: .* its RUN line.*", re.MULTILINE)
"""What `repro replay` says of a lit test that has more pipelines or flags than it took."""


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
        from repro.cli.run.for_pytest import CapturePlugin

        config.pluginmanager.register(CapturePlugin(config.invocation_params.dir / folder))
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
        if left_out := _RAN_IN_PART.findall(result.stderr):
            pytest.fail("\n".join([f"{self.path} ran only in part:", *left_out]), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"replay of {self.path.name}"
