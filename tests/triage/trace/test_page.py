"""The page of `repro trace --html`, in a real browser."""

import shutil

import pytest

from repro.triage import trace
from repro.triage.trace import tracer
from support import planted
from support.browser import chromium
from support.planted import IR, Composite, Planted

CHOSEN = '[aria-selected="true"] .name'
BACKGROUND = "getComputedStyle(document.body).backgroundColor"


@pytest.fixture(scope="module")
def browser(pytestconfig, tmp_path_factory):
    if (program := shutil.which("chromium")) is None:
        missing = pytest.fail if pytestconfig.getoption("require_tools") else pytest.skip
        missing("needs Chromium (Debian: apt-get install chromium)")
    with chromium(program, tmp_path_factory.mktemp("chromium")) as started:
        yield started


@pytest.fixture
def page(browser, record, here):
    def page(passes, text=IR, **options):
        trace(record(passes, text), html="page.html", load=[planted.PATH])
        browser.open(here / "page.html", **options)
        return browser

    yield page
    assert browser.heard("Runtime.exceptionThrown") == []
    requests = [each["request"]["url"] for each in browser.heard("Network.requestWillBeSent")]
    assert requests == [(here / "page.html").as_uri()]


@pytest.mark.slow
def test_it_opens_on_the_failure_and_its_rewrite(page):
    shown = page(["dce", "cse", Planted(("BreaksLastDivision",))])
    assert shown.texts("#failure")[0].startswith("pass 'planted' (step 3 of 3) left invalid IR")
    assert shown.texts("#steps .unchanged .name") == ["dce"]
    assert shown.texts("#steps .bar")[1::2] == ["16 ops", "15 ops", "failed"]
    assert shown.texts(CHOSEN) == ["BreaksLastDivision on arith.divui in @second"]
    assert shown.texts("td.removed") == ["%e = arith.divui %c, %y : i32"]
    assert shown.texts("td.added")[0] == "%0 = arith.constant 7 : i64"


def test_the_keys_the_mouse_and_the_filter_lead_to_each_diff(page):
    shown = page([Planted(("Swaps",)), Composite()])
    assert shown.value("document.getElementById('failure').hidden")
    whole_step = shown.texts("td.removed")
    shown.press("j", "ArrowDown", "k")
    assert "%a = arith.addi %x, %zero : i32" in set(shown.texts("td.removed")) & set(whole_step)
    shown.press("ArrowRight", "j")
    assert shown.texts(CHOSEN) == ["pass canonicalize"]
    shown.press("/", *"swaps subi", "Enter", "k", "j")
    assert shown.texts("#changes .name") == shown.texts(CHOSEN)
    assert shown.texts(CHOSEN) == ["Swaps on arith.subi in @second"]
    assert shown.texts("td.added") == ["%b = arith.subi %y, %x : i32"]
    assert shown.texts("mark") == ["%x, %y", "%y, %x"]
    shown.click("#steps .row")
    assert shown.texts("td.removed") == whole_step


def test_it_follows_the_systems_colours_and_can_be_switched(page):
    shown = page("cse", scheme="dark")
    dark = shown.value(BACKGROUND)
    shown.press("t")
    assert dark != shown.value(BACKGROUND) == "rgb(255, 255, 255)"


def test_text_from_the_ir_stays_text(page):
    markup = "</script><!--<script><img src=x onerror=alert(1)>&amp;"
    text = IR.replace("@second", f'@"{markup}"')
    shown = page(Planted(("BreaksLastDivision",)), text)
    assert shown.value("document.querySelectorAll('img, script').length") == 2
    for selector in ("#failure", CHOSEN, "#what", "#diff"):
        assert markup in shown.texts(selector)[0]


def test_past_the_limit_it_summarises(page, monkeypatch):
    monkeypatch.setattr(tracer, "MOST_REWRITES", 120)
    shown = page(Planted(("SubToXor", "XorToSubForAWhile")))
    assert len(shown.texts("#changes .rewrite")) == 100
    assert "more rewrites by SubToXor" in " ".join(shown.texts("#changes .note"))
    shown.click("#changes .row.dim")
    assert shown.texts("#changes .rewrite .number") == [str(n) for n in range(101, 121)]
