"""Neighbour searches with no target."""

from typing import Any, Self

from .._io.pickles import public
from .._search.metrics import Metric
from .base import Estimator
from .decorators import all_or_nothing
from .queries import KNeighborsMixin, RadiusNeighborsMixin


class UnsupervisedMixin(Estimator):
    """Learns the points alone."""

    @all_or_nothing
    def fit(self, X: Any, y: object = None) -> Self:
        """Index the training points.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features), index or estimator
            The points or, under ``metric="precomputed"``, their distances to each other. An index
            or a fitted estimator is searched as it is now, under its own metric.
        y : ignored

        Returns
        -------
        self
        """
        self._fit_points(X)
        return self


@public
class NearestNeighbors(KNeighborsMixin, RadiusNeighborsMixin, UnsupervisedMixin):
    """Exact searches for the k nearest neighbours, or for all within a radius.

    Parameters
    ----------
    n_neighbors : int, default=5
        The number of neighbours that `kneighbors` finds by default.
    radius : float, default=1.0
        The distance within which `radius_neighbors` searches by default.
    algorithm : {"auto", "kd_tree", "ball_tree", "brute"}, default="auto"
        The index. All give the same neighbours; ``"auto"`` picks the fastest for the data.
    leaf_size : int, default=None
        The most points in a leaf of a tree. None means 64.
    metric : str or callable, default="minkowski"
        A name in `VALID_METRICS`, or a function of two points. ``"gower"`` takes a frame of
        numbers, text, dates and gaps as it is. Under ``"precomputed"``, the input is distances to
        the training rows: a dense matrix, or a sparse graph whose stored entries are neighbours.
    p : float, default=2
        The power of the Minkowski metric: 1 is Manhattan, and 2 is Euclidean.
    metric_params : dict, default=None
        Further arguments of the metric.
    n_jobs : int, default=None
        The number of threads. None means every core that the process may use.

    Attributes
    ----------
    index_ : KDTree, BallTree, BruteForce or None
        A copy of the fitted index, or None for sparse or precomputed data.
    effective_metric_ : str or callable
        The metric in use, such as ``"euclidean"`` for Minkowski with ``p=2``.
    effective_metric_params_ : dict
        Its arguments, with those that came from the data.
    n_samples_fit_ : int
        The number of training rows.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if the training data was a frame with names that are all text.

    Examples
    --------
    >>> from knnrs import NearestNeighbors
    >>> model = NearestNeighbors(n_neighbors=2).fit([[0, 0], [3, 4], [9, 9]])
    >>> model.kneighbors([[0, 0]])
    (array([[0., 5.]]), array([[0, 1]]))
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int | None = None,
        metric: Metric = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)
        self.n_neighbors = n_neighbors
        self.radius = radius
