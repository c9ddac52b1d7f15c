"""The indexes under test, and point sets that are hard on them."""

import zlib
from functools import partial

import numpy as np
import pytest

from knnrs import BallTree, BruteForce, KDTree

INDEXES = [KDTree, BallTree, BruteForce]
TREES = {
    "kd": KDTree,
    "ball": BallTree,
    "kd-small-leaves": partial(KDTree, leaf_size=3),
    "ball-small-leaves": partial(BallTree, leaf_size=3),
    "kd-median": partial(KDTree, leaf_size=5, split="median"),
    "ball-pivot": partial(BallTree, leaf_size=5, split="pivot"),
}
VARIANTS = {**TREES, "scan": BruteForce}

each_index = pytest.mark.parametrize("build", INDEXES)
each_tree = pytest.mark.parametrize("build", TREES.values(), ids=TREES)
each_variant = pytest.mark.parametrize("build", VARIANTS.values(), ids=VARIANTS)
each_dtype = pytest.mark.parametrize("dtype", ["float32", "float64"])
each_vectorised_metric = pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])


def seeded(*key):
    """A generator that differs from case to case, and never from run to run."""
    names = [getattr(part, "__name__", part) for part in key]
    return np.random.default_rng(zlib.crc32(repr(names).encode()))


def scrambled(n, d, modulus):
    """Integers under `modulus` that look random. Unlike a generator's, they can never change."""
    state = np.arange(1, n * d + 1, dtype=np.uint64)
    for _ in range(2):
        state *= np.uint64(0x9E3779B97F4A7C15)
        state ^= state >> np.uint64(29)
    return (state % np.uint64(modulus)).astype(np.int64).reshape(n, d)


def draw(pattern, n, m, d, dtype="float64"):
    """n points and m queries from one pattern. A quarter of the queries are stored points."""
    rng = seeded(pattern, n, m, d)
    rows = pattern(rng, n + m, d).astype(dtype)
    is_query = rng.permutation(n + m) < m
    X, Q = rows[~is_query], rows[is_query]
    Q[::4] = X[rng.integers(n, size=len(Q[::4]))]
    return X, Q


def noise(rng, n, d):
    return rng.normal(size=(n, d))


def lattice(rng, n, d):
    return rng.integers(max(2, round(n ** (1 / d))), size=(n, d)).astype(float)


def decimal_lattice(rng, n, d):
    """Squared distances that differ in the last bit and share a square root."""
    return 0.1 * lattice(rng, n, d)


def duplicates(rng, n, d):
    return noise(rng, 12, d)[rng.geometric(0.4, n) % 12]


def large_offset(rng, n, d):
    return noise(rng, n, d) * 100 + 1e9


def heavy_tails(rng, n, d):
    return rng.standard_cauchy((n, d)) ** 3


def sorted_line(rng, n, d):
    return np.linspace(0, 1, n)[:, None] * rng.normal(size=d)


def halvings(rng, n, d):
    """The points 2^-i, which a split at the midpoint peels off one at a time."""
    return 0.5 ** rng.integers(120, size=(n, d))


def tight_clusters(rng, n, d):
    return 1e3 * noise(rng, 6, d)[rng.integers(6, size=n)] + noise(rng, n, d)


def bits(rng, n, d):
    return (rng.random((n, d)) < rng.random((n, 1))).astype(float)


def places(rng, n, d):
    """Latitudes and longitudes in degrees, many at a pole or on the date line."""
    return np.clip(rng.integers(-20, 21, (n, d)) * [5, 10], [-90, -180], [90, 180]).astype(float)


PATTERNS = [
    noise,
    lattice,
    decimal_lattice,
    duplicates,
    large_offset,
    heavy_tails,
    sorted_line,
    halvings,
]
each_pattern = pytest.mark.parametrize("pattern", PATTERNS)
