"""Shards that cover regions are even, a query searches few of them, and it misses none."""

import dask
import dask.array as da
import numpy as np
import pytest

import knnrs
from knnrs.dask import KNeighborsRegressor, NearestNeighbors, _routed
from knnrs.dask._embedding import Embedding

from .helpers import assert_same, assert_same_lists, chunked, is_routed, shard_sizes, twins

RNG = np.random.default_rng(2)
UNIFORM = RNG.random((40_000, 3))
CLUSTERS = (
    RNG.normal(size=(40_000, 3)) * 10.0 ** -RNG.integers(1, 4, (40_000, 1))
    + RNG.normal(size=(20, 3))[RNG.zipf(1.5, 40_000) % 20]
)
HALF_ONE_POINT = np.where(RNG.random((40_000, 1)) < 0.5, 0.5, UNIFORM)

METRICS = [
    ("euclidean", {}),
    ("sqeuclidean", {}),
    ("manhattan", {}),
    ("chebyshev", {}),
    ("minkowski", {"p": 1.2}),
    ("minkowski", {"p": 3, "w": [30, 0]}),
    ("minkowski", {"p": np.inf, "w": [1, 1e-6]}),
    ("seuclidean", {"V": [1e-9, 7]}),
    ("mahalanobis", {"VI": [[1, 0.999999], [0.999999, 1]]}),
    ("mahalanobis", {"VI": [[1, -1], [-1, 1]]}),
    ("cosine", {}),
    ("correlation", {}),
    ("haversine", {}),
    ("great_circle", {}),
]
# Each turns numbers from -1 to 1 into coordinates that strain a bound in another way.
PATTERNS = {
    "tenths": lambda x: np.round(x, 1),
    "last digits": lambda x: 1 + np.round(8 * x) * 2.0**-52,
    "far from the origin": lambda x: np.round(x, 1) + np.array([0, 1e9]),
    "underflowing": lambda x: np.round(x, 1) * 1e-162,
    "of every scale": lambda x: np.sign(x) * 0.5 ** np.round(120 * abs(x)),
}


