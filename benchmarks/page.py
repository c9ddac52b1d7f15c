"""Markdown tables, and the marked places in the manual that hold them."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

README = Path(__file__).parent.parent / "README.md"
PAGE = README.parent / "docs" / "benchmarks.md"
Row = Sequence[object]


def table(rows: Iterable[Row]) -> Iterator[str]:
    """The first row is the header."""
    for number, row in enumerate(rows):
        yield f"| {' | '.join(map(str, row))} |"
        if number == 0:
            yield "|---" * len(row) + "|"


def shown(lines: Iterable[str]) -> list[str]:
    """Print each line as soon as it is measured."""
    kept = []
    for line in lines:
        print(line, flush=True)
        kept.append(line)
    return kept


def fill(place: str, lines: Iterable[str], page: Path = PAGE) -> None:
    """Replace what stands between the comments `place` and `end of place`."""
    start, end = f"<!-- {place} -->", f"<!-- end of {place} -->"
    text = page.read_text("utf-8")
    before, after = text[: text.index(start)], text[text.index(end) :]
    page.write_text("\n".join([before + start, "", *lines, "", after]), "utf-8")
