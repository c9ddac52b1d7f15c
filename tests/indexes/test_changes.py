"""After any `add` and `remove`, an index answers as a fresh scan of its live points does."""

import copy
import pickle
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import knnrs

from .oracle import Ranking, assert_same, check_all, check_nearest, distances, others, rank
from .samples import INDEXES, VARIANTS, draw, each_index, each_tree, noise, seeded

generators = st.integers(0, 1000).map(np.random.default_rng)


class IndexBesideAList(RuleBasedStateMachine):
    """The list has an entry for each id ever given out, and None where the point is gone."""

    @initialize(
        variant=st.sampled_from(list(VARIANTS)),
        metric=st.sampled_from(["euclidean", "manhattan", "cosine"]),
        dtype=st.sampled_from(["float32", "float64"]),
        d=st.sampled_from([2, 3, 20]),
        n=st.sampled_from([1, 40, 400]),
        rng=generators,
    )
    def build(self, variant, metric, dtype, d, n, rng):
        self.folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.metric, self.d = metric, d
        X = self.new_points(rng, n).astype(dtype)
        self.points = list(X)
        self.index = VARIANTS[variant](X, metric=metric)

    def teardown(self):
        if hasattr(self, "folder"):
            self.folder.cleanup()

    def new_points(self, rng, n):
        return rng.integers(-3, 4, (n, self.d)).astype(float)

    @property
    def ids(self):
        return np.flatnonzero([point is not None for point in self.points])

    @property
    def live(self):
        return np.array([self.points[i] for i in self.ids], float).reshape(-1, self.d)

    @rule(rng=generators, n=st.sampled_from([0, 1, 7, 300]), step=st.sampled_from([1, 0.1]))
    def add(self, rng, n, step):
        X = step * self.new_points(rng, n)
        assert self.index.add(X).tolist() == list(range(len(self.points), len(self.points) + n))
        self.points.extend(X)

    @rule(rng=generators, share=st.sampled_from([0.02, 0.2, 0.7, 1]))
    def remove(self, rng, share):
        ids = rng.permutation(self.ids[rng.random(len(self.ids)) < share])
        self.index.remove(ids)
        for i in ids:
            self.points[i] = None

    @rule()
    def refuse_to_remove(self):
        gone = [i for i, point in enumerate(self.points) if point is None]
        with pytest.raises(KeyError):
            self.index.remove([*self.ids[:3], *(gone[-1:] or [len(self.points)])])

    @rule(mmap=st.booleans())
    def save_and_load(self, mmap):
        path = Path(tempfile.mkdtemp(dir=self.folder.name)) / "index"
        self.index.save(path)
        self.index = knnrs.load(path, mmap=mmap)

    @rule()
    def pickle_and_unpickle(self):
        self.index = pickle.loads(pickle.dumps(self.index))

    def check(self, Q, allowed, **options):
        table = distances(self.live, self.live if Q is None else Q, self.metric)
        ranking = Ranking(table, allowed, self.ids, len(self.points))
        check_all(self.index, Q, ranking, [1, min(9, len(self.ids) - (Q is None))], **options)

    @precondition(lambda self: len(self.ids) > 0)
    @rule(rng=generators)
    def query_with_filters(self, rng):
        where, stored = rng.random(len(self.points)) < 0.5, rng.integers(3, size=len(self.points))
        allowed = where[self.ids] & (stored[self.ids] != np.arange(3)[:, None])
        self.check(self.new_points(rng, 3), allowed, where=where, groups=(stored, np.arange(3)))

    @precondition(lambda self: 1 < len(self.ids) < 100)
    @rule()
    def query_the_stored_points(self):
        self.check(None, others(len(self.ids)))

    @invariant()
    def holds_and_finds_the_live_points(self):
        assert len(self.index) == len(self.ids)
        assert_same([self.index.ids, self.index.data.astype(float)], [self.ids, self.live])
        if len(self.ids) > 0:
            self.check(self.new_points(seeded(len(self.points)), 3), True)


TestIndexBesideAList = IndexBesideAList.TestCase
TestIndexBesideAList.settings = settings(max_examples=40, stateful_step_count=20)


@each_index
def test_a_removed_point_does_not_come_back_with_the_next_one(build):
    index = build([[50.0, 50.0]])
    index.remove(index.add([[0, 0]]))
    (b,) = index.add([[0, 1]])
    assert b == 2
    assert index.query_radius([[0, 0]], 5)[0].tolist() == [b]


