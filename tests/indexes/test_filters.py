"""`where` and `groups` act inside the search, so k rows come back whenever k exist."""

import numpy as np
import pytest

from .oracle import Ranking, check_all, check_nearest, distances, others
from .samples import (
    INDEXES,
    VARIANTS,
    decimal_lattice,
    draw,
    duplicates,
    each_dtype,
    each_index,
    noise,
    seeded,
    tight_clusters,
)

each_shape = pytest.mark.parametrize(
    ("pattern", "n", "m", "d"),
    [
        (decimal_lattice, 200, 400, 2),
        (duplicates, 600, 40, 3),
        (noise, 3000, 20, 3),
        (noise, 500, 30, 30),
        (tight_clusters, 4200, 14, 20),
    ],
)


@pytest.mark.simd
@each_shape
@each_dtype
@pytest.mark.parametrize("share", [0, 0.002, 0.05, 0.6, 1])
def test_where(pattern, n, m, d, dtype, share):
    X, Q = draw(pattern, n, m, d, dtype)
    where = seeded(share).random(n) < share
    ranking = Ranking(distances(X, Q), where)
    for build in VARIANTS.values():
        check_all(build(X), Q, ranking, [1, 7, 40], where=where)


@pytest.mark.simd
@each_shape
@pytest.mark.parametrize("n_groups", [1, 2, 50])
def test_groups(pattern, n, m, d, n_groups):
    X, Q = draw(pattern, n, m, d)
    stored, asked = (seeded(size).integers(n_groups, size=size) for size in (n, m))
    ranking = Ranking(distances(X, Q), stored != asked[:, None])
    for build in VARIANTS.values():
        check_all(build(X), Q, ranking, [1, 7, 40], groups=(stored, asked))


@pytest.mark.simd
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("d", [3, 20])
def test_both_filters_on_the_stored_points(metric, d):
    X, _ = draw(noise, 150, 0, d)
    where, group = X[:, 0] > -0.5, np.floor(X[:, 1]).astype(int)  # a group is a region
    table = distances(X, X, metric)
    for build in INDEXES:
        index = build(X, metric=metric)
        check_all(index, None, Ranking(table, where & others(len(X))), [5], where=where)
        ranking = Ranking(table, where & (group != group[:, None]))
        check_all(index, None, ranking, [5], where=where, groups=(group, None))
        check_all(index, X, ranking, [5], where=where, groups=(group, group))


@pytest.mark.simd
@each_index
@pytest.mark.parametrize("d", [3, 20])
@pytest.mark.parametrize("m", [1, 23, 24, 300])
@pytest.mark.parametrize("share", [0.003, 0.05, 0.9])
def test_a_mask_on_a_changed_index(build, d, m, share):
    """The kept points get an index of their own if they are few for the number of queries."""
    X, Q = draw(noise, 1100, m, d)
    X[:1000] = X[:1000].astype("float32")
    index = build(X[:1000].astype("float32"))
    index.remove(range(0, 1000, 3))  # enough for a rebuild, after which ids are not positions
    index.add(X[1000:])
    index.remove([*range(1, 200, 3), 1050])
    where, live = seeded(share).random(1100) < share, np.isin(range(1100), index.ids)
    where[[0, 1, 1050, 1099]] = True  # only the last is live
    check_all(index, Q, Ranking(distances(X, Q), where & live), [1, 7], where=where)


@each_index
def test_a_sparse_mask_and_groups_on_the_stored_points_of_a_changed_index(build):
    X, _ = draw(decimal_lattice, 400, 0, 3)
    index = build(X[:370])
    index.add(X[370:])
    index.remove(range(0, 400, 9))
    ids, where, group = index.ids, np.arange(400) % 20 == 0, np.arange(400) % 3
    table, kept = distances(X[ids], X[ids]), where[ids] & others(len(ids))
    check_all(index, None, Ranking(table, kept, ids, 400), [1, 30], where=where)
    ranking = Ranking(table, kept & (group[ids] != group[ids, None]), ids, 400)
    check_all(index, None, ranking, [1, 30], where=where, groups=(group, None))


@each_index
@pytest.mark.parametrize(
    "labels",
    [["ann", "bo", "unseen"], [0.5, 0.25, 0.75], [2**40, 2**41, -1], np.array([1, 2, 3], "u1")],
)
def test_groups_of_any_label_type(build, labels):
    X, Q = draw(noise, 60, 9, 2)
    stored, asked = np.resize(labels[:2], 60), np.resize(labels, 9)
    ranking = Ranking(distances(X, Q), stored != asked[:, None])
    check_nearest(build(X), Q, ranking, 5, groups=(stored, asked))


@each_index
def test_a_strided_mask_and_a_list(build):
    X, Q = draw(noise, 60, 9, 2)
    mask = (X > 0)[:, 0]
    for where in [mask, mask.tolist()]:
        check_nearest(build(X), Q, Ranking(distances(X, Q), mask), 5, where=where)


@each_index
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("where", np.ones(9, bool)),
        ("where", np.ones(11, bool)),
        ("where", np.arange(10)),  # row numbers, which must not pass for a mask
        ("groups", np.arange(10)),
        ("groups", (np.arange(9), np.arange(4))),
        ("groups", (np.arange(10), np.arange(5))),
        ("groups", (np.arange(10), None)),
    ],
)
def test_a_bad_filter_is_named(build, name, value):
    X, Q = draw(noise, 10, 4, 2)
    with pytest.raises((TypeError, ValueError), match=name):
        build(X).query(Q, **{name: value})
