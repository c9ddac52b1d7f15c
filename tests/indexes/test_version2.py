"""Files of format version 2, written once and never again, still open and answer as they did.

To pin another, add a sample and run `python -m tests.indexes.test_version2`.
"""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16
from scipy.sparse import csr_array, issparse

import knnrs
from knnrs import BallTree, BruteForce, KDTree

from .oracle import Ranking, as_given_back, assert_same, check_all, distances
from .samples import scrambled

FOLDER = Path(__file__).with_name("version2")
BUILT, STORED, QUERIES = 780, 790, 6
FIRST_REMOVED, THEN_REMOVED = range(0, BUILT, 3), [1, 70, 785]


def numbers(d, dtype):
    return (scrambled(STORED + QUERIES, d, 201) - 100).astype(dtype)


def bits(d, dtype):
    return (scrambled(STORED + QUERIES, d, 3) == 0).astype(dtype)


def with_holes(rows):
    return np.where(scrambled(*rows.shape, 9) == 0, np.nan, rows)


@dataclass
class Sample:
    kind: type
    rows: np.ndarray
    metric: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)
    form: type = np.asarray

    def build(self):
        """Two segments, with listed ids, tombstones and weights."""
        index = self.kind(self.form(self.rows[:BUILT]), **self.metric, **self.options)
        index.remove(np.intersect1d(FIRST_REMOVED, index.ids))
        index.add(self.form(self.rows[BUILT:STORED]), sample_weight=np.arange(BUILT, STORED))
        index.remove(np.intersect1d(THEN_REMOVED, index.ids))
        return index

    def is_omitted(self):
        return np.isnan(self.rows.astype(float)).any(axis=1) & ("nan_policy" in self.options)


GOWER = {"metric": "gower", "ranges": [200, 0], "categorical": [1], "w": [2, 1]}
SAMPLES = {
    "kd": Sample(KDTree, numbers(2, np.float32)),
    "kd-omit": Sample(KDTree, with_holes(numbers(2, np.float32)), options={"nan_policy": "omit"}),
    "ball-cosine": Sample(BallTree, numbers(2, np.float32), {"metric": "cosine"}),
    "scan-float16": Sample(BruteForce, numbers(3, np.float16) / 4),
    "scan-bfloat16": Sample(BruteForce, (numbers(3, float) / 4).astype(bfloat16)),
    "scan-int8": Sample(BruteForce, numbers(3, np.int8), {"metric": "inner_product"}),
    "scan-uint8": Sample(BruteForce, numbers(3, np.uint8), {"metric": "manhattan"}),
    "scan-whole-floats": Sample(BruteForce, numbers(3, float)),
    "scan-gower": Sample(BruteForce, with_holes(numbers(2, np.float32)), GOWER),
    "scan-missing": Sample(
        BruteForce, numbers(2, np.int8), {"metric": "nan_euclidean", "missing_values": -1}
    ),
    "bits-jaccard": Sample(BruteForce, bits(13, np.uint8), {"metric": "jaccard"}),
    "bits-hamming": Sample(BallTree, bits(13, float), {"metric": "hamming"}),
    "bits-packed": Sample(BruteForce, numbers(3, np.uint8), {"metric": "dice", "packed": True}),
    "sparse": Sample(
        BruteForce, numbers(5, np.float32) * bits(5, bool), {"metric": "cosine"}, form=csr_array
    ),
}


@pytest.mark.parametrize("mmap", [False, True], ids=["read", "mmap"])
@pytest.mark.parametrize("name", SAMPLES)
def test_an_index_keeps_its_points_and_its_answers(name, mmap):
    path, sample = FOLDER / f"{name}.knnrs", SAMPLES[name]
    assert path.read_bytes()[8] == 2
    index = knnrs.load(path, mmap=mmap)
    omitted = sample.is_omitted()
    ids = np.setdiff1d(np.flatnonzero(~omitted[:STORED]), [*FIRST_REMOVED, *THEN_REMOVED])
    X, Q = sample.rows[ids], sample.rows[STORED:][~omitted[STORED:]]

    assert type(index) is sample.kind
    assert issparse(index.data) == (sample.form is csr_array)
    data = index.data.toarray() if issparse(index.data) else index.data
    assert_same([index.ids, data], [ids, as_given_back(X)])
    np.testing.assert_equal(index.sample_weight, np.where(ids < BUILT, 1, ids))
    np.testing.assert_equal({key: getattr(index, key) for key in sample.options}, sample.options)

    ranking = Ranking(distances(X, Q, **sample.metric), ids=ids, next_id=STORED)
    check_all(index, Q, ranking, [1, 3])
    assert index.add(Q[:1]).tolist() == [STORED]


def pin_new_samples():
    for name, sample in SAMPLES.items():
        if not (path := FOLDER / f"{name}.knnrs").exists():
            sample.build().save(path)


if __name__ == "__main__":
    pin_new_samples()
