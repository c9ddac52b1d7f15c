"""The objects that pickles.zip holds, and the questions that they answered.

knnrs 0.1.0 wrote that archive, by ``python -m tests.released.cases``. It ran on NumPy 1.26.0 and
scikit-learn 1.6.0, whose pickles every later version reads. Never write it again.
"""

import io
import pickle
import zipfile
from pathlib import Path

import dask.array as da
import joblib
import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse
from scipy.spatial.distance import cdist, cityblock
from sklearn.model_selection import KFold

import knnrs

ARCHIVE = Path(__file__).with_name("pickles.zip")


def lattice(n_rows, start):
    """Scattered points in the unit cube that depend on no random generator."""
    steps = np.arange(start, start + n_rows)[:, None]
    return steps * [37, 59, 83] % [101, 103, 107] / 128


X = lattice(24, 1)
QUERIES = lattice(5, 40)
NAMES = ["a", "b", "c"]
LABELS = np.array(["low", "mid", "high"])[np.arange(24) % 3]
TWO_LABELS = np.column_stack([np.arange(24) % 2, np.arange(24) % 3])
VALUES = X @ [1.0, -2.0, 0.5]
TWO_VALUES = np.column_stack([VALUES, X[:, 0]])
WEIGHTS = np.arange(24) % 4 / 2

# How each form of input turns points into what an estimator takes.
FORMS = {
    "dense": lambda points: points,
    "float32": lambda points: points.astype(np.float32),
    "frame": lambda points: pd.DataFrame(points, columns=NAMES),
    "sparse": lambda points: csr_array(points * (points > 0.2)),
    "precomputed": lambda points: cdist(points, X),
    "graph": lambda points: csr_array(cdist(points, X) + 1 / 64),
    "chunks": lambda points: da.from_array(points, chunks=(10, 3)),
}


def estimators():
    """Yield a name that starts with the form of the input, and a fitted estimator."""
    for form in ("dense", "float32", "frame", "sparse", "precomputed", "graph"):
        data = FORMS[form](X)
        metric = {"metric": "precomputed"} if form in ("precomputed", "graph") else {}
        for model, y in [
            (knnrs.NearestNeighbors(n_neighbors=3, radius=0.6), None),
            (knnrs.KNeighborsClassifier(3), LABELS),
            (knnrs.KNeighborsRegressor(3, weights="distance"), VALUES),
            (knnrs.RadiusNeighborsClassifier(0.4, outlier_label="most_frequent"), LABELS),
            (knnrs.RadiusNeighborsRegressor(0.7), VALUES),
            (knnrs.KNeighborsTransformer(n_neighbors=3), None),
            (knnrs.RadiusNeighborsTransformer(radius=0.6), None),
            (knnrs.LocalOutlierFactor(4, novelty=True), None),
        ]:
            yield f"{form}-{type(model).__name__}", model.set_params(**metric).fit(data, y)

    classifier = knnrs.KNeighborsClassifier
    regressor = knnrs.KNeighborsRegressor
    yield "dense-two-labels", classifier(3, weights="distance").fit(X, TWO_LABELS)
    yield "dense-two-values", regressor(3).fit(X, TWO_VALUES)
    yield "dense-row-weights", classifier(3).fit(X, LABELS, sample_weight=WEIGHTS)
    yield "dense-balanced", classifier(3, class_weight="balanced").fit(X, LABELS)
    yield "dense-grown", regressor(3).fit(X[:20], VALUES[:20]).partial_fit(X[20:], VALUES[20:])
    yield "dense-callables", classifier(3, weights=np.exp, metric=cityblock).fit(X, LABELS)
    yield "dense-mahalanobis", regressor(3, metric="mahalanobis").fit(X, VALUES)
    yield "dense-from-index", classifier(3).fit(knnrs.BallTree(X, metric="manhattan"), LABELS)
    yield "sparse-cosine", classifier(3, metric="cosine").fit(FORMS["sparse"](X), LABELS)
    yield "dense-outliers", knnrs.LocalOutlierFactor(4).fit(X)
    yield "dense-density", knnrs.KernelDensity(bandwidth="scott").fit(X)
    yield "frame-density", knnrs.KernelDensity().fit(FORMS["frame"](X), sample_weight=WEIGHTS)
    weights = ["uniform", "distance"]
    yield "dense-cv-labels", knnrs.KNeighborsClassifierCV([1, 3], weights=weights).fit(X, LABELS)
    yield "frame-cv", knnrs.KNeighborsRegressorCV([1, 3], cv=3).fit(FORMS["frame"](X), VALUES)
    yield "dense-cv-splitter", knnrs.KNeighborsRegressorCV([1, 3], cv=KFold(3)).fit(X, VALUES)
    yield "unfitted-classifier", classifier(7, weights="distance")
    yield "unfitted-cv", knnrs.KNeighborsRegressorCV([2, 4])

    chunks = FORMS["chunks"](X)
    yield "chunks-neighbors", knnrs.dask.NearestNeighbors(3).fit(chunks)
    yield "chunks-classifier", knnrs.dask.KNeighborsClassifier(3).fit(chunks, LABELS)
    yield "chunks-regressor", knnrs.dask.KNeighborsRegressor(3).fit(chunks, VALUES)


