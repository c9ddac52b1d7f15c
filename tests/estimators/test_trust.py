"""Input and use that could give a wrong answer without a word, or a needless refusal."""

import inspect
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import sklearn.neighbors
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.metrics import get_scorer
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import knnrs
from knnrs import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    KNeighborsTransformer,
    LocalOutlierFactor,
    NearestNeighbors,
)

from .naive import ESTIMATORS, SUPERVISED, answer, labels, make

RANDOM = np.random.default_rng(0)
X, Q, y = RANDOM.random((90, 3)), RANDOM.random((20, 3)), labels(90)
WEIGHTS = 1.0 + labels(90, seed=4)

each_estimator = pytest.mark.parametrize("kind", ESTIMATORS)


def masked(values, row):
    values = np.ma.array(values, copy=True)
    values[row] = np.ma.masked
    return values


class TestMaskedValues:
    @pytest.mark.parametrize("kind", SUPERVISED)
    @pytest.mark.parametrize("method", ["fit", "partial_fit"])
    def test_are_refused_as_targets_and_weights(self, kind, method):
        learn = getattr(make(kind), method)
        for targets in (masked(y, 7), list(masked(np.c_[y, y], 7))):
            with pytest.raises(ValueError, match=r"masked.* row 7"):
                learn(X, targets)
        with pytest.raises(ValueError, match=r"masked.* row 7"):
            learn(X, y, sample_weight=masked(WEIGHTS, 7))

    @each_estimator
    def test_are_refused_as_points_and_queries(self, kind):
        with pytest.raises(ValueError, match=r"masked.* row 7"):
            make(kind).fit(masked(X, 7), y)
        with pytest.raises(ValueError, match=r"masked.* row 7"):
            answer(make(kind).fit(X, y), masked(Q, 7))

    @pytest.mark.parametrize("kind", SUPERVISED)
    def test_are_refused_in_a_score(self, kind):
        model = make(kind).fit(X, y)
        for arguments in [(masked(y, 7),), (y, masked(WEIGHTS, 7))]:
            with pytest.raises(ValueError, match=r"masked.* row 7"):
                model.score(X, *arguments)

    def test_are_refused_as_radii(self):
        with pytest.raises(ValueError, match=r"masked.* row 7"):
            NearestNeighbors().fit(X).radius_neighbors(Q, masked(Q[:, 0], 7))

    @pytest.mark.parametrize("metric", ["nan_euclidean", "gower"])
    def test_are_missing_where_the_metric_takes_gaps(self, metric):
        points = np.ma.masked_less(X, 0.2)
        models = [NearestNeighbors(metric=metric).fit(p) for p in (points, points.filled(np.nan))]
        assert_array_equal(answer(models[0], points), answer(models[1], points.filled(np.nan)))


class TestLargeIntegers:
    @pytest.mark.parametrize("form", [np.array, list, csr_array, pd.DataFrame])
    def test_are_refused_as_coordinates(self, form):
        with pytest.raises(ValueError, match=r"row 1.*Subtract an origin"):
            NearestNeighbors().fit(form([[0, 2**62], [1, 2**62 + 7]]))

    @pytest.mark.parametrize(
        "earlier", [np.int64([1, 2]), np.int64([-1, 2**62 + 1]), np.float64([1, 2])]
    )
    def test_stay_exact_as_labels_of_another_type_arrive(self, earlier):
        later = np.uint64([2**63 + 1, 2**63 + 2])
        model = KNeighborsClassifier(1).partial_fit([[0], [1]], earlier)
        model.partial_fit([[2], [3]], later)
        assert model.predict([[0], [1], [2], [3]]).tolist() == earlier.tolist() + later.tolist()

    def test_stay_exact_in_a_list_or_a_frame(self):
        points, targets = [[0], [1], [2]], [-1, 2**63 + 1, 2**63 + 2]
        assert KNeighborsClassifier(1).fit(points, targets).predict(points).tolist() == targets
        frame = pd.DataFrame({"a": np.int64([-1, 0, 1]), "b": np.uint64([0, *targets[1:]])})
        predicted = KNeighborsClassifier(1).fit(points, frame).predict(points)
        assert predicted[:, 1].tolist() == [0, *targets[1:]]

    @pytest.mark.filterwarnings("ignore:Outlier label")
    def test_stay_exact_beside_an_outlier_label(self):
        model = knnrs.RadiusNeighborsClassifier(outlier_label=-1)
        model.fit([[0], [5]], np.uint64([2**63 + 1, 2**63 + 2]))
        assert model.predict([[5], [50]]).tolist() == [2**63 + 2, -1]


