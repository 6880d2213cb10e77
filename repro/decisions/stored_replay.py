"""Answer a step's questions from its stored decisions: exactly, or as nearly as can be."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from repro.decisions.policy import DivergenceError, at_site, spec_difference, value_difference
from repro.decisions.stored_lines import Answer, LineWriter, NoPolicy, Question, Topic, parse_lines
from repro.decisions.tensors import TensorSpec, Value, elements
from repro.pipeline.journal import Journal, current_journal

IsLegal = Callable[[Question, Value], bool]


class StrictReplay:
    """The same questions must come in the same order."""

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
        """How the policy failed to start at this point of the recording, if it did."""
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
    """Parts of the IR are gone, so each question gets the answer to the most similar one.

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
            # In a tie between guesses, a departure from the default is the likelier culprit.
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


class _StepDecisions:
    """What all the advisors of one step share, as its pass may build one for each function."""

    def __init__(self, journal: Journal) -> None:
        self.writer = LineWriter(journal.write)
        self.replay: StrictReplay | None = None
        if journal.stored is not None:
            self.replay = (LenientReplay if journal.lenient else StrictReplay)(journal.stored)


_by_journal: WeakKeyDictionary[Journal, _StepDecisions] = WeakKeyDictionary()


class StoredDecisions:
    """Where one advisor finds stored answers, if it does, and the steps that keep its own."""

    def __init__(self, topic: Topic) -> None:
        self._topic = topic
        self._writers: list[LineWriter] = []
        self.replay: StrictReplay | None = None
        journal = innermost = current_journal.get()
        self.trusted = journal is None or journal.trusted
        # A step that replays its own decisions will do so again, so outer files need no copy.
        while journal is not None and self.replay is None:
            if journal not in _by_journal:
                _by_journal[journal] = _StepDecisions(journal)
            step = _by_journal[journal]
            self._writers.append(step.writer)
            # Files of format version 1 lack the decisions of inner runs: those are taken anew.
            if step.replay and (
                journal is innermost or journal.lenient or step.replay.knows(topic)
            ):
                self.replay = step.replay
            journal = journal.outer

    def describe_advisor(self, outputs: tuple[TensorSpec, ...]) -> None:
        for writer in self._writers:
            writer.advisor(self._topic, outputs)

    def add_answer(self, answer: Answer, outputs: tuple[TensorSpec, ...]) -> None:
        for writer in self._writers:
            writer.answer(writer.advisor(self._topic, outputs), answer)

    def add_no_policy(self, failure: NoPolicy) -> None:
        for writer in self._writers:
            writer.no_policy(failure)
