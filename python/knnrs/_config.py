"""What knnrs runs on, and how it gets along with threadpoolctl and OpenMP."""

import ctypes
import os
import sys

import threadpoolctl

from ._knnrs import __version__, assign_cores, simd_level, thread_count

# Any of these makes an OpenMP runtime pin the thread that loads it to one core.
_PINNING_VARIABLES = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY")


def show_config() -> None:
    """Print the version, the SIMD level in use and the default number of threads.

    The environment variable ``KNNRS_SIMD`` caps the level. From the fastest, the levels are
    ``avx512``, ``avx512vnni``, ``avxvnni``, ``avx2`` and ``baseline`` on x86-64, and ``neondot``
    and ``neon`` on ARM.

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


def _keep_workers_unpinned() -> None:
    """Give the workers all the cores of the process, if OpenMP has pinned this thread or will."""
    settings = {os.environ.get(name, "").strip().lower() for name in _PINNING_VARIABLES}
    if sys.platform == "linux" and settings - {"", "false", "none", "disabled"}:
        cores = os.sched_getaffinity(0)
        runtimes = threadpoolctl.ThreadpoolController().select(user_api="openmp")
        for runtime in runtimes.lib_controllers:
            cores |= _cores_in_places(runtime.dynlib)
        assign_cores(sorted(cores))


def _cores_in_places(openmp: ctypes.CDLL) -> set[int]:
    """A runtime's places are the cores that the process had before it pinned anything."""
    cores: set[int] = set()
    has_places = hasattr(openmp, "omp_get_num_places")  # They came with OpenMP 4.5.
    for place in range(openmp.omp_get_num_places() if has_places else 0):
        numbers = (ctypes.c_int * openmp.omp_get_place_num_procs(place))()
        openmp.omp_get_place_proc_ids(place, numbers)
        cores.update(numbers)
    return cores


threadpoolctl.register(ThreadController)
_keep_workers_unpinned()
