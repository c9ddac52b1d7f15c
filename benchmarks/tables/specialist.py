"""Jobs in which some library specialises, or for which an expert would write NumPy by hand."""

import numpy as np
import pandas as pd
from scipy import sparse

from ..engines.coordinates import on_globe
from ..inputs import (
    bits,
    documents,
    file_of,
    gauss,
    holdout,
    itself,
    lidar,
    places,
    real,
    rng,
    some_rows,
    standardised,
    uniform,
)
from ..jobs import clusters, densities, estimators, indexes, periodic
from ..jobs.searches import fit_and_search
from ..work import Cell, Rows, Work

SCANS = ("faiss", "numpy")
SPARSE_PRODUCTS = ("sparse_dot_topn", "sparse_dot_topn-f8")
TREES = ("flannrust", "quitefastmst")
MISSING_SHARE = 0.1


def fingerprints() -> Work:
    return holdout(real("fingerprints"), 500, metric="tanimoto", metric_params={"packed": True})


def int8_embeddings() -> Work:
    X = real("minilm", dtype="f4")
    return holdout(np.rint(X * (127 / np.abs(X).max())).astype("i1"), 2_000)


def varied_norms() -> Work:
    X = gauss(105_000, 128)
    X *= rng.lognormal(0, 0.5, (len(X), 1))
    return holdout(X, 5_000, metric="inner_product")


def trigrams() -> Work:
    return holdout(sparse.load_npz(file_of("trigrams")).astype("f8"), 10_000, metric="cosine")


def zero_rows() -> Work:
    X = gauss(62_000, 128)
    X[rng.random(len(X)) < 0.2] = 0
    return holdout(X, 2_000, metric="cosine")


def copies() -> Work:
    X = real("minilm", dtype="f4")
    X[rng.random(len(X)) < 0.5] = X[0]
    return holdout(X, 2_000)


def two_categories() -> Work:
    levels = rng.integers(100, size=(52_000, 2))
    return holdout(np.eye(100, dtype="f4")[levels].reshape(len(levels), -1), 2_000)


def lower_half() -> Work:
    X = lidar()
    heights = X[:, 2]
    return holdout(X, 10_000, heights < np.median(heights))


def towns_by_country() -> Work:
    _, countries = np.unique(real("geonames", "y"), return_inverse=True)
    return itself(places(), y=countries, k=1, metric="haversine")


def flight_frame() -> pd.DataFrame:
    """Five columns of numbers and three of text."""
    rows = some_rows(real("flights", dtype="i8"), 102_000)
    frame = pd.DataFrame(rows, columns=real("flights", "columns"))
    dates = pd.to_datetime({"year": 2013, "month": frame.pop("month"), "day": frame.pop("day")})
    status = pd.cut(
        frame.pop("dep_delay"), [-np.inf, -1, 15, np.inf], labels=["early", "on time", "late"]
    )
    return frame.assign(
        month=dates.dt.month_name(), weekday=dates.dt.day_name(), status=status.astype(str)
    )


def with_gaps(X: Rows) -> Rows:
    gaps = rng.random(X.shape) < MISSING_SHARE
    return X.mask(gaps) if isinstance(X, pd.DataFrame) else np.where(gaps, np.nan, X)


def flights_with_gaps() -> Work:
    X = standardised(some_rows(real("flights", dtype="f8"), 15_000))
    return itself(with_gaps(X), k=5, metric="nan_euclidean")


