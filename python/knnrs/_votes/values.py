"""A regressor's targets, and their averages."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._rows import Floats
from .growing import Growing
from .layout import Votes, reduce_each, to_neighbors
from .targets import Targets, as_numbers, as_targets, growing_weights, weights_from_state


class Values(Targets):
    """`encoded` holds the targets as float64, in the shape in which they came."""

    @classmethod
    def of(cls, y: NDArray[Any], sample_weight: Floats | None) -> Self:
        return cls(Growing(as_numbers(y, "y")), growing_weights(sample_weight))

    @classmethod
    def from_state(cls, state: dict[str, Any], n_rows: int) -> Self:
        return cls.of(as_targets(state["targets"], n_rows, cls), weights_from_state(state, n_rows))

    def state(self) -> dict[str, Any]:
        return {"sample_weight": self.sample_weight, "targets": self.encoded}

    def plus(self, other: Self) -> Self:
        old = self.encoded
        new = other.encoded
        if new[0].size != old[0].size:
            raise ValueError(f"y has {new[0].size} outputs, but had {old[0].size}")
        joined = self._encoded.plus(new.reshape(-1, *old.shape[1:]))
        return type(self)(joined, self._joined_weights(other))

    def decode(self, encoded: NDArray[Any]) -> NDArray[Any]:
        return encoded

    @staticmethod
    def mean(votes: Votes) -> Floats:
        """The weighted mean of each query's neighbours."""
        targets, weights, offsets = votes
        if weights is None:
            counts = targets.shape[1] if offsets is None else np.diff(offsets)
            means: Floats = (reduce_each(np.add, targets, offsets).T / counts).T
            return means
        targets = np.asfortranarray(targets)
        weights = np.asfortranarray(weights)
        # Dividing first gives a lone voter a share of exactly 1, and so exactly its own target.
        shares = weights / to_neighbors(reduce_each(np.add, weights, offsets), offsets)
        return reduce_each(np.add, (targets.T * shares.T).T, offsets)

    @staticmethod
    def mean_and_spread(votes: Votes) -> list[Floats]:
        """The `mean`, and the weighted standard deviation about it."""
        means = Values.mean(votes)
        deviations = votes.targets - to_neighbors(means, votes.offsets)
        variances = Values.mean(votes._replace(targets=deviations * deviations))
        return [means, np.sqrt(variances)]
