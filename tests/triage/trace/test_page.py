"""The page of `repro trace --html`, in a real browser."""

import shutil

import pytest

from repro import PassManager, PipelineFailure
from repro.triage import trace, tracer
from support import planted
from support.browser import chromium
from support.planted import IR, Composite, Planted
from support.tools import parse

# Starting Chromium alone takes seconds.
pytestmark = pytest.mark.slow

CHOSEN = '#changes [aria-selected="true"] .name'
BACKGROUND = "getComputedStyle(document.body).backgroundColor"
LOOP = """
func.func @f{n}(%d: i32, %n: index) -> i32 attributes {{unit = "température"}} {{
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %r = scf.for %i = %zero to %n step %one iter_args(%s = %d) -> (i32) {{
    %q = arith.{op} %d, %d : i32
    %t = arith.addi %s, %q : i32
    scf.yield %t : i32
  }}
  func.return %r : i32
}}
"""
# Each text that is shown with a contrast under 4.5 to 1, by the formula of WCAG 2.
FAINT = """(() => {
  const luminance = (colour) => colour.match(/[\\d.]+/g).slice(0, 3)
    .map((c) => (c / 255 <= 0.04045 ? c / 255 / 12.92 : ((c / 255 + 0.055) / 1.055) ** 2.4))
    .reduce((sum, c, index) => sum + c * [0.2126, 0.7152, 0.0722][index], 0);
  const faint = [];
  for (const each of document.querySelectorAll("body *")) {
    if (!each.checkVisibility()) continue;
    let holder = each;
    while (getComputedStyle(holder).backgroundColor.startsWith("rgba")) holder = holder.parentNode;
    const behind = luminance(getComputedStyle(holder).backgroundColor) + 0.05;
    for (const part of ["", "::before", "::placeholder", "::first-line"]) {
      const style = getComputedStyle(each, part), text = luminance(style.color) + 0.05;
      const contrast = Math.max(text / behind, behind / text);
      if (contrast < 4.5 || style.opacity < 1) faint.push(each.outerHTML + part);
    }
  }
  return faint;
})()"""


def is_in_sight(shown, selector):
    return shown.value(f"""((each, box = each.getBoundingClientRect()) =>
      each.contains(document.elementFromPoint(box.left + 9, box.top + 9))
    )(document.querySelector({selector!r}))""")


@pytest.fixture(scope="module")
def browser(pytestconfig, tmp_path_factory):
    if (program := shutil.which("chromium")) is None:
        missing = pytest.fail if pytestconfig.getoption("require_tools") else pytest.skip
        missing("needs Chromium (Debian: apt-get install chromium)")
    with chromium(program, tmp_path_factory.mktemp("chromium")) as started:
        yield started


def assert_quiet(browser, path):
    assert browser.heard("Runtime.exceptionThrown") == []
    requests = [each["request"]["url"] for each in browser.heard("Network.requestWillBeSent")]
    assert requests == [path.as_uri()]


@pytest.fixture(scope="module")
def miscompile_page(tmp_path_factory):
    """`licm` miscompiles one function of many, and a later step raises far down the module."""
    folder = tmp_path_factory.mktemp("page")
    loops = "".join(LOOP.format(n=n, op="remsi" if n == 4 else "muli") for n in range(20))
    manager = PassManager(["dce", "licm", Planted(("Raises",))], verify_results=True)
    manager.enable_reproducer(folder / "r.mlir")
    with pytest.raises(PipelineFailure):
        manager.run(*parse(loops + IR))
    trace(folder / "r.mlir", html=folder / "page.html", load=[planted.PATH])
    return folder / "page.html"


@pytest.fixture
def shown(browser, miscompile_page):
    browser.open(miscompile_page)
    yield browser
    assert_quiet(browser, miscompile_page)


@pytest.fixture
def page(browser, record, here):
    def page(passes, text=IR, **options):
        trace(record(passes, text), html="page.html", load=[planted.PATH])
        browser.open(here / "page.html", **options)
        return browser

    yield page
    assert_quiet(browser, here / "page.html")


def test_what_is_blamed_is_open_and_marked_and_so_is_a_later_failure(shown):
    assert shown.texts("#changes .failed .name") == shown.texts(CHOSEN)
    assert "on scf.for in @f4, without telling" in shown.texts(CHOSEN)[0]
    assert shown.texts(".removed") == ["%q = arith.remsi %d, %d : i32"]
    assert shown.texts(".removed .op") == ["arith.remsi"]
    assert '"température"' in shown.texts(".string")
    assert shown.texts("#notes")[0].startswith("later, pass 'planted' (step 3 of 3) failed")
    assert shown.texts("#steps .tag") == ["", "wrong result", ""]
    assert shown.texts("#steps .bar")[1::2] == ["no change", "176 ops", "failed"]
    assert shown.texts(".list h2") == ["Steps", "Changes in step 2"]
    shown.press("PageDown")
    assert shown.texts(CHOSEN) == ["Raises on arith.subi in @second, which raised the error"]
    assert shown.texts(".culprit") == ["%b = arith.subi %x, %y : i32"]
    assert is_in_sight(shown, ".culprit")
    assert "failing op in @second" in shown.texts(".fold")[0]
    shown.press("f")
    assert "@f4" in shown.texts(CHOSEN)[0]


