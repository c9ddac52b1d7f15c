"""Times knnrs beside the fastest installable peer, one job at a time. See docs/benchmarks.md."""

from .machine import give_blas_its_best_kernel

give_blas_its_best_kernel()  # here, because it must precede the import of NumPy