@each_index
def test_a_thousand_identical_points_added_one_at_a_time_are_all_found(build):
    index = build([[9.0, 9.0]])
    for _ in range(1000):
        index.add([[1.0, 1.0]])
    assert index.query([[1, 1]], 1000)[1].tolist() == [list(range(1, 1001))]


@each_index
@pytest.mark.parametrize("unknown", [5, -1, 2**40])
def test_an_unknown_id_is_a_key_error_and_nothing_is_removed(build, unknown):
    index = build(np.eye(5))
    with pytest.raises(KeyError, match=str(unknown)):
        index.remove([0, unknown, 1])
    assert index.ids.tolist() == [0, 1, 2, 3, 4]


@each_index
@pytest.mark.parametrize("ids", [[0.5], [True, False, False, False, False], ["0"]])
def test_ids_are_integers(build, ids):
    with pytest.raises((TypeError, ValueError), match="ids"):
        build(np.eye(5)).remove(ids)


@each_index
@pytest.mark.parametrize("bad", [[[1, 1], [1, np.nan]], [[1, 1, 1]], [[0.1, 1e200]]])
def test_a_refused_add_alters_nothing(build, bad):
    index = build(np.eye(2, dtype=np.float32))
    with pytest.raises(ValueError, match=r"\bX\b"):
        index.add(bad)
    assert_same([index.data], [np.eye(2, dtype=np.float32)])
    assert index.add([[1, 1]]).tolist() == [2]


@each_index
def test_only_points_that_float32_cannot_hold_widen_the_index(build):
    index = build(np.zeros((1, 1), np.float32))
    index.add([[0.5]])
    assert index.data.dtype == np.float32
    index.add([[0.1]])
    assert_same([index.data], [np.array([[0], [0.5], [0.1]])])


@each_index
def test_an_emptied_index_refuses_k_and_fills_again(build):
    index = build(np.eye(3))
    index.remove([0, 1, 2])
    with pytest.raises(ValueError, match=r"\bk\b"):
        index.query(np.eye(3))
    assert index.query_radius(np.eye(3), 9, count_only=True).tolist() == [0, 0, 0]
    index.add(np.eye(3))
    assert index.query(np.eye(3))[1].tolist() == [[3], [4], [5]]


@each_index
@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_changes_apart_from_its_original(build, duplicate):
    X, Q = draw(noise, 100, 10, 3)
    original = build(X)
    twin = duplicate(original)
    twin.add(Q)
    original.remove([99])
    check_nearest(twin, Q, rank(np.vstack([X, Q]), Q), 5)
    check_nearest(original, Q, rank(X[:99], Q), 5)


@each_tree
def test_the_nodes_and_a_trace_of_a_changed_tree_go_by_id(build):
    X, Q = draw(noise, 400, 10, 3)
    tree = build(X)
    tree.add(Q)
    tree.remove([0, 7, 401])
    assert sorted(tree.nodes()[0].rows) == tree.ids.tolist()
    assert len(tree.nodes()) == len(build(tree.data).nodes())
    trace = tree.trace(Q[2], k=3)
    assert_same([trace.distances, trace.rows], tree.query(Q[2], k=3))


@pytest.mark.simd
@pytest.mark.parametrize(("d", "dtype"), [(3, "float64"), (20, "float32")])
def test_a_sliding_window_through_many_rebuilds(d, dtype):
    window, step, steps = 5000, 450, 14
    X, Q = draw(noise, window + step * steps, 8, d, dtype)
    table = distances(X, Q)
    indexes = [build(X[:window]) for build in INDEXES]
    for end in range(window + step, len(X) + 1, step):
        live = np.arange(end - window, end)
        ranking = Ranking(table[:, live], ids=live, next_id=end)
        for index in indexes:
            index.add(X[end - step : end])
            index.remove(range(live[0] - step, live[0]))
            check_all(index, Q, ranking, [1, 10])


@each_index
@pytest.mark.parametrize("r", [0, 0.7, 100])
def test_counts_leave_out_the_removed_and_the_query_itself(build, r):
    X = draw(noise, 600, 1, 3)[0].round(1)
    index = build(X)
    for live in [X, X[3:]]:
        index.remove(index.ids[: len(index) - len(live)])
        counts = (distances(live, live) <= r).sum(axis=1)
        assert_same([index.query_radius(None, r, count_only=True)], [counts - 1])
        for m in [2, len(live)]:
            assert_same([index.query_radius(live[:m], r, count_only=True)], [counts[:m]])
