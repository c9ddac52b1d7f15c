"""The scripts in examples/ run, and print what the manual says."""

import re
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[2]


def output_of(example, *arguments):
    command = [sys.executable, ROOT / "examples" / example, *arguments]
    return subprocess.check_output(command, text=True, timeout=600)


def test_classify_prints_accuracy_and_time():
    printed = output_of("classify.py")
    assert float(re.search(r"Accuracy: ([\d.]+)%", printed)[1]) > 97
    assert re.search(r"Time.* [\d.]+ ms", printed)


@pytest.mark.printed_output
def test_the_tutorial_shows_what_its_code_prints_and_draws(tmp_path):
    page = (ROOT / "docs" / "tutorial.md").read_text("utf-8")
    shown = "".join(re.findall(r"^```text\n(.*?)^```$", page, re.MULTILINE | re.DOTALL))
    assert output_of("draw_tutorial.py", tmp_path) == shown
    pictures = {picture.name: plt.imread(picture) for picture in tmp_path.iterdir()}
    assert sorted(pictures) == sorted(re.findall(r"\(images/(.+?)\)", page))
    assert all(pixels.std() > 0.05 for pixels in pictures.values())
