"""Two labels of `groups` are the same group just when their values are equal."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from knnrs import KDTree

DAYS = np.array(["2024-01-01", "2024-01-01", "2024-01-02", "2024-01-02"], "M8[ns]")
NEW_YEAR = datetime.datetime(2024, 1, 1)
BIG = 2**53
IDS = [BIG, BIG, BIG + 1, BIG + 1]

# The query's label is that of rows 0 and 1, and not that of rows 2 and 3.
LABELS = {
    "microseconds": (DAYS, DAYS[:1].astype("M8[us]")),
    "days": (DAYS, DAYS[:1].astype("M8[D]")),
    "months": (DAYS, DAYS[:1].astype("M8[M]")),
    "datetime": (DAYS, [NEW_YEAR]),
    "date": (pd.Series(DAYS), [NEW_YEAR.date()]),
    "timestamp": (pl.Series(DAYS), [pd.Timestamp(NEW_YEAR)]),
    "nanosecond-apart": (np.array([0, 0, 1, 1], "M8[ns]"), [pd.Timestamp(0)]),
    "time-zones": (
        pd.Series(DAYS).dt.tz_localize("UTC"),
        [NEW_YEAR.replace(hour=2, tzinfo=datetime.timezone(datetime.timedelta(hours=2)))],
    ),
    "beyond-nanoseconds": (
        np.array(["2024", "2024", "9999", "9999"], "M8[D]"),
        DAYS[:1],
    ),
    "durations": (np.array([60, 60, 1, 1], "m8[s]"), np.array([1], "m8[m]")),
    "timedelta": (np.array([60, 60, 1, 1], "m8[s]"), [datetime.timedelta(minutes=1)]),
    "numbers-among-text": ([7, 7, "x", "x"], [7]),
    "digits-are-not-numbers": ([7, 7, "7", "7"], [7]),
    "nullable-integers": (pd.Series(IDS, dtype="Int64"), pd.Series([BIG], dtype="Int64")),
    "polars-integers": (pl.Series(IDS), [BIG]),
    "integers-and-floats": (np.array(IDS), [float(BIG)]),
    "floats-in-a-list": ([BIG, BIG, BIG + 1, 0.5], [BIG]),
    "unsigned": (np.array([1, 1, 2**64 - 1, 0], "u8"), np.array([1], "i1")),
    "text": (np.array(["a", "a", "ab", "b"]), ["a"]),
    "categories": (pd.Series(list("aabb"), dtype="category"), pl.Series(["a"])),
    "tuples": ([(1, "a"), (1, "a"), (1, "b"), (2, "a")], [(1, "a")]),
    "tuples-of-any-length": ([(1, 2), (1, 2), (1,), 1], [(1.0, 2)]),
    "index-of-two-levels": (pd.MultiIndex.from_arrays([[1, 1, 1, 2], list("aaba")]), [(1, "a")]),
    "floats": (np.array([0.0, -0.0, 0.5, 0.5]), np.array([0.0])),
}


def nearest(groups):
    return KDTree([[0], [1], [2], [3]]).query([[0]], groups=groups)[1].item()


@pytest.mark.parametrize("groups", LABELS.values(), ids=LABELS)
def test_equal_values_are_one_group(groups):
    assert nearest(groups) == 2


@pytest.mark.parametrize("groups", LABELS.values(), ids=LABELS)
def test_stored_points_as_queries_use_their_own_labels(groups):
    rows = KDTree([[0], [1], [2], [3]]).query(None, groups=(groups[0], None))[1]
    assert rows[:2].ravel().tolist() == [2, 2]


def test_a_label_of_its_own_excludes_nothing():
    assert nearest((np.array([2**64 - 1] * 4, "u8"), [-1])) == 0


@pytest.mark.parametrize(
    "groups", [(list("7788"), [7]), ([7, 7, 8, 8], ["7"]), (DAYS, ["2024-01-01"]), (DAYS, [0])]
)
def test_labels_that_cannot_match_are_refused(groups):
    with pytest.raises(TypeError, match=r"groups .* no label could match"):
        nearest(groups)


@pytest.mark.parametrize(
    "stored",
    [
        [1, None, 2, 2],
        [1, np.nan, 2, 2],
        ["a", np.nan, "b", "b"],
        np.array([1, "NaT", 2, 2], "M8[s]"),
        np.ma.array([1, 1, 2, 2], mask=[0, 1, 0, 0]),
        pd.Series([1, None, 2, 2], dtype="Int64"),
        pd.Series(["a", None, "b", "b"], dtype="string"),
        pl.Series([BIG, None, 2, 2]),
    ],
)
def test_a_missing_label_is_refused(stored):
    with pytest.raises(ValueError, match=r"groups.* in row 1"):
        nearest((stored, [1]))
