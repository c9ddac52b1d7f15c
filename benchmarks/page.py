"""Markdown tables, and the marked places in docs/benchmarks.md that hold them."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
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


def fill(place: str, lines: Iterable[str]) -> None:
    """Replace what stands between the comments `place` and `end of place`."""
    start, end = f"<!-- {place} -->", f"<!-- end of {place} -->"
    text = PAGE.read_text("utf-8")
    before, after = text[: text.index(start)], text[text.index(end) :]
    PAGE.write_text("\n".join([before + start, "", *lines, "", after]), "utf-8")
