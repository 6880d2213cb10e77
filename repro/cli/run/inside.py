"""Inside a process of the program: capture xDSL's passes, and report each run to the spool."""

import time
from dataclasses import replace
from pathlib import Path

from repro.cli.run.member import Member
from repro.cli.run.spool import SavedFile
from repro.reproducer.writing import reproducer_text
from repro.run import events
from repro.run.capture.capture import CaptureBegan, standing_instruments
from repro.run.capture.capture_all import capture_all
from repro.run.recording import ModuleSnapshot, RunView
from repro.system.files import write_atomically
from repro.system.guard import Guard
from repro.system.made_by import current_test, made_by


def start(member: Member) -> None:
    standing_instruments.append(lambda: _Reporter(member))
    order = member.order
    capture_all(member.dumper, order.local, order.always, slower_than=order.slower_than)


class _Reporter:
    """The instrument that tells the spool how far one run has got, and what files it left."""

    def __init__(self, member: Member) -> None:
        self._member, self._spool = member, member.spool
        self._is_local = False
        self._before_step: ModuleSnapshot | None = None

    def observe(self, event: events.Event, run: RunView) -> None:
        with Guard("open the file for a stack"):
            self._member.stack.keep_open()
        is_ours = self._member.is_ours
        match event:
            case events.RunBegan(pipeline):
                self._spooled = self._spool.new_run()
                self._made_by, self._test = made_by(), current_test()
                self._spooled.note(
                    needs_trust=pipeline.needs_trust, made_by=self._made_by, test=self._test
                )
            case CaptureBegan(target) if target.pending and is_ours(target.destination):
                self._is_local |= target.mode.local
                paths = str(target.pending.path), str(target.destination)
                self._spooled.note(captures=[(*paths, target.mode.local)])
            case events.StepBegan(step):
                if self._is_local:
                    with Guard("write the local reproducer ahead"):
                        self._write_local(step, run)
                self._spooled.note(pass_began_at=time.monotonic(), target=None)
            case events.AnchorEntered(description):
                self._spooled.note(target=description)
            case events.PassEnded(seconds):
                self._spooled.note(pass_began_at=None, seconds=[seconds])
            case events.NotStored(phrase):
                self._spooled.note(missing=[phrase])
            case events.RunEnded():
                self._spooled.path.unlink()
                self._spooled.local_path.unlink(missing_ok=True)
            case events.Saved(problem=str(problem)) if is_ours(Path(event.name)):
                self._spool.add_problem(f"could not write {event.name}: {problem}")
            case events.Saved(path=Path() as path) if is_ours(path):
                record = run.record()
                signature = record.failure.signature if record.failure else ""
                needs_trust = record.pipeline.needs_trust
                process = self._member.exit_watcher.process
                origin = process, self._made_by, self._test, self._spooled.began_at
                self._spool.add_saved(
                    SavedFile(str(path.absolute()), needs_trust, signature, *origin)
                )
                if record.failure:
                    self._member.exit_watcher.watch()

    def _write_local(self, step: int, run: RunView) -> None:
        if (snapshot := run.snapshot()) is None:
            return
        # A snapshot keeps its text, so IR that a step left unchanged is not printed again.
        if self._before_step is None or not snapshot.same_as(self._before_step):
            self._before_step = snapshot
        file = replace(run.record().reproducer(self._before_step.ir(), local=True), pending=True)
        # Some file systems flush a file to the disk when it replaces another, which is slow.
        self._spooled.local_path.unlink(missing_ok=True)
        write_atomically(self._spooled.local_path, reproducer_text(file))
        self._spooled.note(local_step=step)
