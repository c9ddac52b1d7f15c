"""What changing the import gains: jobs against scikit-learn, or against SciPy, alone."""

from ..inputs import gauss, holdout, itself, labelled, real, uniform
from ..jobs import densities, estimators, indexes
from ..jobs.spatial import METHODS
from ..work import Cell, Work


def regions() -> Work:
    """Classes in slanted layers, with blurred borders."""
    X = uniform(250_000, 3)
    classes = 3 * X.sum(axis=1) + uniform(len(X), 1)[:, 0]
    return holdout(X, 50_000, classes.astype(int), r=0.03)


def one_cloud() -> Work:
    return itself(uniform(100_000, 3), r=0.03)


def two_clouds(r: float = 0.03) -> Work:
    return holdout(uniform(250_000, 3), 50_000, r=r)


SKLEARN_CELLS = [
    Cell(
        "classify-one-at-a-time",
        "300 calls of `predict` on one sensor row",
        estimators.CLASSIFY_ONE_AT_A_TIME,
        lambda: labelled("shuttle", 300),
        floor=20,
    ),
    Cell(
        "radius-classify",
        "Fit 200k 3-D points and predict 50k by a radius vote",
        estimators.CLASSIFY_BY_RADIUS,
        regions,
    ),
    Cell(
        "tune-k-letter",
        "Choose k from 1 to 30 by five folds of 20k letters",
        estimators.CHOOSE_K,
        lambda: labelled("letter", 1, k=30),
        floor=30,
    ),
    Cell(
        "outliers-shuttle",
        "Local outlier factor of 58k sensor rows, k=20",
        estimators.FIND_OUTLIERS,
        lambda: itself(real("shuttle", dtype="f8"), k=20),
    ),
    Cell(
        "density-gauss3",
        "Gaussian density of 20k 3-D points at 2,000 places",
        densities.DENSITY.against("sklearn"),
        lambda: holdout(gauss(22_000, 3, "f8"), 2_000, r=0.2),
        floor=10,
    ),
    Cell(
        "graph-transform",
        "The 15-neighbour graph of 100k 5-D points",
        estimators.GRAPH.against("sklearn"),
        lambda: itself(gauss(100_000, 5, "f8"), k=16),
    ),
    Cell(
        "open-saved-index",
        "From a file of 3M points to the first answer",
        indexes.REOPEN,
        lambda: holdout(uniform(3_000_001, 3), 1),
        leaders=("sklearn",),
        floor=1.5,
    ),
]

SCIPY_CELLS = [
    Cell(
        "scipy-build",
        "`cKDTree` on 1M uniform 3-D points",
        METHODS["build"],
        lambda: holdout(uniform(1_000_001, 3), 1),
    ),
    Cell("scipy-query", "`query`, 50k in 200k 3-D points, k=10", METHODS["query"], two_clouds),
    Cell(
        "scipy-ball-point",
        "`query_ball_point`, 50k lists of about 20",
        METHODS["ball-point"],
        two_clouds,
    ),
    Cell(
        "scipy-ball-point-length",
        "`query_ball_point`, 50k lengths of lists",
        METHODS["ball-point-length"],
        two_clouds,
    ),
    Cell(
        "scipy-ball-tree",
        "`query_ball_tree`, 50k lists of about 20",
        METHODS["ball-tree"],
        two_clouds,
    ),
    Cell(
        "scipy-pairs-set", "`query_pairs` of 100k points, as a set", METHODS["pairs-set"], one_cloud
    ),
    Cell(
        "scipy-pairs-array",
        "`query_pairs` of 100k points, as an array",
        METHODS["pairs-array"],
        one_cloud,
    ),
    Cell(
        "scipy-count-neighbors",
        "`count_neighbors` of 50k and 200k points, ten radii",
        METHODS["count-neighbors"],
        lambda: two_clouds(r=0.06),
    ),
    Cell(
        "scipy-matrix-dok",
        "`sparse_distance_matrix`, 1M entries, as a dictionary",
        METHODS["matrix-dok"],
        two_clouds,
    ),
    Cell(
        "scipy-matrix-coo",
        "`sparse_distance_matrix`, 1M entries, as coordinates",
        METHODS["matrix-coo"],
        two_clouds,
    ),
]
