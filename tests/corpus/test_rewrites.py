"""Following every pattern of a real pipeline, and listing the IR as it goes, changes nothing."""

import pytest

from repro.backends.attempt import Outcome, run_trial
from repro.backends.xdsl.backend import XdslBackend
from repro.compat.snapshot import Snapshot
from repro.ir.text.model import IRText
from repro.pipeline.binding import as_pipeline
from repro.reproducer.model import ReproducerFile
from repro.run.rewrites.changes import EditLog
from repro.run.rewrites.tracker import Tracker

pytestmark = pytest.mark.filterwarnings("ignore")

SOME_MOMENTS = range(1, 3000, 97)


@pytest.fixture(scope="module")
def backend():
    return XdslBackend(None, (), trust=True)


def test_the_output_and_the_failure_are_the_same(some_pipelines_case, backend):
    case = some_pipelines_case
    ir = IRText(case["text"], allow_unregistered=case["allow_unregistered"])
    file = ReproducerFile(ir, as_pipeline(case["pipeline"]), format_version=None)
    pipeline = backend.prepare(file)

    def ending(is_followed):
        def work(send):
            module, tracker = backend.load(file), None
            if is_followed:
                pauses = dict.fromkeys(range(len(pipeline)), SOME_MOMENTS)
                tracker = Tracker([EditLog(module, send, pauses)], each_pattern=True)
            record = backend.execute(module, pipeline, False, send, tracker=tracker)
            return Outcome(record, backend.write(Snapshot(module)).text)

        outcome = run_trial(work, 600).checked()
        return outcome.value, outcome.failure and outcome.failure.signature

    assert ending(True) == ending(False)
