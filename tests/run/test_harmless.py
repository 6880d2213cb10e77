"""Ill-behaved passes give the same output, exception and exit status with capture off and on."""

import itertools
import json
import os
import random
import re
import time

import pytest

from repro import read_reproducer
from repro.cli import ReproducerMixin
from support.tools import BIN, FUNCTIONS, ROOT, in_process, is_running, run, start, wait_until
from support.unruly import ENDINGS, HABITS, PATH

pytestmark = pytest.mark.each_python

HOSTS = ("library", "capture_all", "repro-opt")
STATUSES = {"succeeds": 0, "exits": 7, "exits_at_once": 9, "segfaults": 139}
DEATHS = ("exits_at_once", "segfaults")
# After another habit, these would harm the pass's own files.
ONLY_FIRST = {"closes_low_descriptors", "closes_all_descriptors", "takes_every_descriptor"}
# Pairs that the draw must not miss, as each shows only with that ending or that mode.
FIXED = {
    "uses_pool": ("segfaults", "local"),
    "forks_helper_that_exits": ("segfaults", "crash"),
    "closes_low_descriptors": ("succeeds", "dumper"),
    "closes_all_descriptors": ("succeeds", "local"),
    "takes_every_descriptor": ("raises", "dumper"),
    "deletes_working_directory": ("raises", "crash"),
    "leaves_file_unflushed": ("succeeds", "crash"),
    "prints_natively": ("raises", "always"),
    "leaves_temporary_folder": ("exits", "crash"),
    "leaves_thread": ("succeeds", "always"),
}


def draw_cases(seed):
    chance = random.Random(seed)
    endings = itertools.cycle(chance.sample(list(ENDINGS), len(ENDINGS)))
    for habit in HABITS:
        mode = chance.choice(["crash", "local", "always", "dumper"])
        ending, mode = FIXED.get(habit) or (next(endings), mode)
        # A death would race with the thread, and leave the folder.
        unfit = {habit, *ONLY_FIRST, "leaves_thread", "leaves_temporary_folder"}
        second = chance.choice([other for other in HABITS if other not in unfit])
        yield {
            "id": f"{habit}-{second}-{ending}-{mode}",
            "pipeline": f"unruly{{how={habit}}},cse,unruly{{how={second}}},unruly{{how={ending}}}",
            "ending": ending,
            "mode": mode,
            "to_file": chance.random() < 0.5 or habit in ONLY_FIRST,
            "ignores_sigchld": chance.random() < 0.3 and not habit.startswith(("forks", "uses")),
        }


CASES = list(draw_cases(int(os.environ.get("HARMLESS_SEED", 0))))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    root, runs = tmp_path_factory.mktemp("harmless"), []
    for case, host, capture in itertools.product(CASES, HOSTS, (False, True)):
        folder = root / case["id"] / host / ("on" if capture else "off")
        for name in ("host", "tmp"):
            (folder / name).mkdir(parents=True)
        (folder / "in.mlir").write_text(FUNCTIONS)
        runs.append(case | {"host": host, "capture": capture, "folder": str(folder)})
    (root / "cases.json").write_text(json.dumps(runs))
    path = {"PYTHONPATH": str(ROOT / "tests"), "PYTHONUNBUFFERED": ""}
    result = run("python", "-m", "support.unruly_host", root / "cases.json", env=path, cwd=root)
    assert result.returncode == 0, result.stderr
    return root


def what_the_host_sees(folder):
    files = [folder / "stdout", folder / "status", *folder.glob("host/*"), *folder.glob("tmp/*")]
    return {path.name: path.is_file() and path.read_text() for path in files}


def errors(folder):
    return re.findall(
        r"^(?:repro-opt: error|  cause): +(.*)", (folder / "stderr").read_text(), re.M
    )


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_capture_changes_nothing_and_still_works(case, host, results):
    off, on = (results / case["id"] / host / side for side in ("off", "on"))
    ending = case["ending"]
    assert int((off / "status").read_text()) == STATUSES.get(ending, 1)
    assert what_the_host_sees(on) == what_the_host_sees(off)
    if host == "repro-opt":
        # Only a watcher can speak of a death.
        assert errors(on)[: -2 if ending in DEATHS else None] == errors(off)
    assert "Traceback" not in (on / "stderr").read_text()

    left = list(on.glob("kept/**/*.mlir"))
    assert len(left) == (ending != "succeeds" or case["mode"] == "always")
    if ending != "succeeds":
        stored = read_reproducer(left[0])
        stored.load()
        assert f"how={ending}" in str(stored.pipeline.steps[stored.failure.step])
        assert (stored.failure.kind == "died") == (ending in DEATHS and host != "repro-opt")
        if ending == "segfaults" and host == "repro-opt" and "descriptor" not in case["id"]:
            assert "in segfaults" in stored.failure.traceback
            assert "multiprocessing" not in stored.failure.traceback


def test_a_watched_pass_can_recurse_as_deep(here):
    (here / "in.mlir").write_text(FUNCTIONS)
    flags = ["in.mlir", f"--load={PATH}", "-p", "deepest"]
    off, on = (
        int(in_process(ReproducerMixin, *flags, *more)[1].split()[0])
        for more in ([], ["--crash-reproducer=r.mlir"])
    )
    assert on >= off


def test_repro_run_has_the_stack_of_a_crash_after_a_helper_and_closed_descriptors(here):
    script = (
        "from xdsl.passes import PassPipeline\n"
        "from support.tools import parse\n"
        "from support.unruly import Unruly\n"
        "hows = 'forks_helper_that_crashes', 'closes_all_descriptors', 'segfaults'\n"
        "PassPipeline(tuple(map(Unruly, hows))).apply(*parse())"
    )
    path = {"PYTHONPATH": str(ROOT / "tests")}
    run("repro", "run", "--", BIN / "python", "-c", script, env=path)
    [path] = here.glob("repros/*/*.mlir")
    failure = read_reproducer(path).failure
    assert (failure.step, failure.type) == (2, "SIGSEGV")
    assert "in segfaults" in failure.traceback


def test_killing_repro_run_leaves_no_program_and_no_temporary_files(here):
    (here / "tmp").mkdir()
    program = ["sh", "-c", "echo $$; exec sleep 600"]
    with start("repro", "run", "--", *program, env=os.environ | {"TMPDIR": "tmp"}) as command:
        pid = int(command.stdout.readline())
        assert os.listdir("tmp")
        time.sleep(0.2)  # The watchdog is told of the program just after that has started.
        command.kill()
    wait_until(lambda: not is_running(pid) and not os.listdir("tmp"))
