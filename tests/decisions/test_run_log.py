import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from decisions.support import read_strictly
from repro.decisions import Advisor, OnnxModel, TensorSpec, log_reward, logging_to, read_log
from repro.errors import ReproError
from repro.system.child import Child, Returned


def decide(decision, *sizes, feature="size"):
    with Advisor([TensorSpec(feature)], TensorSpec(decision)) as advisor:
        for size in sizes:
            advisor.decide({feature: size}, default=1)


def rewards(path):
    return [(context, reward) for context, _, _, reward in read_strictly(path)]


def test_each_feature_list_gets_a_valid_file_and_each_reward_a_context(tmp_path, caplog):
    with logging_to(tmp_path / "run.log"):
        decide("inline", 1)
        decide("unroll", 2)
        decide("inline", 3)
        log_reward(10)
        log_reward(99)
        decide("inline", 4)
        log_reward(20)
        decide("unroll", 5, feature="other")
        decide("../up", 6)
    assert rewards(tmp_path / "run.log") == [("0", 0), ("0", 10), ("2", 20)]
    assert rewards(tmp_path / "run.unroll.log") == [("0", 10)]
    assert rewards(tmp_path / "run.unroll.2.log") == [("3", 0)]
    assert rewards(tmp_path / "run.___up.log") == [("3", 0)]
    assert "run.unroll.log" in caplog.text


def test_a_failed_run_leaves_a_valid_log(tmp_path):
    with pytest.raises(ReproError), logging_to(tmp_path / "log"):
        decide("d", 1, "not a number")
    assert rewards(tmp_path / "log") == [("0", 0)]


def test_a_failed_start_destroys_and_creates_nothing(tmp_path):
    (tmp_path / "old").write_text("older log")
    for name in ("old", "new"):
        with pytest.raises(ReproError, match="there is no model"), logging_to(tmp_path / name):
            Advisor([], TensorSpec("d"), policy=OnnxModel(tmp_path / "missing.onnx"))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old": "older log"}


def test_a_run_with_no_advisor_leaves_an_empty_log(tmp_path):
    (tmp_path / "log").write_text("older log")
    with logging_to(tmp_path / "log"):
        log_reward(1)
    decide("after_the_block", 1)
    assert (tmp_path / "log").read_bytes() == b""


def test_an_unwritable_path_fails_on_entering(tmp_path):
    with pytest.raises(FileNotFoundError):
        logging_to(tmp_path / "missing" / "log").__enter__()


def test_a_device_takes_one_feature_list():
    with logging_to(os.devnull):
        decide("inline", 1)
        with pytest.raises(ReproError, match="needs a second log"):
            decide("unroll", 1)


def test_threads_with_different_shapes_run_side_by_side(tmp_path):
    widths = (2, 3, 5, 8)
    in_step = threading.Barrier(len(widths), timeout=60)

    def factory(inputs, decision):
        in_step.wait()
        return lambda values: inputs[0].shape[0] + len(values["embedding"])

    def compile_(width):
        features = [TensorSpec("embedding", "float", (width,))]
        with (
            logging_to(tmp_path / f"{width}.log"),
            Advisor(features, TensorSpec("d"), policy=factory) as advisor,
        ):
            for number in range(20):
                in_step.wait()
                advisor.decide({"embedding": [number] * width}, default=0)

    with ThreadPoolExecutor(len(widths)) as pool:
        list(pool.map(compile_, widths))
    for width in widths:
        assert [o.features for o in read_log(tmp_path / f"{width}.log")] == [
            {"embedding": (number,) * width, "d_default": 0, "d": 2 * width} for number in range(20)
        ]


def test_nothing_is_imported_until_it_is_needed():
    script = """
import sys, repro_passes, repro.cli.decisions
assert "repro.decisions" not in sys.modules
import repro_passes.advised_inline
assert not {"numpy", "onnx", "onnxruntime"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_forked_helper_that_leaves_the_block_leaves_the_log_alone(tmp_path):
    def work(_):
        with logging_to(tmp_path / "log"):
            if (pid := os.fork()) == 0:
                sys.exit()
            os.waitpid(pid, 0)
            decide("d", 1)
            os.closerange(3, 1024)
            decide("d", 2)

    with Child(work) as child:
        assert child.wait() == Returned(None)
    assert rewards(tmp_path / "log") == [("0", 0), ("0", 0)]
