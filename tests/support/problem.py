"""A `Problem` that runs no pipeline, on which one reduction can be tested alone."""

import os

from repro.ir.dominance import count_undominated_uses
from repro.pipeline.binding import as_pipeline
from repro.reduce.order import Measurer, pipeline_key
from repro.reduce.problem import Problem
from support.tools import parse

EMPTY = "builtin.module {}"


class FakeProblem(Problem):
    """A case is interesting while the text of its pipeline and module holds all that is `kept`.

    Each is a substring, or a function of that text.
    """

    def __init__(self, text=EMPTY, *kept, pipeline="cse", failing_step=None):
        self.module = parse(text, allow_unregistered=True)[1]
        self.pipeline, self.failing_step, self._kept = as_pipeline(pipeline), failing_step, kept
        self.tries = 0
        assert self._is_interesting(self.pipeline)

    def after(self, reduction):
        """What is in the module after `reduction`, on one line."""
        reduction(self)
        return one_line(str(self.module)).removeprefix("builtin.module { ").removesuffix(" }")

    def try_edits(self, edits):
        key = Measurer().key(self.module)
        for index, edit in enumerate(edits):
            self.tries += 1
            if (child := os.fork()) == 0:
                is_taken = False
                try:
                    is_smaller = edit() is not False and Measurer().key(self.module) < key
                    is_taken = is_smaller and self._is_interesting(self.pipeline)
                finally:
                    os._exit(not is_taken)
            if os.waitpid(child, 0)[1] == 0:
                edit()
                return index
        return None

    def try_pipelines(self, pipelines):
        for index, pipeline in enumerate(pipelines):
            self.tries += 1
            is_smaller = pipeline_key(pipeline) < pipeline_key(self.pipeline)
            if is_smaller and self._is_interesting(pipeline):
                self.pipeline = pipeline
                return index
        return None

    def keeping_form(self, edit):
        return edit

    def needs_ir(self, pipeline):
        return True

    def try_skipping(self, steps):
        return False

    def _is_interesting(self, pipeline):
        self.module.verify()
        text = f"{pipeline} {one_line(str(self.module))}"
        holds = all(kept(text) if callable(kept) else kept in text for kept in self._kept)
        return holds and not count_undominated_uses(self.module)


def one_line(text):
    return " ".join(text.split())
