"""The manual's code runs as it stands, page by page, and its links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import knnrs

ROOT = Path(__file__).parent.parent
PAGES = {page: page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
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
    (tmp_path / page.name).write_text(code_of(page, "pycon"), "utf-8")
    options = ["-o", "ELLIPSIS", "-o", "NORMALIZE_WHITESPACE"]
    run_python("-m", "doctest", *options, page.name, folder=tmp_path)


@each_page_with("](")
def test_the_links_within_the_project_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose_of(page)):
        target = (page.parent / file).resolve() if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"


def test_the_manual_mentions_every_public_name():
    manual = "".join(PAGES.values())
    assert [name for name in knnrs.__all__ if not re.search(rf"\b{name}\b", manual)] == []