def in_16_chunks(array):
    return chunked(array, -(-len(array) // 16))


@pytest.mark.parametrize(("metric", "params"), METRICS)
def test_no_box_rules_out_a_point_at_exactly_the_limit(metric, params):
    embedding = Embedding.of(metric, params, 2)
    for name, pattern in PATTERNS.items():
        points = pattern(np.random.default_rng(0).uniform(-1, 1, (40, 2)))
        for point in points:
            distances = knnrs.BruteForce([point], metric, **params).query(points)[0].ravel()
            box = embedding.box_around(point[None])
            assert embedding.touch(*embedding.balls(points, distances), box).all(), name


@pytest.mark.parametrize(("metric", "params"), METRICS)
def test_rounding_hides_no_neighbour_in_another_region(metric, params, aim_for_shards):
    aim_for_shards(6)
    numbers = np.random.default_rng(1).uniform(-1, 1, (len(PATTERNS), 100, 2))
    points = np.concatenate([make(x) for make, x in zip(PATTERNS.values(), numbers, strict=True)])
    settings = {"metric": metric, "metric_params": params, "p": None, "n_neighbors": 7}
    ours, local = twins(NearestNeighbors, points, layout=in_16_chunks, **settings)
    assert is_routed(ours)
    distances, rows = local.kneighbors()
    assert_same(ours.kneighbors(), (distances, rows))
    radii = distances[:, -1]
    expected = local.radius_neighbors(points, radii, sort_results=True)
    assert_same_lists(ours.radius_neighbors(points, radii), expected)


@pytest.mark.parametrize(
    ("points", "params"),
    [
        (UNIFORM, {}),
        (UNIFORM[np.argsort(UNIFORM[:, 1])], {}),
        (np.vstack([UNIFORM, [[1e20, 0, 0]]]), {"metric_params": {"w": [1, 1, 2]}}),
        (CLUSTERS, {}),
        (np.column_stack([UNIFORM[:, :2] / 2, UNIFORM[:, 2] > 0.7]), {}),
        (UNIFORM - 0.5, {"metric": "cosine"}),
        (UNIFORM @ np.triu(np.ones((3, 3))), {"metric": "mahalanobis"}),
        ((UNIFORM[:, :2] - 0.5) * [180, 360], {"metric": "great_circle"}),
    ],
)
def test_shards_are_even_and_most_queries_search_only_one(points, params, aim_for_shards, searches):
    aim_for_shards(8)
    ours, local = twins(NearestNeighbors, points, layout=in_16_chunks, n_neighbors=3, **params)
    assert len(shard_sizes(ours)) == 8
    assert shard_sizes(ours).max() < 1.2 * shard_sizes(ours).mean()
    queries = points[::10] * 0.999
    assert_same(ours.kneighbors(in_16_chunks(queries)), local.kneighbors(queries))
    assert np.mean(searches()) < 1.3
    assert_same(ours.kneighbors(), local.kneighbors())
    assert np.mean(searches()) < 1.3


@pytest.mark.parametrize(
    "points",
    [
        pytest.param(HALF_ONE_POINT, id="half"),
        pytest.param(np.sort(HALF_ONE_POINT, axis=0), id="half, in a run"),
        pytest.param(0 * UNIFORM, id="all"),
        pytest.param(UNIFORM[:, :2].round(), id="four points"),
        pytest.param(UNIFORM.round(), id="eight points"),
        pytest.param(UNIFORM[np.arange(40_000) % 20], id="twenty points"),
    ],
)
def test_masses_of_copies_are_split_and_only_their_first_rows_searched(
    points, aim_for_shards, searches
):
    aim_for_shards(16)
    ours, local = twins(NearestNeighbors, points, layout=in_16_chunks)
    assert shard_sizes(ours).max() < 2 * shard_sizes(ours).mean()
    queries = points[::10]
    assert_same(ours.kneighbors(queries), local.kneighbors(queries))
    assert np.mean(searches()) < 2.5
    assert_same(ours.kneighbors(queries + 0.01), local.kneighbors(queries + 0.01))
    assert np.mean(searches()) < 2.5
    assert_same(ours.kneighbors(), local.kneighbors())


@pytest.mark.parametrize("levels", [2, 3, 11])
def test_rows_that_tie_with_the_cuts_are_split_evenly(levels, aim_for_shards):
    aim_for_shards(16)
    points = np.floor(levels * UNIFORM)
    ours, local = twins(NearestNeighbors, points, layout=in_16_chunks)
    assert shard_sizes(ours).max() < 2 * shard_sizes(ours).mean()
    queries = np.round(2 * levels * UNIFORM[:300]) / 2
    assert_same(ours.kneighbors(queries), local.kneighbors(queries))


@pytest.mark.parametrize("weights", [None, np.arange(400) >= 100], ids=["equal", "some zero"])
def test_later_copies_are_found_when_k_or_zero_weights_use_up_the_first(weights, aim_for_shards):
    aim_for_shards(16)
    points = HALF_ONE_POINT[:400]
    ours, local = twins(KNeighborsRegressor, points, UNIFORM[:400], weights, layout=in_16_chunks)
    assert ours._shards.partition.masses
    for k in [1, 23, 24, 25, 26, 150]:
        assert_same(ours.kneighbors(None, k), local.kneighbors(None, k))


def test_a_query_does_not_start_in_a_region_whose_rows_all_weigh_nothing(aim_for_shards, searches):
    aim_for_shards(16)
    points = UNIFORM[:, :1]
    weights = points[:, 0] > 0.5
    ours, local = twins(KNeighborsRegressor, points, UNIFORM, weights, layout=in_16_chunks)
    assert_same(ours.predict(points[:500]), local.predict(points[:500]))
    assert np.mean(searches()) < 1.1


def test_a_radius_or_max_distance_rules_out_regions(aim_for_shards, searches):
    aim_for_shards(8)
    model = NearestNeighbors(1000).fit(in_16_chunks(UNIFORM))
    model.radius_neighbors(UNIFORM[:500], 0.01, count_only=True).compute()
    assert np.mean(searches()) < 1.1
    model.kneighbors(UNIFORM[:500], max_distance=0.01)[0].compute()
    assert np.mean(searches()) < 1.1


def test_many_queries_are_searched_in_batches(monkeypatch, searches):
    monkeypatch.setattr(_routed, "_NEIGHBORS_PER_TASK", 500)
    points = UNIFORM[:1000].round(1)
    ours, local = twins(NearestNeighbors, points, layout=in_16_chunks)
    limits = points[:, 0] / 5
    for queries, lazy in [(None, None), (points, chunked(points, (1, 600, *[21] * 19)))]:
        assert_same(ours.kneighbors(lazy), local.kneighbors(queries))
        expected = local.index_.query(queries, 5, max_distance=limits)
        assert_same(ours.kneighbors(lazy, max_distance=limits), expected)
    counts = local.index_.query_radius(None, 0.1, count_only=True)
    assert_same(ours.radius_neighbors(None, 0.1, count_only=True), counts)
    searches()
    ours.kneighbors(in_16_chunks(points))[0].blocks[0].compute()
    assert len(searches()) < 500


@pytest.mark.parametrize(
    ("points", "params"),
    [
        (RNG.normal(size=(4_000, 100)), {}),
        (UNIFORM, {"algorithm": "brute"}),
        (UNIFORM, {"metric": "braycurtis"}),
    ],
)
def test_rows_that_no_tree_suits_stay_in_their_chunks(points, params):
    X = in_16_chunks(points)
    model = NearestNeighbors(**params).fit(X)
    assert not is_routed(model)
    assert tuple(shard_sizes(model)) == X.chunks[0]


def test_regions_are_no_larger_than_dasks_chunk_size_and_no_more_than_the_chunks():
    with dask.config.set({"array.chunk-size": UNIFORM.nbytes // 10}):
        assert len(shard_sizes(NearestNeighbors().fit(in_16_chunks(UNIFORM)))) == 10
        assert len(shard_sizes(NearestNeighbors().fit(da.from_array(UNIFORM, (20_000, 3))))) == 2
