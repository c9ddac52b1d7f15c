"""Time each public method on a tiny and a large input, beside its nearest peer.

The inputs are ones that no cell uses. The peers are scikit-learn and SciPy, on every core.
Our `save` also syncs its file to the disk, which writing a pickle does not.
"""

import argparse
import pickle
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.spatial
import sklearn.neighbors
from sklearn.model_selection import GridSearchCV

import knnrs

from .contest import hold
from .engines.sklearn_like import estimator
from .inputs import gauss, holdout, reseed
from .jobs import spatial
from .text import Row, duration, print_table, times
from .work import OURS, Job, Prepare, Timed, Work

MOST_SLOW_ROWS = 5_000
"""For the methods in which the peer would take minutes on the large input."""
MODULES = {OURS: knnrs, "sklearn": sklearn.neighbors}
Make = Callable[[Work], Any]
Call = Callable[[Any, Work], Any]


@dataclass(frozen=True)
class Pairing:
    """A method of ours, and what a user of the peer would call instead."""

    name: str
    ours: Prepare
    theirs: Prepare
    peer: str = "scikit-learn"


@dataclass(frozen=True)
class Addition:
    """A method that scikit-learn lacks, and what its users do instead."""

    call: Call
    substitute: Call
    about_substitute: str

    def pairing(self, name: str, ours: Make, theirs: Make) -> Pairing:
        return Pairing(
            name, on(ours, self.call), on(theirs, self.substitute), self.about_substitute
        )


def on(make: Make, call: Call) -> Prepare:
    """Time `call` on an object that is made beforehand."""
    return lambda work: partial(call, make(work), work)


def few(work: Work) -> Any:
    """Queries for the methods whose cost is queries times points."""
    return work.Q[:200]


TREE_CALLS: dict[str, Call] = {
    "build": lambda tree, work: type(tree)(work.X),
    "query": lambda tree, work: tree.query(work.Q, work.k),
    "query_radius": lambda tree, work: tree.query_radius(work.Q, work.r),
    "query_radius, sorted": lambda tree, work: tree.query_radius(
        work.Q, work.r, True, sort_results=True
    ),
    "query_radius, counts": lambda tree, work: tree.query_radius(work.Q, work.r, count_only=True),
    "kernel_density": lambda tree, work: tree.kernel_density(few(work), work.r),
    "kernel_density, tophat": lambda tree, work: tree.kernel_density(work.Q, work.r, "tophat"),
    "two_point_correlation": lambda tree, work: tree.two_point_correlation(
        work.Q, [work.r / 2, work.r]
    ),
    "pickle": lambda tree, work: pickle.loads(pickle.dumps(tree, protocol=5)),
}


def add_and_remove(index: Any, work: Work) -> None:
    index.remove(index.add(few(work)))


def save_and_load(saved: Any, work: Work) -> Any:
    path = Path(tempfile.gettempdir(), "saved")
    if hasattr(saved, "save"):
        saved.save(path)
        return knnrs.load(path)
    path.write_bytes(pickle.dumps(saved, protocol=5))
    return pickle.loads(path.read_bytes())


TREE_ADDITIONS = {
    "query, stored points": Addition(
        lambda tree, work: tree.query(None, work.k),
        lambda tree, work: tree.query(work.X, work.k + 1),
        "k + 1 neighbours",
    ),
    "query, max_distance": Addition(
        lambda tree, work: tree.query(work.Q, work.k, max_distance=work.r),
        TREE_CALLS["query"],
        "no limit",
    ),
    "query, where": Addition(
        lambda tree, work: tree.query(work.Q, work.k, where=work.y == 0),
        lambda tree, work: type(tree)(work.X[work.y == 0]).query(work.Q, work.k),
        "a tree of those rows",
    ),
    "query, groups": Addition(
        lambda tree, work: tree.query(work.Q, work.k, groups=(work.y, np.ones(len(work.Q), int))),
        lambda tree, work: type(tree)(work.X[work.y != 1]).query(work.Q, work.k),
        "a tree of the other groups",
    ),
    "query_radius_flat": Addition(
        lambda tree, work: tree.query_radius_flat(work.Q, work.r),
        lambda tree, work: tree.query_radius(work.Q, work.r, True),
        "query_radius",
    ),
    "query_pairs": Addition(
        lambda tree, work: tree.query_pairs(work.r),
        lambda tree, work: tree.query_radius(work.X, work.r),
        "query_radius",
    ),
    "add, remove": Addition(add_and_remove, TREE_CALLS["build"], "a new tree"),
    "save, load": Addition(save_and_load, save_and_load, "a pickle file"),
}


