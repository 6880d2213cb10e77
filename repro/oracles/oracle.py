"""The one protocol by which replay, reduce and bisect ask whether it still happens."""

from collections.abc import Callable, Iterator

from xdsl.dialects.builtin import ModuleOp

from repro.backends.backend import Backend
from repro.backends.trial import Outcome, parse_limit, run_trial
from repro.failure.model import cause_of
from repro.pipeline.model import Pipeline
from repro.reproducer.model import ReproducerFile
from repro.system.child import Send


class Oracle:
    """`try_module`, `try_file` and `fault_in` run in a child; `holds` judges what came back."""

    is_timed = False
    """Two children at once would disturb each other."""
    runs_pipeline = True
    """Whether `try_module` has the backend run the passes, and so verify the IR."""
    stand_ins: tuple[str, ...] = ("casts",)
    """What a reduction puts for a deleted value, in the order to try: see `reduce/runnable.py`."""
    is_users_test = False
    can_be_pickled = True

    def try_module(
        self, backend: Backend, module: ModuleOp, pipeline: Pipeline, verify_each: bool, send: Send
    ) -> Outcome:
        """On IR that is being reduced."""
        return Outcome(backend.run(module, pipeline, verify_each, send))

    def try_file(
        self, backend: Backend, file: ReproducerFile, pipeline: Pipeline, send: Send
    ) -> Outcome:
        return Outcome(backend.replay(file, pipeline, send))

    def fault_in(self, backend: Backend, module: ModuleOp) -> str | None:
        """For bisection: how it shows in the IR as that stands, if it shows there already."""
        return None

    def calibrate(self, file: ReproducerFile, try_input: Callable[[], Outcome]) -> Outcome:
        """Before a reduction: try the input and return that, or raise to say why it won't do."""
        return try_input()

    def accept(self, outcome: Outcome) -> None:
        """During a reduction: this is the outcome of the best case so far."""

    def simpler(self) -> Iterator["Oracle"]:
        """Oracles that look for the same fault with a simpler input to the program."""
        return iter(())

    def holds(self, outcome: Outcome) -> bool:
        return outcome.failure is not None

    def holds_safely(self, outcome: Outcome) -> bool:
        """With enough to spare that it will hold again."""
        return self.holds(outcome)

    def holds_for_plain_ir(self, outcome: Outcome) -> bool:
        """For a test with a RUN line, which has lost all that the trailer held."""
        return self.holds(outcome)

    def describe(self, outcome: Outcome) -> str:
        if outcome.problem is not None:
            return str(outcome.problem)
        return f"it failed with {cause_of(outcome.failure)}" if outcome.failure else "it succeeded"

    def try_in_child(
        self, backend: Backend, file: ReproducerFile, timeout: float, *, is_asked: bool = False
    ) -> Outcome:
        """`is_asked` if the user set `timeout`. Raises `ReproError` if the file cannot be run."""
        pipeline = backend.prepare(file)

        def work(send: Send) -> Outcome:
            send(parse_limit(timeout if is_asked else None, timeout))
            return self.try_file(backend, file, pipeline, send)

        return run_trial(work, timeout).checked()
