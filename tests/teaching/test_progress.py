import io
import sys
import time

import numpy as np
import pytest

import knnrs


def slow_call():
    """A query that outlasts the wait before a bar appears, however fast the machine is."""

    def slow_metric(a, b):
        time.sleep(0.004)
        return abs(a[0] - b[0])

    return knnrs.BruteForce([[0.0]], metric=slow_metric, n_jobs=1).query(np.ones((300, 1)))


def test_a_long_call_shows_a_bar_that_runs_to_the_end():
    screen = io.StringIO()
    with knnrs.progress(file=screen):
        distances, _ = slow_call()
    assert "100%" in screen.getvalue()
    assert (distances == 1).all()


def test_a_short_call_shows_nothing(capsys):
    with knnrs.progress():
        knnrs.KDTree([[0.0], [1.0]]).query([[0.2]])
    assert capsys.readouterr() == ("", "")


def test_bars_end_with_the_block_even_after_an_error(capsys):
    with pytest.raises(ZeroDivisionError), knnrs.progress():
        raise ZeroDivisionError
    slow_call()
    assert capsys.readouterr() == ("", "")


def test_a_missing_tqdm_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    with pytest.raises(ImportError, match="pip install tqdm"), knnrs.progress():
        pass
