"""Transformers that give a pipeline the graph of each point's neighbours."""

from typing import Any

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._io.pickles import public
from .._parameters import COUNT
from .._search.metrics import Metric
from .queries import KNeighborsMixin, RadiusNeighborsMixin
from .unsupervised import UnsupervisedMixin


class _GraphTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, UnsupervisedMixin):
    @property
    def _n_features_out(self) -> int:
        """The hook by which the first base class names the output's columns."""
        return self.n_samples_fit_


@public
class KNeighborsTransformer(_GraphTransformer, KNeighborsMixin):
    """Turn points into a graph of their k nearest training rows.

    The next step of a pipeline takes the graph under ``metric="precomputed"``.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default="distance"
        Whether an entry is the distance or 1.
    n_neighbors : int, default=5
        The number of entries in each row. Under ``mode="distance"`` there is one more, since a
        training point is its own neighbour.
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
    >>> from knnrs import KNeighborsTransformer
    >>> KNeighborsTransformer(n_neighbors=1).fit([[0], [3], [1]]).transform([[5]]).toarray()
    array([[0., 2., 4.]])
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int | None = None,
        metric: Metric = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)
        self.mode = mode
        self.n_neighbors = n_neighbors

    def transform(self, X: Any) -> Any:
        """Link each query to its nearest training rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)
            The queries.

        Returns
        -------
        sparse matrix of shape (n_queries, n_samples_fit)
            In CSR format, each row in order of distance.
        """
        COUNT.check("n_neighbors", self.n_neighbors)
        k = int(self.n_neighbors) + (self.mode == "distance")
        return self.kneighbors_graph(X, k, self.mode)


@public
class RadiusNeighborsTransformer(_GraphTransformer, RadiusNeighborsMixin):
    """Turn points into a graph of the training rows within a radius.

    The next step of a pipeline takes the graph under ``metric="precomputed"``.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default="distance"
        Whether an entry is the distance or 1.
    radius : float, default=1.0
        The greatest distance of a neighbour.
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
    >>> from knnrs import RadiusNeighborsTransformer
    >>> RadiusNeighborsTransformer(radius=2.0).fit([[0], [3], [1]]).transform([[5]]).toarray()
    array([[0., 2., 0.]])
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int | None = None,
        metric: Metric = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)
        self.mode = mode
        self.radius = radius

    def transform(self, X: Any) -> Any:
        """Link each query to the training rows within the radius.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)
            The queries.

        Returns
        -------
        sparse matrix of shape (n_queries, n_samples_fit)
            In CSR format, each row in order of value.
        """
        return self.radius_neighbors_graph(X, mode=self.mode, sort_results=True)
