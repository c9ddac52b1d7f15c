"""What the jobs ask of a search library."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..machine import THREADS
from ..work import Rows, Unsupported, Work, need

MINKOWSKI_P = {"euclidean": 2.0, "manhattan": 1.0, "chebyshev": np.inf}
FEWEST_SCAN_COLUMNS = 8
"""Below this a peer's scan never beats the trees, and takes long to lose."""
MOST_TREE_COLUMNS = 64
"""Above this a peer's tree never beats the scans."""
FEWEST_PARALLEL_QUERIES = 1_000
"""For fewer, starting a peer's threads costs more than it saves."""


def unsupported(*_: Any) -> Any:
    raise Unsupported


@dataclass
class Index:
    """`knn` gives rows, `radius` one list of rows for each query, and `count` their lengths."""

    knn: Callable[[Rows, int], Any]
    radius: Callable[[Rows, float], Any] = unsupported
    count: Callable[[Rows, float], Any] = unsupported


Engine = Callable[[Work], Index]
"""Builds an index of the points, or raises `Unsupported`."""


def need_dense(work: Work, *metrics: str) -> None:
    need(isinstance(work.X, np.ndarray) and work.metric in metrics)


def workers(Q: Rows) -> int:
    return THREADS if len(Q) > FEWEST_PARALLEL_QUERIES else 1
