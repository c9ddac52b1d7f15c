"""Run the code of docs/tutorial.md, and save each figure as the picture that follows its block.

Usage: python examples/draw_tutorial.py [FOLDER]    (by default, docs/images)
"""

import io
import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

DOCS = Path(__file__).parent.parent / "docs"
CODE_OR_PICTURE = re.compile(r"^```python\n(.*?)^```$|\]\(images/(.*?)\)", re.MULTILINE | re.DOTALL)


def save_figure(path: Path) -> None:
    """Save the current figure with a palette, which makes the file a third of the size."""
    png = io.BytesIO()
    plt.savefig(png, dpi=100, bbox_inches="tight")
    plt.close()
    picture = Image.open(png).convert("RGB")
    picture.quantize(128, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


folder = Path(sys.argv[1]) if len(sys.argv) > 1 else DOCS / "images"
folder.mkdir(parents=True, exist_ok=True)
variables: dict[str, object] = {}
for code, name in CODE_OR_PICTURE.findall((DOCS / "tutorial.md").read_text("utf-8")):
    if code:
        exec(code, variables)
    else:
        save_figure(folder / name)
