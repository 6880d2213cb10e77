import json
import os
import signal
import subprocess

import pytest

from decisions.support import (
    decisions_command,
    read_strictly,
    run_decisions,
)
from repro.decisions import TensorSpec, read_log
from repro.decisions.policy import logged_features
from repro.decisions.training_log import LogWriter
from support.tools import is_running, wait_until

TRIPLE = 'target triple = "x86_64-unknown-linux-gnu"\n'
INLINER = "-passes=scc-oz-module-inliner"


def calls(length=15):
    chain = "\n".join(f"%v{n + 1} = call i64 @sink(i64 %v{n})" for n in range(length))
    return f"""{TRIPLE}
declare i64 @sink(i64)
define i64 @square(i64 %x) {{
  %y = mul i64 %x, %x
  ret i64 %y
}}
define i64 @long(i64 %v0) {{
  {chain}
  ret i64 %v{length}
}}
define i64 @main(i64 %x) {{
  %a = call i64 @square(i64 %x)
  %b = call i64 @long(i64 %a)
  %c = call i64 @square(i64 %b)
  ret i64 %c
}}
"""


def pressure():
    """Two functions that keep more values alive than there are registers."""
    loads = [f"%v{n} = load volatile i64, ptr %p" for n in range(18)]
    stores = [f"store volatile i64 %v{n}, ptr %p" for n in range(18)]
    body = "\n".join([*loads, *stores, *stores[::2], "ret void"])
    return TRIPLE + "".join(f"define void @{name}(ptr %p) {{\n{body}\n}}\n" for name in "fg")


@pytest.fixture
def opt(llvm_bin, tmp_path):
    (tmp_path / "calls.ll").write_text(calls())
    return [llvm_bin / "opt", "-S", tmp_path / "calls.ll"]


@pytest.fixture
def llc(llvm_bin, tmp_path):
    (tmp_path / "pressure.ll").write_text(pressure())
    return [llvm_bin / "llc", tmp_path / "pressure.ll", "-o", "-"]


@pytest.fixture
def log(tmp_path):
    return tmp_path / "decisions.log"


def succeed(*args):
    result = run_decisions(*args)
    assert result.returncode == 0, result.stderr
    return result.stdout


def fail(*args):
    result = run_decisions(*args)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    return result.stderr


def rewrite_decisions(log, choose):
    specs, observations = logged_features(log), list(read_log(log))
    with log.open("wb") as stream:
        writer = LogWriter(stream, specs)
        for observation in observations:
            writer.observe({**observation.features, specs[-1].name: choose(observation.features)})


def test_without_a_model_the_inliner_does_what_it_would_have_done(opt, log):
    output = succeed("record", "-o", log, "--", *opt, INLINER)
    assert output == subprocess.check_output([*opt, INLINER], text=True)
    assert [o.features["inlining_decision"] for o in read_log(log)] == [1, 0, 1]
    assert [s.name for s in logged_features(log)[-2:]] == ["inlining_default", "inlining_decision"]


@pytest.mark.parametrize("advisor", ["inline", "eviction", "priority"])
def test_a_models_run_replays_from_the_log_alone(advisor, opt, llc, log, mock_models):
    command = [*opt, INLINER] if advisor == "inline" else llc
    flags = ["--advisor", advisor] if advisor == "priority" else []
    output = succeed("record", "-o", log, "--model", mock_models[advisor], *flags, "--", *command)
    assert output != subprocess.check_output(command, text=True)
    assert succeed("replay", log, "--", *command) == output
    assert {row[0] for row in read_strictly(log)} == ({""} if advisor == "inline" else {"f", "g"})


@pytest.mark.parametrize("advisor", ["eviction", "priority"])
def test_without_a_model_the_allocator_gets_legal_advice(advisor, llc, log):
    output = succeed("record", "-o", log, "--advisor", advisor, "--", *llc)
    assert len(read_strictly(log)) > 2
    assert succeed("replay", log, "--", *llc) == output


def test_a_pipeline_that_builds_its_advisor_twice(opt, log):
    twice = f"{INLINER},scc-oz-module-inliner"
    output = succeed("record", "-o", log, "--", *opt, twice)
    assert len(read_strictly(log)) == 4
    assert succeed("replay", log, "--", *opt, twice) == output
    assert "asked for 3 decision(s), and" in fail("replay", log, "--", *opt, INLINER)


