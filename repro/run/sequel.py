"""A run that adds a step to one that has succeeded, and is recorded as the whole of both."""

from collections.abc import Sequence

from xdsl.context import Context

from repro.pipeline.model import Step
from repro.run import events
from repro.run.recording import Instrument
from repro.run.runner import Runner

_PART_OF_THE_RECORD = (events.StepBegan, events.Decided, events.PassEnded, events.NotStored)


class Sequel(Runner):
    def __init__(
        self, first: Runner, ctx: Context, step: Step, instruments: Sequence[Instrument]
    ) -> None:
        pipeline = first._settings.pipeline.with_steps(*first._steps, step)
        settings = first._settings._replace(pipeline=pipeline, callback=None)
        super().__init__(settings, ctx, first._module, (), instruments)
        self._first = first

    def _begin(self) -> int:
        began, *rest = self._first._stream.events
        assert isinstance(began, events.RunBegan)
        added = self._settings.pipeline.without_passes().steps[-1]
        # The instruments are shown the first run again, from its input on.
        self._snapshots.rewind_to(self._first._snapshots)
        pipeline = began.pipeline.with_steps(*began.pipeline.steps, added)
        self._stream.emit(events.RunBegan(pipeline, began.verify_each))
        for event in rest:
            if isinstance(event, _PART_OF_THE_RECORD):
                self._stream.emit(event)
        self._snapshots.may_have_changed()
        return len(self._first._steps)
