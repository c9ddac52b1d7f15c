"""Pickles and joblib files that knnrs 0.1.0 wrote open, and answer as they did."""

import io
import pickle
import zipfile

import joblib
import numpy as np
import pytest

from .cases import ARCHIVE, answers

pytestmark = [
    # scikit-learn warns of any pickle that another version of it wrote.
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
    pytest.mark.filterwarnings("ignore:The precomputed graph was not sorted"),
]

with zipfile.ZipFile(ARCHIVE) as archive:
    FILES = {name: archive.read(name) for name in archive.namelist()}
NAMES = [name.removesuffix(".npz") for name in FILES if name.endswith(".npz")]


def assert_answers_as_pinned(name, model):
    found = answers(name, model)
    for question, expected in np.load(io.BytesIO(FILES[f"{name}.npz"])).items():
        if expected.dtype.kind == "f":
            # NumPy's sums and logarithms differ in the last digit between machines.
            np.testing.assert_allclose(found[question], expected, rtol=1e-13, err_msg=question)
        else:
            np.testing.assert_array_equal(found[question], expected, err_msg=question)


@pytest.mark.parametrize("name", NAMES)
def test_a_released_pickle_opens_and_pickles_again(name):
    model = pickle.loads(FILES[f"{name}.pickle"])
    again = pickle.loads(pickle.dumps(model))
    assert_answers_as_pinned(name, model)
    assert_answers_as_pinned(name, again)


@pytest.mark.parametrize("name", NAMES)
def test_a_released_joblib_file_opens(name):
    assert_answers_as_pinned(name, joblib.load(io.BytesIO(FILES[f"{name}.joblib"])))