class TestToolsThatLookForSampleWeight:
    @pytest.mark.parametrize(
        ("tool", "name"),
        [(BaggingClassifier, "KNeighborsClassifier"), (BaggingRegressor, "KNeighborsRegressor")],
    )
    def test_bagging_gives_the_results_of_scikit_learn(self, tool, name):
        ours, theirs = (
            tool(getattr(library, name)(), random_state=0).fit(X, y)
            for library in (knnrs, sklearn.neighbors)
        )
        assert_allclose(answer(ours, Q), answer(theirs, Q))

    @pytest.mark.filterwarnings("ignore:Since KNeighborsClassifier does not appear")
    def test_calibration_gives_the_results_of_scikit_learn(self):
        ours, theirs = (
            CalibratedClassifierCV(library.KNeighborsClassifier()).fit(X, y, sample_weight=WEIGHTS)
            for library in (knnrs, sklearn.neighbors)
        )
        assert_allclose(answer(ours, Q), answer(theirs, Q))

    @pytest.mark.parametrize("kind", [*SUPERVISED, knnrs.KNeighborsClassifierCV])
    def test_it_can_still_be_passed_by_name_or_position(self, kind):
        assert "sample_weight" not in inspect.signature(kind().fit).parameters
        by_name = answer(make(kind).fit(X, y, sample_weight=WEIGHTS), Q)
        assert_array_equal(answer(make(kind).fit(X, y, WEIGHTS), Q), by_name)
        assert not np.array_equal(answer(make(kind).fit(X, y), Q), by_name)

    def test_routing_leaves_out_weights_that_are_meant_for_others(self):
        def scores(model):
            scaler = StandardScaler().set_fit_request(sample_weight=True)
            scorer = get_scorer("r2").set_score_request(sample_weight=True)
            options = {"scoring": scorer, "params": {"sample_weight": WEIGHTS}, "cv": 3}
            return cross_validate(make_pipeline(scaler, model), X, y, **options)["test_score"]

        with sklearn.config_context(enable_metadata_routing=True):
            plain = scores(KNeighborsRegressor())
            assert_allclose(plain, scores(sklearn.neighbors.KNeighborsRegressor()))
            assert (
                scores(KNeighborsRegressor().set_fit_request(sample_weight=True)) != plain
            ).all()


