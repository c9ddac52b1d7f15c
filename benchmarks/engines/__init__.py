"""Each search library behind one small interface, set up as an expert would set it up."""

from functools import partial

from . import bits, incomplete, scans, sklearn_like, trees
from .coordinates import in_plain_coordinates
from .interface import Engine

PEERS: dict[str, Engine] = {
    "sklearn-kd": in_plain_coordinates(partial(sklearn_like.sklearn_tree, "kd_tree")),
    "sklearn-ball": partial(sklearn_like.sklearn_tree, "ball_tree"),
    "sklearn-brute": sklearn_like.sklearn_scan,
    "sklearnex": in_plain_coordinates(sklearn_like.sklearnex),
    "scipy": in_plain_coordinates(trees.scipy),
    "pykdtree": in_plain_coordinates(trees.pykdtree),
    "flannrust": in_plain_coordinates(trees.flannrust),
    "napf": in_plain_coordinates(trees.napf),
    "numba-kdtree": in_plain_coordinates(trees.numba_kdtree),
    "ironforest-kd": in_plain_coordinates(partial(trees.ironforest, "KDTree")),
    "ironforest-ball": in_plain_coordinates(partial(trees.ironforest, "BallTree")),
    "quitefastmst": in_plain_coordinates(trees.quitefastmst),
    "faiss": in_plain_coordinates(scans.faiss, natively="cosine"),
    "numpy": in_plain_coordinates(scans.numpy, natively="cosine"),
    "numkong": scans.numkong,
    "sparse_dot_topn": partial(scans.sparse_dot_topn, "f4"),
    "sparse_dot_topn-f8": partial(scans.sparse_dot_topn, "f8"),
    "faiss-bits": bits.faiss,
    "numkong-bits": bits.numkong,
    "usearch-bits": bits.usearch,
    "numpy-gower": incomplete.gower,
    "numpy-missing": incomplete.nan_euclidean,
}
