"""Every way in, by every ending of a run, leaves a file that says the same and replays."""

import contextlib
import faulthandler
import multiprocessing
import resource
import sys
from pathlib import Path

import pytest

from repro import PassManager, capture_all
from repro.cli.opt.mixin import ReproducerMixin
from repro.pipeline.binding import as_pipeline
from repro.reproducer.reading import read_file
from repro.triage import replay
from support import plain_host
from support.tools import in_process, run, wait_until

LIMIT = 1.0
SIGNATURES = {
    "exception": "test-pass-crash:exception:RuntimeError:609238b0898c",
    "invalid-ir": "test-pass-create-invalid-ir:verify:VerifyException:",
    "segfault": "test-pass-crash:signal:SIGSEGV",
    "hang": "test-pass-crash:timeout:Timeout",
}


def in_a_process(work, ending):
    """Nothing watches this process, so after a hard ending it leaves only a pending file."""

    def quietly():
        faulthandler.disable()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with contextlib.suppress(Exception):
            work()

    def is_in_the_last_step():
        return any(read_file(path).failure.step == 1 for path in Path().glob("r.pending-*.mlir"))

    process = multiprocessing.get_context("fork").Process(target=quietly, daemon=True)
    process.start()
    if ending == "hang":
        wait_until(is_in_the_last_step)
        process.kill()
    process.join()


def by_pass_manager(ending):
    manager = PassManager(plain_host.passes(ending))
    manager.enable_reproducer("r.mlir")
    in_a_process(lambda: manager.run(*plain_host.build()), ending)


def by_capture_all(ending):
    with capture_all("r.mlir"):
        in_a_process(lambda: plain_host.compile_until(ending), ending)


def limit_for(ending):
    return [f"--timeout={LIMIT}"] if ending == "hang" else []


def by_repro_run(ending):
    run("repro", "run", *limit_for(ending), "--", sys.executable, plain_host.PATH, ending)


class Opt(ReproducerMixin):
    """`repro-opt`, given the host's module, which no text can spell."""

    def parse_chunk(self, *args, **kwargs):
        return super().parse_chunk(*args, **kwargs) and plain_host.build()[1]


def by_repro_opt(ending):
    Path("in.txt").write_text("builtin.module {}")
    flags = [f"--load={plain_host.PATH}", "--crash-reproducer=r.mlir", *limit_for(ending)]
    in_process(Opt, "in.txt", "-p", as_pipeline(plain_host.passes(ending)), *flags)


@pytest.mark.each_python
@pytest.mark.parametrize("ending", SIGNATURES)
@pytest.mark.parametrize("way", [by_pass_manager, by_capture_all, by_repro_run, by_repro_opt])
def test_the_file_says_the_same_and_replays(way, ending, here, request):
    way(ending)
    [path] = here.rglob("*.mlir")
    file = read_file(path)
    assert [step.name for step in file.pipeline.steps] == [
        each.name for each in plain_host.passes(ending)
    ]
    assert (file.failure.step, file.made_by) == (1, request.node.nodeid)
    [lacked] = file.missing
    assert "Handle" in lacked or "host.handle" in lacked

    result = replay(path, load=[plain_host.PATH], timeout=0.5 if ending == "hang" else None)
    assert result.verdict == "same", str(result)
    assert result.observed.signature.startswith(SIGNATURES[ending])

    is_watched = way in (by_repro_run, by_repro_opt)
    if ending in ("segfault", "hang") and not is_watched:
        assert file.pending
        assert (file.failure.signature, file.step_seconds) == ("test-pass-crash:died", [])
        return
    assert not file.pending
    assert "running step" not in path.read_text()
    assert file.failure.signature == result.observed.signature
    dawdled, last = file.step_seconds
    assert dawdled >= plain_host.DAWDLE_SECONDS
    assert file.timeout == (LIMIT if ending == "hang" else None)
    if ending == "hang":
        # The limit is on the whole run, so the two steps together took about that long or longer.
        assert dawdled + last > LIMIT / 2
