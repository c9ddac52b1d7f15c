"""A classifier's decision regions."""

from collections.abc import Callable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgb
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin, is_classifier
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from .._input import as_reals, column_names
from .._votes.classes import encode
from .._votes.targets import as_targets
from . import _style

_TINT = 0.3  # how much of its class's colour a region has; the rest is white


def decision_regions(
    model: Any, X: ArrayLike, y: ArrayLike, *, resolution: int = 400, ax: Axes | None = None
) -> Axes:
    """Colour the plane by the predicted class, and show the points and the accuracy.

    Parameters
    ----------
    model : classifier
        Fitted on two columns and one output. Any scikit-learn classifier or pipeline will do.
    X : array-like of shape (n_points, 2)
        The points to show, usually the training data. A frame's column names label the axes.
    y : array-like of shape (n_points,)
        Their true classes. Points that the model gets wrong are ringed.
    resolution : int, default=400
        The number of predictions along each side of the picture.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import knnrs.plot
    >>> X, y = [[0, 0], [1, 0], [3, 3], [4, 2]], ["low", "low", "high", "high"]
    >>> model = knnrs.KNeighborsClassifier(1).fit(X, y)
    >>> knnrs.plot.decision_regions(model, X, y).get_title()
    'Accuracy 100.0% (4 of 4)'
    """
    if not isinstance(model, BaseEstimator) or not is_classifier(model):
        raise TypeError(f"model must be a fitted classifier, not {type(model).__name__}.")
    check_is_fitted(model)
    points = check_array(as_reals(X, "X"), input_name="X")
    labels = as_targets(y, len(points), model)
    _style.require_two_columns("X", points.shape[1])
    _style.require_two_columns("the model's training data", getattr(model, "n_features_in_", 2))
    predicted = np.asarray(model.predict(X))
    if predicted.size != len(points) or labels.size != len(points):
        raise ValueError("Only one output can be drawn. Fit the model on one column of y.")
    labels = labels.ravel()

    classes = dict.fromkeys([*model.classes_, *encode(labels)[0]])
    series = {label: number for number, label in enumerate(classes)}
    columns = column_names(X)

    def predict_series(grid: NDArray[np.float64]) -> NDArray[np.float64]:
        queries = _in_frame_like(X, columns, grid) if columns else grid
        return _series_of(model.predict(queries), series)

    ax = _style.axes_or_new(ax)
    tints = [1 - _TINT * (1 - np.array(to_rgb(_style.colour(i)))) for i in series.values()]
    DecisionBoundaryDisplay.from_estimator(
        _Surface(predict_series),
        _style.frame_around(points),
        eps=0,
        grid_resolution=resolution,
        plot_method="pcolormesh",
        cmap=ListedColormap(tints),
        vmin=-0.5,
        vmax=len(series) - 0.5,
        rasterized=True,
        ax=ax,
    )
    actual = _series_of(labels, series)
    right = _series_of(predicted, series) == actual
    _draw_points(ax, points, actual, right, [str(label) for label in series])
    ax.set_title(f"Accuracy {right.mean():.1%} ({right.sum():,} of {len(right):,})")
    if columns:
        ax.set_xlabel(str(columns[0]), **_style.VERBATIM)
        ax.set_ylabel(str(columns[1]), **_style.VERBATIM)
    return ax


class _Surface(RegressorMixin, BaseEstimator):
    """A function of the plane as a regressor, for which scikit-learn accepts our colours."""

    def __init__(self, function: Callable[[NDArray[np.float64]], NDArray[np.float64]]) -> None:
        self.function = function

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self) -> _Surface:
        return self

    def predict(self, X: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.function(X)


def _in_frame_like(X: Any, columns: list[Any], grid: NDArray[np.float64]) -> Any:
    """A model that was fitted on a frame wants its column names back."""
    by_name = dict(zip(columns, grid.T, strict=True))
    return nw.from_dict(by_name, backend=nw.get_native_namespace(X)).to_native()


def _series_of(labels: NDArray[Any], series: dict[Any, int]) -> NDArray[np.float64]:
    """Each label's series, or NaN, which stays blank, for one such as an `outlier_label`."""
    numbers = np.full(len(labels), np.nan)
    for label, number in series.items():
        numbers[labels == label] = number
    return numbers


def _draw_points(
    ax: Axes,
    points: NDArray[Any],
    series: NDArray[np.float64],
    right: NDArray[np.bool_],
    names: list[str],
) -> None:
    area = _style.marker_area(len(points))
    legend: list[tuple[Artist, str]] = []
    for number, name in enumerate(names):
        x, y = points[series == number].T
        dots = ax.scatter(
            x,
            y,
            s=area,
            color=_style.colour(number),
            marker=_style.marker(number),
            edgecolors="black",
            linewidths=area / 60,
        )
        legend.append((dots, name))
    if not right.all():
        legend.append((_style.draw_rings(ax, points[~right], area, "black"), "misclassified"))
    _style.add_legend(ax, legend, title="Class")
