"""The coordinates in which a plain norm bounds a metric, so that boxes can rule points out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._knnrs import bounding_norm, embed_points, embed_queries
from .._rows import Flags, Floats
from .._search.metrics import Metric, index_arguments

# A norm of d gaps is rounded by about d * 2**-53 of itself. This covers any d that an index takes.
_ROOM_FOR_ROUNDING = 1 + 1e-8


@dataclass(frozen=True, eq=False)
class Box:
    """Holds every embedded point of a shard, and the margin around it. It may be empty."""

    lower: Floats
    upper: Floats


@dataclass(frozen=True, eq=False)
class Embedding:
    """The core's bound on a metric, the same that its trees prune by.

    Its promise: if a point is within a distance of a query, then the norm of the difference of
    their embedded coordinates is at most the query's *reach* plus the point's *margin*. A `Box`
    takes in the margins, so a query that is farther from it than its reach finds nothing there.
    """

    metric: Metric
    params: dict[str, Any]
    norm: float

    @classmethod
    def of(cls, metric: Metric, params: dict[str, Any], n_features: int) -> Embedding | None:
        """None if no norm bounds the metric. It must need no parameter from the data."""
        arguments = index_arguments(params)
        norm = bounding_norm(np.zeros((1, n_features), np.uint8), metric, arguments)
        return None if norm is None else cls(metric, arguments, norm)

    def coordinates(self, points: NDArray[Any]) -> Floats:
        """Refuses a bad row, as an index would."""
        return embed_points(points, self.metric, self.params)[0]

    def box_around(self, points: NDArray[Any]) -> Box:
        coordinates, margins = embed_points(points, self.metric, self.params)
        lower = [(column - margins).min(initial=np.inf) for column in coordinates.T]
        upper = [(column + margins).max(initial=-np.inf) for column in coordinates.T]
        return Box(np.nextafter(lower, -np.inf), np.nextafter(upper, np.inf))

    def balls(self, queries: NDArray[Any], distances: Floats) -> tuple[Floats, Floats]:
        """The embedded coordinates of each query, and the reach of its distance."""
        centres, reaches = embed_queries(queries, self.metric, self.params, distances)
        return centres, reaches * _ROOM_FOR_ROUNDING

    def touch(self, centres: Floats, reaches: Floats, box: Box) -> Flags:
        """Which of these `balls` meet a box that is not empty."""
        # Underflow only shortens a norm, and no coordinate is large enough for one to overflow.
        with np.errstate(under="ignore"):
            gaps = centres - centres.clip(box.lower, box.upper)
            touching: Flags = np.linalg.norm(gaps, self.norm, axis=1) <= reaches
        return touching
