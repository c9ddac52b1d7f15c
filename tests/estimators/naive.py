"""Each estimator's definition, one query at a time, and data on which ties are common."""

from collections import Counter

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import knnrs

CLASSIFIERS = [knnrs.KNeighborsClassifier, knnrs.RadiusNeighborsClassifier]
REGRESSORS = [knnrs.KNeighborsRegressor, knnrs.RadiusNeighborsRegressor]
SUPERVISED = CLASSIFIERS + REGRESSORS
ESTIMATORS = [
    *SUPERVISED,
    knnrs.NearestNeighbors,
    knnrs.KNeighborsTransformer,
    knnrs.RadiusNeighborsTransformer,
    knnrs.LocalOutlierFactor,
    knnrs.KernelDensity,
]

each_algorithm = pytest.mark.parametrize("algorithm", ["auto", "kd_tree", "ball_tree", "brute"])


def make(kind, **params):
    """An estimator that can answer for any point of a `lattice`."""
    model = kind(**params)
    for name, value in {"radius": 3.0, "novelty": True}.items():
        if name in model.get_params() and name not in params:
            model.set_params(**{name: value})
    return model


def answer(model, Q):
    """What the estimator is for, as one dense array."""
    for method in ("score_samples", "predict_proba", "predict"):
        if hasattr(model, method):
            return np.asarray(getattr(model, method)(Q))
    if hasattr(model, "transform"):
        return model.transform(Q).toarray()
    return np.hstack(model.kneighbors(Q))


def lattice(n, seed=0, d=3):
    """Small whole numbers: many copies, many equal distances, and no rounding in their squares."""
    return np.random.default_rng(seed).integers(0, 5, (n, d)).astype(float)


def labels(n, seed=0, n_classes=3):
    return np.random.default_rng(seed + 100).integers(0, n_classes, n)


def neighbors(model, X, Q, allowed=None):
    """For each query, its (distance, row) pairs. `Q=None` holds out each row in turn."""
    for query, distances in enumerate(cdist(X if Q is None else Q, X)):
        pairs = sorted(
            (distance, row)
            for row, distance in enumerate(distances)
            if (allowed is None or allowed[row]) and (Q is not None or row != query)
        )
        if hasattr(model, "n_neighbors"):
            yield pairs[: model.n_neighbors]
        else:
            yield [pair for pair in pairs if pair[0] <= model.radius]


def ballots(model, X, Q, row_weights=None):
    """For each query, its (row, weight) pairs, nearest first."""
    row_weights = np.ones(len(X)) if row_weights is None else row_weights
    for pairs in neighbors(model, X, Q, row_weights > 0):
        if model.weights == "uniform":
            yield [(row, row_weights[row]) for _, row in pairs]
        elif pairs and pairs[0][0] == 0:
            yield [(row, row_weights[row]) for distance, row in pairs if distance == 0]
        else:
            yield [(row, 1 / distance * row_weights[row]) for distance, row in pairs]


def classify(model, X, y, Q, row_weights=None):
    """The predictions, and the share of each class."""
    predictions, shares = [], []
    for ballot in ballots(model, X, Q, row_weights):
        totals = Counter()
        for row, weight in ballot:
            totals[y[row]] += weight
        leaders = [label for label, total in totals.items() if total == max(totals.values())]
        predictions.append(leaders[0] if model.tie_break == "nearest" else min(leaders))
        shares.append([totals[label] / totals.total() for label in np.unique(y)])
    return np.array(predictions), np.array(shares)


def regress(model, X, y, Q, row_weights=None):
    """The weighted means, and the weighted standard deviations."""
    means, spreads = [], []
    for ballot in ballots(model, X, Q, row_weights):
        rows, weights = map(list, zip(*ballot, strict=True))
        means.append(np.average(y[rows], axis=0, weights=weights))
        spreads.append(np.average((y[rows] - means[-1]) ** 2, axis=0, weights=weights) ** 0.5)
    return np.array(means), np.array(spreads)
