"""Kernel density estimation."""

from math import inf, log
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammainc
from sklearn.utils import check_random_state

from .._io.pickles import public
from .._knnrs import BallTree, Index, KDTree
from .._parameters import BOOLEAN, CALLABLE, RULES, TEXT, TOLERANCE, Rule, number, one_of
from .._rows import Floats
from .._search.dense import TREES, DenseSearch
from .._search.metrics import Metric, index_arguments, require_length
from .._votes.targets import as_sample_weight
from .._votes.weighting import KERNELS
from .base import Estimator
from .decorators import all_or_nothing

_WIDTH = number(lambda width: 1e-150 <= float(width) <= 1e150, "a number from 1e-150 to 1e150")
_SAMPLE_SIZE = Rule(lambda size: isinstance(size, int | np.integer) and size >= 0, "a count")


@public
class KernelDensity(Estimator):
    """Estimate a probability density as a sum of kernels, one on each training point.

    Parameters
    ----------
    bandwidth : float, "scott" or "silverman", default=1.0
        The width of a kernel, or a rule of thumb that assumes columns of unit variance.
    algorithm : {"auto", "kd_tree", "ball_tree"}, default="auto"
        The index. ``"auto"`` takes a kd-tree where the metric allows one.
    kernel : {"gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine"}, \
default="gaussian"
        The shape of a kernel.
    metric : str or callable, default="euclidean"
        A metric of the tree. The density integrates to 1 only under the Euclidean metric.
    atol, rtol : float, default=0
        The absolute and relative error allowed in a density. Larger is faster.
    breadth_first : bool, default=True
        Accepted as in scikit-learn; it changes nothing.
    leaf_size : int, default=None
        The most points in a leaf. None means 64.
    metric_params : dict, default=None
        Further arguments of the metric.

    Attributes
    ----------
    tree_, index_ : KDTree or BallTree
        A copy of the fitted index, under both names.
    bandwidth_ : float
        The width in use.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if the training data was a frame with names that are all text.

    Examples
    --------
    >>> from knnrs import KernelDensity
    >>> KernelDensity(bandwidth=0.5).fit([[0.0], [1.0]]).score_samples([[0.5], [3.0]]).round(3)
    array([-0.726, -8.919])
    """

    _accepts_sparse = False
    _rules = {  # noqa: RUF012 (the base class declares it read-only)
        **RULES,
        "algorithm": one_of("auto", *TREES),
        "atol": TOLERANCE,
        "bandwidth": _WIDTH | one_of("scott", "silverman"),
        "breadth_first": BOOLEAN,
        "kernel": one_of(*KERNELS),
        "metric": TEXT | CALLABLE,
        "rtol": TOLERANCE,
    }

    _search: DenseSearch
    _mass: float
    tree_: Index | None
    bandwidth_: float

    def __init__(
        self,
        *,
        bandwidth: float | str = 1.0,
        algorithm: str = "auto",
        kernel: str = "gaussian",
        metric: Metric = "euclidean",
        atol: float = 0,
        rtol: float = 0,
        breadth_first: bool = True,
        leaf_size: int | None = None,
        metric_params: dict[str, Any] | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.algorithm = algorithm
        self.kernel = kernel
        self.metric = metric
        self.atol = atol
        self.rtol = rtol
        self.breadth_first = breadth_first
        self.leaf_size = leaf_size
        self.metric_params = metric_params

    @all_or_nothing
    def fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Index the training points.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), index or estimator
            The points. An index, or that of a fitted estimator, is used as it is now, with its
            own metric and weights.
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None
            The mass of each point's kernel.

        Returns
        -------
        self
        """
        self._check_parameters()
        if isinstance(X, Index | Estimator):
            if sample_weight is not None:
                raise ValueError("sample_weight cannot be set on an index; fit on its data instead")
            self._adopt(X)
            if self.index_ is None:
                raise TypeError("X is an estimator of sparse or precomputed data, with no index")
        else:
            points = self._check_points(X)
            tree = self._build_tree(points, as_sample_weight(sample_weight, len(points)))
            self._set_search(DenseSearch(tree, tree.metric, tree.metric_params))
        self._weigh_points()

        n = self.n_samples_fit_
        d = self.n_features_in_
        if isinstance(self.bandwidth, str):
            size = n if self.bandwidth == "scott" else n * (d + 2) / 4
            self.bandwidth_ = float(size ** (-1 / (d + 4)))
        else:
            self.bandwidth_ = self.bandwidth
        return self

    def score_samples(self, X: ArrayLike) -> Floats:
        """Give the logarithm of the density at each query.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The queries.

        Returns
        -------
        ndarray of shape (n_queries,)
        """
        queries = self._check_queries(X)
        if queries is None:
            raise TypeError("X must be the queries, got None")
        log_sums = self._search.index.kernel_density(
            queries,
            self.bandwidth_,
            self.kernel,
            self.atol * self._mass,
            self.rtol,
            return_log=True,
        )
        return log_sums - log(self._mass)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """Give the log-likelihood of the queries: the sum of `score_samples`.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The queries.
        y : ignored

        Returns
        -------
        float
        """
        return float(self.score_samples(X).sum())

    def sample(
        self, n_samples: int = 1, random_state: int | np.random.RandomState | None = None
    ) -> Floats:
        """Draw points from the density, for the Gaussian and top-hat kernels.

        Parameters
        ----------
        n_samples : int, default=1
            How many.
        random_state : int or RandomState, default=None
            The seed or source of the randomness.

        Returns
        -------
        ndarray of shape (n_samples, n_features)

        Examples
        --------
        >>> from knnrs import KernelDensity
        >>> KernelDensity().fit([[0.0, 0.0], [1.0, 1.0]]).sample(3, random_state=0).shape
        (3, 2)
        """
        self._require_fitted()
        if self.kernel not in ("gaussian", "tophat"):
            raise NotImplementedError(f"sample does not support kernel={self.kernel!r}")
        if self._table is not None:
            raise NotImplementedError("sample does not support a table under metric='gower'")
        _SAMPLE_SIZE.check("n_samples", n_samples)
        random = check_random_state(random_state)

        positions = random.uniform(size=n_samples)
        weights = self._search.index.sample_weight
        if weights is None:
            rows = (positions * self.n_samples_fit_).astype(np.intp)
        else:
            ends = weights.cumsum()
            rows = ends.searchsorted(positions * ends[-1], side="right")

        steps: Floats = random.normal(size=(n_samples, self.n_features_in_))
        if self.kernel == "tophat":
            # A normal vector's squared length is chi-squared, so its distribution function is
            # uniform, and the d-th root of that is the radius of a uniform point in a ball.
            squares = (steps * steps).sum(axis=1, keepdims=True)
            d = self.n_features_in_
            steps *= gammainc(d / 2, squares / 2) ** (1 / d) / np.sqrt(squares)
        samples: Floats = self._search.points(rows) + self.bandwidth_ * steps
        return samples

    def _build_tree(self, X: Any, weights: Floats | None) -> Index:
        metric, params = self._resolve_metric()
        kind = TREES.get(self.algorithm, KDTree if metric in KDTree.valid_metrics else BallTree)
        if isinstance(metric, str) and metric not in kind.valid_metrics:
            raise ValueError(f"invalid metric for {kind.__name__}: {metric!r}")
        return kind(X, self.leaf_size, metric, weights, **index_arguments(params))

    def _weigh_points(self) -> None:
        require_length(self.effective_metric_, "KernelDensity")
        self.tree_ = self.index_
        weights = self._search.index.sample_weight
        self._mass = float(self.n_samples_fit_ if weights is None else weights.sum())
        if not 0 < self._mass < inf:
            raise ValueError(
                f"the sum of sample_weight must be finite and above zero: {self._mass}"
            )

    def _state(self) -> dict[str, Any]:
        return {**super()._state(), "bandwidth": self.bandwidth_}

    def _restore(self, index: Index | None, state: dict[str, Any]) -> None:
        if index is None:
            raise ValueError("expected an index")
        _WIDTH.check("bandwidth", state["bandwidth"])
        # The index alone says all about the search, so a file need not.
        search = DenseSearch(index, index.metric, index.metric_params)
        super()._restore(index, {"search": search.state(), **state})
        self._weigh_points()
        self.bandwidth_ = state["bandwidth"]
