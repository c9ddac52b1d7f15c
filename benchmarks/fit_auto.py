"""Fit the model by which ``algorithm="auto"`` chooses: python -m benchmarks.fit_auto

It times a kd-tree and the scan on generated data and prints the weights for src/tuning/auto.rs.
It then reports what the choices lose, on other draws and on real data, to which nothing is fitted.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

import knnrs

from . import inputs
from .timing import best_time
from .work import Array

SECONDS = 0.01
MOST_COORDINATES = 6e6
MOST_TIMED_QUERIES = 1_000
# Cases this far from the break-even are all alike to the choice, so they must not bend the fit.
LARGEST_LOG_RATIO = 1.2


def manifold(n: int, d: int) -> Array:
    """A few hidden factors behind many columns, with a little noise."""
    factors = int(inputs.rng.integers(2, min(d, 12) + 1))
    return np.asarray(inputs.gauss(n, factors) @ inputs.gauss(factors, d) + inputs.gauss(n, d) / 50)


def skewed_columns(n: int, d: int) -> Array:
    """An unscaled table, whose columns differ in size."""
    return np.asarray(inputs.rng.lognormal(size=(n, d)) * inputs.rng.lognormal(size=d))


def blobs(n: int, d: int) -> Array:
    """Many classes that overlap."""
    spread = inputs.rng.uniform(1, 4)
    return np.asarray(
        spread * inputs.gauss(200, d)[inputs.rng.integers(200, size=n)] + inputs.gauss(n, d)
    )


GENERATED: list[Callable[[int, int], Array]] = [
    inputs.gauss,
    inputs.uniform,
    inputs.clusters,
    inputs.decaying,
    inputs.heavy_tails,
    inputs.counts,
    inputs.encoded_table,
    inputs.random_walk,
    manifold,
    skewed_columns,
    blobs,
]
REAL = ("letter", "shuttle", "flights", "glove50")


@dataclass(frozen=True)
class Case:
    features: list[float]
    tree: float
    scan: float
    auto_takes_tree: bool

    def loss(self, takes_tree: bool) -> float:
        return (self.tree if takes_tree else self.scan) / min(self.tree, self.scan)


def timed(rows: Array) -> Case:
    """The cost of a build and of 10 sqrt(n) queries, which is as many as people tend to have."""
    rows = np.ascontiguousarray(inputs.some_rows(rows, len(rows)), inputs.rng.choice(["f4", "f8"]))
    expected = int(10 * np.sqrt(len(rows)))
    count = min(expected, MOST_TIMED_QUERIES, len(rows) // 3)
    queries, points = rows[:count], rows[count:]
    k = int(inputs.rng.choice([1, 2, 5, 10, 30, 100]))
    metric = str(inputs.rng.choice(["euclidean", "cosine", "manhattan"], p=[0.6, 0.2, 0.2]))
    costs = []
    for build in (partial(knnrs.KDTree, metric=metric), partial(knnrs.BruteForce, metric=metric)):
        index = build(points)
        searching = best_time(partial(index.query, queries, k), SECONDS)
        costs.append(best_time(partial(build, points), SECONDS) + searching * expected / count)
    chosen = knnrs.NearestNeighbors(n_neighbors=k, metric=metric).fit(points).index_
    return Case(index._auto_features(k), costs[0], costs[1], isinstance(chosen, knnrs.KDTree))


def generated_case(number: int) -> Case:
    d = int(np.exp(inputs.rng.uniform(np.log(5), np.log(24 if number % 4 else 128))))
    n = int(min(10 ** inputs.rng.uniform(3.3, 5.7), MOST_COORDINATES / d))
    return timed(GENERATED[number % len(GENERATED)](n, d))


def real_cases() -> list[Case]:
    cases = []
    for name in REAL if inputs.DATA else ():
        rows = inputs.real(name, dtype="f8")
        for size in (3_000, 15_000, 50_000):
            cases += [
                timed(inputs.some_rows(rows, size)),
                timed(inputs.some_rows(inputs.standardised(rows), size)),
            ]
    return cases


def fit(cases: list[Case]) -> Array:
    """Least squares, in which a case that is far out on the right side counts as met."""
    features = np.array([case.features for case in cases])
    ratios = np.log([case.tree / case.scan for case in cases])
    targets = ratios.clip(-LARGEST_LOG_RATIO, LARGEST_LOG_RATIO)
    ridge = 0.3 * np.eye(features.shape[1])
    wanted = targets
    for _ in range(50):
        weights = np.linalg.solve(features.T @ features + ridge, features.T @ wanted)
        predicted = features @ weights
        is_met = (ratios != targets) & (predicted / targets > 1)
        wanted = np.where(is_met, predicted, targets)
    return np.asarray(weights.round(3))


def report(title: str, cases: list[Case], weights: Array) -> None:
    choices = {
        "these weights": [bool(np.dot(case.features, weights) < 0) for case in cases],
        "this build": [case.auto_takes_tree for case in cases],
    }
    for name, takes_tree in choices.items():
        losses = [case.loss(choice) for case, choice in zip(cases, takes_tree, strict=True)]
        mean = np.exp(np.log(losses).mean())
        print(
            f"{len(cases)} {title}, {name}: {mean:.2f}x the better time, worst {max(losses):.2f}x"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=220, help="how many to fit to")
    count = parser.parse_args().cases
    weights = fit([generated_case(number) for number in range(count)])
    print(f"WEIGHTS = {weights.tolist()}")
    report("other draws", [generated_case(number) for number in range(count // 4)], weights)
    if real := real_cases():
        report("real samples", real, weights)


if __name__ == "__main__":
    main()
