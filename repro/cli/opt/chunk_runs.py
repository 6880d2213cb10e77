"""The runs of one chunk of `repro-opt`'s input, set up as the flags and any stored file ask."""

import argparse
import sys
from collections.abc import Collection
from typing import TYPE_CHECKING

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import PassPipeline

from repro.backends.relay import Relay
from repro.backends.watcher import Deadline
from repro.cli.opt.dumps import hooks_for, instruments_for
from repro.compat.driver import is_stock
from repro.pipeline.binding import as_pipeline, bind
from repro.pipeline.model import Pipeline
from repro.pipeline.project.driver import EmitPass
from repro.reproducer.model import ReproducerFile
from repro.run.capture.capture import Mode
from repro.run.capture.destinations import Request, captures_for
from repro.run.recording import Instrument
from repro.run.rewrites.loops import LoopWatch
from repro.run.rewrites.tracker import Tracker
from repro.run.runner import Runner, Settings
from repro.system.child import Send
from repro.system.files import numbered

if TYPE_CHECKING:
    from repro.run.results import ResultComparer


class ChunkRuns:
    """Makes the `Runner` for a chunk's passes, and the one for its `-t`."""

    def __init__(
        self, args: argparse.Namespace, program: str, number: int | None, send: Send | None
    ) -> None:
        """`number` is the chunk's, if there are several. `send` reaches the watcher, if any."""
        self._args, self._program, self._number, self._send = args, program, number, send
        self._file: ReproducerFile | None = None
        self._stored: Pipeline | None = None
        self._latest: Runner | None = None
        self.results: ResultComparer | None = None
        """Of the latest run, if it compares results."""

    def replay(self, file: ReproducerFile, pipeline: Pipeline) -> None:
        """Have `pipeline`, which is the file's with its passes built, run in place of `-p`."""
        self._file, self._stored = file, pipeline

    def of_passes(
        self, declared: PassPipeline, known: Collection[str], ctx: Context, module: ModuleOp
    ) -> Runner:
        args, file = self._args, self._file
        # xdsl-opt's callback only verifies and prints, and we do both ourselves.
        callback = None if is_stock(declared.callback) or file else declared.callback
        pipeline = as_pipeline(declared) if self._stored is None else self._stored
        settings = Settings(
            bind(pipeline, trust=args.trust),
            verify_each=not args.disable_verify and (file is None or file.verify_each),
            trust=args.trust,
            callback=callback,
        )
        hooks = hooks_for(args, known, has_callback=bool(callback))
        instruments = instruments_for(args, has_callback=bool(callback))
        instruments += self._capturing(self._requests())
        if args.verify_results or (file and file.is_miscompile):
            from repro.run.results import ResultComparer, lead_of

            lead = lead_of(file.failure if file else None)
            self.results = ResultComparer(settings.pipeline, lead)
        self._latest = Runner(settings, ctx, module, hooks, instruments, self.results)
        return self._latest

    def of_emitter(self, ctx: Context, module: ModuleOp, *, continues: bool) -> Runner:
        """`-t` as one more step: of the latest run if it `continues` that, or else alone."""
        [step] = as_pipeline(EmitPass(self._args.target)).steps
        # What --generate-reproducer has written stays, unless there is a failure to add to it.
        requests = [(place, mode._replace(always=False)) for place, mode in self._requests()]
        instruments = self._capturing(requests)
        if continues and self._latest is not None:
            return self._latest.followed_by(step, ctx, instruments)
        settings = Settings(Pipeline((step,)), verify_each=False, trust=True)
        return Runner(settings, ctx, module, (), instruments)

    def _capturing(self, requests: list[Request]) -> list[Instrument]:
        if (send := self._send) is None:
            return captures_for(requests)
        limit = self._args.timeout or (self._file.timeout if self._file else None)
        send(Deadline(limit))
        trackers = [Tracker([LoopWatch()], send)] if limit else []
        return [*captures_for(requests), *trackers, Relay(send)]

    def _requests(self) -> list[Request]:
        args = self._args
        tool = ("python", sys.argv[0]) if self._program.endswith(".py") else (self._program,)
        command = (*tool, *args.words_for_replay)
        always = {args.crash_reproducer: False, args.generate_reproducer: True}
        return [
            (
                path if self._number is None else numbered(path, self._number),
                Mode(args.local_reproducer, always[path], command=command),
            )
            for path in filter(None, always)
        ]
