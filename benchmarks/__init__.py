"""Times knnrs beside the fastest other library, one job at a time. See docs/benchmarks.md.

A *cell* (`tables/`) is one *job* (`jobs/`) on one input (`inputs`). Its *contenders* are knnrs and
the *peers*, most of which are search libraries behind one interface (`engines/`). A `contest`
times them in turns (`timing`) and checks their answers (`oracle`). `results` keeps the times, from
which `report` writes the manual's figures.
"""

from .machine import give_blas_its_best_kernel

give_blas_its_best_kernel()  # Here, because it must precede the import of NumPy.
