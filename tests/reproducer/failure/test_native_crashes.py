"""Crashes of a tool, and of a program that a pass runs."""

import re
import subprocess

import pytest

from repro.reproducer.failure.tool_output import crash_site
from repro.triage import make, replay, triage
from support import passes
from support.mlir_cases import KILLS_VERIFIER, STUCK, reproducer, script
from support.tools import capture

HANDLER = [("libLLVM.so", 0x786, "llvm::sys::PrintStackTrace()"), ("libc.so.6", 0x50, "")]
RUNNER = ("libMLIR.so", 0x937, "mlir::detail::OpToOpPassAdaptor::run(mlir::Pass*) + 983")


def dump(*frames, base=0x7F3A32E00000):
    frames = [("libMLIR.so", each, "") if isinstance(each, int) else each for each in frames]
    return [
        f"{number:<2} {library} 0x{base + offset:016x} {symbol}"
        for number, (library, offset, symbol) in enumerate([*HANDLER, *frames])
    ]


def test_a_site_is_the_innermost_frames_wherever_the_library_is_loaded():
    site = crash_site(dump(0x111, 0x222, 0x333, 0x444))
    assert site == crash_site(dump(0x111, 0x222, 0x333, 0x555, base=0x7F0000005000))
    assert site == crash_site(dump(("libc.so.6", 0x9, "memcpy + 9"), 0x111, 0x222, 0x333))
    assert site != crash_site(dump(0x111, 0x999, 0x333, 0x444))
    assert crash_site(dump(0x111, RUNNER, 0x222)) == crash_site(dump(0x111, RUNNER, 0x333))


def test_a_stack_overflow_has_one_site_wherever_it_ends():
    loop = [0x111, 0x222, 0x333] * 84
    assert crash_site(dump(0x999, *loop)) == crash_site(dump(*loop[1:]))
    assert crash_site(dump(*loop)) != crash_site(dump(*[0x444] * 250))


def test_a_symbolizer_does_not_change_the_site(mlir_opt):
    def site(ir, **env):
        command = [mlir_opt, "--mlir-disable-threading", "--affine-loop-unroll"]
        said = subprocess.run(command, input=ir, capture_output=True, text=True, env=env).stderr
        return crash_site(said.split("\n"))

    off = {"LLVM_DISABLE_SYMBOLIZATION": "1"}
    assert site(STUCK) == site(STUCK, **off) != site(KILLS_VERIFIER, **off)


@pytest.mark.slow
def test_triage_tells_sites_apart_and_a_replay_only_remarks_on_them(mlir_opt, here):
    # As another build would, this has its code at other addresses.
    moved = script(
        f'{mlir_opt} "$@" 2>said.$$; status=$?\n'
        r"sed -E 's/(0x0000[0-9a-f]{9})[0-9a-f]{3}/\1abc/' said.$$ >&2; exit $status"
    )
    path = reproducer(STUCK, "func.func(affine-loop-unroll)")
    make([str(mlir_opt), str(path), "--run-reproducer"], "made.mlir")
    same, rebuilt = replay("made.mlir", tool=mlir_opt), replay("made.mlir", tool=moved)
    assert (same.verdict, rebuilt.verdict) == ("same", "same")
    assert ["other addresses" in str(result) for result in (same, rebuilt)] == [False, True]

    either = script(
        'cat >in.$$; grep -q @other in.$$ && tool="./my-opt"\n'
        f'exec ${{tool:-{mlir_opt}}} "$@" <in.$$',
        "either-opt",
    )
    (here / "found").mkdir()
    for name in ("stuck", "renamed", "other"):
        (here / "found" / f"{name}.mlir").write_text(path.read_text().replace("stuck", name))
    groups = triage("found", tool=either).groups
    assert [len(group.files) for group in groups] == [2, 1]


def failure_of(command, how="from"):
    def run_child(ctx, module):
        try:
            subprocess.run(command, shell=True, check=True, capture_output=True)
        except subprocess.CalledProcessError as error:
            if how == "as it is":
                raise
            raise RuntimeError("the helper failed") from (error if how == "from" else None)

    return capture(passes.Call(run_child), None).failure


@pytest.mark.parametrize("how", ["from", "from None", "as it is"])
def test_how_a_child_ended_is_part_of_the_failure(how):
    complain = 'echo "a.mlir:1:1: error: {}" >&2; exit 1'.format
    endings = ["exit 1", "exit 2", "kill -KILL $$", complain("no 'x'"), complain("not a type")]
    failures = [failure_of(ending, how) for ending in endings]
    assert len({failure.signature for failure in failures}) == len(endings)
    assert re.search(r"\nthe child process ended with SIGKILL$", failures[2].message)
    assert failure_of(complain("no 'y'"), how).signature == failures[3].signature


def test_a_child_of_the_host_is_no_part_of_a_failure():
    alone = capture(passes.TwoBugs(), None).failure
    try:
        subprocess.run("exit 3", shell=True, check=True)
    except subprocess.CalledProcessError:
        assert capture(passes.TwoBugs(), None).failure.signature == alone.signature
