"""Close pairs in the periodic unit box, as simulations and astronomers list and count them."""

from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from .. import oracle
from ..engines.blocks import blocks, on_threads
from ..machine import THREADS
from ..work import OURS, Array, Job, Timed, Work, on_libraries


def periodic_tree(library: str, X: Array) -> Any:
    return import_module(f"{library}.spatial").cKDTree(X, boxsize=1.0)


def periodic_lengths(gaps: Array) -> Array:
    return np.asarray(np.linalg.norm(gaps - gaps.round(), axis=1))


def list_pairs(library: str, work: Work) -> Timed:
    return lambda: periodic_tree(library, work.X).query_pairs(work.r, output_type="ndarray")


def list_pairs_vesin(work: Work) -> Timed:
    import vesin

    cells = vesin.NeighborList(cutoff=work.r, full_list=False)
    return lambda: cells.compute(work.X, np.eye(3), True, quantities="P")[0]


def pairs_agree(work: Work, pairs: Any) -> float:
    points = work.X[oracle.sample(work)]
    right = [np.sum(periodic_lengths(work.X - point) <= work.r) - 1 for point in points]
    return float(np.mean(oracle.degrees(work, pairs) == right))


def radii(work: Work) -> Array:
    """The `count_*` contenders count the ordered pairs between each radius and the next."""
    return np.geomspace(work.r / 100, work.r, 20)


def count_ours(work: Work) -> Timed:
    def run() -> Array:
        tree = periodic_tree(OURS, work.X)
        return np.diff(np.asarray(tree.count_neighbors(tree, radii(work))))

    return run


def count_scipy(work: Work) -> Timed:
    """SciPy counts on one thread, so each core takes a slab of the points."""

    def count_slab(tree: Any, slab: Array) -> Any:
        return periodic_tree("scipy", slab).count_neighbors(tree, radii(work), cumulative=False)

    def run() -> Array:
        tree = periodic_tree("scipy", work.X)
        slabs = np.array_split(work.X[tree.indices], THREADS)
        return np.asarray(np.sum(on_threads(partial(count_slab, tree), slabs), axis=0)[1:])

    return run


def count_treecorr(work: Work) -> Timed:
    import treecorr

    edges = radii(work)
    x, y, z = work.X.T

    def run() -> Any:
        shells = treecorr.NNCorrelation(
            min_sep=edges[0], max_sep=edges[-1], nbins=len(edges) - 1, bin_slop=0, period=1
        )
        shells.process(treecorr.Catalog(x=x, y=y, z=z), metric="Periodic", num_threads=THREADS)
        return 2 * shells.npairs

    return run


def counts_agree(work: Work, counts: Array) -> float:
    """The counts are totals, so SciPy's list of pairs stands in for a scan too long to run."""
    pairs = cKDTree(work.X, boxsize=1.0).query_pairs(work.r, output_type="ndarray")

    def histogram(block: slice) -> Array:
        first, second = pairs[block].T
        return np.histogram(periodic_lengths(work.X[first] - work.X[second]), radii(work))[0]

    right = 2 * sum(on_threads(histogram, blocks(len(pairs), 2**16)))
    return float(np.array_equal(counts, right))


LIST_PAIRS = Job(on_libraries(list_pairs, "scipy") | {"vesin": list_pairs_vesin}, pairs_agree)
COUNT_PAIRS = Job(
    {OURS: count_ours, "treecorr": count_treecorr, "scipy": count_scipy}, counts_agree
)
