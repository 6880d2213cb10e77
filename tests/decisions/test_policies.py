import json
import sys

import pytest
from onnx import TensorProto, helper

from decisions.support import asking, run_decisions, step
from repro.decisions import (
    Advisor,
    LogReplay,
    OnnxModel,
    PolicyProcess,
    TensorSpec,
    logging_to,
    read_log,
)
from repro.decisions.policy import PolicyError
from support.tools import is_running

pytestmark = pytest.mark.floors

FEATURES = [TensorSpec("size"), TensorSpec("embedding", "float", (3,))]
SITUATIONS = [{"size": 10, "embedding": [1, 5, 2]}, {"size": 4, "embedding": [0, 1, 8]}]


def run(policy, situations=SITUATIONS, features=FEATURES):
    with Advisor(features, TensorSpec("pick_decision"), policy=policy) as advisor:
        return [advisor.decide(situation, default=7) for situation in situations]


def output(logging_name, name, type_):
    spec = {"name": name, "type": type_, "port": 0, "shape": [1]}
    return {"logging_name": logging_name, "tensor_spec": spec}


OUTPUTS = [output("pick_decision", "best", "int64_t"), output("confidence", "peak", "float")]


def write_model(
    folder, outputs=OUTPUTS, name="embedding", type_=TensorProto.FLOAT, shape=(1, 3), best="best"
):
    graph = helper.make_graph(
        [
            helper.make_node("ArgMax", [name], [best], axis=1, keepdims=0),
            helper.make_node("ReduceMax", [name], ["peak"], axes=[1], keepdims=0),
        ],
        "largest",
        [helper.make_tensor_value_info(name, type_, shape)],
        [
            helper.make_tensor_value_info("peak", type_, [1]),
            helper.make_tensor_value_info(best, TensorProto.INT64, [1]),
        ],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    if outputs is not None:
        (folder / "output_spec.json").write_text(json.dumps(outputs))
    return OnnxModel(folder)


def test_a_callable_sees_the_features_and_the_default():
    assert run(asking(lambda inputs: inputs["size"] + inputs["pick_default"])) == [17, 11]
    assert run(None) == [7, 7]


@pytest.mark.parametrize("shape", [(1, 3), ("batch", 3), ("batch", "width")])
def test_a_model_gets_only_its_inputs_and_its_extra_outputs_are_logged(tmp_path, shape):
    with logging_to(tmp_path / "log"):
        assert run(write_model(tmp_path, shape=shape)) == [1, 2]
    assert [*next(read_log(tmp_path / "log")).features.items()] == [
        ("size", 10),
        ("embedding", (1, 5, 2)),
        ("confidence", 5),
        ("pick_default", 7),
        ("pick_decision", 1),
    ]


def test_outputs_are_found_by_their_port_and_an_input_may_have_no_rank(tmp_path):
    best = output("pick_decision", "Call", "int64_t")
    best["tensor_spec"]["port"] = 1
    model = write_model(tmp_path, [best], shape=None, best="Call:1")
    assert run(model, features=[FEATURES[0], TensorSpec("embedding", "float", (1, 3))]) == [1, 2]


def test_a_replay_logs_the_extra_outputs_of_a_deleted_model(tmp_path):
    model = write_model(tmp_path)
    with logging_to(tmp_path / "live"), step() as lines:
        run(model)
    (tmp_path / "model.onnx").unlink()
    with logging_to(tmp_path / "replayed"), step(stored=lines):
        assert run(model) == [1, 2]
    assert (tmp_path / "replayed").read_bytes() == (tmp_path / "live").read_bytes()
    assert run(LogReplay(tmp_path / "live")) == [1, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "depth"}, "wants the input 'depth', but the features are size, embedding"),
        ({"type_": TensorProto.DOUBLE}, r"wants a tensor\(double\)"),
        ({"shape": (1, 4)}, r"shape \[1, 4\] for the feature embedding: float\[3\]"),
        ({"outputs": None}, "has no output named 'pick_decision'"),
        ({"outputs": []}, "a list that is not empty"),
        ({"outputs": OUTPUTS[::-1]}, "its first entry is 'confidence', not 'pick_decision'"),
        ({"outputs": [OUTPUTS[0], {}]}, "each entry needs"),
        ({"outputs": [OUTPUTS[0], output("c", "peak", "double")]}, "is not one of int64_t"),
        ({"outputs": [OUTPUTS[0], output("c", "nope", "float")]}, "no output named 'nope'"),
        ({"outputs": [OUTPUTS[0], output("size", "peak", "float")]}, "two features are named"),
    ],
)
def test_a_model_that_does_not_fit_is_refused_before_any_decision(tmp_path, options, message):
    with pytest.raises(PolicyError, match=message):
        run(write_model(tmp_path, **options), situations=[])


