"""Write the saved results into the manual and the README, and draw the chart. Nothing is timed."""

import argparse
import textwrap
from collections.abc import Iterator
from pathlib import Path

from . import chart
from .results import FILE, ROOT, Record, mean_ratio, under_twice, worst
from .text import Row, table, times

README = ROOT / "README.md"
PAGE = ROOT / "docs" / "benchmarks.md"
CHART = PAGE.with_suffix(".svg")

AGAINST_ALL = {
    "drawn": "Drawn at random",
    "everyday": "Everyday jobs",
    "specialist": "Against specialists",
}
AFTER_THE_IMPORT = {"sklearn": "From scikit-learn", "scipy": "From SciPy"}


def paragraph(text: str) -> str:
    return textwrap.fill(text, width=100, break_on_hyphens=False)


def headline(record: Record) -> str:
    drawn = record.of_table("drawn")
    return paragraph(
        f"On {len(drawn)} jobs drawn at random, knnrs is **{times(mean_ratio(drawn))}** as fast as "
        "the fastest other library for each, in the geometric mean. Its worst ratio among them is "
        f"{times(worst(drawn).ratio)}."
    )


def bars(record: Record) -> Iterator[chart.Bar]:
    drawn = record.of_table("drawn")
    remark = f"mean, worst {times(worst(drawn).ratio)}"
    yield chart.Bar(f"{len(drawn)} jobs drawn at random", mean_ratio(drawn), remark)
    for name, label in chart.CELLS.items():
        if result := record.results.get(name):
            yield chart.Bar(label, result.ratio, f"against {result.library}")


def chart_on(page: Path) -> str:
    path = CHART.relative_to(page.parent).as_posix()
    return f"![How many times as fast knnrs is as the fastest other library]({path})"


def rows(record: Record, heading: str, titles: dict[str, str]) -> Iterator[Row]:
    yield heading, "Jobs", "Mean", "Under 2x", "Worst", "The worst job"
    for name, title in titles.items():
        if results := record.of_table(name):
            mean = f"**{times(mean_ratio(results))}**"
            slowest = worst(results)
            job = f"{slowest.about}, against {slowest.library}"
            yield title, len(results), mean, under_twice(results), times(slowest.ratio), job


def results_section(record: Record) -> list[str]:
    blocks = [headline(record), chart_on(PAGE)]
    for heading, titles in [
        ("Against all peers", AGAINST_ALL),
        ("After changing the import", AFTER_THE_IMPORT),
    ]:
        if any(record.of_table(name) for name in titles):
            blocks.append("\n".join(table(rows(record, heading, titles))))
    conditions = (
        f"Measured on {record.machine}. [results.json](../benchmarks/results.json) has the times "
        "and the fastest peer of every job, and the libraries' versions."
    )
    return [*blocks, paragraph(conditions)]


def fill(page: Path, place: str, blocks: list[str]) -> None:
    """Replace what stands between the comments `place` and `end of place`."""
    start = f"<!-- {place} -->"
    end = f"<!-- end of {place} -->"
    text = page.read_text("utf-8")
    before = text[: text.index(start)]
    after = text[text.index(end) :]
    page.write_text("\n\n".join([before + start, *blocks, after]), "utf-8")


def main() -> None:
    argparse.ArgumentParser(prog="python -m benchmarks.report", description=__doc__).parse_args()
    record = Record.read(FILE)
    if faults := [f"{name}: {each.fault}" for name, each in record.results.items() if each.fault]:
        raise SystemExit("\n".join(["A mean without these cells would mislead:", *faults]))
    if not record.of_table("drawn"):
        raise SystemExit("The headline needs `python -m benchmarks drawn --save`")
    CHART.write_text(chart.svg(list(bars(record))), "utf-8")
    fill(PAGE, "results", results_section(record))
    fill(README, "headline", [chart_on(README), headline(record)])


if __name__ == "__main__":
    main()
