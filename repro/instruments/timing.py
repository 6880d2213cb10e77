"""`--mlir-timing`: a table of each step's time, verification included."""

import sys
import time

from repro.display import one_line
from repro.run.hooks import PassEvent, PassInstrumentation, PipelineEvent


class Timing(PassInstrumentation):
    def before_pipeline(self, event: PipelineEvent) -> None:
        self._rows: list[tuple[str, float]] = []
        self._began = time.perf_counter()

    def before_pass(self, event: PassEvent) -> None:
        self._step_began = time.perf_counter()

    def after_pass(self, event: PassEvent) -> None:
        label = event.pipeline.steps[event.step].anchored()
        self._rows.append((label, time.perf_counter() - self._step_began))

    after_pass_failed = after_pass

    def after_pipeline(self, event: PipelineEvent) -> None:
        total = time.perf_counter() - self._began
        rest = total - sum(seconds for _, seconds in self._rows)
        rule = f"==={'-' * 73}==="
        lines = [rule, "... Execution time report ...".center(len(rule)).rstrip(), rule]
        lines += [f"  Total Execution Time: {total:.4f} seconds", ""]
        lines.append("  ----Wall Time----  ----Name----")
        for label, seconds in (*self._rows, ("Rest", rest), ("Total", total)):
            lines.append(f"  {seconds:8.4f} ({100 * seconds / total:5.1f}%)  {one_line(label)}")
        print("\n".join(lines), file=sys.stderr)
