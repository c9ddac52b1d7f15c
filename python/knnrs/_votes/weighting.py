"""From the neighbours' distances to the weights of their votes.

Only the ratios among one query's weights matter. Where they would overflow or underflow, that
query's weights are scaled together.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._rows import Floats, Ints, require_each
from .layout import reduce_each, split_by_query, to_neighbors

type Weights = str | Callable[[NDArray[Any]], ArrayLike] | None

# The kernels that end at the bandwidth, as functions of distance / bandwidth below 1.
_BOUNDED_KERNELS: dict[str, Callable[[Floats], Floats]] = {
    "tophat": np.ones_like,
    "epanechnikov": lambda ratios: 1 - ratios * ratios,
    "linear": lambda ratios: 1 - ratios,
    "cosine": lambda ratios: np.cos(np.pi / 2 * ratios),
}
KERNELS = ("gaussian", "exponential", *_BOUNDED_KERNELS)

# Weights in this range can be multiplied in pairs, and the products summed, within a float64.
_SMALLEST = 1e-100
_LARGEST = 1e100
_LARGEST_EXPONENT = -np.log(_SMALLEST)


class Weighting(NamedTuple):
    """An estimator's parameters `weights` and `bandwidth`."""

    weights: Weights
    bandwidth: float | None = None

    @property
    def reads_distances(self) -> bool:
        return self.weights is not None and self.weights != "uniform"

    @property
    def reads_next_neighbor(self) -> bool:
        """Whether the bandwidth is the distance of neighbour k + 1, which the search must find."""
        return self.bandwidth is None and self.weights in KERNELS

    def of_nearest(self, distances: Floats | None, k: int, factors: Floats | None) -> Floats | None:
        """The weights of each query's k nearest, times the `factors` of their rows.

        `distances` has a further column if `reads_next_neighbor` and there is such a neighbour.
        It may be None unless `reads_distances`.
        """
        if distances is None or not self.reads_distances:
            return _times_factors(None, factors, None)
        bandwidths = distances[:, -1:] if self.bandwidth is None else self.bandwidth
        weights = self._by_distance(distances[:, :k], bandwidths, None)
        return _times_factors(self._without_silence(weights, None), factors, None)

    def of_ragged(
        self,
        distances: Floats | None,
        offsets: Ints,
        radius: float,
        factors: Floats | None,
        allow_silence: bool,
    ) -> Floats | None:
        """The same for the neighbours within a radius.

        With `allow_silence`, all the weights of a query may be 0.
        """
        if distances is None or not self.reads_distances:
            return _times_factors(None, factors, offsets)
        bandwidth = radius if self.bandwidth is None else self.bandwidth
        weights = self._by_distance(distances, bandwidth, offsets)
        if not allow_silence:
            weights = self._without_silence(weights, offsets)
        return _times_factors(weights, factors, offsets)

    def _by_distance(
        self, distances: Floats, bandwidths: Floats | float, offsets: Ints | None
    ) -> Floats:
        if callable(self.weights):
            return _by_function(self.weights, distances, offsets)
        if self.weights == "distance":
            return _by_inverse(distances, offsets)
        if self.weights in KERNELS:
            return _by_kernel(self.weights, distances, bandwidths, offsets)
        raise ValueError(
            "weights must be 'uniform', 'distance', the name of a kernel or a callable, "
            f"got {self.weights!r}"
        )

    def _without_silence(self, weights: Floats, offsets: Ints | None) -> Floats:
        """Where all of a query's weights are 0, a kernel's count alike and a function's fail."""
        if self.weights == "distance" or weights.all():
            return weights
        heard = reduce_each(np.logical_or, weights != 0, offsets)
        if callable(self.weights):
            require_each(
                heard,
                "All neighbors of some sample is getting zero weights",
                "Please modify 'weights' to avoid this case.",
            )
        return np.where(to_neighbors(heard, offsets), weights, 1.0)


