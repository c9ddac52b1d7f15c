"""The Linux machine that the benchmarks run on."""

import os
import platform
from pathlib import Path

CPUINFO = Path("/proc/cpuinfo")
THREADS = len(os.sched_getaffinity(0))


def cpu_fact(name: str) -> str:
    """What Linux says of the first core, or nothing."""
    for line in CPUINFO.read_text().splitlines():
        key, _, value = line.partition(":")
        if key.strip() == name:
            return value.strip()
    return ""


def resident_bytes(field: str) -> int:
    """This process's memory: "VmRSS" now, or "VmHWM" at its peak.

    The peak that `getrusage` gives would start from that of the parent process.
    """
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.split(f"{field}:")[1].split()[0])


def processor() -> str:
    if family := cpu_fact("cpu family"):
        return f"{cpu_fact('model name')} (family {family}, model {cpu_fact('model')})"
    return platform.machine()


def give_blas_its_best_kernel() -> None:
    """An OpenBLAS held to AVX2, or too old to know the CPU, would hand us a false 2x."""
    os.environ.pop("OPENBLAS_L2_SIZE", None)
    os.environ.pop("OPENBLAS_CORETYPE", None)
    if os.environ.get("KNNRS_SIMD") == "avx2":  # Like against like.
        os.environ["OPENBLAS_CORETYPE"] = "Haswell"
    elif "avx512f" in cpu_fact("flags"):
        os.environ["OPENBLAS_CORETYPE"] = "SkylakeX"
