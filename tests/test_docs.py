"""The guide's commands print what it shows, and the links and paths in the docs lead somewhere."""

import os
import re
import shlex
import shutil
import subprocess

import pytest

from support.tools import BIN, ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES += [ROOT / "benchmarks/README.md", ROOT / "tests/README.md"]
FENCED = re.compile(r"^```.*?^```$", re.M | re.S)
GUIDE = (ROOT / "docs/guide.md").read_text()
STORIES = dict(section.split("\n", 1) for section in GUIDE.split("\n## ")[1:])


def commands(story):
    """Each command in the story, with the output that the guide shows for it."""
    for block in re.findall(r"^```console\n(.*?)^```$", story, re.M | re.S):
        for exchange in re.split(r"^\$ ", block, flags=re.M)[1:]:
            command, _, shown = exchange.partition("\n")
            yield command, shown


def with_gaps(text, gap):
    return gap.join(map(re.escape, text.split("...")))


def shows(shown, printed):
    """Whether `printed` has those lines in a row, however they are spaced.

    `...` stands for any text within a line. On a line of its own, it stands for any lines.
    """

    def lines(text):
        return [" ".join(line.split()) for line in text.splitlines() if line.strip()]

    pattern = "".join(
        r"(?:.*\n)*" if line == "..." else with_gaps(line, ".*") + r"\n" for line in lines(shown)
    )
    return re.search(f"^{pattern}", "\n".join(lines(printed)) + "\n", re.M) is not None


def test_output_that_differs_is_noticed():
    printed = "one\n  took 2.5 s\n\nthree\nfour\n"
    assert shows("took ... s\n...\nfour", printed)
    for wrong in ("took ... ms", "one\nthree", "four\n...\none", "one...three", "thre", "our"):
        assert not shows(wrong, printed)


@pytest.mark.slow
@pytest.mark.parametrize("title", STORIES)
def test_a_story_of_the_guide(title, here, monkeypatch, request):
    exchanges = list(commands(STORIES[title]))
    assert exchanges
    folders = [str(BIN), os.environ["PATH"]]
    if any("mlir-opt" in command for command, _ in exchanges):
        folders.insert(1, str(request.getfixturevalue("mlir_opt").parent))
    monkeypatch.setenv("PATH", os.pathsep.join(folders))
    # The story's commands are not part of this test, which would be recorded as their origin.
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    shutil.copytree(ROOT / "examples", here, dirs_exist_ok=True)

    printed = ""
    for command, shown in exchanges:
        # A reader pastes a path with `...` from what the command before has printed.
        words = [
            re.search(with_gaps(word, r"\S*"), printed)[0] if "..." in word else word
            for word in shlex.split(command)
        ]
        printed = subprocess.run(
            words,
            input="",
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        ).stdout
        assert shown.strip(" .\n"), f"the guide shows no output of {command}"
        assert shows(shown, printed), f"$ {command}\n{printed}\nThe guide shows:\n{shown}"


def prose(page):
    return FENCED.sub("", page.read_text())


def links(page):
    """The file and the anchor of each relative link."""
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_paths_resolve(page):
    broken = [
        f"{path}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    # A path may start at the root, the page, the package or one of its rooms.
    bases = [ROOT, page.parent, ROOT / "repro", *ROOT.glob("repro/*/")]
    for path in re.findall(r"(?<=[` ])[\w.-]+/[\w./-]*(?=[` ])", " ".join(code_spans(page))):
        is_ours = path.endswith(".py") or any(
            (base / path.split("/")[0]).is_dir() for base in bases
        )
        if is_ours and not any((base / path).exists() for base in bases):
            broken.append(path)
    assert broken == []


def code_spans(page):
    return re.findall(r"`[^`]+`", prose(page))


def test_the_readme_lists_every_page():
    table = PAGES[0].read_text().partition("## Documentation")[2]
    assert [page for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in table] == []
