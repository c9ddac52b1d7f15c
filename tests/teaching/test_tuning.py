"""The CV estimators against the slow way: a fit for every candidate and fold."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, f1_score, log_loss, r2_score
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
    cross_validate,
)
from sklearn.utils.estimator_checks import parametrize_with_checks

import knnrs
from knnrs import (
    KNeighborsClassifier,
    KNeighborsClassifierCV,
    KNeighborsRegressor,
    KNeighborsRegressorCV,
)

PLAIN = {KNeighborsClassifierCV: KNeighborsClassifier, KNeighborsRegressorCV: KNeighborsRegressor}
KS = [4, 1, 2, 17]
WEIGHTS = ["uniform", "distance"]

# A small lattice, so that distances tie, votes split and many rows have copies.
rng = np.random.default_rng(0)
X = rng.integers(0, 4, (72, 3)).astype(float)
VALUES = X.sum(axis=1) + rng.normal(size=len(X))
LABELS = np.array(["oak", "ash", "elm"])[np.digitize(VALUES, [3.5, 5.5])]
TARGETS = {KNeighborsClassifierCV: LABELS, KNeighborsRegressorCV: VALUES}
SAMPLE_WEIGHT = rng.integers(0, 4, len(X)).astype(float)

both = pytest.mark.parametrize("kind", PLAIN)


def relative_to_farthest(distances):
    """Weights that change with k."""
    return 1.1 - distances / (distances[:, -1:] + 1e-9)


def default_score(model, X, y, sample_weight=None):
    return model.score(X, y, sample_weight)


def assert_same_as_grid_search(kind, X, y, *, ks=KS, weights=WEIGHTS, fit=None, **params):
    model = kind(ks, weights=weights, **{"cv": 3, **params}).fit(X, y, **fit or {})
    search = {"cv": params.pop("cv", 3), "scoring": params.pop("scoring", None)}
    grid = GridSearchCV(PLAIN[kind](**params), {"n_neighbors": ks, "weights": weights}, **search)
    grid.fit(X, y, **fit or {})

    assert model.cv_results_["params"] == grid.cv_results_["params"]
    rounding = 1e-12 if np.ndim(y) == 2 else 0  # several outputs are summed in another order
    for name in (name for name in grid.cv_results_ if name.endswith("test_score")):
        assert_allclose(model.cv_results_[name], grid.cv_results_[name], 0, rounding, err_msg=name)
    assert {"n_neighbors": model.n_neighbors_, "weights": model.weights_} == grid.best_params_
    assert model.best_score_ == pytest.approx(grid.best_score_)
    assert_array_equal(model.predict(X), grid.predict(X))


@both
@pytest.mark.parametrize(
    "cv",
    [
        4,
        KFold(3, shuffle=True, random_state=0),
        ShuffleSplit(2, test_size=0.3, random_state=0),  # its training rows are out of order
        TimeSeriesSplit(3),
        [(np.arange(72) % 3 > 0, np.arange(72) % 3 == 0)],
        [([*range(40), *range(20)], [*range(30, 72)])],
    ],
)
def test_any_splitter_gives_the_scores_of_grid_search(kind, cv):
    assert_same_as_grid_search(kind, X, TARGETS[kind], cv=cv)


@both
def test_large_folds_give_the_scores_of_grid_search(kind):
    rng = np.random.default_rng(2)
    points = rng.integers(0, 90, (9000, 2))
    y = points.sum(axis=1) + rng.normal(0, 9, len(points))
    assert_same_as_grid_search(kind, points, y if kind is KNeighborsRegressorCV else y // 40, cv=2)


@pytest.mark.parametrize("largest", [255, 256, 400])
def test_hundreds_of_votes_for_one_class_give_the_scores_of_grid_search(largest):
    points = np.random.default_rng(3).random((900, 2))
    y = points[:, 0] > 0.9
    assert_same_as_grid_search(KNeighborsClassifierCV, points, y, ks=[1, 128, largest], cv=2)


@both
@pytest.mark.parametrize(
    "grid",
    [
        {"metric": ["minkowski", "chebyshev", "seuclidean"], "p": np.array([1, 3])},
        {"weights": ["gaussian", "uniform", "linear"], "bandwidth": [0.01, None, 2.0]},
        {"metric": ["manhattan", "gower"], "weights": ["epanechnikov"], "n_neighbors": [47, 48]},
    ],
)
@pytest.mark.parametrize("scoring", [None, default_score])
def test_lists_of_metrics_and_bandwidths_give_the_scores_of_grid_search(kind, grid, scoring):
    grid = {"n_neighbors": KS, "weights": WEIGHTS, **grid}
    options = {"cv": KFold(3), "scoring": scoring}
    model = kind(**grid, **options).fit(X, TARGETS[kind])
    search = GridSearchCV(PLAIN[kind](), grid, **options).fit(X, TARGETS[kind])
    assert model.cv_results_["params"] == search.cv_results_["params"]
    assert_array_equal(model.cv_results_["mean_test_score"], search.cv_results_["mean_test_score"])
    assert model.best_params_ == search.best_params_
    assert_array_equal(model.predict(X + 0.3), search.predict(X + 0.3))


def test_every_metric_meets_the_same_random_splits():
    model = KNeighborsRegressorCV(3, metric=["l2", "euclidean"], cv=ShuffleSplit(2)).fit(X, VALUES)
    first, second = model.cv_results_["mean_test_score"]
    assert first == second


def test_a_metric_is_searched_once_however_many_powers_are_listed():
    calls = []

    def metric(a, b):
        calls.append(None)
        return abs(a[0] - b[0])

    grid = {"p": [1, 2, 3], "weights": ["gaussian", "distance"], "bandwidth": [None, 1]}
    KNeighborsClassifierCV(KS, metric=[metric], algorithm="brute", **grid).fit(X, LABELS)
    assert 0 < len(calls) < 1.5 * 72 * 72


@both
@pytest.mark.parametrize("name", ["groups", "sites"])
def test_metadata_routing_brings_groups_to_the_splitter(kind, name):
    groups, y = np.arange(len(X)) % 5, TARGETS[kind]
    expected = kind(KS, cv=GroupKFold(3)).fit(X[:50], y[:50], groups=groups[:50]).best_score_
    with sklearn.config_context(enable_metadata_routing=True):
        model = kind(
            KS, cv=GroupKFold(3).set_split_request(groups=name if name == "sites" else True)
        )
        options = {"cv": [(np.arange(50), np.arange(50, 72))], "return_estimator": True}
        (fitted,) = cross_validate(model, X, y, params={name: groups}, **options)["estimator"]
        assert fitted.best_score_ == expected
        assert kind(KS, cv=3).fit(X, y, SAMPLE_WEIGHT).n_splits_ == 3


@both
def test_groups_reach_the_splitter(kind):
    groups = {"groups": np.arange(len(X)) % 5}
    assert_same_as_grid_search(kind, X, TARGETS[kind], cv=GroupKFold(3), fit=groups)


@pytest.mark.parametrize(
    ("kind", "scoring"),
    [
        (KNeighborsClassifierCV, "f1_macro"),
        (KNeighborsClassifierCV, "neg_log_loss"),
        (KNeighborsClassifierCV, "roc_auc_ovr"),
        (KNeighborsClassifierCV, lambda model, X, y: model.score(X[::2] + 0.4, y[::2])),
        (KNeighborsRegressorCV, "neg_mean_absolute_error"),
        (KNeighborsRegressorCV, lambda model, X, y: -model.predict(X, return_std=True)[1].sum()),
        (KNeighborsRegressorCV, lambda model, X, y: model.kneighbors(X, 20)[0].sum()),
    ],
)
def test_any_scorer_gives_the_scores_of_grid_search(kind, scoring):
    assert_same_as_grid_search(kind, X, TARGETS[kind], scoring=scoring)


@both
def test_a_callable_weighting_sees_only_k_distances(kind):
    assert_same_as_grid_search(kind, X, TARGETS[kind], weights=[relative_to_farthest, None])


@pytest.mark.parametrize("tie_break", ["smallest", "nearest"])
@pytest.mark.parametrize("class_weight", [None, "balanced", {"oak": 2, "ash": 0, "elm": 0.1}])
def test_vote_options_give_the_scores_of_grid_search(tie_break, class_weight):
    options = {"tie_break": tie_break, "class_weight": class_weight}
    assert_same_as_grid_search(KNeighborsClassifierCV, X, LABELS, **options)


@pytest.mark.parametrize("tie_break", ["smallest", "nearest"])
def test_many_classes_of_which_a_fold_lacks_some(tie_break):
    many = np.random.default_rng(1).integers(0, 12, (400, 2))
    y = many[:, 0] * 6 + many[:, 1] // 2
    options = {"ks": [2, 3, 4], "cv": KFold(2), "tie_break": tie_break}
    assert_same_as_grid_search(KNeighborsClassifierCV, many, y, **options)


def test_class_weights_may_name_a_class_that_a_fold_lacks():
    y = np.r_[["yew"], LABELS[1:]]
    scores = [
        KNeighborsClassifierCV(KS, cv=KFold(3), class_weight=weights).fit(X, y).best_score_
        for weights in ({"yew": 3}, {"yew": 3, "ash": 1, "elm": 1, "oak": 1})
    ]
    assert scores[0] == scores[1]


@both
@pytest.mark.parametrize("metric", ["manhattan", "seuclidean", "precomputed"])
def test_metrics_give_the_scores_of_grid_search(kind, metric):
    points = cdist(X, X) if metric == "precomputed" else X
    assert_same_as_grid_search(kind, points, TARGETS[kind], metric=metric)


@both
@pytest.mark.parametrize("form", [np.ndarray.tolist, csr_array, pd.DataFrame, pl.DataFrame])
def test_any_form_of_points_gives_the_scores_of_grid_search(kind, form):
    assert_same_as_grid_search(kind, form(X), TARGETS[kind].tolist(), ks=[1, 4])


@pytest.mark.parametrize("cv", [None, 3])
def test_a_scorer_gets_frames_as_they_came(cv):
    frame = pd.DataFrame(X, columns=["a", "b", "c"], index=np.arange(len(X))[::-1])
    y = pd.Series(VALUES, frame.index)

    def scoring(model, X, y):
        assert X.index.equals(y.index)
        return r2_score(y, model.predict(X), sample_weight=X["a"])

    model = KNeighborsRegressorCV(KS, cv=cv, scoring=scoring).fit(frame, y)
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]


@both
def test_several_outputs_give_the_scores_of_grid_search(kind):
    y = np.column_stack([VALUES > 4, X[:, 0] > 1]).astype(int)
    assert_same_as_grid_search(kind, X, y)


def test_a_fold_with_constant_targets_scores_as_in_grid_search():
    assert_same_as_grid_search(KNeighborsRegressorCV, X, np.where(np.arange(72) < 24, 2, VALUES))


@both
@pytest.mark.parametrize("scoring", [None, default_score])
def test_sample_weights_count_in_votes_and_scores(kind, scoring):
    y, w = TARGETS[kind], SAMPLE_WEIGHT
    model = kind(KS, weights=WEIGHTS, cv=KFold(3), scoring=scoring).fit(X, y, w)
    for split, (train, test) in enumerate(KFold(3).split(X)):
        fits = [
            PLAIN[kind](**params).fit(X[train], y[train], w[train])
            for params in model.cv_results_["params"]
        ]
        expected = [fit.score(X[test], y[test], w[test]) for fit in fits]
        assert_allclose(model.cv_results_[f"split{split}_test_score"], expected)


def test_a_scorer_without_sample_weights_gets_a_warning():
    model = KNeighborsRegressorCV(KS, scoring="neg_max_error")
    with pytest.warns(UserWarning, match="unweighted"):
        model.fit(X, VALUES, SAMPLE_WEIGHT)
    assert model.best_score_ < 0


@pytest.mark.parametrize(
    ("kind", "scoring", "score", "params", "sample_weight"),
    [
        (KNeighborsClassifierCV, None, accuracy_score, {}, None),
        (KNeighborsClassifierCV, None, accuracy_score, {"tie_break": "nearest"}, SAMPLE_WEIGHT),
        (KNeighborsClassifierCV, None, accuracy_score, {"class_weight": "balanced"}, None),
        (KNeighborsClassifierCV, None, accuracy_score, {"class_weight": "balanced"}, SAMPLE_WEIGHT),
        (
            KNeighborsClassifierCV,
            "f1_macro",
            lambda *a, **k: f1_score(*a, average="macro"),
            {},
            None,
        ),
        (KNeighborsClassifierCV, "neg_log_loss", lambda *a, **k: -log_loss(*a), {}, None),
        (KNeighborsRegressorCV, None, r2_score, {}, None),
        (KNeighborsRegressorCV, None, r2_score, {}, SAMPLE_WEIGHT),
    ],
)
def test_no_splitter_is_exact_leave_one_out(kind, scoring, score, params, sample_weight):
    y = TARGETS[kind]
    model = kind([2, 5], weights=WEIGHTS, scoring=scoring, **params).fit(X, y, sample_weight)
    method = "predict_proba" if scoring == "neg_log_loss" else "predict"
    options = {"cv": LeaveOneOut(), "method": method, "params": {"sample_weight": sample_weight}}
    pooled = [
        cross_val_predict(PLAIN[kind](**candidate, **params), X, y, **options)
        for candidate in model.cv_results_["params"]
    ]
    expected = [score(y, predicted, sample_weight=sample_weight) for predicted in pooled]
    assert_allclose(model.cv_results_["mean_test_score"], expected)
    assert model.n_splits_ == 1


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_a_scorer_cannot_make_a_row_its_own_neighbour(form):
    def tune(scoring):
        return KNeighborsClassifierCV(KS, scoring=scoring).fit(form(X), LABELS).best_score_

    assert tune(lambda model, X, y: model.score(X.copy(), y)) == tune(None)
    with pytest.raises(ValueError, match="its own neighbour"):
        tune(lambda model, X, y: model.score(X[:9], y[:9]))


@pytest.mark.parametrize(("cv", "pairs"), [(None, 72 * 72), (KFold(3), 3 * 24 * 48)])
@pytest.mark.parametrize("scoring", [None, "neg_log_loss"])
def test_each_fold_is_searched_once(cv, pairs, scoring):
    calls = []

    def metric(a, b):
        calls.append(None)
        return abs(a[0] - b[0])

    options = {"cv": cv, "scoring": scoring, "metric": metric, "algorithm": "brute"}
    KNeighborsClassifierCV(KS, weights=WEIGHTS, **options).fit(X, LABELS)
    assert 0 < len(calls) < 1.5 * pairs


def test_an_index_can_stand_for_the_points_in_leave_one_out():
    tree = knnrs.KDTree(X, metric="manhattan")
    expected = KNeighborsClassifierCV(metric="manhattan").fit(X, LABELS).cv_results_
    found = KNeighborsClassifierCV().fit(tree, LABELS).cv_results_
    assert_array_equal(found["mean_test_score"], expected["mean_test_score"])
    with pytest.raises(TypeError, match="cv=None"):
        KNeighborsClassifierCV(cv=3).fit(tree, LABELS)


@both
def test_a_k_beyond_the_data_scores_nan_and_ranks_last(kind):
    results = kind().fit(X[:10], TARGETS[kind][:10]).cv_results_
    assert_array_equal(np.isnan(results["mean_test_score"]), results["param_n_neighbors"] > 9)
    assert (results["rank_test_score"][9:] == 10).all()


@both
def test_the_model_goes_on_with_its_choice(kind, tmp_path):
    y = TARGETS[kind]
    model = kind(range(2, 9), weights=WEIGHTS, cv=3).fit(X, y)
    plain = PLAIN[kind](model.n_neighbors_, weights=model.weights_).fit(X, y)
    model.save(tmp_path / "model")
    for copy in (model, knnrs.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict(X + 0.3), plain.predict(X + 0.3))
        assert_array_equal(copy.kneighbors(), plain.kneighbors())
        assert str(copy.explain(X)) == str(plain.explain(X))
        assert pd.DataFrame(copy.cv_results_).equals(pd.DataFrame(model.cv_results_))
    assert not hasattr(model, "partial_fit")


@pytest.mark.filterwarnings("ignore:R\\^2 score is not well-defined")
@pytest.mark.parametrize(
    ("params", "fit", "message"),
    [
        *[
            ({"n_neighbors": ks}, {}, "n_neighbors")
            for ks in ([], [0, 1], [2.5], [True], "3", None)
        ],
        ({"n_neighbors": [72, 10**30]}, {}, "only 71 possible neighbours"),
        ({"weights": ["uniform", "near"]}, {}, "weights"),
        ({"scoring": ["r2", "neg_max_error"]}, {}, "scoring"),
        ({"scoring": "best"}, {}, "scoring"),
        ({"cv": "five"}, {}, "cv"),
        ({"cv": []}, {}, "no splits"),
        ({"cv": [([0, 1], [])]}, {}, "no test rows"),
        ({"cv": LeaveOneOut(), "n_neighbors": 1}, {}, "score of NaN"),
        ({"cv": 3}, {"sample_weight": np.arange(72) >= 24}, "sample_weight of 0"),
        ({}, {"groups": np.arange(72)}, "GroupKFold"),
        ({"cv": 3}, {"X": np.where(np.arange(72)[:, None] == 50, np.nan, X)}, "row 50"),
    ],
)
def test_bad_input_is_named_and_leaves_no_model(params, fit, message):
    model = KNeighborsRegressorCV(**params)
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": X, "y": VALUES, **fit})
    with pytest.raises(NotFittedError):
        model.predict(X)


def expected_failures(estimator):
    reason = "class_weight weighs votes and not the score, so a small k, which it sways least, wins"
    return {"check_class_weight_classifiers": reason}


@parametrize_with_checks(
    [KNeighborsClassifierCV(), KNeighborsRegressorCV()], expected_failed_checks=expected_failures
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
