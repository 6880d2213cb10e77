"""The decisions that a reproducer stores for a step: writing, reading and replaying them.

Each line is a JSON array in ASCII, which every later release must read. Advisors are numbered
from 0 in the order of their lines.

    ["advisor", [feature spec, ...], decision spec, [extra output spec, ...]]
    ["decision", advisor, site, [feature, ...], default, advice, [extra output, ...]]
    ["policy-failed", advisor, site, [feature, ...], default, message]
    ["no-policy", advisor, message]
"""

import json
import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from repro.decisions import tensors
from repro.decisions.policy import DivergenceError, at_site, spec_difference, value_difference
from repro.decisions.tensors import Layout, TensorSpec, Value, elements, normalize
from repro.display import one_line
from repro.errors import ReproError
from repro.pipeline.model import Journal, current_journal


@dataclass(frozen=True)
class Topic:
    """What an advisor asks about."""

    features: tuple[TensorSpec, ...]
    decision: TensorSpec


@dataclass(frozen=True)
class Question:
    """One situation that a pass asks about, and what the pass would do by itself."""

    topic: Topic
    site: str
    features: dict[str, Value]
    default: Value


@dataclass(frozen=True)
class Answer:
    """The advice and the extra outputs; or else why the policy gave none."""

    question: Question
    advice: Value = None
    outputs: tuple[tuple[TensorSpec, Value], ...] = ()
    error: str | None = None


@dataclass(frozen=True)
class NoPolicy:
    """A policy that could not be started, and why."""

    topic: Topic
    error: str


Description = tuple[Topic, tuple[TensorSpec, ...]]
"""An advisor's topic and its extra outputs."""


class LineWriter:
    """Writes the lines of one step. An advisor that is built again is described only once."""

    def __init__(self, record: Callable[[str], None]) -> None:
        self._record = record
        self._numbers: dict[Description, int] = {}

    def advisor(self, topic: Topic, outputs: tuple[TensorSpec, ...]) -> int:
        if (topic, outputs) not in self._numbers:
            self._numbers[topic, outputs] = len(self._numbers)
            self._write("advisor", topic.features, topic.decision, outputs)
        return self._numbers[topic, outputs]

    def no_policy(self, failure: NoPolicy) -> None:
        self._write("no-policy", self.advisor(failure.topic, ()), failure.error)

    def answer(self, answer: Answer, outputs: tuple[TensorSpec, ...]) -> None:
        question = answer.question
        advisor = self.advisor(question.topic, outputs)
        asked = advisor, question.site, list(question.features.values()), question.default
        if answer.error is None:
            self._write("decision", *asked, answer.advice, [value for _, value in answer.outputs])
        else:
            self._write("policy-failed", *asked, answer.error)

    def _write(self, *fields: object) -> None:
        self._record(json.dumps(fields, separators=(",", ":"), default=tensors.spec_to_json))


def parse_lines(lines: Sequence[str]) -> tuple[list[Description], list[Answer | NoPolicy]]:
    """The advisors that the lines describe, and what happened to them, in order."""
    advisors: list[Description] = []
    events: list[Answer | NoPolicy] = []
    for number, line in enumerate(lines, 1):
        try:
            match json.loads(line):
                case ["advisor", list(features), decision, list(outputs)]:
                    advisors.append(_description(features, decision, outputs))
                case [str(keyword), advisor, *fields] if type(advisor) is int:
                    if not 0 <= advisor < len(advisors):
                        raise ReproError(f"no earlier line describes advisor {advisor}")
                    events.append(_event(keyword, advisors[advisor], fields))
                case _:
                    raise ReproError("it is of no known form")
        except (ValueError, RecursionError) as error:
            raise ReproError(
                f"line {number} of the stored decisions is malformed: {one_line(str(error))}"
            ) from None
    return advisors, events


def _description(features: list[object], decision: object, outputs: list[object]) -> Description:
    specs = Layout(map(tensors.spec_from_json, [*features, decision, *outputs])).specs
    return Topic(specs[: len(features)], specs[len(features)]), specs[len(features) + 1 :]


def _event(keyword: str, advisor: Description, fields: list[object]) -> Answer | NoPolicy:
    topic, output_specs = advisor
    match keyword, fields:
        case "decision", [str(site), list(features), default, advice, list(outputs)]:
            return Answer(
                _question(topic, site, features, default),
                _value(topic.decision, advice),
                _values(output_specs, outputs),
            )
        case "policy-failed", [str(site), list(features), default, str(message)]:
            return Answer(_question(topic, site, features, default), error=one_line(message))
        case "no-policy", [str(message)]:
            return NoPolicy(topic, one_line(message))
    raise ReproError("it is of no known form")


def _question(topic: Topic, site: str, features: list[object], default: object) -> Question:
    named = {spec.name: value for spec, value in _values(topic.features, features)}
    return Question(topic, site, named, _value(topic.decision, default))


def _values(
    specs: Sequence[TensorSpec], values: Sequence[object]
) -> tuple[tuple[TensorSpec, Value], ...]:
    if len(values) != len(specs):
        raise ReproError(f"it has {len(values)} value(s) where its advisor has {len(specs)}")
    return tuple((spec, _value(spec, value)) for spec, value in zip(specs, values, strict=True))


