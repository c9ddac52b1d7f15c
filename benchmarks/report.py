"""Writes the results into the manual, as a table, a chart and the README's headline."""

import os
import platform
import re
import statistics
import textwrap
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from .contest import Contest, mean_ratio, summary
from .engines import THREADS
from .inputs import SEED
from .machine import processor
from .page import PAGE, README, Row, fill, table
from .timing import duration

LIBRARIES = re.compile(
    r"numpy|scipy|scikit-learn(-intelex)?|faiss-cpu|flannrust|ironforest|napf|numba.kdtree"
    r"|pykdtree|quitefastmst|vesin"
)
CHART = PAGE.with_suffix(".svg")
BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#555555"


def write(contests: list[Contest]) -> None:
    """A run at a capped SIMD level has a place of its own, and leaves the rest alone."""
    results = [conditions(), "", *table(rows(contests)), "", summary(contests)]
    if os.environ.get("KNNRS_SIMD"):
        fill("capped results", results)
        return
    finished = [contest for contest in contests if not contest.fault]
    draw(finished, CHART)
    fill("results", [chart_on(PAGE), "", *results])
    fill("headline", [headline(finished), "", chart_on(README)], README)


def chart_on(page: Path) -> str:
    path = CHART.relative_to(page.parent).as_posix()
    return f"![A bar for each job: the fastest peer's time over that of knnrs]({path})"


def headline(contests: list[Contest]) -> str:
    ratios = [contest.ratio for contest in contests]
    return textwrap.fill(
        f"Over {len(contests)} jobs, each timed beside the fastest peer on {THREADS} cores, knnrs "
        f"is **{mean_ratio(contests):.1f}x** as fast in the geometric mean. The median is "
        f"{statistics.median(ratios):.1f}x and the lowest {min(ratios):.1f}x. The peers include "
        "scikit-learn, SciPy, faiss and pykdtree.",
        width=100,
    )


def conditions() -> str:
    from knnrs import _knnrs  # not before now: each contender is forked from this process

    installed = {
        f"{d.name} {d.version}" for d in metadata.distributions() if LIBRARIES.fullmatch(d.name)
    }
    return (
        f"Measured on {THREADS} cores of {processor()} at the SIMD level "
        f"`{_knnrs.simd_level()}`, under {platform.system()} and Python "
        f"{platform.python_version()}, with seed {SEED}.\n"
        f"Versions: knnrs {_knnrs.__version__}, {', '.join(sorted(installed))}."
    )


def rows(contests: list[Contest]) -> Iterator[Row]:
    yield "Cell", "Job", "Fastest peer", "Its time", "knnrs", "Ratio", "Floor"
    for contest in contests:
        cell, result = contest.cell, [contest.fault, "", "", ""]
        if not contest.fault:
            time, leader = contest.ranking[0]
            ours = duration(contest.ours.seconds)
            result = [leader, duration(time), ours, f"**{contest.ratio:.1f}x**"]
        yield f"`{cell.name}`", cell.about, *result, f"{cell.floor:g}x"


def draw(contests: list[Contest], path: Path) -> None:
    """Bars from 1x on a log scale, in two columns."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    ratios = [contest.ratio for contest in contests]
    half = (len(contests) + 1) // 2
    figure = Figure(figsize=(11, 1.2 + 0.24 * half), layout="constrained")
    for axes, column in zip(figure.subplots(1, 2), [contests[:half], contests[half:]], strict=True):
        axes.barh(
            [contest.cell.name for contest in column],
            [contest.ratio - 1 for contest in column],
            left=1,
            color=[BLUE if contest.ratio >= 1 else ORANGE for contest in column],
        )
        for row, contest in enumerate(column):
            label = f"{contest.ratio:.1f}x {contest.ranking[0][1]}"
            axes.text(1.06 * max(contest.ratio, 1), row, label, va="center", fontsize=8, color=GREY)
        axes.set(xscale="log", xlim=(min(1, 0.9 * min(ratios)), 6 * max(ratios)))
        axes.set(xlabel="the peer's time over ours (log scale)", ylim=(half - 0.4, -0.6))
        axes.xaxis.set_major_formatter("{x:g}x")
        axes.tick_params(axis="x", which="minor", labelbottom=False)
        axes.tick_params(axis="y", length=0, labelsize=9)
        axes.spines[["top", "right"]].set_visible(False)
    mean = mean_ratio(contests)
    figure.suptitle(
        f"Speed of knnrs over the fastest peer on each job (geometric mean {mean:.1f}x)"
    )
    with rc_context({"svg.hashsalt": "knnrs"}):  # equal results give an equal file
        figure.savefig(path, metadata={"Date": None})
