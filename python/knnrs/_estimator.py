"""What every estimator shares: checked parameters and input, all-or-nothing fits, and files."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from copy import copy
from functools import cache, wraps
from inspect import signature
from os import PathLike
from typing import Any, ClassVar, Concatenate, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, csr_matrix
from sklearn.base import BaseEstimator
from sklearn.utils import metaestimators
from sklearn.utils.validation import check_is_fitted, validate_data

from ._attachment import pack, require
from ._knnrs import Index, save_file
from ._parameters import RULES, Rule

_Model = TypeVar("_Model")
_Method = TypeVar("_Method")
_Arguments = ParamSpec("_Arguments")

_MOST_CELLS_OF_A_SMALL_FRAME = 100_000


def available_if(check: Callable[[Any], bool]) -> Callable[[_Method], _Method]:
    """scikit-learn's decorator, with types that keep the method's signature."""
    decorator: Callable[[_Method], _Method] = metaestimators.available_if(check)
    return decorator


def all_or_nothing(
    fit: Callable[Concatenate[_Model, _Arguments], _Model],
) -> Callable[Concatenate[_Model, _Arguments], _Model]:
    """Run `fit` on a shallow copy, and adopt the result in one step if it succeeds.

    `fit` must therefore replace the fitted attributes, never change them in place.
    """

    @wraps(fit)
    def wrapper(self: _Model, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Model:
        draft = copy(self)
        fit(draft, *args, **kwargs)
        self.__dict__ = draft.__dict__
        return self

    return wrapper


class Estimator(BaseEstimator):
    """The base of the estimators of knnrs."""

    _rules: ClassVar[Mapping[str, Rule]] = RULES
    _accepts_sparse: ClassVar[bool] = True

    index_: Index | None
    n_features_in_: int

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted estimator to a file that `knnrs.load` opens, without pickle.

        The file is replaced in one step, so a failure leaves the old one whole.

        Parameters
        ----------
        path : str or path-like
            The file.

        Raises
        ------
        TypeError
            If the estimator is of a user's subclass, or holds something other than data, such
            as a callable. The file is not touched.

        Examples
        --------
        >>> import pathlib, tempfile, knnrs
        >>> model = knnrs.KNeighborsClassifier(1).fit([[0], [9]], ["low", "high"])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     model.save(pathlib.Path(folder, "model.knnrs"))
        ...     knnrs.load(pathlib.Path(folder, "model.knnrs")).predict([[8]]).tolist()
        ['high']
        """
        self._require_fitted()
        name = type(self).__name__
        if not _is_ours(type(self)):
            raise TypeError(f"cannot save {name}, which is not a class of knnrs; use pickle")
        contents = {"class": name, "params": self.get_params(deep=False), "state": self._state()}
        save_file(path, self.index_, pack(contents))

    def _state(self) -> dict[str, Any]:
        """What `_restore` needs besides the parameters and the index."""
        return {"feature_names": getattr(self, "feature_names_in_", None)}

    def _restore(self, index: Index | None, state: dict[str, Any]) -> None:
        """Become fitted from a file's contents, which may be nonsense.

        Subclasses set ``n_features_in_`` before they call this.
        """
        if state["feature_names"] is not None:
            names = np.array(state["feature_names"], dtype=object)
            require(names.shape == (self.n_features_in_,), "one name for each column")
            self.feature_names_in_ = names

    def _check_parameters(self) -> None:
        kind: type = type(self)
        for name in _parameter_names(kind):
            if name in self._rules:
                self._rules[name].check(name, getattr(self, name))

    def _require_fitted(self) -> None:
        if not hasattr(self, "n_features_in_"):  # `check_is_fitted` alone takes microseconds.
            check_is_fitted(self, "n_features_in_")

    def _check_points(self, X: Any) -> Any:
        """The training points as an array or a CSR matrix. Sets the attributes of the columns."""
        points = self._plain_matrix(X, None)
        if points is None or 0 in points.shape:
            return self._validate(X, reset=True)
        self._set_columns(points.shape[1], None)
        return points

    def _check_queries(self, X: Any) -> Any:
        """The queries as an array or a CSR matrix, with the columns seen in `fit`."""
        self._require_fitted()
        queries = self._plain_matrix(X, getattr(self, "feature_names_in_", None))
        if queries is None or queries.shape[1] != self.n_features_in_:
            return self._validate(X, reset=False)
        return queries

    def _plain_matrix(self, X: Any, names: NDArray[Any] | None) -> Any:
        """`X` as a matrix of numbers, if it plainly is one and its columns have these names.

        The search checks and converts those itself. scikit-learn's validation takes far longer
        than a small search, so it sees only the rest.
        """
        if names is not None:
            # Without an index the frames may be sparse, which only `_validate` preserves.
            if getattr(self, "index_", None) is None or not _is_small_frame(X, names):
                return None
        elif self._accepts_sparse and type(X) in (csr_array, csr_matrix):
            return _if_numeric(X)
        elif type(X) not in (np.ndarray, list, tuple, np.memmap):
            return None
        try:
            return _if_numeric(np.asarray(X))
        except ValueError:  # The rows differ in length.
            return None

    def _validate(self, X: Any, reset: bool) -> Any:
        try:
            return validate_data(
                self,
                X,
                reset=reset,
                accept_sparse="csr" if self._accepts_sparse else False,
                ensure_all_finite=False,  # The search does that, and names the row.
                ensure_min_samples=int(reset),
            )
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"Invalid X: {error}") from None

    def _set_columns(self, count: int, names: Any) -> None:
        self.n_features_in_ = count
        if names is not None:
            self.feature_names_in_ = names
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_


def _is_ours(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == __package__


@cache
def _parameter_names(kind: type) -> list[str]:
    """Those that knnrs defines: a user's subclass may have a ``mode`` of its own."""
    return list(signature(next(filter(_is_ours, kind.__mro__))).parameters)


def _is_small_frame(X: Any, names: NDArray[Any]) -> bool:
    """NumPy makes an object of each cell of a mixed frame, which is slow for a large one."""
    columns = getattr(X, "columns", ())
    listed = columns.tolist() if hasattr(columns, "tolist") else columns
    return listed == names.tolist() and len(X) * len(names) <= _MOST_CELLS_OF_A_SMALL_FRAME


def _if_numeric(matrix: Any) -> Any:
    return matrix if matrix.ndim == 2 and matrix.dtype.kind in "fiub" else None
