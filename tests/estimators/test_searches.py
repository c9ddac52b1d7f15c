"""Neighbours and graphs are the same whether the data is dense, sparse or already distances."""

import numpy as np
import pytest
from indexes.oracle import Ranking, assert_same, others
from numpy.testing import assert_array_equal
from scipy.sparse import coo_array, csc_matrix, csr_array, dok_array, lil_matrix
from scipy.spatial.distance import cdist
from sklearn.exceptions import EfficiencyWarning

import knnrs
from knnrs import (
    KNeighborsRegressor,
    KNeighborsTransformer,
    NearestNeighbors,
    RadiusNeighborsTransformer,
    _blocks,
    kneighbors_graph,
    radius_neighbors_graph,
    sort_graph_by_row_values,
)

from .naive import each_algorithm, labels, lattice

X, Q = lattice(40, d=2), lattice(9, seed=1, d=2)


def manhattan(x, y):
    return abs(x - y).sum()


def table(points):
    return cdist(points, X, "cityblock")


def full_graph(points):
    """Every distance as a stored entry, zeros too."""
    distances = table(points)
    rows, columns = np.indices(distances.shape).reshape(2, -1)
    graph = csr_array((distances.ravel(), (rows, columns)))
    return sort_graph_by_row_values(graph, warn_when_not_sorted=False)


# The metric, and the forms of the training data and of the queries.
FORMS = {
    "dense": ("manhattan", np.array, np.array),
    "sparse": ("manhattan", csr_array, csc_matrix),
    "sparse queries": ("manhattan", np.array, coo_array),
    "sparse points": ("manhattan", lil_matrix, np.array),
    "callable": (manhattan, np.array, np.array),
    "sparse callable": (manhattan, csr_array, csr_array),
    "distances": ("precomputed", table, table),
    "integer distances": ("precomputed", *[lambda points: table(points).astype(int)] * 2),
    "graph": ("precomputed", full_graph, full_graph),
}
each_form = pytest.mark.parametrize(("metric", "points", "queries"), FORMS.values(), ids=FORMS)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(_blocks, "BLOCK_SIZE", 8)


def flat(graph):
    return graph.indptr.astype(np.intp), graph.indices.astype(np.intp), graph.data


@each_form
@pytest.mark.parametrize("own_rows", [False, True])
def test_both_kinds_of_search(metric, points, queries, own_rows):
    model = NearestNeighbors(n_neighbors=4, radius=2, metric=metric).fit(points(X))
    asked = None if own_rows else queries(Q)
    ranking = Ranking(table(X), others(len(X))) if own_rows else Ranking(table(Q))
    assert_same(model.kneighbors(asked), ranking.nearest(4))
    radii = np.arange(len(ranking.rows)) % 3
    graph = model.radius_neighbors_graph(asked, radii, mode="distance", sort_results=True)
    assert_same(flat(graph), ranking.within(radii))


@each_form
def test_a_row_of_weight_zero_is_never_a_neighbour(metric, points, queries):
    weights = labels(len(X))
    ranking = Ranking(table(Q), weights > 0)
    model = KNeighborsRegressor(4, metric=metric).fit(points(X), X[:, 0], weights)
    assert_same(model.kneighbors(queries(Q)), ranking.nearest(4))
    model = knnrs.RadiusNeighborsRegressor(2, metric=metric).fit(points(X), X[:, 0], weights)
    graph = model.radius_neighbors_graph(queries(Q), mode="distance", sort_results=True)
    assert_same(flat(graph), ranking.within(2))


@each_form
def test_the_estimator_keeps_its_own_copy(metric, points, queries):
    data = points(X)
    model = NearestNeighbors(metric=metric).fit(data)
    expected = model.kneighbors()
    data *= 3
    assert_same(model.kneighbors(), expected)


@pytest.mark.parametrize("form", [form for form in FORMS if form != "integer distances"])
def test_a_nan_is_reported_by_its_row(form):
    metric, points, queries = FORMS[form]
    bad = X.copy()
    bad[17, 1] = np.nan
    with pytest.raises(ValueError, match=r"row 17\b"):
        NearestNeighbors(metric=metric).fit(points(X)).kneighbors(queries(bad))
    with pytest.raises(ValueError, match=r"row 17\b"):
        NearestNeighbors(metric=metric).fit(points(bad))


def test_radius_neighbors_gives_an_array_for_each_query():
    model = NearestNeighbors(radius=1).fit([[0], [1], [5]])
    distances, rows = model.radius_neighbors([[0.75], [9]], sort_results=True)
    assert [part.tolist() for part in (*distances, *rows)] == [[0.25, 0.75], [], [1, 0], []]
    equal_counts = model.radius_neighbors([[5], [5]], return_distance=False)
    assert (equal_counts.shape, equal_counts.dtype) == ((2,), object)


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_sparse_data_is_never_made_dense(metric):
    wide = csr_array(([1.0, 2, 1, 1], ([0, 1, 2, 2], [5, 4_000_000, 5, 7])), (20_000, 2**22))
    model = NearestNeighbors(n_neighbors=1, metric=metric).fit(wide)
    assert model.kneighbors(wide[:3], return_distance=False).ravel().tolist() == [0, 1, 2]


def test_repeated_and_unsorted_sparse_entries_add_up_and_stay_as_they_were():
    messy = csr_array(([1.0, 3, 3, 9], [1, 0, 1, 0], [0, 3, 4]), shape=(2, 2))
    distances, _ = NearestNeighbors(n_neighbors=2).fit(messy).kneighbors([[0, 0]])
    assert distances.tolist() == [[5, 9]]
    assert messy.indices.tolist() == [1, 0, 1, 0]


