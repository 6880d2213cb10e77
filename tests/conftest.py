import collections
import contextlib
import json
import math
import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from repro import PassManager, PipelineFailure
from support.tools import FUNCTIONS, parse

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--corpus", type=Path, help="a folder of real cases; see tests/README.md")
    parser.addoption(
        "--require-tools",
        action="store_true",
        help="fail, not skip, without LLVM, MLIR, Chromium or the circt wheel",
    )
    parser.addoption(
        "--sample",
        metavar="SEED",
        help="run every test, but only a tenth of its cases, and at least one",
    )


def pytest_ignore_collect(collection_path, config):
    """Under the marks of `make test-releases`, a file that lacks the mark is not even imported.

    That saves time, and such a file may need packages that those environments do not have.
    """
    wanted = re.fullmatch(r"(each_\w+|floors)( and not \w+)*", config.getoption("markexpr"))
    if not (wanted and collection_path.match("test_*.py")):
        return None
    return None if f"mark.{wanted[1]}" in collection_path.read_text() else True


def pytest_collection_modifyitems(config, items):
    """Applies `--sample`. Each seed draws other cases, so several releases cover more together."""
    seed = config.getoption("sample")
    if seed is None:
        return
    cases_of_test = collections.defaultdict(list)
    for item in items:
        cases_of_test[item.nodeid.partition("[")[0]].append(item)
    kept = set()
    for test, cases in cases_of_test.items():
        kept.update(random.Random(seed + test).sample(cases, math.ceil(len(cases) / 10)))
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]


def pytest_generate_tests(metafunc):
    """An argument named `crashes_case` takes each case in the corpus's `crashes.json`.

    One named `some_crashes_case` takes every fifth.
    """
    for name in metafunc.fixturenames:
        if not name.endswith("_case"):
            continue
        corpus = metafunc.config.getoption("corpus")
        if corpus is None:
            skipped = pytest.mark.skip(reason="needs --corpus")
            metafunc.parametrize(name, [pytest.param(None, marks=[skipped, pytest.mark.slow])])
            continue
        stem = name.removesuffix("_case").removeprefix("some_")
        cases = json.loads((corpus / f"{stem}.json").read_text())
        cases = cases[::5] if name.startswith("some_") else cases
        for case in cases:
            text = (corpus / "files" / case["file"]).read_text()
            case["text"] = text if case["chunk"] is None else text.split("// -----")[case["chunk"]]
            case["flags"] = ["--allow-unregistered-dialect"] * case["allow_unregistered"]
        ids = [f"{index}-{Path(case['file']).stem}" for index, case in enumerate(cases)]
        slow = [pytest.param(case, marks=pytest.mark.slow) for case in cases]
        metafunc.parametrize(name, slow, ids=ids)


@pytest.fixture(autouse=True)
def _no_ambient_capture(monkeypatch):
    for name in ("XDSL_REPRO_DIR", "XDSL_REPRO_RETAIN"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


def _llvm_program(config, name):
    if llvm_config := shutil.which("llvm-config-22"):
        folder = subprocess.check_output([llvm_config, "--bindir"], text=True).strip()
        if os.path.exists(path := Path(folder, name)):
            return path
    missing = pytest.fail if config.getoption("require_tools") else pytest.skip
    return missing(f"needs {name} 22 (Debian: apt-get install llvm-22 mlir-22-tools)")


@pytest.fixture(scope="session")
def llvm_bin(pytestconfig):
    return _llvm_program(pytestconfig, "llc").parent


@pytest.fixture(scope="session")
def mlir_opt(pytestconfig):
    return _llvm_program(pytestconfig, "mlir-opt")


@pytest.fixture
def record(here):
    """Writes the always-mode reproducer of a run, whether or not that fails."""

    def record(passes, text=FUNCTIONS, path="r.mlir"):
        manager = PassManager(passes)
        manager.enable_reproducer(path, always=True)
        with contextlib.suppress(PipelineFailure):
            manager.run(*parse(text, allow_unregistered="unknown." in text))
        return here / path

    return record