def test_llvms_own_stream_is_shown_but_cannot_be_replayed(opt, tmp_path):
    (tmp_path / "raw.in").write_bytes(bytes(8 * 100))
    flags = ["-enable-ml-inliner=release", f"-inliner-interactive-channel-base={tmp_path}/raw"]
    subprocess.run([*opt, INLINER, *flags], check=True, capture_output=True, timeout=60)
    header, *rows = map(json.loads, succeed("show", tmp_path / "raw.out", "--json").splitlines())
    assert header["advice"]["name"] == "inlining_decision"
    assert [row["features"]["callee_basic_block_count"] for row in rows] == [1, 1, 1]
    assert "none of the answers" in fail("replay", tmp_path / "raw.out", "--", *opt, INLINER)


def test_a_compiler_that_never_opens_the_pipes(opt, log):
    log.write_text("older log")
    result = run_decisions("record", "-o", log, "--", *opt, "-passes=inline")
    assert (result.returncode, log.read_bytes()) == (0, b"")
    assert "recorded 0 decision(s)" in result.stderr
    assert succeed("replay", log, "--", *opt, "-passes=inline") == result.stdout
    assert "asks for more" in fail("replay", log, "--", *opt, INLINER)


def test_a_replay_on_other_input_names_the_feature(opt, log):
    succeed("record", "-o", log, "--", *opt, INLINER)
    opt[-1].write_text(calls(length=16))
    message = fail("replay", log, "--", *opt, INLINER)
    assert "diverged at decision 1: feature 'call_penalty' was" in message


def test_a_cut_log_stops_the_replay(opt, log):
    succeed("record", "-o", log, "--", *opt, INLINER)
    log.write_bytes(log.read_bytes()[:-5])
    assert "cut short after 2 observation(s)" in fail("replay", log, "--", *opt, INLINER)


@pytest.mark.parametrize("choose", [lambda features: features["mask"].index(0), lambda _: 33])
def test_a_masked_index_is_never_sent(llc, log, choose):
    succeed("record", "-o", log, "--", *llc)
    rewrite_decisions(log, choose)
    message = fail("replay", log, "--", *llc, "-interactive-model-runner-echo-reply")
    assert message.startswith("repro: error: the policy chose")
    assert "for 'index_to_evict' (f), but the mask allows only" in message


@pytest.mark.slow
def test_a_failed_start_keeps_the_older_log(opt, llc, log, mock_models):
    log.write_text("older log")
    for arguments, message in [
        (["--", "/no/such/opt"], "cannot run /no/such/opt"),
        (["--", opt[0], "missing.ll"], "missing.ll"),
        (["--", "clang"], "choose an --advisor"),
        (["--advisor", "eviction", "--", *opt], "opt has no eviction advisor"),
        (["--model", "missing.onnx", "--", *opt], "there is no model at missing.onnx"),
        (["--model", mock_models["inline"], "--", *llc], "wants the input"),
    ]:
        assert message in fail("record", "-o", log, *arguments)
        assert log.read_text() == "older log"


def test_a_log_of_an_xdsl_pass_is_not_for_llvm(log):
    with log.open("wb") as stream:
        LogWriter(stream, [TensorSpec("unroll_decision")])
    assert "no decision of LLVM's" in fail("replay", log, "--", "opt")


@pytest.fixture
def stalled(llc, tmp_path):
    """A host that is stuck writing its log, and the pid of the llc that awaits its reply."""
    os.mkfifo(tmp_path / "log")
    unread = os.open(tmp_path / "log", os.O_RDWR)
    (tmp_path / "pressure.ll").write_text(
        TRIPLE + "".join(pressure()[len(TRIPLE) :].replace("@", f"@n{n}") for n in range(40))
    )
    # The shell stays llc's parent, as a compiler driver or a wrapper script would.
    wrapper = ["sh", "-c", '"$@" >/dev/null & echo $!; wait $!', "sh"]
    command = ["record", "-o", tmp_path / "log", "--advisor", "eviction", "--", *wrapper, *llc]
    with subprocess.Popen(decisions_command(*command), stdout=subprocess.PIPE) as host:
        compiler = int(host.stdout.readline())
        os.read(unread, 1)
        yield host, compiler, unread
        host.kill()
    os.close(unread)


@pytest.mark.parametrize("signal_", [signal.SIGKILL, signal.SIGTERM])
def test_the_compiler_does_not_outlive_a_killed_host(stalled, signal_):
    host, compiler, _ = stalled
    assert is_running(compiler)
    host.send_signal(signal_)
    wait_until(lambda: not is_running(compiler))


def test_the_host_ends_with_the_status_of_a_killed_compiler(stalled):
    host, compiler, unread = stalled
    os.kill(compiler, signal.SIGKILL)
    os.set_blocking(unread, False)

    def drained_and_ended():
        try:
            os.read(unread, 1 << 20)
        except BlockingIOError:
            return host.poll() is not None

    wait_until(drained_and_ended)
    assert host.returncode == 128 + signal.SIGKILL
