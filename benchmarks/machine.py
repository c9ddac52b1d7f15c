"""The processor that the benchmarks run on."""

import os
import platform
from pathlib import Path

CPUINFO = Path("/proc/cpuinfo")


def cpu_fact(name: str) -> str:
    """What Linux says of the first core, or nothing on another system."""
    lines = CPUINFO.read_text().splitlines() if CPUINFO.exists() else []
    facts = (line.partition(":") for line in lines)
    return next((value.strip() for key, _, value in facts if key.strip() == name), "")


def processor() -> str:
    if family := cpu_fact("cpu family"):
        return f"{cpu_fact('model name')} (family {family}, model {cpu_fact('model')})"
    return platform.machine()


def give_blas_its_best_kernel() -> None:
    """An OpenBLAS held to AVX2, or too old to know the CPU, would hand us a false 2x."""
    os.environ.pop("OPENBLAS_L2_SIZE", None)
    os.environ.pop("OPENBLAS_CORETYPE", None)
    if os.environ.get("KNNRS_SIMD") == "avx2":  # like against like
        os.environ["OPENBLAS_CORETYPE"] = "Haswell"
    elif "avx512f" in cpu_fact("flags"):
        os.environ["OPENBLAS_CORETYPE"] = "SkylakeX"
