"""The one object that a model-guided pass talks to.

The pass describes a situation and says what it would do by itself. The advisor gets the decision
from the policy or from the reproducer being replayed, records it, checks it and logs it.
"""

from collections.abc import Iterable, Mapping
from typing import Self

from repro.decisions.policy import (
    PolicyError,
    PolicyFactory,
    RichPolicy,
    check_mask,
    enrich,
    mask_allows,
)
from repro.decisions.stored import Answer, NoPolicy, Question, StrictReplay, Topic, join_steps
from repro.decisions.tensors import Layout, TensorSpec, Value, is_scalar, normalize, zeros
from repro.decisions.training_log import observer
from repro.display import one_line
from repro.errors import ReproError, UntrustedError
from repro.pipeline.model import current_journal


class Advisor:
    """Takes one kind of decision. Build it in `apply`, in a `with` statement.

    `policy` is called once, with the specs of the inputs and of the decision, unless this run is a
    replay. The inputs are the features and then the default. With no policy, the default is taken.
    `mask` names a feature whose elements say which indices the decision may be.
    """

    def __init__(
        self,
        features: Iterable[TensorSpec],
        decision: TensorSpec,
        *,
        policy: PolicyFactory | None = None,
        mask: str | None = None,
    ) -> None:
        self._features = Layout(features)
        self._topic = Topic(self._features.specs, decision)
        default_name = decision.name.removesuffix("_decision") + "_default"
        self._default = TensorSpec(default_name, decision.type, decision.shape)
        self._mask = mask
        self._check_specs()
        self._writers, self._replay = join_steps(self._topic)
        self._policy: RichPolicy | None = None
        self._outputs: tuple[TensorSpec, ...] = ()
        try:
            self._start(policy)
            for writer in self._writers:
                writer.advisor(self._topic, self._outputs)
            self._log = observer(self._logged_specs())
        except BaseException:
            self.close()
            raise

    def decide(self, features: Mapping[str, object], *, default: object, site: str = "") -> Value:
        """The decision for this situation.

        `site` names the place, such as a function. It appears in errors, and it lets a reduction
        tell which recorded decision was whose.
        """
        decision = self._topic.decision
        values = self._features.unpack(self._features.pack(features))
        question = Question(self._topic, site, values, normalize(self._default, default))
        if not self._is_legal(question, question.default):
            raise ReproError(f"the mask forbids {default}, the default for {decision.name!r}")
        original = None
        if self._replay is not None:
            answer = self._recall(self._replay, question)
        else:
            try:
                answer = self._ask(question)
            except Exception as error:
                answer, original = Answer(question, error=_explain(error)), error
        for writer in self._writers:
            writer.answer(answer, self._outputs)
        # Raised from the same lines in a live run and in its replay, so that the two fail alike.
        if answer.error is not None:
            raise _failure(answer.error, original)
        if self._mask is not None:
            check_mask(values[self._mask], decision, answer.advice, site)
        outputs = {spec.name: value for spec, value in answer.outputs}
        self._log({**self._inputs(question), **outputs, decision.name: answer.advice})
        return answer.advice

    def close(self) -> None:
        """Release the policy; an outside process is ended."""
        if self._policy is not None:
            self._policy.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _check_specs(self) -> None:
        decision = self._topic.decision
        Layout([*self._topic.features, self._default, decision])  # Raises if two share a name.
        if self._mask is None:
            return
        if all(spec.name != self._mask for spec in self._topic.features):
            raise ReproError(f"the mask {self._mask!r} is not among the features")
        if not is_scalar(decision) or "int" not in decision.type:
            raise ReproError(f"a masked decision is a single integer, which {decision} is not")

    def _logged_specs(self) -> tuple[TensorSpec, ...]:
        specs = *self._topic.features, *self._outputs, self._default, self._topic.decision
        return Layout(specs).specs

    def _start(self, factory: PolicyFactory | None) -> None:
        """Start the policy. In a replay, only repeat a recorded failure to start it."""
        failure = original = None
        if self._replay is not None:
            failure = self._replay.start(self._topic)
            self._outputs = self._replay.outputs(self._topic)
        elif factory is not None:
            if (journal := current_journal.get()) is not None and not journal.trusted:
                # Any factory is refused: it may use an option that `model_option` let through.
                unknown = "it would start a policy, which may open a file or run a program"
                raise UntrustedError(getattr(factory, "_action", unknown))
            try:
                inputs = *self._topic.features, self._default
                self._policy = enrich(factory(inputs, self._topic.decision))
                self._outputs = self._policy.outputs
                self._logged_specs()  # Raises if an output has the name of a feature.
            except Exception as error:
                failure, original = NoPolicy(self._topic, _explain(error)), error
        if failure is not None:
            for writer in self._writers:
                writer.no_policy(failure)
            raise _failure(failure.error, original)

    def _inputs(self, question: Question) -> dict[str, Value]:
        return {**question.features, self._default.name: question.default}

    def _ask(self, question: Question) -> Answer:
        if self._policy is None:
            return Answer(question, question.default)
        advice, values = self._policy.advise(self._inputs(question))
        try:
            pairs = zip(self._outputs, values, strict=True)
            outputs = tuple((spec, normalize(spec, value)) for spec, value in pairs)
            return Answer(question, normalize(self._topic.decision, advice), outputs)
        except ReproError as error:
            raise ReproError(f"the policy's answer cannot be used: {error}") from None

    def _recall(self, replay: StrictReplay, question: Question) -> Answer:
        stored = replay.answer(question, self._is_legal)
        known = dict(stored.outputs)
        outputs = tuple((spec, known.get(spec, zeros(spec))) for spec in self._outputs)
        return Answer(question, stored.advice, outputs, stored.error)

    def _is_legal(self, question: Question, advice: Value) -> bool:
        return self._mask is None or mask_allows(question.features[self._mask], advice)


def _explain(error: Exception) -> str:
    prefix = "" if isinstance(error, ReproError) else f"the policy raised {type(error).__name__}: "
    return one_line(f"{prefix}{error}")


def _failure(message: str, original: Exception | None) -> PolicyError:
    failure = PolicyError(message)
    # Not `__cause__`: that is part of a failure's signature, and a replay has no original.
    failure.__context__ = original
    return failure