def indexes():
    for kind in (knnrs.KDTree, knnrs.BallTree, knnrs.BruteForce):
        yield f"index-{kind.__name__}", kind(X)
        yield f"index-{kind.__name__}-cosine", kind(X.astype(np.float32), metric="cosine")
        changed = kind(X[:20])
        changed.add(X[20:])
        changed.remove([2, 21])
        yield f"index-{kind.__name__}-changed", changed
    yield "index-callable", knnrs.BallTree(X, metric=cityblock)
    yield "index-weighted", knnrs.KDTree(X, sample_weight=WEIGHTS)
    yield "spatial-plain", knnrs.spatial.KDTree(X, leafsize=4)
    yield "spatial-periodic", knnrs.spatial.KDTree(X, boxsize=1.0)


def answers(name, model):
    """What `model` says, as arrays by the name of the question."""
    form = name.partition("-")[0]
    if form == "unfitted":
        return {"predict": model.fit(X, TWO_LABELS[:, 1]).predict(QUERIES)}
    if form == "spatial":
        return {"query": np.array(model.query(QUERIES, 3)), "p=1": model.query(QUERIES, p=1)[0]}
    if form == "index":
        return {
            "query": np.array(model.query(QUERIES, 3)),
            "count": model.query_radius(QUERIES, 0.5, count_only=True),
        }

    queries = FORMS[form](QUERIES)
    found = {}
    for method in ("kneighbors", "predict", "predict_proba", "transform", "score_samples"):
        if hasattr(model, method):
            found[method] = as_array(getattr(model, method)(queries))
    if hasattr(model, "radius_neighbors_graph"):
        found["radius_neighbors_graph"] = as_array(model.radius_neighbors_graph(queries))
    for attribute in (
        "bandwidth_",
        "best_score_",
        "n_features_in_",
        "n_neighbors_",
        "n_samples_fit_",
        "negative_outlier_factor_",
        "offset_",
    ):
        if hasattr(model, attribute):
            found[attribute] = np.array(getattr(model, attribute))
    return found


def as_array(answer):
    if issparse(answer):
        return answer.toarray()
    if isinstance(answer, list):
        return np.hstack(answer)
    if isinstance(answer, tuple):
        return np.stack([np.asarray(part) for part in answer])
    return np.asarray(answer)


def written_by(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def pin(archive, name, model):
    archive.writestr(f"{name}.pickle", pickle.dumps(model))
    archive.writestr(f"{name}.joblib", written_by(lambda file: joblib.dump(model, file)))
    found = answers(name, model)
    archive.writestr(f"{name}.npz", written_by(lambda file: np.savez(file, **found)))


if __name__ == "__main__":
    with zipfile.ZipFile(ARCHIVE, "x", zipfile.ZIP_DEFLATED) as archive:
        for name, model in [*estimators(), *indexes()]:
            pin(archive, name, model)
