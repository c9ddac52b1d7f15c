"""Progress bars for long calls."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ._knnrs import progress_bar


@contextmanager
def progress(**options: Any) -> Iterator[None]:
    """Show a tqdm bar for each long call inside the block.

    Short calls show nothing. The block covers the thread or asyncio task that enters it.

    Parameters
    ----------
    **options
        Passed on to ``tqdm``, such as ``leave=False`` or ``file=sys.stdout``.

    Raises
    ------
    ImportError
        If tqdm, which comes with the extra ``progress``, is not installed.

    Examples
    --------
    >>> import knnrs
    >>> with knnrs.progress():
    ...     distances, rows = knnrs.KDTree([[0.0], [1.0], [5.0]]).query([[4.0]])
    >>> rows
    array([[2]])
    """
    try:
        from tqdm.auto import tqdm
    except ImportError as error:
        raise ImportError(
            "knnrs.progress() needs tqdm. Install it with `pip install tqdm`.", name="tqdm"
        ) from error

    def make_bar(description: str, total: int) -> Any:
        return tqdm(**{"desc": description, "total": total, "unit_scale": True, **options})

    token = progress_bar.set(make_bar)
    try:
        yield
    finally:
        progress_bar.reset(token)
