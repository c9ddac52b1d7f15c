"""Fixtures that make the shards the same on every machine, and count their work."""

from collections import Counter

import pytest

from knnrs.dask import _fitting, _questions


@pytest.fixture(autouse=True)
def aim_for_shards(monkeypatch):
    """Sets the number of regions, which would follow the machine's threads. At first it is 4."""

    def aim_for_shards(count):
        monkeypatch.setattr(_fitting, "count_threads", lambda: count // _fitting._SHARDS_PER_THREAD)

    aim_for_shards(4)
    return aim_for_shards


@pytest.fixture
def searches(monkeypatch):
    """A function that tells how many shards each query has searched in this process."""
    asked = []
    ask = _questions.Question.ask

    def counting_ask(self, shard, queries, are_own=False):
        asked.extend(queries.numbers.tolist())
        return ask(self, shard, queries, are_own)

    def searches():
        counts = list(Counter(asked).values())
        asked.clear()
        return counts

    monkeypatch.setattr(_questions.Question, "ask", counting_ask)
    return searches
