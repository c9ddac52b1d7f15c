"""knnrs.dask on a cluster of two processes: where the data lives, and workers that die."""

import os
import pickle
import warnings
from collections import Counter
from itertools import chain

import dask
import dask.array as da
import numpy as np
import pytest
from dask.sizeof import sizeof
from distributed import Client, LocalCluster, wait
from sklearn.exceptions import NotFittedError

import knnrs
from knnrs.dask import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    NearestNeighbors,
    _fitting,
    _routed,
    load,
)

from .helpers import (
    CLASSES,
    LATTICE,
    LAYOUTS,
    NOISE,
    QUERIES,
    VALUES,
    WEIGHTS,
    assert_same,
    chunked,
    twins,
    with_value,
)


def start_cluster(n_workers, processes=True):
    """It listens only on free ports of the loopback interface."""
    return LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        processes=processes,
        host="127.0.0.1",
        protocol="tcp://",
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


@pytest.fixture(scope="module")
def cluster():
    # With no stealing, where a task runs does not depend on how busy the machine is.
    with dask.config.set({"distributed.scheduler.work-stealing": False}):
        cluster = start_cluster(2)
    # A cluster gives up on a worker that is away 15 s after a death, even after a later one.
    with dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}), cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2, timeout=120)
        yield client
        client.wait_for_workers(2, timeout=120)  # One that died must not start during shutdown.


@pytest.fixture
def die(tmp_path):
    """A function that ends the first worker to call it, which one must."""
    obituary, this_process = tmp_path / "died", os.getpid()

    def die():
        if os.getpid() != this_process and not obituary.exists():
            obituary.touch()
            os._exit(1)

    yield die
    assert obituary.exists()


def shards_on(dask_worker):
    """The size that Dask sees, and the index's rows, size and threads, for each shard here."""
    shards = [value for value in dask_worker.data.values() if type(value).__name__ == "Shard"]
    indexes = [(sizeof(shard), shard.index) for shard in shards]
    return [(seen, len(index), index.nbytes, index.n_jobs) for seen, index in indexes]


def shards_of_size(client, n_rows):
    """For each worker, its shards of this many rows. An earlier test's may linger."""
    held = client.run(shards_on).items()
    return {worker: [s for s in shards if s[1] == n_rows] for worker, shards in held}


@pytest.mark.parametrize("layout", ["in memory", "ragged", "chunked columns", "unknown sizes"])
def test_a_cluster_gives_the_local_answers(client, layout):
    layout = LAYOUTS[layout]
    params = {"weights": "distance", "metric": "mahalanobis", "layout": layout}
    queries = layout(QUERIES)
    ours, local = twins(KNeighborsClassifier, LATTICE, CLASSES, WEIGHTS, **params)
    assert_same(ours.kneighbors(), local.kneighbors())
    assert_same(ours.predict(queries), local.predict(QUERIES))
    assert_same(ours.predict_proba(queries), local.predict_proba(QUERIES))
    ours, local = twins(KNeighborsRegressor, LATTICE, VALUES, **params)
    assert_same(ours.predict(queries, return_std=True), local.predict(QUERIES, return_std=True))


def test_a_cluster_names_a_bad_row_by_its_global_number(client):
    with pytest.raises(ValueError, match=r"\brow 135\b") as refusal:
        NearestNeighbors().fit(chunked(with_value(NOISE, np.nan, 135, 250)))
    assert refusal.value.row == 135
    rows = NearestNeighbors().fit(NOISE).kneighbors(chunked(with_value(QUERIES, np.inf, 47), 20))[1]
    with pytest.raises(ValueError, match=r"\brow 47\b"):
        rows.compute()


def test_shards_of_rows_stay_on_the_workers_and_dask_knows_their_size(client):
    X = da.random.default_rng(0).random((200_000, 3), chunks=(25_000, 3)).persist()
    wait(X)
    homes = Counter(worker for (worker,) in client.who_has(X).values())
    model = KNeighborsClassifier(algorithm="brute").fit(X, (X[:, 0] > 0.5).astype(int))
    assert len(pickle.dumps(model)) < 25_000
    held = shards_of_size(client, 25_000)
    assert Counter({worker: len(shards) for worker, shards in held.items()}) == homes
    for seen, _, index_bytes, n_threads in chain.from_iterable(held.values()):
        assert 25_000 * 3 * 8 <= index_bytes <= seen <= 1.1 * index_bytes
        assert n_threads == 1


def test_regions_are_shared_among_the_workers_and_the_client_holds_no_points(
    client, aim_for_shards
):
    aim_for_shards(12)
    X = da.random.default_rng(0).random((60_001, 3), chunks=(5_000, 3))
    model = KNeighborsRegressor().fit(X, X[:, 0])
    pickled = pickle.dumps(model)
    assert len(pickled) < 25_000
    assert b"knnrs.dask._" not in pickled
    homes = client.who_has([copies[0] for copies in model._shards.copies]).values()
    assert min(Counter(chain.from_iterable(homes)).values()) >= 3

    points = X.compute()
    local = knnrs.KNeighborsRegressor().fit(points, points[:, 0])
    assert_same(model.predict(X[::10] / 2), local.predict(points[::10] / 2))
    assert_same(model.kneighbors(), local.kneighbors())


