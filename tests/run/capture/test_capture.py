import io
import os
import random
import signal
import socket
import time
from dataclasses import dataclass, field

import pytest
from xdsl.dialects.builtin import UnitAttr
from xdsl.passes import ModulePass, PassPipeline

from repro import PassManager, PipelineFailure, read_reproducer
from repro.triage import show
from support.passes import Call, Misbehave
from support.structure import structure
from support.tools import FUNCTIONS, ROOT, capture, parse, run, start


def after(pipeline):
    ctx, module = parse()
    PassManager(pipeline).run(ctx, module)
    return structure(module)


@pytest.mark.parametrize("always", [False, True])
@pytest.mark.parametrize("local", [False, True])
@pytest.mark.parametrize("bad", ["test-pass-failure", "func.func(test-pass-create-invalid-ir)"])
def test_each_mode_on_failure(bad, local, always, tmp_path):
    path = tmp_path / "new" / "r.mlir"
    failure = capture(f"cse,{bad},dce", path, local=local, always=always)
    assert [failure.reproducer] == list(path.parent.iterdir()) == [path]
    stored = read_reproducer(path)
    assert str(stored.pipeline) == f"builtin.module({bad if local else f'cse,{bad},dce'})"
    assert structure(stored.load()[1]) == after("cse" if local else "")
    assert stored.failure.step == (0 if local else 1)
    with pytest.raises(PipelineFailure) as again:
        PassManager(stored.pipeline).run(*stored.load())
    assert again.value.failure.signature == stored.failure.signature == failure.failure.signature


@pytest.mark.parametrize("local", [False, True])
def test_success_leaves_nothing_and_touches_nothing(local, tmp_path):
    (older := tmp_path / "r.mlir").write_text("older")
    for destination in (older, tmp_path / "a" / "b" / "r.mlir", lambda: pytest.fail("opened")):
        assert capture("cse", destination, local=local) is None
    assert [path.read_text() for path in tmp_path.iterdir()] == ["older"]


@pytest.mark.parametrize("local", [False, True])
def test_always_mode_keeps_the_input_and_the_times(local, tmp_path):
    capture("cse,dce", tmp_path / "r.mlir", always=True, local=local)
    stored = read_reproducer(tmp_path / "r.mlir")
    assert (str(stored.pipeline), stored.failure) == ("builtin.module(cse,dce)", None)
    assert structure(stored.load()[1]) == after("")
    assert len(stored._file.step_seconds) == 2


def test_slower_than_keeps_only_slow_runs(tmp_path):
    capture(Misbehave("dawdle"), tmp_path / "slow.mlir", slower_than=0.2)
    capture("cse", tmp_path / "quick.mlir", slower_than=600)
    assert os.listdir(tmp_path) == ["slow.mlir"]


def test_streams_and_several_destinations(tmp_path, capsys):
    stream, manager = io.StringIO(), PassManager("test-pass-failure")
    opened = []
    for destination in (
        lambda: stream,
        "-",
        lambda: opened.append(open(tmp_path / "f.mlir", "w")) or opened[0],  # noqa: SIM115
        tmp_path / "p.mlir",
    ):
        manager.enable_reproducer(destination)
    with pytest.raises(PipelineFailure) as caught:
        manager.run(*parse())
    assert caught.value.reproducer == tmp_path / "p.mlir"
    texts = {stream.getvalue(), capsys.readouterr().out, (tmp_path / "f.mlir").read_text()}
    assert texts == {(tmp_path / "p.mlir").read_text()}
    assert opened[0].closed


def test_an_unwritable_destination_hides_nothing(tmp_path, caplog):
    (tmp_path / "file").write_text("")
    for destination in (tmp_path / "file" / "r.mlir", tmp_path, lambda: 1 / 0):
        failure = capture("test-pass-failure", destination)
        assert failure.reproducer is None
        assert "this pass always fails" in str(failure)
        assert "could not write" in str(failure)
        caplog.clear()
        assert capture("cse", destination, always=True) is None
        assert "could not write" in caplog.text


