"""Following every pattern of a real pipeline, and listing the IR as it goes, changes nothing."""

import pytest

from repro.backends.attempt import attempt
from repro.backends.xdsl.backend import XdslBackend
from repro.ir.text.model import IRText
from repro.pipeline.binding import as_pipeline
from repro.reproducer.model import ReproducerFile
from repro.run.rewrites.changes import EditLog

pytestmark = pytest.mark.filterwarnings("ignore")

SOME_MOMENTS = range(1, 3000, 97)


@pytest.fixture(scope="module")
def backend():
    return XdslBackend.start(None, (), trust=True)


def test_the_output_and_the_failure_are_the_same(some_pipelines_case, backend):
    case = some_pipelines_case
    ir = IRText(case["text"], allow_unregistered=case["allow_unregistered"])
    file = ReproducerFile(ir, as_pipeline(case["pipeline"]), format_version=None)
    pipeline = backend.prepare(file)

    def ending(is_followed):
        def run():
            opened = backend.open(file)
            pauses = dict.fromkeys(range(len(pipeline)), SOME_MOMENTS)
            listeners = [EditLog(opened.module, pauses)] if is_followed else []
            failure = opened.advance(opened.runner(pipeline, False, listeners)).failure
            return opened.write().text, failure and failure.signature

        ended = attempt(run, 600).checked()
        return ended.value or ended.failure.signature

    assert ending(True) == ending(False)
