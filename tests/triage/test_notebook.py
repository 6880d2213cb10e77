"""What a notebook shows of each command's result."""

import json
from html.parser import HTMLParser

import pytest

from repro import triage
from support.tools import capture


@pytest.mark.slow
def test_each_result_is_shown_as_its_message(here):
    capture("cse,test-pass-failure", "cases/r.mlir")
    file = "cases/r.mlir"
    results = {
        "fails as recorded\n": triage.replay(file),
        "11 ops and 2 steps reduced to ": triage.reduce(file, "small.mlir"),
        "the check first fails after step 1": triage.bisect(file, "b.mlir", check="grep -q %b"),
        "step  pass ": triage.profile(file, repeats=1),
        "step 1, cse: ": triage.trace(file),
        "1 file: test-pass-failure:": triage.triage("cases"),
    }
    for start, result in results.items():
        assert repr(result) == str(result)
        assert repr(result).startswith(start)


def test_a_trace_is_its_page_with_diffs_in_one_sandboxed_frame(here, record):
    hostile = '"test.op"() {a = "\\22></iframe><script>alert(1)</script>&amp;"} : () -> ()'
    path = record("dce", f"{hostile}\n%unused = arith.constant 7 : i32", "trace")
    result = triage.trace(path)
    assert result.steps[0].diff is None
    assert "_steps_with_diffs" not in json.loads(result.to_json())
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(result._repr_html_())
    [(tag, attributes)] = tags
    assert (tag, attributes["sandbox"]) == ("iframe", "allow-scripts")
    with_page = triage.trace(path, html="page.html")
    parser.feed(with_page._repr_html_())
    assert tags[1][1]["srcdoc"] == (here / "page.html").read_text()
    assert '"splices":[[' in attributes["srcdoc"]