def tree(library: str, name: str, work: Work) -> Any:
    return getattr(MODULES[library], name)(work.X)


def index_pairings() -> Iterator[Pairing]:
    for name in ["KDTree", "BallTree"]:
        ours = partial(tree, OURS, name)
        theirs = partial(tree, "sklearn", name)
        for method, call in TREE_CALLS.items():
            yield Pairing(f"{name}.{method}", on(ours, call), on(theirs, call))
        for method, addition in TREE_ADDITIONS.items():
            yield addition.pairing(f"{name}.{method}", ours, theirs)

    def their_scan(work: Work) -> Any:
        return estimator("sklearn", "NearestNeighbors", algorithm="brute").fit(work.X)

    substitutes: dict[str, Call] = {
        "build": lambda model, work: model.fit(work.X),
        "query": lambda model, work: model.kneighbors(work.Q, work.k),
        "query_radius": lambda model, work: model.radius_neighbors(work.Q, work.r, False),
    }
    for method, substitute in substitutes.items():
        scan = on(partial(tree, OURS, "BruteForce"), TREE_CALLS[method])
        yield Pairing(f"BruteForce.{method}", scan, on(their_scan, substitute))


ESTIMATOR_CALLS: dict[str, Call] = {
    "fit": lambda model, work: model.fit(work.X, work.y),
    "fit_transform": lambda model, work: model.fit_transform(work.X),
    "score": lambda model, work: model.score(work.X[: len(work.Q)], work.y[: len(work.Q)]),
    "sample": lambda model, work: model.sample(len(work.Q), random_state=0),
}
ESTIMATOR_METHODS = {
    "NearestNeighbors": "kneighbors kneighbors_graph radius_neighbors radius_neighbors_graph",
    "KNeighborsClassifier": "predict predict_proba score",
    "KNeighborsRegressor": "predict score",
    "RadiusNeighborsClassifier": "predict predict_proba",
    "RadiusNeighborsRegressor": "predict",
    "KNeighborsTransformer": "transform fit_transform",
    "RadiusNeighborsTransformer": "transform fit_transform",
    "LocalOutlierFactor": "predict score_samples",
    "KernelDensity": "score_samples sample",
}


def fitted(library: str, name: str, work: Work) -> Any:
    model = estimator(library, name)
    settings = {"n_neighbors": work.k, "radius": work.r, "weights": "distance", "outlier_label": 0}
    settings |= {"novelty": True, "bandwidth": work.r, "kernel": "tophat"}
    model.set_params(**{key: settings[key] for key in settings.keys() & model.get_params()})
    return model.fit(work.X, work.y)


def on_queries(method: str, model: Any, work: Work) -> Any:
    return getattr(model, method)(work.Q)


ESTIMATOR_ADDITIONS = {
    "explain": Addition(
        partial(on_queries, "explain"), partial(on_queries, "kneighbors"), "kneighbors"
    ),
    "partial_fit": Addition(
        lambda model, work: model.partial_fit(work.X[:5], work.y[:5]),
        ESTIMATOR_CALLS["fit"],
        "a new fit",
    ),
    "save, load": Addition(save_and_load, save_and_load, "a pickle file"),
}


def choose_k(name: str, library: str, work: Work) -> Timed:
    candidates = range(1, 8)
    if library == OURS:
        model = estimator(library, f"{name}CV", n_neighbors=candidates, cv=3)
    else:
        model = GridSearchCV(estimator(library, name), {"n_neighbors": candidates}, cv=3)
    return partial(model.fit, work.X[:MOST_SLOW_ROWS], work.y[:MOST_SLOW_ROWS])


def dbscan(library: str, work: Work) -> Timed:
    return partial(estimator(library, "DBSCAN", module="cluster", eps=work.r).fit, work.X)


def hdbscan(library: str, work: Work) -> Timed:
    model = estimator(library, "HDBSCAN", module="cluster", copy=False)
    return partial(model.fit, work.X[:MOST_SLOW_ROWS])


def impute(library: str, work: Work) -> Timed:
    X = work.X[:MOST_SLOW_ROWS].copy()
    X.flat[::9] = np.nan
    return partial(estimator(library, "KNNImputer", module="impute").fit_transform, X)