def test_a_pass_that_changes_directory_does_not_move_the_file(here):
    (here / "elsewhere").mkdir()
    failure = capture([Call(lambda *_: os.chdir("elsewhere")), "test-pass-failure"], "r.mlir")
    assert failure.reproducer == here / "r.mlir"
    assert failure.reproducer.exists()


def test_nothing_private_is_written(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(ROOT))
    monkeypatch.setenv("SECRET", "swordfish")
    monkeypatch.chdir("/")

    def leak(ctx, op):
        raise FileNotFoundError(f"{ROOT}/weights.bin")

    capture([Misbehave("fail", on="none"), Call(leak)], tmp_path / "r.mlir")
    text = (tmp_path / "r.mlir").read_text()
    assert "~/weights.bin" in text
    assert not any(word in text for word in (str(ROOT), "swordfish", f" {socket.gethostname()} "))


@pytest.mark.parametrize(
    ("how", "name"), [("recurse", "RecursionError"), ("starve", "MemoryError")]
)
def test_exhaustion_is_an_ordinary_failure(how, name, tmp_path):
    capture(["cse", Misbehave(how)], tmp_path / "r.mlir", local=True)
    assert read_reproducer(tmp_path / "r.mlir").failure.type == name
    assert (tmp_path / "r.mlir").stat().st_size < 20_000


HOST = f"""
import sys, itertools
from xdsl.parser import Parser
from repro import PassManager
from repro.compat.contexts import new_context
manager = PassManager(sys.argv[1])
manager.enable_reproducer("r.mlir", **eval(sys.argv[2]))
ctx = new_context()
module = Parser(ctx, {FUNCTIONS!r}).parse_module()
print(flush=True)
while True:
    manager.run(ctx, module)
"""


@pytest.mark.parametrize("mode", ["{}", "dict(local=True)", "dict(always=True)"])
@pytest.mark.parametrize("how", ["segfault", "abort", "exit", "kill"])
@pytest.mark.slow
def test_a_dead_host_leaves_a_pending_file(how, mode, here):
    (here / "r.mlir").write_text("older")
    pipeline = f"builtin.module(cse,test-pass-crash{{how={how}}},dce)"
    assert run("python", "-c", HOST, pipeline, mode).returncode != 0
    [pending] = here.glob("r.pending-*.mlir")
    stored = read_reproducer(pending)
    assert (str(stored.pipeline), stored.failure.step) == (pipeline, 1)
    assert structure(stored.load()[1]) == after("")
    assert "'test-pass-crash' (step 2 of 3) was running" in show(pending)
    assert (here / "r.mlir").read_text() == "older"


def test_write_ahead_can_be_turned_off(here):
    run("python", "-c", HOST, "test-pass-crash{how=kill}", "dict(write_ahead=False)")
    assert not list(here.iterdir())


@pytest.mark.slow
def test_kills_at_any_moment_tear_no_file(here):
    rng = random.Random(4)
    for _ in range(3):
        hosts = [start("python", "-c", HOST, "cse,dce", "dict(always=True)") for _ in range(4)]
        for host in hosts:
            host.stdout.readline()
            time.sleep(rng.uniform(0.01, 0.05))
            host.send_signal(signal.SIGKILL)
            host.communicate()
    assert (here / "r.mlir").exists()
    for path in here.iterdir():
        read_reproducer(path).load()[1].verify()


def test_what_a_replay_cannot_repeat_is_named(tmp_path):
    @dataclass(frozen=True)
    class Once(ModulePass):
        name = "once"
        seen: list = field(default_factory=list, init=False)

        def apply(self, ctx, op):
            self.seen.append(op)
            assert len(self.seen) == 1

    def callback(before, module, after):
        module.attributes["marked"] = UnitAttr()

    failure = capture(PassPipeline((Once(),) * 2, callback), tmp_path / "r.mlir")
    for phrase in ("not in its options: seen", "callback, which changed the IR"):
        assert phrase in str(failure)
        assert phrase in show(tmp_path / "r.mlir")
