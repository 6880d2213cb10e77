import io
import json
import math
import signal
import struct
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decisions.support import read_strictly, run_decisions
from repro.decisions import TensorSpec, read_log
from repro.decisions.tensors import normalize, pack
from repro.decisions.training_log import LogReader, LogWriter, TruncatedLogError
from repro.errors import ReproError

SAMPLE = Path(__file__).with_name("sample.log")
REWARD = TensorSpec("reward", "float")
X = TensorSpec("x")
INTEGER_TYPES = [f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = {"float": "float32", "double": "float64"} | {name: name[:-2] for name in INTEGER_TYPES}
quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def read(data):
    return list(LogReader(io.BytesIO(data), "the log"))


@pytest.mark.parametrize("type_", DTYPES)
def test_each_type_has_numpys_bytes_at_its_extremes(type_):
    info = (numpy.iinfo if "int" in type_ else numpy.finfo)(DTYPES[type_])
    array = numpy.array([[info.min, 10, 0], [1, 2, info.max]], DTYPES[type_])
    stream = io.BytesIO()
    LogWriter(stream, [TensorSpec("t", type_, (2, 3))]).observe({"t": array})
    assert stream.getvalue().endswith(b'{"observation":0}\n' + array.tobytes() + b"\n")
    assert read(stream.getvalue())[0].features == {"t": tuple(array.ravel().tolist())}


@pytest.mark.parametrize(
    ("spec", "value", "message"),
    [
        (TensorSpec("m", shape=(2, 3)), [1, 2], r"shape \[2\] does not fit m: int64_t\[2, 3\]"),
        (TensorSpec("m", shape=(2, 3)), [[1, 2]] * 3, r"shape \[3, 2\] does not fit"),
        (TensorSpec("m", shape=(2, 2)), [[1], [2, 3, 4]], "different lengths"),
        (TensorSpec("m", shape=(2,)), 1, r"shape \[\] does not fit"),
        (TensorSpec("n", "uint8_t"), 256, "256 does not fit n: uint8_t"),
        (TensorSpec("n", "float"), 1e300, "does not fit"),
        (X, 1.5, "1.5 does not fit"),
        (X, "1", "'1' does not fit"),
        (X, None, "None does not fit"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(spec, value, message):
    with pytest.raises(ReproError, match=message):
        pack(spec, value)


def test_a_value_is_rounded_as_its_log_would_round_it():
    assert normalize(TensorSpec("f", "float"), 0.1) == float(numpy.float32(0.1)) != 0.1


def test_rewards_and_contexts(tmp_path):
    with (tmp_path / "log").open("wb") as stream:
        writer = LogWriter(stream, [X], score=REWARD)
        for context, count, reward in [("f", 3, 7.0), ("none", 0, 9.0), ("g", 1, 1), ("f", 1, 2)]:
            for _ in range(count):
                writer.observe({"x": 10}, context)
            writer.reward(reward)
        writer.observe({"x": 10}, "f")
        writer.finish()
    expected = [("f", 0, 0), ("f", 1, 0), ("f", 2, 7), ("g", 0, 1), ("f", 3, 2), ("f", 4, 0)]
    assert [(c, n, r) for c, n, _, r in read_strictly(tmp_path / "log")] == expected
    assert [(o.context, o.number, o.reward) for o in read_log(tmp_path / "log")] == expected


def test_misuse_is_an_error_and_leaves_the_log_whole():
    stream = io.BytesIO()
    writer = LogWriter(stream, [X], score=REWARD)
    writer.observe({"x": 1}, "f")
    for misuse, message in [
        (lambda: writer.observe({"x": [1, 2]}), "does not fit x"),
        (lambda: writer.observe({}), "no value was given for the feature 'x'"),
        (lambda: writer.observe({"x": 1, "y": 2}), "'y' is not among the features"),
        (lambda: writer.reward("much"), "does not fit reward"),
        (lambda: LogWriter(io.BytesIO(), [X, X]), "two features are named 'x'"),
    ]:
        with pytest.raises(ReproError, match=message):
            misuse()
    writer.reward(5)
    assert [(o.features, o.reward) for o in read(stream.getvalue())] == [({"x": 1}, 5)]


def test_the_sample_log_stays_readable():
    assert [(o.context, o.number, o.features, o.reward) for o in read_log(SAMPLE)] == [
        ("0", 0, {"size": 10, "embedding": (0.5, -2.0), "go_default": 0, "go_decision": 1}, 0),
        ("0", 1, {"size": -3, "embedding": (0.0, math.inf), "go_default": 1, "go_decision": 1}, 42),
        ("1", 0, {"size": 7, "embedding": (1.0, 1.5), "go_default": 1, "go_decision": 0}, 0),
    ]


def test_a_cut_at_any_byte_yields_each_finished_observation():
    data = SAMPLE.read_bytes()
    whole = read(data)
    ends = [index for index in range(len(data)) if data.startswith(b'{"outcome"', index)]
    records = (b'{"context"', b'{"observation"')
    for length in range(1, len(data)):
        seen, cut = [], False
        try:
            seen.extend(LogReader(io.BytesIO(data[:length]), "the log"))
        except TruncatedLogError:
            cut = True
        finished = sum(end <= length for end in ends)
        assert [o.features for o in seen] == [o.features for o in whole[:finished]]
        assert cut != data.startswith(records, length)


def test_sigkill_loses_no_finished_observation(tmp_path):
    script = """
import os, signal, sys
from repro.decisions import Advisor, TensorSpec, logging_to
with logging_to(sys.argv[1]), Advisor([TensorSpec("x")], TensorSpec("d")) as advisor:
    for x in range(50):
        advisor.decide({"x": x}, default=1)
    os.kill(os.getpid(), signal.SIGKILL)
"""
    log = tmp_path / "log"
    assert subprocess.run([sys.executable, "-c", script, log]).returncode == -signal.SIGKILL
    shown = run_decisions("show", log, "--json")
    assert [json.loads(x)["features"]["x"] for x in shown.stdout.splitlines()[1:]] == [*range(50)]
    assert shown.returncode == 1
    assert "is cut short after 50 observation(s)" in shown.stderr


def test_writing_and_reading_take_constant_memory(tmp_path):
    values = {"t": [1] * 100}
    tracemalloc.start()
    try:
        with (tmp_path / "log").open("wb") as stream:
            writer = LogWriter(stream, [TensorSpec("t", shape=(100,))], score=REWARD)
            for _ in range(2000):
                writer.observe(values)
            writer.reward(1)
        assert sum(o.reward for o in read_log(tmp_path / "log")) == 1
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < (tmp_path / "log").stat().st_size / 10


def header(*shapes, **others):
    specs = [{"name": f"t{n}", "type": "int64_t", "shape": s} for n, s in enumerate(shapes)]
    return json.dumps({"features": specs, **others}).encode() + b"\n"


ONE = b'{"observation":0}\n' + bytes(8) + b"\n"
SCORE = {"name": "reward", "type": "float", "shape": [1]}
MALFORMED = [
    (header([10**9, 10**9]), "larger than the limit"),
    (header([10**30, 0]), "larger than the limit"),
    (header([2**21], [2**21]), "one observation is larger than the limit"),
    (header([1], score={**SCORE, "shape": [2**40]}), "larger than the limit"),
    (header([-1]), "negative"),
    (header([1.0]), "whole numbers"),
    (header([1] * 33), "at most 32"),
    (header([1], score=None), "a tensor spec needs"),
    (header([1], score={**SCORE, "type": "bool"}), "has the type 'bool'"),
    (b"{}\n", 'no list of "features"'),
    (b"define void @f()", "not a decision log"),
    (b'{"a":' * 100_000 + b"\n", "expected a JSON object"),
    (b"{" * (5 << 20), "longer than the limit"),
    (header([1]) + b"\n", "expected a JSON object"),
    (header([1]) + ONE + header([1]), "after 1 observation.*expected a context"),
    (header([1]) + ONE[:-1] + b"\r\n", "not of the size"),
    (header([1], score=SCORE) + ONE + ONE, "expected the outcome of observation 0"),
]


@pytest.mark.parametrize(("data", "message"), MALFORMED, ids=[text for _, text in MALFORMED])
def test_a_malformed_log_is_refused(data, message):
    with pytest.raises(ReproError, match=message):
        read(data)


def test_what_other_writers_may_vary_is_accepted():
    data = header([], [0], note="ours") + b'{"observation": 5, "at": 1}\n' + struct.pack("<q", 10)
    (observation,) = read(data + '\n{"context":"\u00e9"}\n'.encode())
    assert (observation.number, observation.features) == (5, {"t0": 10, "t1": ()})
    assert read(b"") == []


@quick
@given(st.integers(0, SAMPLE.stat().st_size - 1), st.binary(max_size=3))
def test_damage_is_a_clear_error_or_leaves_the_records_in_place(position, noise):
    data = SAMPLE.read_bytes()
    try:
        observations = read(data[:position] + noise + data[position + 1 :])
    except ReproError:
        return
    assert len(observations) == 3


def test_show():
    text = run_decisions("show", SAMPLE).stdout.splitlines()
    assert text[1] == "feature embedding: float[2]"
    assert text[5:8] == [
        'context "0"',
        "  0: size=10 embedding=[0.5,-2] go_default=0 go_decision=1 -> 0",
        "  1: size=-3 embedding=[0,inf] go_default=1 go_decision=1 -> 42",
    ]
    lines = run_decisions("show", SAMPLE, "--json").stdout.splitlines()
    assert json.loads(lines[0]) == json.loads(SAMPLE.read_bytes().splitlines()[0])
    assert json.loads(lines[2])["features"]["embedding"] == [0, "inf"]


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_show_sends_no_terminal_escapes(tmp_path, flags):
    name = "\x1b[2J\x9b\x7f\ud800"
    with (tmp_path / "log").open("wb") as stream:
        writer = LogWriter(stream, [TensorSpec(name)])
        writer.observe({name: 1}, name)
        stream.write(b"\x1b[2J\n")
    shown = run_decisions("show", tmp_path / "log", *flags)
    assert "[2J" in shown.stdout
    assert "[2J" in shown.stderr
    assert (shown.stdout + shown.stderr).replace("\n", "").isprintable()


def test_reading_a_log_loads_neither_xdsl_nor_numpy():
    script = (
        "import sys; from repro.decisions import read_log; assert list(read_log(sys.argv[1])); "
        "print(sorted({'xdsl', 'numpy', 'onnx', 'onnxruntime'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, SAMPLE], text=True) == "[]\n"
