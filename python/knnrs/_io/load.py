"""Opening saved indexes and estimators."""

from os import PathLike
from typing import IO, Any

from .._knnrs import load_file


def load(path: str | PathLike[str] | IO[bytes], mmap: bool = False) -> Any:
    """Open an index or an estimator that its ``save`` method wrote.

    Loading runs no code from the file and rebuilds no tree.

    Parameters
    ----------
    path : str, path-like or binary file object
        The file.
    mmap : bool, default=False
        Map the index into memory instead of reading it, so that processes share one copy.

    Returns
    -------
    index or estimator
        An object of the class that was saved.

    Raises
    ------
    ValueError
        If the file is truncated, altered, foreign or from a newer version.

    Examples
    --------
    >>> import pathlib, tempfile, knnrs
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "points.knnrs")
    ...     knnrs.KDTree([[0.0], [1.0], [5.0]]).save(path)
    ...     tree = knnrs.load(path)
    >>> tree.query([[4.0]])
    (array([[1.]]), array([[2]]))
    """
    index, attachment = load_file(path, mmap)
    if attachment is None:
        return index
    from .estimators import restore_estimator  # An index alone does not need scikit-learn.

    return restore_estimator(index, attachment)