CELLS = [
    Cell(
        "bits-hamming256",
        "2,000 Hamming queries in 200k rows of 256 bits",
        fit_and_search(),
        lambda: holdout(bits(202_000, 256), 2_000, metric="hamming"),
        leaders=("faiss-bits", "numkong-bits"),
        floor=3,
    ),
    Cell(
        "bits-tanimoto-packed",
        "500 Tanimoto queries in 70k molecular fingerprints",
        fit_and_search(),
        fingerprints,
        leaders=("numkong-bits",),
    ),
    Cell(
        "embed-minilm-f16",
        "2,000 cosine queries in 34k float16 text embeddings",
        fit_and_search(),
        lambda: holdout(real("minilm"), 2_000, metric="cosine"),
        leaders=SCANS,
    ),
    Cell(
        "embed-minilm-k1",
        "2,000 cosine queries in 34k text embeddings, k=1",
        fit_and_search(),
        lambda: holdout(real("minilm", dtype="f4"), 2_000, k=1, metric="cosine"),
        leaders=SCANS,
    ),
    Cell(
        "embed-minilm-int8",
        "2,000 queries in 34k int8 text embeddings",
        fit_and_search(),
        int8_embeddings,
        leaders=("numkong", "faiss", "numpy"),
    ),
    Cell(
        "product-varied-norms",
        "5,000 inner-product queries in 100k 128-D points of varied length",
        fit_and_search(),
        varied_norms,
        leaders=SCANS,
        floor=3,
    ),
    Cell(
        "product-glove",
        "5,000 inner-product queries in 95k word vectors",
        fit_and_search(),
        lambda: holdout(real("glove50"), 5_000, metric="inner_product"),
        leaders=SCANS,
        floor=2.5,
    ),
    Cell(
        "sparse-long-documents",
        "2,000 cosine queries in 100k sparse tf-idf documents",
        fit_and_search(),
        lambda: holdout(documents(102_000, 50_000, 100), 2_000, metric="cosine"),
        leaders=SPARSE_PRODUCTS,
    ),
    Cell(
        "sparse-trigrams",
        "Match 10k names to 100k by their trigrams",
        fit_and_search(),
        trigrams,
        leaders=SPARSE_PRODUCTS,
    ),
    Cell(
        "ties-zero-rows",
        "2,000 cosine queries in 60k 128-D points, a fifth of them zero",
        fit_and_search(),
        zero_rows,
        leaders=SCANS,
    ),
    Cell(
        "ties-copies",
        "2,000 queries in 34k text embeddings, half of them the same",
        fit_and_search(),
        copies,
        leaders=SCANS,
    ),
    Cell(
        "ties-one-hot",
        "2,000 queries in 50k rows of two one-hot categories",
        fit_and_search(),
        two_categories,
        leaders=SCANS,
    ),
    Cell(
        "graph-glove",
        "The 15-neighbour cosine graph of 100k word vectors",
        estimators.GRAPH,
        lambda: itself(real("glove50"), k=16, metric="cosine"),
        leaders=("faiss", "sklearnex"),
        floor=7,
    ),
    Cell(
        "filter-region",
        "10k queries in a laser scan, kept to its lower half",
        indexes.WHERE,
        lower_half,
        leaders=TREES,
        floor=3,
    ),
    Cell(
        "filter-foreign-town",
        "The nearest town abroad for each of 235k towns",
        indexes.OTHER_GROUP,
        towns_by_country,
        leaders=TREES,
        floor=4,
    ),
    Cell(
        "count-periodic-self",
        "Pair counts at 20 radii among 300k points in a periodic box",
        periodic.COUNT_PAIRS,
        lambda: itself(uniform(300_000, 3), r=0.05),
        leaders=("treecorr",),
        floor=5,
    ),
    Cell(
        "density-gauss16",
        "Gaussian density of 20k 16-D points at 2,000 places",
        densities.DENSITY,
        lambda: holdout(gauss(22_000, 16, "f8"), 2_000, r=1.0),
        leaders=("numpy",),
        floor=1.5,
    ),
    Cell(
        "cluster-dbscan-scan",
        "DBSCAN of a depth-camera frame of 250k points",
        clusters.DBSCAN,
        lambda: itself(real("scan_kinect"), k=10, r=0.02),
        leaders=("dbscan",),
        floor=2.5,
    ),
    Cell(
        "cluster-dbscan-glove",
        "DBSCAN of 40k word vectors",
        clusters.DBSCAN,
        lambda: itself(real("glove50")[:40_000], k=5, r=2.5),
        leaders=("sklearnex", "sklearn"),
        floor=4,
    ),
    Cell(
        "cluster-spanning-tree",
        "The minimum spanning tree of a laser scan of 519k points",
        clusters.SPANNING_TREE,
        lambda: itself(lidar()),
    ),
    Cell(
        "cluster-hdbscan",
        "HDBSCAN of 100k places",
        clusters.HDBSCAN,
        lambda: itself(on_globe(some_rows(places(), 100_000)), k=10),
        floor=8,
    ),
    Cell(
        "table-gower",
        "2,000 Gower queries in a frame of 100k flights",
        fit_and_search(),
        lambda: holdout(flight_frame(), 2_000, k=5, metric="gower"),
        leaders=("flannrust", "napf"),
    ),
    Cell(
        "table-gower-missing",
        "2,000 Gower queries in a frame of 100k flights with gaps",
        fit_and_search(),
        lambda: holdout(with_gaps(flight_frame()), 2_000, k=5, metric="gower"),
        leaders=("numpy-gower",),
        floor=5,
    ),
    Cell(
        "table-missing",
        "2,000 queries in 20k 30-D points with gaps",
        fit_and_search(),
        lambda: holdout(with_gaps(gauss(22_000, 30, "f8")), 2_000, k=5, metric="nan_euclidean"),
        leaders=("numpy-missing",),
    ),
    Cell(
        "table-impute",
        "Fill the gaps in 15k flights",
        estimators.IMPUTE,
        flights_with_gaps,
        floor=25,
    ),
]
