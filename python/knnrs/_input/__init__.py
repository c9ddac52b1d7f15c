"""The one conversion of what users pass into the arrays that a search takes.

Indexes and estimators both use it, so they take and refuse the same things. The extension calls it
for any argument that is not already a ready array. Any type, layout or data frame gives the values
of a clean copy, or an error that names the argument, the column, the row and the cure.

It loads nothing but NumPy until it meets something that may be a data frame.
"""

from ._groups import as_group_codes
from ._metric_objects import unwrap_metric
from ._points import as_coordinates, as_points, as_reals, column_names, is_ready
from ._selectors import as_integers, as_mask
from ._sparse import as_csr_array, as_sparse_rows

__all__ = [
    "as_coordinates",
    "as_csr_array",
    "as_group_codes",
    "as_integers",
    "as_mask",
    "as_points",
    "as_reals",
    "as_sparse_rows",
    "column_names",
    "is_ready",
    "unwrap_metric",
]
