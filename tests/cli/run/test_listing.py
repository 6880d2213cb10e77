"""What `repro run` keeps, what it lists, and what it only counts."""

import re
import sys

import pytest

from support.tools import BIN, run

pytestmark = [pytest.mark.each_python, pytest.mark.usefixtures("here")]

HOST = """
import contextlib, sys
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from repro_passes.fail import FailPass

def fail():
    FailPass().apply(Context(), ModuleOp([]))

def catch(status=None):
    with contextlib.suppress(Exception):
        fail()
    return status
"""


def files(folder):
    return sorted(folder.glob("repros/*/*.mlir"))


def test_a_program_that_exits_with_0_gets_one_line(here):
    result = run("repro", "run", "--", sys.executable, "-c", HOST + "catch(); catch()")
    assert re.fullmatch(r"repro: note: 2 reproducers in repros; 2 expected, .*\n", result.stderr)
    assert len(files(here)) == 2


@pytest.mark.slow
def test_only_processes_that_fail_are_listed_and_each_is_named(here, monkeypatch):
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    endings = {
        "returns": "catch()",
        "exits": "sys.exit(catch(0))",
        "quits": "exit(catch())",
        "bad_status": "sys.exit(catch(2))",
        "bad_error": "fail()",
        "bad_after_exit": "catch()\nwith contextlib.suppress(SystemExit): sys.exit()\n"
        "raise SystemExit(2)",
        "bad_late_thread": "import threading\n"
        "threading.Thread(target=lambda: catch(threading.main_thread().join())).start()\n"
        "sys.exit(2)",
        "bad_worker": "import multiprocessing\nif __name__ == '__main__':\n"
        " pool = multiprocessing.get_context('spawn').Pool(1)\n"
        " result = pool.apply_async(fail); pool.close(); pool.join(); result.get()",
    }
    for name, ending in endings.items():
        (here / f"{name}.py").write_text(HOST + ending)
    script = "".join(f"{sys.executable} {name}.py 2>/dev/null; " for name in endings)
    said = run("repro", "run", "--summary=summary.md", "--", "sh", "-c", script).stderr
    assert "8 reproducers in repros; 3 expected" in said
    for text in (said, (here / "summary.md").read_text()):
        makers = re.split(r"\w+:", text.partition("made by:")[2])[0].split()
        assert sorted(makers) == sorted(f"{name}.py" for name in endings if "bad" in name)
        assert text.count("repro reduce ") == 1


TESTS = """
import subprocess, sys
import pytest
from host import Context, ModuleOp
from repro import PassManager

def test_first():
    PassManager("test-pass-failure").run(Context(), ModuleOp([]))

def test_expects():
    with pytest.raises(Exception):
        test_first()

@pytest.mark.parametrize("check", [False, True])
def test_child(check):
    subprocess.run([sys.executable, "-c", "import host; host.fail()"], check=check)
"""


@pytest.mark.slow
@pytest.mark.parametrize("workers", [[], ["-n1"]])
def test_only_tests_that_fail_are_listed(workers, here):
    (here / "host.py").write_text(HOST)
    (here / "test_it.py").write_text(TESTS)
    # pytest does this by itself to a package that has a plug-in, if that came from a wheel.
    (here / "conftest.py").write_text("import pytest; pytest.register_assert_rewrite('repro')")
    said = run("repro", "run", "--", BIN / "pytest", "-p", "no:hypothesispytest", *workers).stderr
    assert "4 reproducers in repros; 2 expected" in said
    assert sorted(re.findall(r"test_it\.py::(\S+)", said)) == ["test_child[True]", "test_first"]


SERVED = """
import subprocess, sys
import pytest

SERVER = "import host, sys\\nfor line in sys.stdin: print(host.catch('failed'), flush=True)"

@pytest.fixture(scope="session")
def server():
    with subprocess.Popen([sys.executable, "-c", SERVER], stdin=-1, stdout=-1, bufsize=0) as it:
        yield it

def test_starts_it(server):
    pass

def test_uses_it(server):
    server.stdin.write(b"compile\\n")
    assert server.stdout.readline() != b"failed\\n"

def test_child_exits_with_0():
    assert not subprocess.check_output([sys.executable, "-c", "import host; print(host.catch())"])
"""


@pytest.mark.slow
def test_a_failure_that_fails_a_test_is_listed_though_its_process_exits_with_0(here):
    (here / "host.py").write_text(HOST)
    (here / "test_it.py").write_text(SERVED)
    result = run("repro", "run", "--", BIN / "pytest", "-p", "no:hypothesispytest")
    assert "2 failed, 1 passed" in result.stdout
    assert "2 reproducers in repros\n" in result.stderr


RUNTIME = """
import time
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

class Waits(ModulePass):
    name = "waits"
    def apply(self, ctx, op):
        time.sleep(seconds)

for seconds in (0.3, 0.3, 0.3, 0):
    Waits().apply(Context(), ModuleOp([]))
"""


@pytest.mark.parametrize(("cap", "kept"), [("--max-count=2", 2), ("--max-bytes=1", 1)])
def test_slow_runs_are_kept_within_the_caps_and_listed(cap, kept, here):
    (here / "runtime.py").write_text(RUNTIME)
    result = run("repro", "run", "--slower-than=0.25", cap, "--", sys.executable, "runtime.py")
    assert (result.returncode, len(files(here))) == (0, kept)
    assert float(re.search(r"its passes took (\S+) s", result.stderr)[1]) >= 0.3
    assert "repro profile " in result.stderr
