"""Time each public method on a tiny and a large input, beside its nearest peer.

The inputs are ones that no cell uses. The peers are scikit-learn and SciPy, on every core.
"""

import argparse
import pickle
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.spatial
import sklearn.neighbors
from sklearn.model_selection import GridSearchCV

import knnrs

from . import spatial_jobs
from .inputs import gauss, holdout, reseed
from .jobs import estimator
from .page import Row, fill, shown, table
from .timing import Outcome, Prepare, duration, measure
from .work import Timed, Work

BUDGET_S = 0.2
UNDER_2X = " (!)"
MODULES = {"knnrs": knnrs, "sklearn": sklearn.neighbors}
Call = Callable[[Any, Work], Any]


@dataclass(frozen=True)
class Pairing:
    name: str
    ours: Prepare
    theirs: Prepare
    peer: str = "scikit-learn"


def on(make: Callable[[Work], Any], call: Call) -> Prepare:
    """Time `call` on an object that is made beforehand."""
    return lambda w: partial(call, make(w), w)


def few(w: Work) -> Any:
    """Queries for the methods whose cost is queries times points."""
    return w.Q[:200]


TREE_CALLS: dict[str, Call] = {
    "build": lambda tree, w: type(tree)(w.X),
    "query": lambda tree, w: tree.query(w.Q, w.k),
    "query_radius": lambda tree, w: tree.query_radius(w.Q, w.r),
    "query_radius, sorted": lambda tree, w: tree.query_radius(w.Q, w.r, True, sort_results=True),
    "query_radius, counts": lambda tree, w: tree.query_radius(w.Q, w.r, count_only=True),
    "kernel_density": lambda tree, w: tree.kernel_density(few(w), w.r),
    "kernel_density, tophat": lambda tree, w: tree.kernel_density(w.Q, w.r, "tophat"),
    "two_point_correlation": lambda tree, w: tree.two_point_correlation(w.Q, [w.r / 2, w.r]),
    "pickle": lambda tree, w: pickle.loads(pickle.dumps(tree, protocol=5)),
}


def add_and_remove(index: Any, w: Work) -> None:
    index.remove(index.add(few(w)))


def save_and_load(saved: Any, w: Work) -> Any:
    """Our save also syncs the file to the disk."""
    path = Path(tempfile.gettempdir(), "saved")
    if hasattr(saved, "save"):
        saved.save(path)
        return knnrs.load(path)
    path.write_bytes(pickle.dumps(saved, protocol=5))
    return pickle.loads(path.read_bytes())


# What scikit-learn's trees lack, and what their users do instead.
TREE_ADDITIONS: dict[str, tuple[Call, Call, str]] = {
    "query, stored points": (
        lambda tree, w: tree.query(None, w.k),
        lambda tree, w: tree.query(w.X, w.k + 1),
        "k + 1 neighbours",
    ),
    "query, max_distance": (
        lambda tree, w: tree.query(w.Q, w.k, max_distance=w.r),
        TREE_CALLS["query"],
        "no limit",
    ),
    "query, where": (
        lambda tree, w: tree.query(w.Q, w.k, where=w.y == 0),
        lambda tree, w: type(tree)(w.X[w.y == 0]).query(w.Q, w.k),
        "a tree of those rows",
    ),
    "query, groups": (
        lambda tree, w: tree.query(w.Q, w.k, groups=(w.y, np.ones(len(w.Q), int))),
        lambda tree, w: type(tree)(w.X[w.y != 1]).query(w.Q, w.k),
        "a tree of the other groups",
    ),
    "query_radius_flat": (
        lambda tree, w: tree.query_radius_flat(w.Q, w.r),
        lambda tree, w: tree.query_radius(w.Q, w.r, True),
        "query_radius",
    ),
    "add, remove": (add_and_remove, TREE_CALLS["build"], "a new tree"),
    "save, load": (save_and_load, save_and_load, "a pickle file"),
}


def tree(library: str, name: str, w: Work) -> Any:
    return getattr(MODULES[library], name)(w.X)


def index_pairings() -> Iterator[Pairing]:
    for name in ["KDTree", "BallTree"]:
        ours, theirs = (partial(tree, library, name) for library in MODULES)
        for method, call in TREE_CALLS.items():
            yield Pairing(f"{name}.{method}", on(ours, call), on(theirs, call))
        for method, (call, substitute, peer) in TREE_ADDITIONS.items():
            yield Pairing(f"{name}.{method}", on(ours, call), on(theirs, substitute), peer)

    def their_scan(w: Work) -> Any:
        return estimator("sklearn", "NearestNeighbors", algorithm="brute").fit(w.X)

    substitutes: dict[str, Call] = {
        "build": lambda model, w: model.fit(w.X),
        "query": lambda model, w: model.kneighbors(w.Q, w.k),
        "query_radius": lambda model, w: model.radius_neighbors(w.Q, w.r, False),
    }
    for method, substitute in substitutes.items():
        scan = on(partial(tree, "knnrs", "BruteForce"), TREE_CALLS[method])
        yield Pairing(f"BruteForce.{method}", scan, on(their_scan, substitute))