def alike(name: str, prepare: Callable[[str, Work], Timed], peer: str = "scikit-learn") -> Pairing:
    return Pairing(name, partial(prepare, OURS), partial(prepare, "sklearn"), peer)


def estimator_pairings() -> Iterator[Pairing]:
    for name, methods in ESTIMATOR_METHODS.items():
        ours = partial(fitted, OURS, name)
        theirs = partial(fitted, "sklearn", name)
        for method in ["fit", *methods.split()]:
            call = ESTIMATOR_CALLS.get(method, partial(on_queries, method))
            yield Pairing(f"{name}.{method}", on(ours, call), on(theirs, call))
        if name in ["KNeighborsClassifier", "KNeighborsRegressor"]:
            for method, addition in ESTIMATOR_ADDITIONS.items():
                yield addition.pairing(f"{name}.{method}", ours, theirs)
            yield alike(f"{name}CV.fit", partial(choose_k, name), "GridSearchCV")
    yield alike("DBSCAN.fit", dbscan)
    yield alike("HDBSCAN.fit", hdbscan)
    yield alike("KNNImputer.fit_transform", impute)


def sort_a_graph(module: Any, work: Work) -> Timed:
    graph = module.radius_neighbors_graph(work.X, work.r, mode="distance").sorted_indices()
    return partial(module.sort_graph_by_row_values, graph, copy=True, warn_when_not_sorted=False)


FUNCTIONS: dict[str, Callable[[Any, Work], Timed]] = {
    "kneighbors_graph": lambda module, work: partial(
        module.kneighbors_graph, work.X, work.k, n_jobs=-1
    ),
    "radius_neighbors_graph": lambda module, work: partial(
        module.radius_neighbors_graph, work.X, work.r, n_jobs=-1
    ),
    "sort_graph_by_row_values": sort_a_graph,
}


def between_halves(distance: Callable[..., float], work: Work) -> Timed:
    return partial(distance, *np.split(work.X.ravel(), 2))


def other_pairings() -> Iterator[Pairing]:
    for name, prepare in FUNCTIONS.items():
        yield Pairing(name, partial(prepare, knnrs), partial(prepare, sklearn.neighbors))
    ours = partial(between_halves, knnrs.distance)
    theirs = partial(between_halves, scipy.spatial.distance.euclidean)
    yield Pairing("distance", ours, theirs, "SciPy")
    for name, job in spatial.METHODS.items():
        yield Pairing(f"spatial.{name}", job.contenders[OURS], job.contenders["scipy"], "SciPy")


def normal_points(points: int, queries: int) -> Work:
    """Normal 4-D points in three classes, and a radius that holds about twenty of them."""
    reseed()
    X = gauss(points + queries, 4, "f8")
    classes = np.digitize(X[:, 0], [-0.4, 0.4])
    return holdout(X, queries, classes, k=7, r=(640 / points) ** 0.25)


def compare(pairing: Pairing, work: Work, budget: float) -> list[str]:
    """The peer's time, ours, and their ratio, which is marked if it is under 2."""
    outcome = hold(Job({OURS: pairing.ours, "peer": pairing.theirs}, check=None), work, budget)
    if outcome.dropped:
        return [outcome.dropped.get("peer", ""), outcome.dropped.get(OURS, ""), "(!)"]
    theirs = outcome.seconds["peer"]
    ours = outcome.seconds[OURS]
    mark = " (!)" if theirs < 2 * ours else ""
    return [duration(theirs), duration(ours), times(theirs / ours) + mark]


def rows(patterns: list[str], tiny: Work, large: Work, budget: float) -> Iterator[Row]:
    yield "Method", "Peer", "Tiny: peer", "knnrs", "Ratio", "Large: peer", "knnrs", "Ratio"
    for pairing in [*index_pairings(), *estimator_pairings(), *other_pairings()]:
        if any(fnmatch(pairing.name, pattern) for pattern in patterns):
            figures = compare(pairing, tiny, budget) + compare(pairing, large, budget)
            yield f"`{pairing.name}`", pairing.peer, *figures


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.breadth", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'KDTree.*'")
    parser.add_argument("--rows", type=int, default=60_000, help="of the large input")
    parser.add_argument("--budget", type=float, default=0.2, help="seconds for each contender")
    args = parser.parse_args()
    tiny = normal_points(60, 6)
    large = normal_points(args.rows, args.rows // 10)
    print_table(rows(args.patterns, tiny, large, args.budget))


if __name__ == "__main__":
    main()