def _value(spec: TensorSpec, value: object) -> Value:
    numbers = value if isinstance(value, list) else [value]
    if any(type(number) not in (int, float) for number in numbers):
        raise ReproError(f"{spec} must be a number or a flat list of numbers")
    return normalize(spec, value)


IsLegal = Callable[[Question, Value], bool]


class StrictReplay:
    """Gives the stored answers in order, and raises if a question differs from the recorded one."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._advisors, events = parse_lines(lines)
        self._events = deque(events)
        self._taken = 0

    def knows(self, topic: Topic) -> bool:
        return any(known == topic for known, _ in self._advisors)

    def outputs(self, topic: Topic) -> tuple[TensorSpec, ...]:
        """The extra outputs that the recorded policy had."""
        return next((outputs for known, outputs in self._advisors if known == topic), ())

    def start(self, topic: Topic) -> NoPolicy | None:
        """The stored failure to start this topic's policy, if that is the next event."""
        event = self._events[0] if self._events else None
        if isinstance(event, NoPolicy) and event.topic == topic:
            self._events.popleft()
            return event
        return None

    def answer(self, question: Question, is_legal: IsLegal) -> Answer:
        topic = question.topic
        where = f"decision {self._taken}{at_site(question.site)}"
        stored = self._events[0] if self._events else None
        if not isinstance(stored, Answer):
            raise DivergenceError(
                f"the replay ran out of stored decisions at {where}: "
                f"this step recorded {self._taken}"
            )
        recorded = stored.question
        difference = (
            spec_difference([recorded.topic.decision], [topic.decision])
            or spec_difference(recorded.topic.features, topic.features)
            or value_difference(recorded.features, question.features)
        )
        if difference:
            raise DivergenceError(f"the replay diverged at {where}: {difference}")
        self._events.popleft()
        self._taken += 1
        return stored


@dataclass(slots=True)
class _Candidate:
    answer: Answer
    position: list[float]
    used: bool = False


class LenientReplay(StrictReplay):
    """For reduced IR: answers each question as the most similar recorded one was answered.

    Decisions recorded at the same site are tried first, since a name outlasts shrinking better than
    a size does. Among them, equal features win in their recorded order, and then the nearest.
    """

    def __init__(self, lines: Sequence[str]) -> None:
        super().__init__(lines)
        self._failed_starts = [event for event in self._events if isinstance(event, NoPolicy)]
        self._by_topic: dict[Topic, list[_Candidate]] = {}
        self._by_site: dict[tuple[Topic, str], list[_Candidate]] = {}
        for event in self._events:
            if isinstance(event, Answer):
                question = event.question
                candidate = _Candidate(event, _position(question))
                self._by_topic.setdefault(question.topic, []).append(candidate)
                self._by_site.setdefault((question.topic, question.site), []).append(candidate)

    def start(self, topic: Topic) -> NoPolicy | None:
        for failure in self._failed_starts:
            if failure.topic == topic:
                self._failed_starts.remove(failure)
                return failure
        return None

    def answer(self, question: Question, is_legal: IsLegal) -> Answer:
        position = _position(question)

        def rank(candidate: _Candidate) -> tuple[float, bool, bool]:
            distance = math.dist(position, candidate.position)
            # Of equally near answers, prefer one that is not the default: it more likely caused
            # the bug.
            was_default = candidate.answer.advice == candidate.answer.question.default
            return distance, candidate.used, distance > 0 and was_default

        at_same_site = self._by_site.get((question.topic, question.site))
        for candidate in sorted(at_same_site or self._by_topic.get(question.topic, []), key=rank):
            stored = candidate.answer
            # A recorded failure stays eligible, or a policy's own fault could not be reduced.
            failed = stored.error is not None or not is_legal(stored.question, stored.advice)
            if failed or is_legal(question, stored.advice):
                candidate.used = True
                return stored
        return Answer(question, question.default)


def _position(question: Question) -> list[float]:
    """The features on a logarithmic scale, so that one large count does not drown the others."""
    return [
        0.0 if math.isnan(number) else max(-1e3, min(1e3, math.asinh(number)))
        for value in question.features.values()
        for number in elements(value)
    ]


# A pass may build an advisor for each function. All those of one step share its writer and replay.
_by_journal: WeakKeyDictionary[Journal, tuple[LineWriter, StrictReplay | None]]
_by_journal = WeakKeyDictionary()


def join_steps(topic: Topic) -> tuple[list[LineWriter], StrictReplay | None]:
    """For a new advisor: the steps that record its decisions, and the replay that answers it.

    Steps nest when a pass runs a pipeline. Those outside a step that replays need no record.
    """
    writers: list[LineWriter] = []
    journal = innermost = current_journal.get()
    while journal is not None:
        if journal not in _by_journal:
            kind = LenientReplay if journal.lenient else StrictReplay
            stored = None if journal.stored is None else kind(journal.stored)
            _by_journal[journal] = LineWriter(journal.write), stored
        writer, replay = _by_journal[journal]
        writers.append(writer)
        # Files of format version 1 lack the decisions of inner runs: those are taken anew.
        if replay and (journal is innermost or journal.lenient or replay.knows(topic)):
            return writers, replay
        journal = journal.outer
    return writers, None