def _by_inverse(distances: Floats, offsets: Ints | None) -> Floats:
    """1 / distance. Neighbours at 0 share the whole vote, as do those that are all at infinity."""
    if distances.min(initial=1) >= _SMALLEST and distances.max(initial=1) <= _LARGEST:
        return 1.0 / distances
    nearest = reduce_each(np.minimum, distances, offsets)
    units = np.where((nearest >= _SMALLEST) & (nearest <= _LARGEST), 1.0, nearest)
    with np.errstate(invalid="ignore", under="ignore"):
        weights: Floats = to_neighbors(units, offsets) / distances
    np.putmask(weights, np.isnan(weights), 1.0)  # These were 0 / 0 or infinity / infinity.
    return weights


def _by_kernel(
    kernel: str, distances: Floats, bandwidths: Floats | float, offsets: Ints | None
) -> Floats:
    """kernel(distance / bandwidth). It is 0 at an infinite distance, and if the bandwidth is 0."""
    with np.errstate(all="ignore"):
        ratios = distances / bandwidths
        if kernel in _BOUNDED_KERNELS:
            return np.where(distances < bandwidths, _BOUNDED_KERNELS[kernel](ratios), 0.0)
        exponents = ratios * ratios / 2 if kernel == "gaussian" else ratios
        if exponents.max(initial=0) <= _LARGEST_EXPONENT:
            return np.exp(-exponents)

        # A query that is far from all its neighbours weighs them relative to the nearest.
        nearest = to_neighbors(reduce_each(np.minimum, distances, offsets), offsets)
        excess = (distances - nearest) / bandwidths
        if kernel == "gaussian":
            excess *= (ratios + nearest / bandwidths) / 2
        excess[distances == nearest] = 0
        is_far = reduce_each(np.fmin, exponents, offsets) > _LARGEST_EXPONENT
        weights = np.exp(-np.where(to_neighbors(is_far, offsets), excess, exponents))
    usable: Floats = np.where(np.isfinite(distances) & (bandwidths > 0), weights, 0.0)
    return usable


def _by_function(
    function: Callable[[NDArray[Any]], Any], distances: Floats, offsets: Ints | None
) -> Floats:
    """What a user's function says. Neighbours of infinite weight share the whole vote."""
    if offsets is None:
        weights = np.asarray(function(distances), dtype=np.float64)
        if weights.shape == (1, distances.shape[1]):  # The same for every query, as by rank.
            weights = np.broadcast_to(weights, distances.shape)
    else:
        parts = function(split_by_query(distances, offsets))
        weights = np.concatenate([np.empty(0), *parts]).astype(np.float64, copy=False)
    if weights.shape != distances.shape:
        raise ValueError(
            f"weights must return one weight for each distance: got shape {weights.shape} "
            f"for distances of shape {distances.shape}"
        )

    if distances.max(initial=0) == np.inf:
        is_lost = reduce_each(np.minimum, distances, offsets) == np.inf
        weights = np.where(to_neighbors(is_lost, offsets), 1.0, weights)
    if not np.isfinite(weights).all():
        is_defined = reduce_each(np.logical_and, weights > -np.inf, offsets)
        require_each(is_defined, "weights returned NaN or -inf")
        infinite = weights == np.inf
        has_infinite = reduce_each(np.logical_or, infinite, offsets)
        weights = np.where(to_neighbors(has_infinite, offsets), infinite, weights)
    return _within_range(weights, offsets)


def _times_factors(
    weights: Floats | None, factors: Floats | None, offsets: Ints | None
) -> Floats | None:
    if factors is None:
        return weights
    factors = _within_range(factors, offsets)
    return factors if weights is None else weights * factors


def _within_range(weights: Floats, offsets: Ints | None) -> Floats:
    """Scale the weights of a query whose largest is extreme. A power of two rounds nothing."""
    if weights.min(initial=1) >= _SMALLEST and weights.max(initial=1) <= _LARGEST:
        return weights
    largest = reduce_each(np.maximum, np.abs(weights), offsets)
    powers = np.where((largest >= _SMALLEST) & (largest <= _LARGEST), 0, np.frexp(largest)[1])
    scaled: Floats = np.ldexp(weights, to_neighbors(-powers, offsets))
    return scaled