class TestTheMetricThatWasAskedFor:
    @each_estimator
    @pytest.mark.parametrize(
        "params",
        [
            {"metric": "cosine"},
            {"metric": "mahalanobis"},
            {"metric": "minkowski", "metric_params": {"w": [1, 2, 3]}},
        ],
    )
    def test_cannot_contradict_an_index_or_an_estimator(self, kind, params):
        for source in (knnrs.KDTree(X), NearestNeighbors().fit(X)):
            with pytest.raises(ValueError, match="contradict"):
                make(kind, **params).fit(source, y)

    def test_cannot_contradict_in_a_parameter(self):
        with pytest.raises(ValueError, match="contradict"):
            NearestNeighbors(p=3).fit(knnrs.KDTree(X, p=4))
        model = NearestNeighbors(metric="mahalanobis", metric_params={"V": np.eye(3)})
        with pytest.raises(ValueError, match="contradict"):
            model.fit(knnrs.KDTree(X, metric="mahalanobis"))

    @pytest.mark.parametrize(
        ("ours", "theirs"),
        [
            ({"metric": "l1"}, {"p": 1}),
            ({"p": 3}, {"p": 3}),
            ({"metric": "mahalanobis"}, {"metric": "mahalanobis"}),
            (
                {"metric": "mahalanobis", "metric_params": {"V": 2 * np.eye(3)}},
                {"metric": "mahalanobis", "VI": np.eye(3) / 2},
            ),
        ],
    )
    def test_may_repeat_it_in_other_words(self, ours, theirs):
        tree = knnrs.KDTree(X, **theirs)
        assert_array_equal(NearestNeighbors(**ours).fit(tree).kneighbors(Q), tree.query(Q, 5))

    def test_reads_p_under_minkowskis_other_name(self):
        model = NearestNeighbors(metric="p", p=1).fit([[0, 0]])
        assert model.kneighbors([[3, 4]], 1)[0] == 7

    @pytest.mark.parametrize("params", [{"V": np.cov(Q.T)}, {"VI": np.cov(Q.T)}])
    def test_lasts_while_the_data_grows_tenfold(self, params):
        model = KNeighborsRegressor(metric="mahalanobis", metric_params=params)
        for rows in np.split(np.arange(90), 10):
            model.partial_fit(X[rows], y[rows])
        expected = knnrs.BruteForce(X, "mahalanobis", **params).query(Q, 5)
        assert_array_equal(model.kneighbors(Q), expected)


@pytest.mark.filterwarnings("ignore:The precomputed graph was not sorted")
class TestPrecomputedDistances:
    def test_repeated_entries_are_summed(self):
        graph = csr_array(([1.0, 2, 2.5, 4], [0, 0, 1, 2], [0, 4]), shape=(1, 3))
        model = NearestNeighbors(n_neighbors=3, metric="precomputed").fit(np.zeros((3, 3)))
        distances, rows = model.kneighbors(graph)
        assert (distances.tolist(), rows.tolist()) == ([[2.5, 3, 4]], [[1, 0, 2]])
        assert model.radius_neighbors_graph(graph, 2.9).toarray().tolist() == [[0, 1, 0]]
        assert graph.nnz == 4

    @pytest.mark.parametrize("form", [np.array, np.float32, csr_array])
    def test_what_is_below_zero_by_rounding_is_zero(self, form):
        given = form([[-1e-7, 2], [2, -1e-7]])
        model = KNeighborsRegressor(2, weights="distance", metric="precomputed").fit(given, [1, 5])
        assert model.kneighbors(given)[0].tolist() == [[0, 2], [0, 2]]
        assert model.predict(given).tolist() == [1, 5]
        assert given.min() < 0
        with pytest.raises(ValueError, match=r"Negative values.* row 1"):
            model.predict(form([[1, 1], [1, -1e-5]]))

    @pytest.mark.parametrize("dense", [False, True])
    def test_infinity_is_a_distance(self, dense):
        points = np.array([[0, 1], [1, np.nan], [np.nan, 3], [np.nan, np.nan]])
        direct = KNeighborsRegressor(2, weights="distance", metric="nan_euclidean")
        graph = KNeighborsTransformer(n_neighbors=3, metric="nan_euclidean").fit_transform(points)
        model = KNeighborsRegressor(2, weights="distance", metric="precomputed")
        model.fit(graph.toarray() if dense else graph, y[:4])
        assert_array_equal(model.kneighbors(), direct.fit(points, y[:4]).kneighbors())
        assert_array_equal(model.predict(None), direct.predict(None))


def test_a_function_of_sparse_rows_may_round_below_zero():
    model = NearestNeighbors(n_neighbors=1, metric=lambda a, b: abs(a - b).sum() - 2e-16)
    assert model.fit(csr_array(X[:4])).kneighbors(csr_array(X[:4]))[0].tolist() == [[0]] * 4


