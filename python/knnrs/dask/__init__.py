"""Nearest neighbours over Dask arrays, with the answers of one local index.

Examples
--------
>>> import dask.array as da
>>> from knnrs.dask import NearestNeighbors
>>> points = da.arange(100, chunks=30).reshape(-1, 1)
>>> NearestNeighbors(n_neighbors=3).fit(points).kneighbors([[29.75]])[1].compute()
array([[30, 29, 31]])
"""

# The training rows lie in shards, each with an index. Either every shard covers a region of space
# and a query is routed to few of them, or it holds a range of rows and gets every query.
#
# _neighbors, _classifier, _regressor    The public estimators
# _estimator, _supervised, _files        What they share, and their folders
# _fitting, _shard_set                   Building the shards, and what the client knows of them
# _routed, _broadcast, _results          The task graphs of the two kinds of search
# _partition, _regions, _embedding       Which shard a point belongs to, and which a query can reach
# _questions, _shards, _records          What runs inside the tasks
# _shuffle, _chunks, _steps, _arrays     Dask's arrays, graphs and workers

try:
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError('knnrs.dask needs Dask: pip install "dask[array,distributed]"') from error

from ._classifier import KNeighborsClassifier
from ._files import load
from ._neighbors import NearestNeighbors
from ._regressor import KNeighborsRegressor

__all__ = ["KNeighborsClassifier", "KNeighborsRegressor", "NearestNeighbors", "load"]
