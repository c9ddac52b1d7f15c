"""The SIMD level changes no bit of an answer or a file.

A process reads `KNNRS_SIMD` once, so each lower level gets a process of its own.
"""

import pickle
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from knnrs._knnrs import simd_level

from .processes import in_new_process, python
from .samples import INDEXES, decimal_lattice, draw, heavy_tails

# The levels that every processor with a level has too. Not all with AVX-512 have AVX-VNNI.
LEVELS_BELOW = {
    "avx512": ["avx512vnni", "avx2", "baseline"],
    "avx512vnni": ["avx2", "baseline"],
    "avxvnni": ["avx2", "baseline"],
    "avx2": ["baseline"],
    "baseline": [],
    "neondot": ["neon"],
    "neon": [],
}
LOWER_LEVELS = LEVELS_BELOW[simd_level()]
each_lower_level = pytest.mark.parametrize("level", LOWER_LEVELS)


def level_in_use():
    return simd_level()


def answers_from_files(folder):
    checksums = []
    for path in sorted(Path(folder).iterdir()):
        index = pickle.loads(path.read_bytes())
        distances, rows = index.query(None, 5)
        checksums.append(zlib.crc32(distances.tobytes() + rows.tobytes()))
    return checksums


@each_lower_level
def test_the_environment_caps_the_level(level):
    assert in_new_process(level_in_use, KNNRS_SIMD=level) == level


def paths_for(level):
    """A level with VNNI differs from AVX2 only in the kernel that multiplies bytes."""
    folder = Path(__file__).parent
    if level.endswith("vnni"):
        return [folder / "test_screens.py", folder / "test_narrow_types.py"]
    return [folder]


@pytest.fixture(scope="module")
def exactness_runs():
    """The levels run side by side, since each takes long and mostly uses one core."""
    command = ["-m", "pytest", "-q", "-x", "--tb=short", "-p", "no:cacheprovider", "-m", "simd"]
    with ThreadPoolExecutor() as pool:
        return {
            level: pool.submit(python, *command, *paths_for(level), KNNRS_SIMD=level)
            for level in LOWER_LEVELS
        }


@each_lower_level
def test_the_exactness_tests_pass_at_each_lower_level(level, exactness_runs):
    run = exactness_runs[level].result()
    assert run.returncode == 0, run.stdout + run.stderr


@each_lower_level
def test_an_index_saved_at_one_level_answers_alike_at_another(level, tmp_path):
    metrics = [{}, {"p": 1}, {"p": 2.5}, {"metric": "cosine"}, {"metric": "seuclidean"}]
    point_sets = [draw(decimal_lattice, 300, 0, 3)[0], draw(heavy_tails, 300, 0, 21, "float32")[0]]
    indexes = [build(X, **metric) for build in INDEXES for X in point_sets for metric in metrics]
    for number, index in enumerate(indexes):
        (tmp_path / str(number)).write_bytes(pickle.dumps(index))
    elsewhere = in_new_process(answers_from_files, str(tmp_path), KNNRS_SIMD=level)
    assert elsewhere == answers_from_files(tmp_path)