def test_a_file_that_is_no_model(tmp_path):
    (tmp_path / "model.onnx").write_text("hello")
    with pytest.raises(PolicyError, match="is not a usable ONNX model"):
        run(OnnxModel(tmp_path / "model.onnx"))


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(PolicyError, match=r"pip install 'xdsl-repro\[onnx\]'"):
        run(write_model(tmp_path))


@pytest.mark.slow
def test_the_mock_model_is_deterministic_and_takes_the_first_allowed_index(tmp_path, mock_models):
    made = run_decisions("mock-model", "unroll", "-o", tmp_path / "new")
    model = tmp_path / "new" / "model.onnx"
    assert (made.returncode, made.stdout) == (0, f"{model}\n")
    assert model.read_bytes() == mock_models["unroll"].read_bytes()
    features, decision = [TensorSpec("mask", shape=(4,))], TensorSpec("unroll_decision")
    with Advisor(features, decision, policy=OnnxModel(model), mask="mask") as advisor:
        assert advisor.decide({"mask": [0, 0, 1, 1]}, default=3) == 2


def test_a_log_is_replayed_in_turn_and_checked(tmp_path):
    log = tmp_path / "log"
    with logging_to(log):
        run(asking(lambda inputs: inputs["size"]))
    replay = LogReplay(log)
    assert run(replay, SITUATIONS[:1]) + run(replay, SITUATIONS[1:]) == [10, 4]
    with pytest.raises(PolicyError, match=r"holds 2 decision\(s\), and this run asks for more"):
        run(replay)
    with pytest.raises(PolicyError, match=r"decision 1 .*: feature 'size' was 4 and is now 10"):
        run(LogReplay(log), SITUATIONS[:1] * 2)
    with pytest.raises(PolicyError, match=r"other features: .*embedding: float\[4\]"):
        run(LogReplay(log), [], [FEATURES[0], TensorSpec("embedding", "float", (4,))])


OPEN_IN = 'replies = open(sys.argv[-1] + ".in", "wb", buffering=0)\n'
OPEN_OUT = 'questions = open(sys.argv[-1] + ".out", "rb")\n'
SERVE = """
header = json.loads(questions.readline())
assert header["advice"]["name"] == "pick_decision"
while line := questions.readline():
    if "observation" in json.loads(line):
        size, _, _, _, default = struct.unpack("<q3fq", questions.read(29)[:-1])
        replies.write(struct.pack("<q", size + default))
"""


def program(body, *args):
    return PolicyProcess([sys.executable, "-c", "import json, os, struct, sys\n" + body, *args])


@pytest.mark.parametrize("opening", [OPEN_IN + OPEN_OUT, OPEN_OUT + OPEN_IN])
def test_an_outside_process_advises_and_may_finish(tmp_path, opening):
    farewell = 'open(sys.argv[1], "w").write(str(os.getpid()))'
    assert run(program(opening + SERVE + farewell, tmp_path / "pid")) == [17, 11]
    assert not is_running((tmp_path / "pid").read_text())


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (PolicyProcess(["/no/such/program"]), "cannot run /no/such/program"),
        (program("sys.exit(3)"), "ended with status 3 without opening its pipes"),
        (program(OPEN_IN + OPEN_OUT), "ended with status 0 without answering"),
        (
            program(OPEN_IN + OPEN_OUT + 'replies.write(b"half"); os.kill(os.getpid(), 9)'),
            "ended with status -9 without answering",
        ),
    ],
)
def test_an_outside_process_that_fails_is_an_error_and_no_hang(policy, message):
    with pytest.raises(PolicyError, match=message):
        run(policy)
