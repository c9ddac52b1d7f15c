"""The methods that the regressors share."""

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from .._knnrs import Index
from .._votes.targets import as_array
from .._votes.values import Values
from .base import Estimator
from .decorators import all_or_nothing, available_if, hide_sample_weight
from .explanation import Explanation
from .supervised import can_add_rows, explain, learn_rows, require_voters


class RegressionMixin(RegressorMixin, Estimator):
    """Learns `Values`."""

    __metadata_request__fit = {"sample_weight": False}  # noqa: RUF012 (scikit-learn only reads it)

    _targets: Values

    @hide_sample_weight
    @all_or_nothing
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Index the training points and keep their targets.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features), index or estimator
            The points or, under ``metric="precomputed"``, their distances to each other. An index
            or a fitted estimator is searched as it is now, under its own metric.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Finite numbers.
        sample_weight : array-like of shape (n_samples,), default=None
            Multiplies each row's weight in an average. A row of weight 0 is never a neighbour.
            It is not in the signature, where other tools would take a weight of 2 for two copies
            of a row.

        Returns
        -------
        self
        """
        self._learn(X, y, sample_weight, partial=False)
        return self

    @available_if(can_add_rows)
    @all_or_nothing
    def partial_fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Add training rows, with the result of a fit on all rows so far.

        Parameters that a metric takes from the data stay as the first call set them.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The new points.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Multiplies each new row's weight in an average.

        Returns
        -------
        self

        Examples
        --------
        >>> from knnrs import KNeighborsRegressor
        >>> model = KNeighborsRegressor(2).partial_fit([[0], [5]], [0.0, 50.0])
        >>> model.partial_fit([[9]], [90.0]).predict([[8]])
        array([70.])
        """
        self._learn(X, y, sample_weight, partial=True)
        return self

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give R², the coefficient of determination: 1 is best, and the mean of `y` gets 0.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), or None
            The queries. None stands for each training row, with that row itself left out.
        y : array-like of shape (n_queries,) or (n_queries, n_outputs)
            The true targets.
        sample_weight : array-like of shape (n_queries,), default=None
            How much each query counts.

        Returns
        -------
        float
        """
        weights = None if sample_weight is None else as_array(sample_weight, "sample_weight")
        return float(super().score(X, as_array(y, "y"), weights))

    def explain(self, X: Any) -> Explanation:
        """Show the neighbours that decide each prediction.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), or None
            The queries. None stands for each training row, with that row itself left out.

        Returns
        -------
        Explanation
            The neighbours' ``rows``, ``points``, ``distances``, ``targets`` and vote ``weights``,
            nearest first. It prints as a table for each query.

        Examples
        --------
        >>> from knnrs import KNeighborsRegressor
        >>> model = KNeighborsRegressor(2, weights="distance").fit([[0], [1], [5]], [10, 20, 30])
        >>> explanation = model.explain([[3]])
        >>> explanation.targets, explanation.weights
        (array([[20., 30.]]), array([[0.5, 0.5]]))
        """
        return explain(self, X)

    def _learn(self, X: Any, y: Any, sample_weight: ArrayLike | None, partial: bool) -> None:
        self._set_targets(learn_rows(self, Values, X, y, sample_weight, partial))
        if not partial:
            require_voters(self)

    def _restore(self, index: Index | None, state: dict[str, Any]) -> None:
        super()._restore(index, state)
        self._set_targets(Values.from_state(state, self.n_samples_fit_))
