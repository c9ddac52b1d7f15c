"""The README's chart: a few bars, in colours that read on a light page and on a dark one."""

from dataclasses import dataclass
from html import escape

from .text import times

CELLS = {
    "classify-letter": "Classify the rows of a table",
    "embed-minilm-f16": "Search text embeddings",
    "kd-lidar-self-k10": "Find neighbours in a laser scan",
    "bits-tanimoto-packed": "Find similar molecules",
    "cluster-dbscan-scan": "Cluster a 3-D scene",
}
"""The cells that get a bar, in plain words: one for each kind of user, whatever its ratio."""

TEXT_COLOUR = "#768390"
BAR_COLOUR = "#3b82d6"

# In pixels.
WIDTH = 700
LABELS_END = 230
BARS_START = 240
LONGEST_BAR = 250
ROW_HEIGHT = 28
BAR_HEIGHT = 18


@dataclass(frozen=True)
class Bar:
    label: str
    ratio: float
    remark: str


def svg(bars: list[Bar]) -> str:
    """Bars from zero on a linear scale, and a line at the speed of the fastest other library."""
    pixels_per_ratio = LONGEST_BAR / max(1, *(bar.ratio for bar in bars))
    bottom = ROW_HEIGHT * len(bars)
    height = bottom + ROW_HEIGHT
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="system-ui, sans-serif" font-size="14" '
        f'fill="{TEXT_COLOUR}">'
    ]
    for row, bar in enumerate(bars):
        top = row * ROW_HEIGHT + (ROW_HEIGHT - BAR_HEIGHT) // 2
        baseline = top + BAR_HEIGHT - 4
        length = round(bar.ratio * pixels_per_ratio)
        lines += [
            f'<text x="{LABELS_END}" y="{baseline}" text-anchor="end">{escape(bar.label)}</text>',
            f'<rect x="{BARS_START}" y="{top}" width="{length}" height="{BAR_HEIGHT}" '
            f'fill="{BAR_COLOUR}"/>',
            f'<text x="{BARS_START + length + 8}" y="{baseline}">'
            f'<tspan font-weight="bold">{times(bar.ratio)}</tspan> {escape(bar.remark)}</text>',
        ]
    level = BARS_START + round(pixels_per_ratio)
    lines += [
        f'<path d="M{level} 0V{bottom + 4}" stroke="{TEXT_COLOUR}" stroke-dasharray="3"/>',
        f'<text x="{level - 8}" y="{bottom + 20}" font-size="12">'
        "1x: as fast as the fastest other library</text>",
        "</svg>",
    ]
    return "\n".join(lines) + "\n"
