"""The cross-validated score against k."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from .._cv.estimators import KNeighborsClassifierCV, KNeighborsRegressorCV
from . import _style


def k_curve(
    cv_model: KNeighborsClassifierCV | KNeighborsRegressorCV, *, ax: Axes | None = None
) -> Axes:
    """Draw the cross-validated score against k, a line for each weighting, and mark the best.

    With several folds, a band shows one standard deviation of their scores. Any other parameter
    that was tuned stays at its best value.

    Parameters
    ----------
    cv_model : KNeighborsClassifierCV or KNeighborsRegressorCV
        A fitted model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import knnrs.plot
    >>> from sklearn.datasets import load_iris
    >>> model = knnrs.KNeighborsClassifierCV().fit(*load_iris(return_X_y=True))
    >>> knnrs.plot.k_curve(model).get_ylabel()
    'Accuracy'
    """
    if not isinstance(cv_model, KNeighborsClassifierCV | KNeighborsRegressorCV):
        raise TypeError(
            "cv_model must be a fitted KNeighborsClassifierCV or KNeighborsRegressorCV, "
            f"not {type(cv_model).__name__}."
        )
    check_is_fitted(cv_model)
    results = cv_model.cv_results_
    ks = results["param_n_neighbors"]
    means = results["mean_test_score"]
    weightings = results["param_weights"].tolist()

    ax = _style.axes_or_new(ax)
    legend: list[tuple[Artist, str]] = []
    for series, weighting in enumerate(dict.fromkeys(weightings)):
        wanted = {**cv_model.best_params_, "weights": weighting, "n_neighbors": None}
        line = np.flatnonzero(
            [{**each, "n_neighbors": None} == wanted for each in results["params"]]
        )
        line = line[np.argsort(ks[line])]
        colour = _style.colour(series)
        spread = results["std_test_score"][line]
        (curve,) = ax.plot(ks[line], means[line], color=colour, marker=_style.marker(series), ms=4)
        legend.append((curve, f"{_name(weighting)} weights"))
        if cv_model.n_splits_ > 1:
            low = means[line] - spread
            high = means[line] + spread
            ax.fill_between(ks[line], low, high, color=colour, alpha=0.15, linewidth=0)

    best = np.array([[cv_model.n_neighbors_, cv_model.best_score_]])
    ring = _style.draw_rings(ax, best, 30, "black")
    legend.append((ring, f"best: {cv_model.best_score_:.4g} at k={cv_model.n_neighbors_}"))
    _style.add_legend(ax, legend, inside=True)

    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    ax.set_xlabel("Neighbours, k")
    default_score = "Accuracy" if is_classifier(cv_model) else "R²"
    score = default_score if cv_model.scoring is None else _name(cv_model.scoring, "Score")
    ax.set_ylabel(score, **_style.VERBATIM)
    folds = f"Mean and standard deviation of {cv_model.n_splits_} folds"
    one_score = "Leave-one-out" if cv_model.cv is None else "One split"
    ax.set_title(folds if cv_model.n_splits_ > 1 else one_score)
    return ax


def _name(option: Any, unnamed: str = "custom") -> str:
    """What to call an option that is text, a function or None, which means uniform."""
    if option is None:
        return "uniform"
    return option if isinstance(option, str) else getattr(option, "__name__", unnamed)