def test_the_filter_searches_diffs_takes_names_whole_wraps_and_clears(shown):
    for words, found in (("arith.remsi", 1), ("arith.rem", 1), ("@f1", 1), ("@f1 arith.remsi", 0)):
        shown.press("Escape", "/", *words)
        assert len(shown.texts("#changes .row")) == found
    shown.press("Escape", "ArrowRight", "/", *"@f1", "Enter")
    assert "in @f1," in shown.texts(CHOSEN)[0]
    assert shown.texts("#found") == ["1 of 1 found"]
    shown.press("Escape")
    assert len(shown.texts("#changes .row")) == 20


def test_the_address_holds_what_is_chosen(shown, miscompile_page):
    def state():
        filter_ = shown.value("document.getElementById('filter').value")
        return filter_, shown.texts("#what, #changes .row, [aria-pressed=true]")

    first = state()
    shown.press("a", "/", *"@f7 muli", "Enter")
    chosen = state()
    shown.reload()
    assert state() == chosen != first
    address = shown.value("location.hash")
    shown.press("ArrowLeft")
    shown.back()
    assert state() == chosen
    for fragment, expected in ((address, chosen), ("#step=99&change=x&side=%", first)):
        shown.open(miscompile_page, fragment=fragment)
        assert state() == expected


def test_one_side_can_be_read_and_copied(shown):
    assert shown.texts(".labels div") == ["Before (-)", "After (+)"]
    shown.drag(".added", ".pair:has(.removed) + .pair .after")
    shown.copy()
    selected = [line.split()[0] for line in shown.pasted().splitlines()]
    assert selected == ["%q", "%r", "%t"]
    shown.click("#steps .row")
    shown.press("b")
    whole = shown.texts(".line")
    assert parse("\n".join(whole))[1].body.block.ops.last.sym_name.data == "second"
    shown.drag("#copy", "#copy")
    assert [line.strip() for line in shown.pasted().splitlines()] == whole


def test_the_keyboard_reaches_every_control_and_opens_folds(shown):
    controls = "button:not([hidden]), input, [role=listbox], #diff, pre"
    number = f"[...document.querySelectorAll('{controls}')].indexOf(document.activeElement)"
    reached = set()
    for _ in (everything := range(len(shown.texts(controls)))):
        shown.press("Tab")
        reached.add(shown.value(number))
    assert reached == set(everything)
    while shown.texts(".fold"):
        shown.value("document.querySelector('.fold button:last-child').focus()")
        assert shown.texts(":focus") == ["Show all"]
        shown.press("Enter")
    unfolded = shown.texts(".line.before")
    shown.press("b")
    assert unfolded == shown.texts(".line")


@pytest.mark.parametrize("width", [400, 720, 960])
def test_a_narrow_window_has_one_column(shown, miscompile_page, width):
    shown.open(miscompile_page, size=(width, 800))
    assert shown.value("document.documentElement.scrollWidth") <= width
    seen = "[...document.querySelectorAll('.line')].filter((each) => each.checkVisibility())"
    assert min(shown.value(f"{seen}.map((each) => each.offsetWidth)")) > 0.6 * width
    assert all(is_in_sight(shown, each) for each in (".removed", ".added", "#changes .failed"))


def test_all_text_has_enough_contrast_in_both_themes(shown):
    for _ in ("light", "dark"):
        for keys in (["f"], ["PageDown"], ["ArrowLeft", "ArrowRight"], ["ArrowLeft"] * 2):
            shown.press(*keys)
            assert shown.value(FAINT) == []
        shown.press("t")
    shown.value("document.documentElement.style.setProperty('--dim', '#999')")
    assert shown.value(FAINT)


def test_with_no_step_it_shows_the_input(page):
    shown = page([])
    shown.press("j", "ArrowRight", "a", "d", "/", "x", "Enter")
    assert "func.return %e : i32" in shown.texts(".line")


def test_it_opens_on_the_failure_and_its_rewrite(page):
    shown = page(["dce", "cse", Planted(("BreaksLastDivision",))])
    assert shown.texts("#failure")[0].startswith("pass 'planted' (step 3 of 3) left invalid IR")
    assert shown.texts("#steps .unchanged .name") == ["dce"]
    assert shown.texts("#steps .bar")[1::2] == ["no change", "15 ops", "failed"]
    assert shown.texts(CHOSEN) == ["BreaksLastDivision on arith.divui in @second"]
    assert shown.texts(".removed") == ["%e = arith.divui %c, %y : i32"]
    assert shown.texts(".added")[0] == "%0 = arith.constant 7 : i64"


def test_the_keys_the_mouse_and_the_filter_lead_to_each_diff(page):
    shown = page([Planted(("Swaps",)), Composite()])
    assert shown.value("document.getElementById('failure').hidden")
    whole_step = shown.texts(".removed")
    shown.press("j", "ArrowDown", "k")
    assert "%a = arith.addi %x, %zero : i32" in set(shown.texts(".removed")) & set(whole_step)
    shown.press("ArrowRight", "j")
    assert shown.texts(CHOSEN) == ["pass canonicalize"]
    shown.press("/", *"swaps subi", "Enter", "ArrowUp", "ArrowDown")
    assert shown.texts("#changes .name") == shown.texts(CHOSEN)
    assert shown.texts(CHOSEN) == ["Swaps on arith.subi in @second"]
    assert shown.texts(".added") == ["%b = arith.subi %y, %x : i32"]
    assert shown.texts("mark") == ["%x, %y", "%y, %x"]
    for _ in ("light", "dark"):
        assert shown.value(FAINT) == []
        shown.click("#theme")
    shown.click("#steps .row")
    assert shown.texts(".removed") == whole_step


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
