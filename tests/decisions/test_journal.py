"""Advisors under a pass manager: recording, exact replay, and replay during a reduction."""

import math
import traceback

import pytest

from decisions.support import asking, step
from repro.decisions import Advisor, LogReplay, OnnxModel, PolicyProcess, TensorSpec, logging_to
from repro.decisions.policy import DivergenceError, PolicyError
from repro.errors import ReproError, UntrustedError

FEATURES = [TensorSpec("size", "double"), TensorSpec("mask", shape=(3,))]
CHOICE = TensorSpec("choice")
ANY = (1, 1, 1)

# Lines of today's format, which every later release must read.
STORED = [
    '["advisor",[{"name":"size","type":"double","port":0,"shape":[1]},'
    '{"name":"mask","type":"int64_t","port":0,"shape":[3]}],'
    '{"name":"choice","type":"int64_t","port":0,"shape":[1]},[]]',
    '["decision",0,"f",[10.0,[1,1,1]],0,2,[]]',
    '["decision",0,"caf\\u00e9\\n",[NaN,[1,1,0]],0,1,[]]',
]
ASKED = [("f", 10, ANY), ("caf\u00e9\n", math.nan, (1, 1, 0))]


def never_called(inputs, decision):
    pytest.fail("a replay called the policy factory")


def run(questions, policy=never_called, features=FEATURES):
    with Advisor(features, CHOICE, policy=policy, mask="mask") as advisor:
        return [
            advisor.decide({"size": size, "mask": mask}, default=0, site=site)
            for site, size, mask in questions
        ]


def answering(*advice):
    remaining = iter(advice)
    return asking(lambda inputs: next(remaining))


def record(questions, *advice):
    with step() as lines:
        run(questions, answering(*advice))
    return lines


def test_the_stored_format():
    assert record(ASKED, 2, 1) == STORED


@pytest.mark.parametrize("lenient", [False, True])
def test_a_replay_needs_no_policy_or_trust_and_records_and_logs_the_same(tmp_path, lenient):
    with logging_to(tmp_path / "live"):
        run(ASKED, answering(2, 1))
    with logging_to(tmp_path / "again"), step(stored=STORED, trusted=False, lenient=lenient) as new:
        assert run(ASKED) == [2, 1]
    assert new == STORED
    assert (tmp_path / "again").read_bytes() == (tmp_path / "live").read_bytes()


def test_advisors_of_one_step_take_turns_or_interleave():
    def pass_(policy):
        with Advisor([], TensorSpec("other"), policy=policy) as other:
            taken = run(ASKED[:1], policy) + run([], policy)
            taken.append(other.decide({}, default=0))
            return taken + run(ASKED[1:], policy)

    with step() as lines:
        assert pass_(answering(2, 7, 1)) == [2, 7, 1]
    assert sum(line.startswith('["advisor"') for line in lines) == 2
    with step(stored=lines):
        assert pass_(never_called) == [2, 7, 1]


@pytest.mark.parametrize(
    ("questions", "message"),
    [
        ([("f", 11, (1, 0, 1))], r"decision 0 \(f\): feature 'size' was 10.0 and is now 11.0"),
        ([ASKED[0], ("g", math.nan, ANY)], r"decision 1 \(g\): feature 'mask'\[2\] was 0 and is"),
        ([*ASKED, ASKED[0]], "ran out of stored decisions at decision 2"),
    ],
)
def test_divergence_names_the_first_decision_and_feature(questions, message):
    with step(stored=STORED), pytest.raises(DivergenceError, match=message):
        run(questions)


def test_a_changed_feature_list_is_divergence():
    message = r"has 'size: double\[1\]' where this run has 'size: int64_t\[1\]'"
    with step(stored=STORED), pytest.raises(DivergenceError, match=message):
        run(ASKED, features=[TensorSpec("size"), FEATURES[1]])


def broken_factory(inputs, decision):
    raise OSError("no licence")


@pytest.mark.parametrize("lenient", [False, True])
@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (asking(lambda inputs: 2), r"chose 2 for 'choice' .* the mask allows only \[0, 1\]"),
        (asking(lambda inputs: -1), "chose -1"),
        (asking(lambda inputs: 3), "chose 3"),
        (asking(lambda inputs: "yes"), "answer cannot be used: 'yes' does not fit"),
        (asking(lambda inputs: 1 // 0), "the policy raised ZeroDivisionError"),
        (broken_factory, "the policy raised OSError: no licence"),
    ],
)
def test_a_policys_failure_replays_without_it(policy, message, lenient):
    def failure(policy, **options):
        with step(**options) as lines, pytest.raises(PolicyError, match=message) as caught:
            run(ASKED, policy)
        frames = [(frame.name, frame.lineno) for frame in traceback.extract_tb(caught.tb)]
        return lines, str(caught.value), caught.value.__cause__, frames

    live = failure(policy)
    assert failure(never_called, stored=live[0], lenient=lenient) == live


