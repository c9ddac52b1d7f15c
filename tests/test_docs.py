"""The manual's code runs as it stands, page by page, and its links lead somewhere."""

import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import knnrs

ROOT = Path(__file__).parent.parent
GUIDES = sorted(ROOT.glob("docs/guides/*.md"))
PAGES = {
    page: page.read_text("utf-8")
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md"), *GUIDES]
}
# The modules of the dependency group `guides`. Only the last sections of a guide import them.
GUESTS = ["cleanlab", "mapie", "pykdtree", "scanpy", "umap"]
BLOCK = re.compile(r"^```(?P<language>\w*)\n(?P<code>.*?)^```$", re.MULTILINE | re.DOTALL)


def each_page_with(text):
    pages = sorted(page for page in PAGES if text in PAGES[page])
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def code_of(page, language):
    """The page's blocks in one language, each on its own lines, so that errors point to them."""
    script = ""
    for block in BLOCK.finditer(PAGES[page]):
        if block["language"] == language:
            line = PAGES[page].count("\n", 0, block.start("code"))
            script += "\n" * (line - script.count("\n")) + block["code"]
    return script


def run_python(*args, folder):
    run = subprocess.run(
        [sys.executable, "-X", "utf8", *args],
        cwd=folder,
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )
    assert run.returncode == 0, run.stdout + run.stderr


def run_session(session, file):
    file.write_text(session, "utf-8")
    options = ["-o", "ELLIPSIS", "-o", "NORMALIZE_WHITESPACE"]
    run_python("-m", "doctest", *options, file.name, folder=file.parent)


def prose_of(page):
    return BLOCK.sub("", PAGES[page])


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)$", prose_of(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.printed_output
@each_page_with("```python\n")
def test_the_python_blocks_run(page, tmp_path):
    run_python("-c", code_of(page, "python"), folder=tmp_path)


@pytest.mark.printed_output
@each_page_with("```pycon\n")
def test_the_sessions_print_what_they_show(page, tmp_path):
    guest_import = rf"^>>> (?:from|import) (?:{'|'.join(GUESTS)})\b"
    without_guests, *_ = re.split(guest_import, code_of(page, "pycon"), flags=re.MULTILINE)
    run_session(without_guests, tmp_path / page.name)


@pytest.mark.guides
@pytest.mark.skipif(not all(map(find_spec, GUESTS)), reason="needs the dependency group `guides`")
@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.name)
def test_a_guide_prints_what_it_shows_to_its_end(page, tmp_path):
    run_session(code_of(page, "pycon"), tmp_path / page.name)


@each_page_with("](")
def test_the_links_within_the_project_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose_of(page)):
        target = (page.parent / file).resolve() if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"


@each_page_with("`")
def test_the_files_that_a_page_names_exist(page):
    paths = re.findall(r"`((?:\.ci|python|scripts|src|tests)/[\w./]*)`", prose_of(page))
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_manual_mentions_every_public_name():
    manual = "".join(text for page, text in PAGES.items() if page.name != "CHANGELOG.md")
    assert [name for name in knnrs.__all__ if not re.search(rf"\b{name}\b", manual)] == []


def test_the_page_on_metrics_mentions_each_one():
    page = PAGES[ROOT / "docs" / "metrics.md"]
    names = {*knnrs.BruteForce.valid_metrics, *knnrs.BallTree.valid_metrics}
    assert [name for name in names if not re.search(rf'[`"]{name}[`"]', page)] == []
