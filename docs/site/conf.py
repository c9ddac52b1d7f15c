"""Sphinx's settings for `scripts/docs`.

The README and the pages in docs/ are plain Markdown, so that a git host shows them too. What only
a site needs is made here: the table of contents from the README's links, and the reference from
each public module's `__all__`.
"""

import pkgutil
import re
from importlib import import_module
from pathlib import Path
from typing import Any

from docutils.nodes import Element
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment

import knnrs

ROOT = Path(__file__).parents[2]
REFERENCE = Path(__file__).with_name("reference") / "index.rst"

project = "knnrs"
release = knnrs.__version__
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]

root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**"]
exclude_patterns = [".*", "target", "fuzz", "docs/site/templates"]
# Autosummary would look for a relative path in the source folder, which is the project's root.
templates_path = [str(Path(__file__).with_name("templates"))]

myst_heading_anchors = 4
default_role = "literal"
smartquotes = False
toc_object_entries_show_parents = "hide"
autodoc_typehints = "none"
numpydoc_show_class_members = False

html_theme = "pydata_sphinx_theme"
html_title = "knnrs"
html_show_copyright = False
html_show_sourcelink = False
html_theme_options = {"header_links_before_dropdown": 3}
# Only the reference has pages below it to list.
html_sidebars: dict[str, list[str]] = {"*": [], "docs/*": [], "docs/guides/*": []}


def public_modules() -> list[str]:
    names = [module.name for module in pkgutil.iter_modules(knnrs.__path__)]
    return ["knnrs", *(f"knnrs.{name}" for name in names if not name.startswith("_"))]


def write_reference() -> None:
    """List each public class and function, for autosummary to give it a page."""
    lines = ["Classes and functions", "=====================", ""]
    for module in map(import_module, public_modules()):
        lines += [module.__name__, "-" * len(module.__name__), ""]
        lines += [f".. automodule:: {module.__name__}", ""]
        lines += [".. autosummary::", "   :toctree:", "   :nosignatures:", ""]
        lines += [f"   {name}" for name in module.__all__ if callable(getattr(module, name))]
        lines += [""]
    REFERENCE.parent.mkdir(exist_ok=True)
    REFERENCE.write_text("\n".join(lines), "utf-8")


def add_contents(app: Sphinx, name: str, source: list[str]) -> None:
    """After the tutorial comes the reference, then the rest of the README's table of pages."""
    if name != root_doc:
        return
    first, *listed = re.findall(r"^\|.*?\]\(([^)#]+\.md)\)", source[0], re.MULTILINE)
    every_page = sorted(page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/**/*.md"))
    pages = dict.fromkeys([first, REFERENCE.relative_to(ROOT).as_posix(), *listed, *every_page])
    source[0] += "\n".join(["", "```{toctree}", ":hidden:", "", *pages, "```", ""])


def skip_routing(app: Sphinx, kind: str, name: str, *_: object) -> bool | None:
    """scikit-learn adds these methods to every estimator, and documents them in its own manual."""
    return True if re.fullmatch(r"get_metadata_routing|set_\w+_request", name) else None


def quote_attributes(app: Sphinx, *arguments: Any) -> None:
    """In a shape such as `(n_features_in_,)`, reStructuredText would take the name for a link."""
    *_, lines = arguments
    for number, line in enumerate(lines):
        if entry := re.fullmatch(r"(\w+ : )(.*)", line):
            lines[number] = entry[1] + re.sub(r"(?<!`)\b\w+_\b(?!`)", r"``\g<0>``", entry[2])


def unlink_labels(
    app: Sphinx, env: BuildEnvironment, link: Element, text: Element
) -> Element | None:
    """Inherited docstrings point into scikit-learn's manual. Such a link becomes plain text."""
    in_a_docstring = (ROOT / link.get("refdoc", "")).parent == REFERENCE.parent
    return text if in_a_docstring and link.get("refdomain") == "std" else None


def setup(app: Sphinx) -> None:
    write_reference()
    app.connect("source-read", add_contents)
    app.connect("autodoc-skip-member", skip_routing)
    app.connect("autodoc-process-docstring", quote_attributes, priority=100)  # Before numpydoc.
    app.connect("missing-reference", unlink_labels)
