"""Nearest neighbours over Dask arrays, with the answers of one local index.

Examples
--------
>>> import dask.array as da
>>> from knnrs.dask import NearestNeighbors
>>> points = da.arange(100, chunks=30).reshape(-1, 1)
>>> NearestNeighbors(n_neighbors=3).fit(points).kneighbors([[29.75]])[1].compute()
array([[30, 29, 31]])
"""

try:
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError('knnrs.dask needs Dask: pip install "dask[array,distributed]"') from error

from ._base import NearestNeighbors
from ._classification import KNeighborsClassifier
from ._regression import KNeighborsRegressor

__all__ = ["KNeighborsClassifier", "KNeighborsRegressor", "NearestNeighbors"]
