"""One checksum of many answers: the same since release 0.1.0, on every platform and SIMD level.

A change that alters it has changed what users get. Compare `answers()` with the release to see
where, and do not just pin the new value.
"""

import hashlib

import numpy as np
import pytest
from scipy.sparse import csr_array

from knnrs import BallTree, BruteForce, KDTree, NearestNeighbors, spatial

from .samples import scrambled

CHECKSUM = "f65324bb8c4ac8783b4801eda605a60d"
POINTS, QUERIES = 300, 20
PLAIN_METRICS = [
    *["euclidean", "sqeuclidean", "manhattan", "chebyshev", "cosine", "correlation"],
    *["canberra", "braycurtis", "nan_euclidean", "hamming", "jaccard", "dice", "russellrao"],
    *["rogerstanimoto", "sokalmichener", "sokalsneath", "yule"],
]


def point_sets():
    """Points and then queries. Each value is one correctly rounded quotient of integers."""
    rows = POINTS + QUERIES
    yield (scrambled(rows, 3, 2001) - 1000) / 7
    yield (scrambled(rows, 2, 9) - 4) / 10
    yield ((scrambled(rows, 21, 100_003) - 50_000) / 999).astype(np.float32)
    yield scrambled(rows, 70, 5) // 4 / 1


def metrics(d):
    """The keywords of each metric that takes any points of d columns."""
    weights = (np.arange(d) % 3 + 1) / 4
    gaps = np.abs(np.arange(d)[:, None] - np.arange(d))
    yield from ({"metric": name} for name in PLAIN_METRICS)
    yield from ({"metric": "minkowski", "p": p} for p in [1.5, 3, 7])
    yield from ({"metric": "minkowski", "p": p, "w": weights} for p in [1, 2, 2.5, np.inf])
    yield {"metric": "seuclidean", "V": weights}
    yield {"metric": "mahalanobis", "VI": np.maximum(3 - gaps, 0) / 3 + np.eye(d)}


def first_gap(x, y):
    return abs(x[0] - y[0])


def cases():
    """The classes that take a metric, the points and queries, and the metric's keywords."""
    for rows in point_sets():
        for keywords in metrics(rows.shape[1]):
            takes_boxes = keywords["metric"] not in {"canberra", *PLAIN_METRICS[9:]}
            yield [BruteForce, BallTree, *[KDTree] * takes_boxes], rows, keywords
        yield [BruteForce], rows, {"metric": "minkowski", "p": 0.5}
        yield [KDTree], rows, {"boxsize": 37.5}
    places = scrambled(POINTS + QUERIES, 2, 1801) - 900
    yield [BruteForce, BallTree, KDTree], places / [10, 5], {"metric": "great_circle"}
    yield [BruteForce, BallTree, KDTree], places / [600, 300], {"metric": "haversine"}
    yield [BruteForce, BallTree], places / 8, {"metric": first_gap}
    holes = np.where(
        scrambled(POINTS + QUERIES, 6, 7) == 0, np.nan, scrambled(POINTS + QUERIES, 6, 31) / 3
    )
    yield [BruteForce, BallTree], holes, {"metric": "nan_euclidean"}


def searches(index, X, Q):
    """Each kind of search, also under filters and after changes."""
    distances, ids = index.query(Q, 40)
    radii = distances[:, 9]
    yield from (distances, ids)
    yield from index.query(Q[:1], 1)
    yield from index.query(Q, 12, max_distance=radii)
    yield from index.query(Q, 5, where=np.arange(POINTS) % 3 > 0)
    yield from index.query(Q, 5, groups=(np.arange(POINTS) % 4, np.arange(QUERIES) % 4))
    yield from index.query_radius_flat(Q, radii, sort_results=True)
    yield index.query_radius(Q, radii, count_only=True)
    yield index.two_point_correlation(Q, np.sort(radii)[:5])
    index.remove(range(0, POINTS, 2))
    index.add(X[:10])
    yield from index.query(None, 3)


def other_answers(X, Q):
    """Sparse points, given distances, pairs and densities."""
    for metric in ["euclidean", "sqeuclidean", "manhattan", "cosine"]:
        model = NearestNeighbors(metric=metric).fit(csr_array(np.maximum(X, 0)))
        yield from model.kneighbors(csr_array(np.maximum(Q, 0)), 7)
    given = np.abs(X[:, :1] - X[:, 1])
    yield from NearestNeighbors(metric="precomputed").fit(given).kneighbors(None, 7)
    radius = KDTree(X).query(Q, 3)[0].max()
    yield np.unique(spatial.KDTree(X).query_pairs(radius, output_type="ndarray"), axis=0)
    for kernel in ["gaussian", "exponential", "tophat", "epanechnikov", "linear", "cosine"]:
        # The last digits of a density depend on the order of its terms.
        logs = KDTree(X).kernel_density(Q, 2 * radius, kernel, rtol=0, return_log=True)
        yield np.round(logs * 1e5).astype(np.int64)


def as_bytes(arrays):
    return b"".join(np.asarray(array, f"<{array.dtype.kind}8").tobytes() for array in arrays)


def answers():
    """The bytes of the answers in each case, on which all algorithms must agree."""
    for classes, rows, keywords in cases():
        X, Q = rows[:POINTS], rows[POINTS:]
        distinct = {as_bytes(searches(build(X, **keywords), X, Q)) for build in classes}
        assert len(distinct) == 1, (keywords, X.shape)
        yield distinct.pop()
    for rows in point_sets():
        yield as_bytes(other_answers(rows[:POINTS], rows[POINTS:]))


def checksum():
    return hashlib.sha256(b"".join(answers())).hexdigest()[:32]


@pytest.mark.simd
def test_the_answers_have_the_bits_of_the_first_release():
    assert checksum() == CHECKSUM
