"""The look that every plot shares."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from numpy.typing import NDArray

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, PURPLE = "#0072B2", "#E69F00", "#009E73", "#CC79A7"
VERMILION, SKY, YELLOW = "#D55E00", "#56B4E9", "#F0E442"
GREY = "#777777"
# Three dark ones follow, so that ten digits have ten colours.
_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, VERMILION, SKY, YELLOW, "#332288", "#882255", "#333333")
# One more shape than colours, so that a pair comes round again only after 110 series.
_MARKERS = "os^DvPX*<>p"

_LEGEND_ROWS = 16
_MARGIN = 0.08

# Text properties under which "$5 to $9" and "a_b" appear as they are written.
VERBATIM: dict[str, Any] = {"parse_math": False, "usetex": False}

type Legend = Sequence[tuple[Artist, str]]


def colour(series: int) -> str:
    return _COLOURS[series % len(_COLOURS)]


def marker(series: int) -> str:
    return _MARKERS[series % len(_MARKERS)]


def marker_area(n_points: int) -> float:
    """Smaller markers for more points, so that they hide little of what lies behind."""
    return float(np.clip(3000 / n_points, 2, 36))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def axes_or_new(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def draw_rings(ax: Axes, points: NDArray[Any], area: float, colour: str) -> Artist:
    """Draw a ring around each marker of that area."""
    return ax.scatter(
        points[:, 0], points[:, 1], s=5 * area, facecolors="none", edgecolors=colour, zorder=4
    )


def add_legend(ax: Axes, entries: Legend, title: str | None = None, inside: bool = False) -> None:
    """Add a legend: beside the axes, unless the figure would make no room for it there."""
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    if inside or not ax.figure.get_layout_engine():
        place = {"loc": "best"}
    handles = [artist for artist, _ in entries]
    columns = -(-len(entries) // _LEGEND_ROWS)
    # The labels go in afterwards, because matplotlib may drop one that starts with "_".
    legend = ax.legend(handles, [""] * len(handles), title=title, ncols=columns, **place)
    for text, (artist, label) in zip(legend.get_texts(), entries, strict=True):
        artist.set_label(label)
        text.set(text=label, **VERBATIM)


def frame_around(points: NDArray[Any], *, same_scale: bool = False) -> NDArray[np.float64]:
    """The lower and upper corner of a view that holds the points, with a margin."""
    corners = np.array([points.min(axis=0), points.max(axis=0)], dtype=np.float64)
    extent = corners[1] - corners[0]
    if same_scale:
        extent[:] = extent.max()
    extent = np.where(extent > 0, extent, np.maximum(np.abs(corners[0]), 1))
    return corners + np.outer([-_MARGIN, _MARGIN], extent)


def require_two_columns(name: str, n_columns: int) -> None:
    if n_columns != 2:
        advice = (
            "Pick two, as in X[:, :2], or project with sklearn.decomposition.PCA(2),"
            if n_columns > 2
            else "Add a column of zeros, as in np.c_[X, np.zeros(len(X))],"
        )
        raise ValueError(
            f"Only 2-D data can be drawn, but {name} has {count(n_columns, 'column')}. "
            f"{advice} and fit or build on the result."
        )
