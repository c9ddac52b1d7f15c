"""Clusterings by their definitions, from a full table of distances."""

import math

import numpy as np
from numpy.testing import assert_array_equal
from scipy.sparse.csgraph import connected_components


def table_of(index):
    """The distances between all its points, sooner than NumPy gives them for wide ones."""
    distances, rows = index.query(index.data, len(index))
    return np.take_along_axis(distances, rows.argsort(axis=1), axis=1)


def reachability(table, min_samples=1, alpha=1):
    cores = np.sort(table, axis=1)[:, min_samples - 1] if min_samples > 1 else np.zeros(len(table))
    return np.maximum(table / alpha, np.maximum.outer(cores, cores))


def kruskal(weights):
    """The edges and their weights, taken in the order (weight, i, j)."""
    low, high = np.triu_indices(len(weights), 1)
    order = np.argsort(weights[low, high], kind="stable")
    low, high = low[order], high[order]
    part = np.arange(len(weights))
    edges = []
    for start in range(0, len(low), 1000):
        i, j = low[start : start + 1000], high[start : start + 1000]
        for a, b in np.column_stack([i, j])[part[i] != part[j]]:
            if part[a] != part[b]:
                part[part == part[b]] = part[a]
                edges.append((a, b))
    edges = np.array(edges, dtype=np.intp).reshape(-1, 2)
    return edges, weights[tuple(edges.T)]


def dbscan(table, eps, min_samples, weights=None):
    """The labels and the core rows."""
    near = table <= eps
    totals = near.sum(axis=1) if weights is None else [math.fsum(weights[row]) for row in near]
    cores = np.flatnonzero(np.array(totals) >= min_samples)
    clusters = by_first_row(connected_components(near[np.ix_(cores, cores)])[1])
    lowest = np.where(near[:, cores], clusters, len(table)).min(axis=1, initial=len(table))
    return np.where(lowest < len(table), lowest, -1), cores


def check_dbscan(model, table, weights=None):
    labels, cores = dbscan(table, model.eps, model.min_samples, weights)
    assert_array_equal(model.core_sample_indices_, cores)
    assert_array_equal(model.labels_, labels)


def by_first_row(labels):
    """The same clusters, numbered in the order in which they first appear."""
    numbers = {}
    return np.array(
        [label if label < 0 else numbers.setdefault(label, len(numbers)) for label in labels],
        dtype=np.intp,
    )


def hdbscan(weights, min_cluster_size):
    """The labels by excess of mass, from cutting the edges of the tree, the last first."""
    edges, lengths = kruskal(weights)
    parts = [np.arange(len(weights))]
    for a, b in edges:
        parts.append(np.where(parts[-1] == parts[-1][b], parts[-1][a], parts[-1]))

    def best(rows, birth, is_root):
        """The largest sum of stabilities within these rows, and the clusters that have it."""
        left, stability, children = rows, 0, []
        for cut in reversed(range(len(edges))):
            if edges[cut, 0] not in left or edges[cut, 1] not in left:
                continue
            density = 1 / lengths[cut] if lengths[cut] else math.inf
            sides = [left[parts[cut][left] == parts[cut][end]] for end in edges[cut]]
            large = [side for side in sides if len(side) >= min_cluster_size]
            staying = large[0] if len(large) == 1 else left[:0]
            stability += (density - birth) * (len(left) - len(staying))
            left = staying
            if len(large) == 2:
                children = [best(side, density, False) for side in large]
        within = sum(total for total, _ in children)
        if is_root or within > stability:
            return within, [cluster for _, chosen in children for cluster in chosen]
        return stability, [rows]

    labels = np.full(len(weights), -1)
    for number, rows in enumerate(best(parts[0], 0, True)[1]):
        labels[rows] = number
    return by_first_row(labels)