def test_an_exception_in_a_callable_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        NearestNeighbors(metric=lambda x, y: 1 / 0, n_jobs=2).fit(X).kneighbors(Q)


@pytest.mark.parametrize("index", [knnrs.KDTree, knnrs.BallTree, knnrs.BruteForce])
def test_fitting_on_an_index_takes_it_as_it_is_now(index):
    built = index(X, metric="manhattan")
    model = NearestNeighbors(n_neighbors=4).fit(built)
    built.remove([0, 1])
    assert (type(model.index_), model.effective_metric_) == (index, "manhattan")
    for each in (model, NearestNeighbors(n_neighbors=4).fit(model)):
        assert_same(each.kneighbors(Q), Ranking(table(Q)).nearest(4))
    with pytest.raises(ValueError, match="removed"):
        NearestNeighbors().fit(built)


class TestIdenticalRows:
    SAME = np.ones((6, 2))

    @each_algorithm
    def test_each_leaves_out_itself_and_keeps_its_copies(self, algorithm):
        distances, rows = NearestNeighbors(algorithm=algorithm).fit(self.SAME).kneighbors(None, 2)
        assert rows.tolist() == [[1, 2], [0, 2], *[[0, 1]] * 4]
        assert not distances.any()

    @pytest.mark.parametrize("mode", ["connectivity", "distance"])
    @pytest.mark.parametrize("include_self", [False, True])
    @pytest.mark.parametrize(
        ("metric", "points"),
        [("euclidean", SAME), ("euclidean", csr_array(SAME)), ("precomputed", np.zeros((6, 6)))],
    )
    def test_graphs_store_zeros_and_the_diagonal(self, mode, include_self, metric, points):
        options = {"mode": mode, "include_self": include_self, "metric": metric}
        for graph, count in [
            (kneighbors_graph(points, 2, **options), 2),
            (radius_neighbors_graph(points, 0, **options), 5 + include_self),
        ]:
            columns = graph.indices.reshape(6, count)
            assert [row in columns[row] for row in range(6)] == [include_self] * 6
            assert_array_equal(graph.data, float(mode == "connectivity"))


@pytest.mark.parametrize("mode", ["connectivity", "distance"])
def test_the_transformers_give_sorted_graphs(mode):
    ranking, k = Ranking(table(Q)), 3 + (mode == "distance")
    by_k = KNeighborsTransformer(n_neighbors=3, mode=mode, p=1).fit(X)
    assert_array_equal(by_k.transform(Q).indices, ranking.nearest(k)[1].ravel())
    assert len(by_k.get_feature_names_out()) == len(X)
    graph = RadiusNeighborsTransformer(radius=2, mode=mode, p=1).fit(X).transform(Q)
    offsets, rows, distances = ranking.within(2)
    assert_array_equal(graph.indptr, offsets)
    if mode == "distance":
        assert_same(flat(graph), (offsets, rows, distances))
    else:
        assert_array_equal(graph.toarray(), table(Q) <= 2)


class TestPrecomputedGraphs:
    UNSORTED = csr_array([[0.0, 3, 1], [3, 0, 2], [1, 2, 0]])

    def test_an_unsorted_one_is_searched_and_left_alone(self):
        graph = self.UNSORTED.copy()
        with pytest.warns(EfficiencyWarning):
            model = NearestNeighbors(metric="precomputed").fit(graph)
        assert model.kneighbors(None, 2)[1].tolist() == [[2, 1], [2, 0], [0, 1]]
        assert_array_equal(graph.data, self.UNSORTED.data)

    def test_a_rows_own_entry_is_not_one_of_its_neighbours(self):
        model = NearestNeighbors(metric="precomputed")
        model.fit(kneighbors_graph(X, 4, mode="distance", include_self=True))
        assert_array_equal(model.kneighbors(None, 3), NearestNeighbors().fit(X).kneighbors(None, 3))
        with pytest.raises(ValueError, match="has only 3"):
            model.kneighbors(None, 4)

    @pytest.mark.parametrize("copy", [False, True])
    def test_sorting_keeps_the_entries(self, copy):
        graph = self.UNSORTED.copy()
        result = sort_graph_by_row_values(graph, copy, warn_when_not_sorted=False)
        assert result.data.tolist() == [1, 3, 2, 3, 1, 2]
        assert (result is graph) != copy
        assert_array_equal(result.toarray(), self.UNSORTED.toarray())

    @pytest.mark.parametrize(
        ("data", "complaint"),
        [
            (table(Q), "square"),
            (-table(X), "Negative"),
            (dok_array(table(X)), "explicit zeros"),
            (csr_array(np.eye(9)[::-1]), "5 neighbors per sample"),
        ],
    )
    def test_bad_ones(self, data, complaint):
        with pytest.raises((ValueError, TypeError), match=complaint):
            NearestNeighbors(metric="precomputed").fit(data).kneighbors()


@pytest.mark.parametrize("n_rows", [20, 400])
def test_a_sorted_graph_is_in_order_of_distance_and_then_column(n_rows):
    values = np.random.default_rng(0).integers(0, 500, (n_rows, 60))
    graph = sort_graph_by_row_values(csr_array(values * (values > 99)), warn_when_not_sorted=False)
    for row, columns in zip(values, np.split(graph.indices, graph.indptr[1:-1]), strict=True):
        assert columns.tolist() == sorted(np.flatnonzero(row > 99), key=row.__getitem__)
