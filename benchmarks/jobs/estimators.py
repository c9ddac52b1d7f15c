"""Predictions, graphs, outliers and imputation. An engine enters with a vote in NumPy on top."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV

from .. import oracle
from ..engines.interface import Engine
from ..engines.sklearn_like import estimator
from ..work import OURS, Array, Job, Timed, Work, on_libraries
from .searches import build_and_query, on_engines


def fit_and_predict(name: str, library: str, work: Work) -> Timed:
    model = estimator(library.removesuffix("-estimator"), name, n_neighbors=work.k)
    return lambda: model.fit(work.X, work.y).predict(work.Q)


def vote(y: Array, rows: Any) -> Array:
    """The commonest label among each query's rows, and the smallest on a split vote."""
    classes, codes = np.unique(y, return_inverse=True)
    slots = codes[np.asarray(rows)] + len(classes) * np.arange(len(rows))[:, None]
    tally = np.bincount(slots.ravel(), minlength=len(classes) * len(rows))
    return np.asarray(classes[tally.reshape(len(rows), -1).argmax(axis=1)])


def vote_by_hand(engine: Engine, work: Work) -> Timed:
    return lambda: vote(work.y, engine(work).knn(work.Q, work.k))


def mean_by_hand(engine: Engine, work: Work) -> Timed:
    return lambda: work.y[np.asarray(engine(work).knn(work.Q, work.k))].mean(axis=1)


def labels_agree(work: Work, labels: Any) -> float:
    right = vote(work.y, oracle.nearest(work))
    return float(np.mean(np.ravel(labels)[oracle.sample(work)] == right))


def means_agree(work: Work, means: Array) -> float:
    right = work.y[oracle.nearest(work)].mean(axis=1)
    return float(np.mean(np.isclose(means[oracle.sample(work)], right)))


def classify_one_at_a_time(library: str, work: Work) -> Timed:
    model = estimator(library, "KNeighborsClassifier", n_neighbors=work.k)
    model.set_params(n_jobs=None).fit(work.X, work.y)
    queries = list(work.Q[:, None])
    return lambda: [model.predict(query) for query in queries]


def classify_by_radius(library: str, work: Work) -> Timed:
    fallback = int(work.y[0])
    model = estimator(library, "RadiusNeighborsClassifier", radius=work.r, outlier_label=fallback)
    return lambda: model.fit(work.X, work.y).predict(work.Q)


def radius_labels_agree(work: Work, labels: Array) -> float:
    """The labels are class codes, and the first point's stands in where there is no neighbour."""
    inside = oracle.inside(work)
    right = [np.bincount(work.y[row]).argmax() if row.any() else work.y[0] for row in inside]
    return float(np.mean(labels[oracle.sample(work)] == right))


def graph(library: str, work: Work) -> Timed:
    """Each row holds k entries, its own among them."""
    model = estimator(library, "KNeighborsTransformer", n_neighbors=work.k - 1, metric=work.metric)
    return lambda: model.fit_transform(work.X).indices


def choose_k(library: str, work: Work) -> Timed:
    candidates = range(1, work.k + 1)
    if library == OURS:
        model = estimator(library, "KNeighborsClassifierCV", n_neighbors=candidates, cv=5)
    else:
        classifier = estimator(library, "KNeighborsClassifier")
        model = GridSearchCV(classifier, {"n_neighbors": candidates}, cv=5)
    return partial(model.fit, work.X, work.y)


def find_outliers(library: str, work: Work) -> Timed:
    return partial(estimator(library, "LocalOutlierFactor", n_neighbors=work.k).fit_predict, work.X)


def impute(library: str, work: Work) -> Timed:
    model = estimator(library, "KNNImputer", module="impute", n_neighbors=work.k)
    return partial(model.fit_transform, work.X)


def is_mean_of_nearest(mean: float, values: Array, distances: Array, k: int) -> bool:
    """Whether some choice among the values that tie for the k-th place could give that mean."""
    kth = np.sort(distances)[k - 1]
    is_tied = np.isclose(distances, kth, rtol=1e-9, atol=0)
    certain = values[(distances < kth) & ~is_tied]
    tied = np.sort(values[is_tied])
    places = k - len(certain)
    rest = k * mean - certain.sum()
    return bool(tied[:places].sum() - 1e-9 <= rest <= tied[-places:].sum() + 1e-9)


def imputed_agree(work: Work, filled: Array) -> float:
    missing = np.isnan(work.X)
    if not np.array_equal(filled[~missing], work.X[~missing]):
        return 0.0
    gaps = np.argwhere(missing)
    right = []
    for row, column in gaps[oracle.evenly_spaced(len(gaps))]:
        donors = work.X[~missing[:, column]]
        distances = oracle.nan_euclidean_distances(donors, work.X[row])
        right.append(is_mean_of_nearest(filled[row, column], donors[:, column], distances, work.k))
    return float(np.mean(right))


ESTIMATORS = ("sklearn-estimator", "sklearnex-estimator")
CLASSIFY = Job(
    on_libraries(partial(fit_and_predict, "KNeighborsClassifier"), *ESTIMATORS)
    | on_engines(vote_by_hand),
    labels_agree,
)
REGRESS = Job(
    on_libraries(partial(fit_and_predict, "KNeighborsRegressor"), *ESTIMATORS)
    | on_engines(mean_by_hand),
    means_agree,
)
GRAPH = Job(on_libraries(graph, "sklearn") | on_engines(build_and_query), oracle.neighbours_agree)
CLASSIFY_ONE_AT_A_TIME = Job(
    on_libraries(classify_one_at_a_time, "sklearnex", "sklearn"), labels_agree
)
CLASSIFY_BY_RADIUS = Job(on_libraries(classify_by_radius, "sklearn"), radius_labels_agree)
CHOOSE_K = Job(on_libraries(choose_k, "sklearnex", "sklearn"), check=None)
FIND_OUTLIERS = Job(on_libraries(find_outliers, "sklearnex", "sklearn"), check=None)
IMPUTE = Job(on_libraries(impute, "sklearn"), imputed_agree)
