"""Jobs drawn at random, as users bring them: no list of cells can be tuned to these.

Each fits `NearestNeighbors` on its defaults and searches once. `KNNRS_SEED` picks the draw.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .. import inputs
from ..engines.interface import FEWEST_SCAN_COLUMNS
from ..inputs import SEED, holdout, itself, real, some_rows, standardised
from ..jobs.searches import fit_and_search
from ..work import Array, Cell, Work

COUNT = 60

REAL_SHAPES = {
    "fashion_mnist": (70_000, 784),
    "flights": (327_346, 8),
    "glove50": (100_000, 50),
    "letter": (20_000, 16),
    "lidar_lonestar": (518_862, 3),
    "minilm": (36_000, 384),
    "scan_kinect": (249_647, 3),
    "shuttle": (58_000, 9),
}
"""Written out, so that the draw is the same with and without the files."""
GENERATED: dict[str, Callable[[int, int], Array]] = {
    "gauss": inputs.gauss,
    "clusters": inputs.clusters,
    "decaying": inputs.decaying,
    "tails": inputs.heavy_tails,
    "counts": inputs.counts,
    "onehot": inputs.encoded_table,
    "walk": inputs.random_walk,
}

REAL_SHARE = 0.4
SELF_QUERY_SHARE = 0.25
COLUMNS = [2, 3, 4, 6, 10, 16, 24, 50, 100, 200, 384, 768, 1536]
KS = [1, 1, 2, 5, 5, 10, 15, 30, 100, 300]
METRIC_SHARES = {"euclidean": 0.65, "cosine": 0.25, "manhattan": 0.1}
FEWEST_COSINE_COLUMNS = 16

EUCLIDEAN_TREES = ("quitefastmst", "pykdtree", "flannrust")
MANHATTAN_TREES = ("flannrust", "napf")
SCANS = ("faiss", "sklearnex", "numpy")
MOST_WINNING_TREE_COLUMNS = 20

# Limits that keep the peers' time for one job to seconds.
MOST_ROWS = 2_000_000
MOST_VALUES = 4e7
MOST_PRODUCTS = 6e10
"""Points x queries x columns, where a pair costs `PAIR_COLUMNS` more columns than it has."""
PAIR_COLUMNS = 60
MOST_CHEAP_COLUMNS = 5
"""Up to here a tree looks at few of the pairs."""
MOST_POINTS_AT_LARGE_K = 50_000
"""In a self-query with k of 100 or more."""


@dataclass(frozen=True)
class Draw:
    source: str
    points: int
    columns: int
    queries: int
    """0 for a self-query."""
    k: int
    dtype: str
    metric: str

    def load(self) -> Work:
        rows = self.points + self.queries
        if self.source in GENERATED:
            X = GENERATED[self.source](rows, self.columns)
        else:
            X = real(self.source)
            X = some_rows(X, rows) if self.queries else X[:rows]
            if self.columns <= 3:
                X = X - X.mean(axis=0)  # Map coordinates are too large for float32.
            elif self.columns <= 10:
                X = standardised(X)  # The columns of a table have units of their own.
        X = np.ascontiguousarray(X, self.dtype)
        if self.queries:
            return holdout(X, self.queries, k=self.k, metric=self.metric)
        return itself(X, k=self.k, metric=self.metric)

    def leaders(self) -> tuple[str, ...]:
        """The peers that can win at this width."""
        trees = MANHATTAN_TREES if self.metric == "manhattan" else EUCLIDEAN_TREES
        if self.columns < FEWEST_SCAN_COLUMNS:
            return trees
        return SCANS + trees if self.columns <= MOST_WINNING_TREE_COLUMNS else SCANS

    def __str__(self) -> str:
        queries = f"{self.queries:,} queries" if self.queries else "itself"
        data = f"`{self.source}`, {self.points:,} x {self.columns:,} {self.dtype}"
        return f"{data}, {queries}, k={self.k}, {self.metric}"


def draw(dice: np.random.Generator) -> Draw:
    """Sizes are uniform in their logarithms, and then cut down to the limits."""
    source = str(dice.choice(list(REAL_SHAPES if dice.random() < REAL_SHARE else GENERATED)))
    rows, columns = REAL_SHAPES.get(source, (MOST_ROWS, int(dice.choice(COLUMNS))))
    points = int(min(10 ** dice.uniform(3.3, 5.7), 0.75 * rows, MOST_VALUES / columns))
    is_self_query = dice.random() >= 1 - SELF_QUERY_SHARE
    queries = 0 if is_self_query else int(min(10 ** dice.uniform(2, 4.5), rows - points))
    k = int(dice.choice(KS))
    dtype = str(dice.choice(["float32", "float64"]))
    metric = str(dice.choice(list(METRIC_SHARES), p=list(METRIC_SHARES.values())))

    if metric == "cosine" and columns < FEWEST_COSINE_COLUMNS:
        metric = "euclidean"
    if columns > MOST_CHEAP_COLUMNS:
        most_pairs = MOST_PRODUCTS / (columns + PAIR_COLUMNS)
        queries = min(queries, int(most_pairs / points))
        if is_self_query:
            points = min(points, int(np.sqrt(most_pairs)))
    if is_self_query:
        k = max(k, 2)  # Each point's nearest is itself.
        if k >= 100:
            points = min(points, MOST_POINTS_AT_LARGE_K)
    return Draw(source, points, columns, queries, k, dtype, metric)


def cell(number: int) -> Cell:
    job = draw(np.random.default_rng([SEED, number]))
    shape = f"{job.points}x{job.columns}-{job.queries or 'self'}"
    name = f"drawn-{SEED}-{number:02}-{job.source}-{shape}-k{job.k}"
    return Cell(name, str(job), fit_and_search(), job.load, job.leaders(), floor=1)


CELLS = [cell(number) for number in range(COUNT)]
