"""A step's decisions as the lines that a reproducer stores. Every later release must read them.

Each line is a JSON array in ASCII. Advisors are numbered from 0 in the order of their lines.

    ["advisor", [feature spec, ...], decision spec, [extra output spec, ...]]
    ["decision", advisor, site, [feature, ...], default, advice, [extra output, ...]]
    ["policy-failed", advisor, site, [feature, ...], default, message]
    ["no-policy", advisor, message]
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from repro.decisions.tensors import (
    Layout,
    TensorSpec,
    Value,
    normalize,
    spec_from_json,
    spec_to_json,
)
from repro.display import one_line
from repro.errors import ReproError


@dataclass(frozen=True)
class Topic:
    """What an advisor asks about."""

    features: tuple[TensorSpec, ...]
    decision: TensorSpec


@dataclass(frozen=True)
class Question:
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
    """The policy factory raised."""

    topic: Topic
    error: str


Description = tuple[Topic, tuple[TensorSpec, ...]]
"""An advisor's topic and its extra outputs."""


class LineWriter:
    """Describes an advisor once, though a step may build it again for each function."""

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

    def answer(self, advisor: int, answer: Answer) -> None:
        question = answer.question
        asked = advisor, question.site, list(question.features.values()), question.default
        if answer.error is None:
            self._write("decision", *asked, answer.advice, [value for _, value in answer.outputs])
        else:
            self._write("policy-failed", *asked, answer.error)

    def _write(self, *fields: object) -> None:
        self._record(json.dumps(fields, separators=(",", ":"), default=spec_to_json))


def parse_lines(lines: Sequence[str]) -> tuple[list[Description], list[Answer | NoPolicy]]:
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
    specs = Layout(map(spec_from_json, [*features, decision, *outputs])).specs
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