def test_the_tasks_grow_in_proportion_to_the_chunks(client, aim_for_shards):
    def tasks_per_chunk(n_chunks):
        aim_for_shards(n_chunks)
        model = NearestNeighbors().fit(chunked(NOISE, 300 // n_chunks))
        queries = da.zeros((n_chunks * 10**6, 3), chunks=(10**6, 3))
        return len(model.kneighbors(queries, return_distance=False).dask) / n_chunks

    assert tasks_per_chunk(60) <= 1.1 * tasks_per_chunk(10) < 25


def test_a_model_opens_on_another_number_of_workers(cluster, tmp_path):
    with Client(cluster):
        ours, local = twins(KNeighborsClassifier, LATTICE, CLASSES, WEIGHTS)
        ours.save(tmp_path)
    with start_cluster(3, processes=False) as larger, Client(larger):
        assert_same(load(tmp_path).predict_proba(QUERIES), local.predict_proba(QUERIES))


def test_a_folder_that_the_workers_do_not_share_is_refused(client):
    with pytest.raises(OSError, match="they all share"):
        NearestNeighbors().fit(chunked(NOISE)).save("memory://unshared")


def test_points_in_memory_go_to_every_worker_and_all_search(client):
    points = np.random.default_rng(0).random((1_300_000, 1))  # Dask warns of graphs over 10 MB.
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Sending large graph")
        model = KNeighborsClassifier().fit(points, np.arange(len(points)) % 3)
    queries = da.random.default_rng(1).random((4_000, 1), chunks=(500, 1))
    rows = model.kneighbors(queries, return_distance=False).persist()
    wait(rows)
    held = shards_of_size(client, len(points))
    assert all(held.values())
    assert set(chain.from_iterable(client.who_has(rows).values())) == set(held)
    assert_same(rows, knnrs.KDTree(points).query(queries.compute(), 5)[1])


def test_a_model_that_outlives_its_client_says_so(cluster):
    with Client(cluster):
        model = NearestNeighbors().fit(chunked(NOISE))
    with pytest.raises(NotFittedError, match="client was closed"):
        model.kneighbors(QUERIES)


def test_a_worker_may_die_in_the_middle_of_a_fit(client, die):
    def read(block):
        if len(block) == 163:
            die()
        return block

    points = chunked(LATTICE).map_blocks(read, meta=LATTICE[:0])
    ours = KNeighborsClassifier().fit(points, chunked(CLASSES))
    assert_same(
        ours.predict(QUERIES), knnrs.KNeighborsClassifier().fit(LATTICE, CLASSES).predict(QUERIES)
    )


def test_a_worker_may_die_while_the_rows_move_to_their_regions(
    client, die, aim_for_shards, monkeypatch
):
    split = _fitting._split

    def deadly_split(partition, rows):
        if rows.numbers[0] == 150:
            die()
        return split(partition, rows)

    aim_for_shards(12)
    monkeypatch.setattr(_fitting, "_split", deadly_split)
    ours, local = twins(KNeighborsRegressor, LATTICE, VALUES, layout=lambda X: chunked(X, 25))
    assert_same(ours.predict(QUERIES), local.predict(QUERIES))


def test_a_worker_may_die_between_the_rounds_of_a_search(client, die, aim_for_shards, monkeypatch):
    class DeadlyRouter(_routed._Router):
        def second_round(self, *arguments):
            die()
            return super().second_round(*arguments)

    aim_for_shards(12)
    monkeypatch.setattr(_routed, "_Router", DeadlyRouter)
    ours, local = twins(NearestNeighbors, LATTICE, layout=lambda X: chunked(X, 25))
    assert_same(ours.kneighbors(chunked(QUERIES, 5)), local.kneighbors(QUERIES))
    assert_same(ours.kneighbors(), local.kneighbors())


@pytest.mark.parametrize("layout", [np.asarray, chunked], ids=["in memory", "chunked"])
def test_a_worker_may_die_in_the_middle_of_a_search(client, layout, die):
    queries = with_value(QUERIES, 9, 47)

    def deadly_metric(x, y):
        """The first worker to reach row 47 dies, with its shards and its results so far."""
        if 9 in (x[0], y[0]):
            die()
        return abs(x - y).sum()

    ours, local = twins(KNeighborsClassifier, LATTICE, CLASSES, layout=layout, metric=deadly_metric)
    assert_same(ours.predict_proba(chunked(queries, 10)), local.predict_proba(queries))
    assert_same(ours.kneighbors(queries), local.kneighbors(queries))
