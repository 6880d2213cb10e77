"""Tie an advisor to the steps that it works within: the running one, and those of outer runs."""

from weakref import WeakKeyDictionary

from repro.decisions.stored.lines import Answer, LineWriter, NoPolicy, Topic
from repro.decisions.stored.replay import LenientReplay, StrictReplay
from repro.decisions.tensors import TensorSpec
from repro.pipeline.journal import Journal, current_journal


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
