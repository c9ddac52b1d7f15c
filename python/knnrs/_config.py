"""What knnrs runs on, and the hook that lets threadpoolctl limit its threads."""

import threadpoolctl

from ._knnrs import __version__, simd_level, thread_count


def show_config() -> None:
    """Print the version, the SIMD level in use and the default number of threads.

    The environment variable ``KNNRS_SIMD`` (``avx2`` or ``baseline``) caps the level.

    Examples
    --------
    >>> import knnrs
    >>> knnrs.show_config()  # doctest: +ELLIPSIS
    knnrs: ...
    SIMD level: ...
    threads: ...
    """
    print(f"knnrs: {__version__}\nSIMD level: {simd_level()}\nthreads: {thread_count()}")


class ThreadController(threadpoolctl.LibController):
    """Puts the extension's thread pool under ``threadpoolctl.threadpool_limits``."""

    user_api = "knnrs"
    internal_api = "knnrs"
    filename_prefixes = ("_knnrs",)
    check_symbols = ("knnrs_get_num_threads", "knnrs_set_num_threads")

    def get_num_threads(self) -> int:
        return int(self.dynlib.knnrs_get_num_threads())

    def set_num_threads(self, num_threads: int) -> None:
        self.dynlib.knnrs_set_num_threads(num_threads)

    def get_version(self) -> str:
        return __version__


threadpoolctl.register(ThreadController)