@pytest.mark.parametrize("contamination", ["auto", 0.05])
@pytest.mark.filterwarnings("error")
def test_outliers_are_found_beside_blank_rows(contamination):
    clean = np.vstack([X, [9, 9, 9]])
    points = np.vstack([np.full((2, 3), np.nan), clean])
    options = {"metric": "nan_euclidean", "contamination": contamination}
    model = LocalOutlierFactor(**options)
    assert model.fit_predict(points)[[0, 1, -1]].tolist() == [1, 1, -1]
    expected = LocalOutlierFactor(**options).fit(clean).negative_outlier_factor_
    assert_allclose(model.negative_outlier_factor_, [-1, -1, *expected])
    few = LocalOutlierFactor(5, novelty=True, **options).fit(points[:6])
    assert few.predict(points[[0, 2, -1]]).tolist() == [1, 1, -1]


@pytest.mark.parametrize(
    ("metric", "form"),
    [("euclidean", np.array), ("euclidean", csr_array), ("precomputed", lambda X: cdist(X, X))],
)
def test_a_radius_below_zero_finds_nothing(metric, form):
    points = form(np.ones((3, 2)))
    model = NearestNeighbors(metric=metric).fit(points)
    assert model.radius_neighbors_graph(points, -1e-12).nnz == 0
    assert model.radius_neighbors_graph(points, [-1e-12, 0, -5]).sum(axis=1).tolist() in (
        [[0], [3], [0]],
        [0, 3, 0],
    )


class TestFrames:
    @pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
    @pytest.mark.parametrize(
        ("column", "cure"),
        [
            (["ash", "elm"], "gower"),
            (np.array(["2020-01-01", "2021-01-01"], "M8[ms]"), "gower"),
            ([1.0, None], "nan_euclidean.*gower"),
        ],
    )
    def test_a_bad_column_is_named_with_its_cure(self, frame, column, cure):
        bad, good = frame({"a": [1, 2], "b": column}), frame({"a": [1, 2], "b": [3, 4]})
        with pytest.raises(ValueError, match=f"column 'b'.*{cure}"):
            NearestNeighbors().fit(bad)
        with pytest.raises(ValueError, match=f"column 'b'.*{cure}"):
            NearestNeighbors().fit(good).kneighbors(bad, 1)

    @pytest.mark.parametrize("form", [np.array, list])
    def test_nan_in_an_array_has_its_cure_too(self, form):
        with pytest.raises(ValueError, match=r"row 1.*nan_euclidean.*gower"):
            NearestNeighbors().fit(form([[0], [np.nan]]))

    @pytest.mark.parametrize(
        "frame",
        [
            lambda X: pd.DataFrame({"vector": list(X)}),
            lambda X: pl.DataFrame({"vector": X[:, :2], "last": X[:, 2]}),
            lambda X: pd.DataFrame(X).astype(str),
            lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
            lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0.5)),
        ],
    )
    @pytest.mark.filterwarnings("error")
    def test_columns_of_vectors_of_digits_or_with_few_values(self, frame, tmp_path):
        points = X.round(1)
        NearestNeighbors().fit(frame(points)).save(tmp_path / "model")
        found = knnrs.load(tmp_path / "model").kneighbors(frame(Q))
        assert_array_equal(found, NearestNeighbors().fit(points).kneighbors(Q))


@pytest.mark.parametrize(
    "kind",
    [*ESTIMATORS, knnrs.KNeighborsClassifierCV, knnrs.KNeighborsRegressorCV, knnrs.KNNImputer],
)
def test_help_describes_each_parameter_in_place(kind):
    described = re.findall(r"^([\w, ]+) : ", inspect.getdoc(kind), re.MULTILINE)
    assert set(kind().get_params()) <= set(", ".join(described).split(", "))
    assert "As for" not in kind.__doc__