ESTIMATOR_CALLS: dict[str, Call] = {
    "fit": lambda model, w: model.fit(w.X, w.y),
    "fit_transform": lambda model, w: model.fit_transform(w.X),
    "score": lambda model, w: model.score(w.X[: len(w.Q)], w.y[: len(w.Q)]),  # type: ignore[index]
    "sample": lambda model, w: model.sample(len(w.Q), random_state=0),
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


def fitted(library: str, name: str, w: Work) -> Any:
    model = estimator(library, name)
    settings = {"n_neighbors": w.k, "radius": w.r, "weights": "distance", "outlier_label": 0}
    settings |= {"novelty": True, "bandwidth": w.r, "kernel": "tophat"}
    model.set_params(**{key: settings[key] for key in settings.keys() & model.get_params()})
    return model.fit(w.X, w.y)


def on_queries(method: str, model: Any, w: Work) -> Any:
    return getattr(model, method)(w.Q)


def tune(library: str, name: str, w: Work) -> Timed:
    ks, size = range(1, 8), slice(5_000)
    model = GridSearchCV(estimator("sklearn", name), {"n_neighbors": ks}, cv=3)
    if library == "knnrs":
        model = estimator(library, f"{name}CV", n_neighbors=ks, cv=3)
    return partial(model.fit, w.X[size], np.asarray(w.y)[size])


def estimator_pairings() -> Iterator[Pairing]:
    for name, methods in ESTIMATOR_METHODS.items():
        ours, theirs = (partial(fitted, library, name) for library in MODULES)
        for method in ["fit", *methods.split()]:
            call = ESTIMATOR_CALLS.get(method, partial(on_queries, method))
            yield Pairing(f"{name}.{method}", on(ours, call), on(theirs, call))

    for name in ["KNeighborsClassifier", "KNeighborsRegressor"]:
        ours, theirs = (partial(fitted, library, name) for library in MODULES)
        additions: dict[str, tuple[Call, Call, str]] = {
            "explain": (
                partial(on_queries, "explain"),
                partial(on_queries, "kneighbors"),
                "kneighbors",
            ),
            "partial_fit": (
                lambda model, w: model.partial_fit(w.X[:5], np.asarray(w.y)[:5]),
                ESTIMATOR_CALLS["fit"],
                "a new fit",
            ),
            "save, load": (save_and_load, save_and_load, "a pickle file"),
        }
        for method, (call, substitute, peer) in additions.items():
            yield Pairing(f"{name}.{method}", on(ours, call), on(theirs, substitute), peer)
        our_search, grid_search = (partial(tune, library, name) for library in MODULES)
        yield Pairing(f"{name}CV.fit", our_search, grid_search, "GridSearchCV")


def sort_a_graph(module: Any, w: Work) -> Timed:
    graph = module.radius_neighbors_graph(w.X, w.r, mode="distance").sorted_indices()
    return partial(module.sort_graph_by_row_values, graph, copy=True, warn_when_not_sorted=False)


FUNCTIONS: dict[str, Callable[[Any, Work], Timed]] = {
    "kneighbors_graph": lambda module, w: partial(module.kneighbors_graph, w.X, w.k, n_jobs=-1),
    "radius_neighbors_graph": lambda module, w: partial(
        module.radius_neighbors_graph, w.X, w.r, n_jobs=-1
    ),
    "sort_graph_by_row_values": sort_a_graph,
}


def between_halves(distance: Callable[..., float], w: Work) -> Timed:
    return partial(distance, *np.split(w.X.ravel(), 2))


def other_pairings() -> Iterator[Pairing]:
    for name, prepare in FUNCTIONS.items():
        yield Pairing(name, partial(prepare, knnrs), partial(prepare, sklearn.neighbors))
    distances = knnrs.distance, scipy.spatial.distance.euclidean
    ours, theirs = (partial(between_halves, distance) for distance in distances)
    yield Pairing("distance", ours, theirs, "SciPy")
    for name, (method, _) in spatial_jobs.METHODS.items():
        ours, theirs = (partial(spatial_jobs.prepare, method, lib) for lib in ["knnrs", "scipy"])
        yield Pairing(f"spatial.{name}", ours, theirs, "SciPy")


def work(n: int, m: int) -> Work:
    """Normal 4-D points in three classes, and a radius that holds about twenty of them."""
    reseed()
    X = gauss(n + m, 4, "f8")
    w = holdout(X, m, np.digitize(X[:, 0], [-0.4, 0.4]), k=7)
    return replace(w, r=(640 / n) ** 0.25)


def compare(ours: Outcome, theirs: Outcome) -> list[str]:
    if ours.note or theirs.note:
        return [theirs.note, ours.note, UNDER_2X]
    ratio = theirs.seconds / ours.seconds
    verdict = f"{ratio:.1f}x" + UNDER_2X * (ratio < 2)
    return [duration(theirs.seconds), duration(ours.seconds), verdict]


def rows(patterns: list[str], inputs: list[Work]) -> Iterator[Row]:
    yield "Method", "Peer", "Tiny: peer", "knnrs", "Ratio", "Large: peer", "knnrs", "Ratio"
    for pairing in [*index_pairings(), *estimator_pairings(), *other_pairings()]:
        if any(fnmatch(pairing.name, pattern) for pattern in patterns):
            row, sides = [f"`{pairing.name}`", pairing.peer], (pairing.ours, pairing.theirs)
            for w in inputs:
                row += compare(*(measure(side, w, None, BUDGET_S) for side in sides))
            yield row


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.breadth", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'KDTree.*'")
    parser.add_argument("--rows", type=int, default=60_000, help="of the large input")
    parser.add_argument("--report", action="store_true", help="list those under 2x in the manual")
    args = parser.parse_args()
    inputs = [work(60, 6), work(args.rows, args.rows // 10)]
    header, rule, *lines = shown(table(rows(args.patterns, inputs)))
    short = [line for line in lines if UNDER_2X in line]
    verdict = f"{len(lines) - len(short)} of {len(lines)} calls reach 2x on both inputs."
    print(verdict)
    if args.report:
        fill("breadth", [verdict, "", header, rule, *short] if short else [verdict])


if __name__ == "__main__":
    main()