def test_the_policys_own_exception_is_in_the_traceback():
    with pytest.raises(PolicyError) as caught:
        run(ASKED, asking(lambda inputs: 1 // 0))
    assert "in <lambda>" in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    "line",
    [
        "",
        "{}",
        "[" * 100_000,
        '["future",0]',
        '["advisor",[],{"name":"d","type":"int64_t","shape":[99999999999]},[]]',
        '["decision",1,"f",[10.0,[1,1,1]],0,2,[]]',
        '["decision",-1,"f",[10.0,[1,1,1]],0,2,[]]',
        '["decision",false,"f",[10.0,[1,1,1]],0,2,[]]',
        '["decision",0,"f",[10.0],0,2,[]]',
        '["decision",0,"f",[10.0,[1,1]],0,2,[]]',
        '["decision",0,"f",[10.0,[1,1,1]],0,2.5,[]]',
        '["decision",0,"f",[10.0,[1,1,1]],0,true,[]]',
        '["decision",0,"f",[10.0,[1,1,1]],0,2,[1]]',
        '["decision",0,"f",[1' + "0" * 400 + ",[1,1,1]],0,2,[]]",
        '["no-policy",0,5]',
    ],
    ids=lambda line: line[:50],
)
def test_a_malformed_line_is_refused(line):
    with step(stored=[STORED[0], line]), pytest.raises(ReproError, match=r"line 2 .* is malformed"):
        run([])


def test_a_stored_message_sends_no_terminal_escapes():
    with step(stored=[STORED[0], r'["no-policy",0,"\u001b[2J"]']), pytest.raises(PolicyError) as e:
        run([])
    assert str(e.value) == r"\x1b[2J"


def test_only_the_heuristic_runs_without_trust(tmp_path):
    for policy, action in [
        (OnnxModel("m.onnx"), "open the model 'm.onnx'"),
        (LogReplay("old.log"), "open the decision log 'old.log'"),
        (PolicyProcess(["touch", tmp_path / "ran"]), "run 'touch "),
        (never_called, "start a policy"),
    ]:
        with step(trusted=False) as lines, pytest.raises(UntrustedError, match=action):
            run(ASKED, policy)
        assert lines == []
    assert not (tmp_path / "ran").exists()
    with step(trusted=False):
        assert run(ASKED, None) == [0, 0]


@pytest.mark.parametrize(
    ("questions", "expected"),
    [
        pytest.param([("f", 5, ANY)] * 3, [1, 0, 1], id="equal features go in order"),
        pytest.param([("f", 100, ANY)], [2], id="earlier sites are gone"),
        pytest.param([("f", 60, ANY)], [2], id="the nearest"),
        pytest.param([("g", 5, ANY)], [2], id="its own site, though another is equal"),
        pytest.param([("renamed", 800, ANY)], [2], id="an unknown site"),
        pytest.param([("f", 100, (1, 1, 0))], [1], id="the nearest that is legal"),
        pytest.param([("g", 900, (1, 0, 0))], [0], id="none is legal"),
    ],
)
def test_a_reduction_gets_the_most_plausible_decision(questions, expected):
    recorded = [("f", 5, ANY), ("f", 5, ANY), ("f", 100, ANY), ("g", 900, ANY)]
    with step(stored=record(recorded, 1, 0, 2, 2), lenient=True) as lines:
        assert run(questions) == expected
    with step(stored=lines):
        assert run(questions) == expected


def test_a_reduction_with_nothing_stored_takes_defaults():
    with step(stored=[], lenient=True):
        assert run(ASKED) == [0, 0]


def test_a_pass_authors_mistakes_are_named():
    with pytest.raises(ReproError, match="the mask 'nope' is not among the features"):
        Advisor(FEATURES, CHOICE, mask="nope")
    with pytest.raises(ReproError, match="a masked decision is a single integer"):
        Advisor(FEATURES, TensorSpec("d", "float"), mask="mask")
    with pytest.raises(ReproError, match="two features are named 'size'"):
        Advisor(FEATURES, TensorSpec("size"))
    with pytest.raises(ReproError, match="the mask forbids 0, the default"):
        run([("f", 1, (0, 1, 1))], None)
