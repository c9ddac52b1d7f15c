"""Gaussian kernel densities of bandwidth `r`, as logarithms."""

import numpy as np

from .. import oracle
from ..engines.blocks import blocks, on_threads
from ..engines.sklearn_like import estimator
from ..work import Array, Job, Timed, Work, on_libraries

TILE_POINTS = 2_048
TILE_QUERIES = 32
"""With `TILE_POINTS`, a tile of exponents that stays in the cache."""


def log_normaliser(work: Work) -> float:
    return float(np.log(len(work.X)) + work.columns / 2 * np.log(2 * np.pi * work.r**2))


def with_estimator(library: str, work: Work) -> Timed:
    model = estimator(library, "KernelDensity", bandwidth=work.r)
    return lambda: model.fit(work.X).score_samples(work.Q)


def with_numpy(work: Work) -> Timed:
    """Each exponent, q.x - |x|²/2 - |q|²/2, is one entry of a matrix product."""

    def run() -> Array:
        X = work.X / work.r
        Q = work.Q / work.r
        points = np.vstack([X.T, -(X * X).sum(axis=1) / 2, np.ones(len(X))])
        queries = np.column_stack([Q, np.ones(len(Q)), -(Q * Q).sum(axis=1) / 2])

        def kernel_sums(block: slice) -> Array:
            sums = np.zeros(len(queries[block]))
            for tile in blocks(len(X), TILE_POINTS):
                exponents = queries[block] @ points[:, tile]
                sums += np.exp(exponents, out=exponents).sum(axis=1)
            return sums

        sums = np.concatenate(on_threads(kernel_sums, blocks(len(Q), TILE_QUERIES)))
        return np.asarray(np.log(sums) - log_normaliser(work))

    return run


def densities_agree(work: Work, log_densities: Array) -> float:
    log_sums = np.logaddexp.reduce(-0.5 * (oracle.distances(work) / work.r) ** 2, axis=1)
    right = log_sums - log_normaliser(work)
    return float(np.mean(np.isclose(log_densities[oracle.sample(work)], right)))


DENSITY = Job({"numpy": with_numpy} | on_libraries(with_estimator, "sklearn"), densities_agree)
