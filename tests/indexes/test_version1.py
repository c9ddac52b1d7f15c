"""Files of format version 1, written once and never again, still open and answer as they did.

Release 0.1.0 wrote them, by `Sample.build` and `classifier` below.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest

import knnrs
from knnrs import BallTree, BruteForce, KDTree

from .oracle import Ranking, assert_same, check_all, check_nearest, distances, rank
from .samples import scrambled

FOLDER = Path(__file__).with_name("version1")
K = 3


def points(start, stop):
    """The points with these ids. Unlike a random generator's stream, a formula cannot change."""
    ids = np.arange(start, stop)[:, None]
    return (ids * ids * [7, 11] + ids * [101, 37]) % [997, 991] / 100 - 5


Q = points(600, 604)


@dataclass
class Sample:
    kind: type
    dtype: str = "float64"
    metric: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)
    changed: bool = False

    def build(self):
        X = points(0, 450 if self.changed else 40).astype(self.dtype)
        index = self.kind(X, **self.metric, **self.options)
        if self.changed:
            index.remove(range(0, 450, 3))  # enough for a rebuild, which lists the ids
            index.add(points(450, 460), sample_weight=np.arange(10))  # a second, wider segment
            index.remove([1, 70, 455])  # only marked
        return index

    def contents(self):
        """The ids of the live points, their coordinates and weights, and the next id."""
        X = points(0, 450 if self.changed else 40).astype(self.dtype)
        if not self.changed:
            return np.arange(40), X, self.options.get("sample_weight"), 40
        ids = np.setdiff1d(range(460), [*range(0, 450, 3), 1, 70, 455])
        weights = np.append(np.ones(450), np.arange(10))
        return ids, np.vstack([X, points(450, 460)])[ids], weights[ids], 460


SMALL_LEAVES = {"leaf_size": 8}
SAMPLES = {
    "kd-float32": Sample(KDTree, "float32", options=SMALL_LEAVES),
    "kd-float64": Sample(KDTree),
    "ball-float32": Sample(BallTree, "float32"),
    "ball-float64": Sample(BallTree, options=SMALL_LEAVES),
    "scan-float32": Sample(BruteForce, "float32"),
    "scan-float64": Sample(BruteForce),
    "kd-changed": Sample(KDTree, "float32", changed=True),
    "scan-changed": Sample(BruteForce, "float32", changed=True),
    "kd-median": Sample(KDTree, options={"leaf_size": 2, "split": "median"}),
    "ball-pivot": Sample(BallTree, options={"leaf_size": 4, "split": "pivot"}),
    "ball-weights": Sample(BallTree, options={"sample_weight": np.arange(40) / 4}),
    "kd-periodic": Sample(KDTree, metric={"boxsize": [3, np.inf]}, options=SMALL_LEAVES),
    **{
        f"{name}-{metric['metric']}": Sample(kind, metric=metric, options=SMALL_LEAVES)
        for name, kind, metric in [
            ("ball", BallTree, {"metric": "minkowski", "p": 3, "w": [0.5, 2]}),
            ("kd", KDTree, {"metric": "minkowski", "p": np.inf, "w": [0, 2]}),
            ("kd", KDTree, {"metric": "seuclidean", "V": [0.5, 3]}),
            ("kd", KDTree, {"metric": "mahalanobis", "VI": [[1, 0.5], [0.5, 2]]}),
            ("kd", KDTree, {"metric": "cosine"}),
            ("ball", BallTree, {"metric": "great_circle"}),
            ("ball", BallTree, {"metric": "canberra"}),
        ]
    },
}

LABELS = np.resize(["ash", "elm", "oak"], 40)
ROW_WEIGHTS = 1.0 + np.arange(40) % 4
CLASS_WEIGHTS = {"ash": 1, "elm": 2, "oak": 0.5}

each_way_to_load = pytest.mark.parametrize("mmap", [False, True], ids=["read", "mmap"])


def classifier():
    model = knnrs.KNeighborsClassifier(K, p=1, class_weight=CLASS_WEIGHTS)
    return model.fit(points(0, 40), LABELS, ROW_WEIGHTS)


def answers_of(saved):
    search = saved.kneighbors if hasattr(saved, "fit") else saved.query
    return [part.tolist() for part in search(Q, K)]


def load(name, mmap):
    loaded = knnrs.load(FOLDER / f"{name}.knnrs", mmap=mmap)
    assert answers_of(loaded) == json.loads((FOLDER / "answers.json").read_text())[name]
    return loaded


@each_way_to_load
@pytest.mark.parametrize("name", SAMPLES)
def test_an_index_keeps_its_points_and_its_answers(name, mmap):
    index, sample = load(name, mmap), SAMPLES[name]
    ids, X, weights, next_id = sample.contents()
    queries = np.vstack([Q, points(0, 100) + 0.004])
    if "boxsize" in sample.metric:
        X[:, 0] %= 3
        queries[:, 0] %= 3
    assert type(index) is sample.kind
    assert_same([index.ids, index.data], [ids, X])
    np.testing.assert_equal(index.sample_weight, weights)
    np.testing.assert_equal({key: getattr(index, key) for key in sample.options}, sample.options)

    ranking = Ranking(distances(X, queries, **sample.metric), ids=ids, next_id=next_id)
    check_all(index, queries, ranking, [1, K])
    assert index.add(Q[:1]).tolist() == [next_id]


@each_way_to_load
@pytest.mark.parametrize(("name", "largest"), [("scan-jaccard", 2), ("ball-hamming", 1)])
def test_bits_that_were_stored_as_floats_open_whole(name, largest, mmap, tmp_path):
    """Under `jaccard` they hold a 2 as well, which bits would lose."""
    X = (scrambled(60, 11, 7) % 4 % (largest + 1)).astype(np.float32)
    index, metric = knnrs.load(FOLDER / f"{name}.knnrs", mmap=mmap), name.split("-")[1]
    assert_same([index.data], [X[:40]])
    check_all(index, X, rank(X[:40], X, metric), [1, K])

    index.add(X[40:])
    index.save(tmp_path / "again")
    again = knnrs.load(tmp_path / "again")
    assert_same([again.data], [X])
    check_all(again, X, rank(X, X, metric), [1, K])


@each_way_to_load
def test_a_classifier_keeps_its_votes(mmap):
    model, ranking = load("classifier", mmap), rank(points(0, 40), Q, "manhattan")
    check_nearest(model.index_, Q, ranking, K)

    rows = ranking.nearest(K)[1]
    votes = np.transpose(
        [
            factor * np.sum(ROW_WEIGHTS[rows] * (LABELS[rows] == label), axis=1)
            for label, factor in CLASS_WEIGHTS.items()
        ]
    )
    np.testing.assert_allclose(model.predict_proba(Q), votes / votes.sum(axis=1, keepdims=True))
    assert model.predict(Q).tolist() == LABELS[votes.argmax(axis=1)].tolist()
