"""Folders and pickles of the Dask estimators, and the sizes that Dask sees."""

import pickle
import tracemalloc
import weakref

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from dask.delayed import Delayed
from dask.sizeof import sizeof
from distributed import Future
from distributed.protocol import deserialize, deserialize_bytes, serialize, serialize_bytes
from sklearn.exceptions import NotFittedError

import knnrs
from knnrs._io.attachment import pack, unpack
from knnrs._io.old_pickles import _Held
from knnrs._knnrs import load_file, save_file
from knnrs.dask import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors, _files, load
from knnrs.dask._records import Rows
from knnrs.dask._shards import Shard
from knnrs.dask._shuffle import Parcels

from .helpers import CLASSES, LATTICE, NOISE, QUERIES, VALUES, WEIGHTS, assert_same, chunked, twins

MASS = np.where(WEIGHTS[:, None] < 0.7, 1.0, LATTICE)
POINTS = np.random.default_rng(0).random((100_000, 3))


def through_a_folder(model, folder):
    model.save(folder)
    return load(folder)


def through_memory(model, folder):
    return through_a_folder(model, f"memory://{folder}")


def through_a_pickle(model, folder):
    pickled = pickle.dumps(model)
    assert b"knnrs._" not in pickled
    assert b"knnrs.dask._" not in pickled
    return pickle.loads(pickled)


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("copy", [through_a_folder, through_memory, through_a_pickle])
@pytest.mark.parametrize(
    ("kind", "data", "params"),
    [
        (NearestNeighbors, [MASS], {}),
        (NearestNeighbors, [NOISE], {"layout": np.asarray, "metric": "cosine"}),
        (KNeighborsClassifier, [NOISE, CLASSES.astype(str), WEIGHTS], {"metric": "mahalanobis"}),
        (KNeighborsClassifier, [LATTICE, VALUES > 0], {"algorithm": "brute"}),
        (KNeighborsRegressor, [LATTICE, VALUES, WEIGHTS], {"weights": "gaussian"}),
    ],
)
def test_a_copy_answers_as_the_local_model(kind, data, params, copy, tmp_path):
    ours, local = twins(kind, *data, **params)
    copied = copy(ours, tmp_path / "new" / "model")
    assert type(copied) is kind
    assert copied.get_params() == ours.get_params()
    assert vars(copied).keys() == vars(ours).keys()
    assert_same(copied.kneighbors(), local.kneighbors())
    if hasattr(local, "predict"):
        assert_same(copied.predict(QUERIES), local.predict(QUERIES))


def test_a_released_pickle_that_referred_to_a_cluster_opens_unfitted():
    shard = Delayed("shard", {"shard": Future("shard")})
    old = {"n_neighbors": 3, "n_features_in_": 3, "_held": [_Held([shard], 300, 300)]}
    model = NearestNeighbors.__new__(NearestNeighbors)
    model.__setstate__(old)
    assert vars(model) == vars(NearestNeighbors(3))
    with pytest.raises(NotFittedError):
        model.kneighbors(QUERIES)


def test_the_names_of_the_columns_are_saved(tmp_path):
    model = NearestNeighbors().fit(pd.DataFrame(NOISE, columns=list("abc")))
    assert through_a_folder(model, tmp_path).feature_names_in_.tolist() == list("abc")


def test_each_shard_is_an_index_file(tmp_path):
    NearestNeighbors().fit(chunked(NOISE)).save(tmp_path)
    parts = [knnrs.load(path).data for path in tmp_path.glob("*/index-*.knnrs")]
    assert len(parts) == 4
    assert sorted(np.concatenate(parts).tolist()) == sorted(NOISE.tolist())
    with pytest.raises(ValueError, match=r"knnrs\.dask\.load"):
        knnrs.load(tmp_path / "model.knnrs")


def test_saving_again_replaces_the_model_and_nothing_else(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    NearestNeighbors().fit(chunked(NOISE)).save(tmp_path)
    n_files = len(files_in(tmp_path))
    ours, local = twins(NearestNeighbors, LATTICE)
    assert_same(through_a_folder(ours, tmp_path).kneighbors(QUERIES), local.kneighbors(QUERIES))
    assert len(files_in(tmp_path)) == n_files
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("fatal", ["index-0.knnrs", "rows-3.knnrs", "model.knnrs"])
def test_a_failed_save_leaves_the_folder_as_it_was(fatal, tmp_path, monkeypatch):
    NearestNeighbors().fit(chunked(NOISE)).save(tmp_path)
    before = files_in(tmp_path)

    def fill_the_disk(file, index, attachment):
        if file.path.endswith(fatal):
            file.write(b"half")
            raise OSError("no space left")
        save_file(file, index, attachment)

    monkeypatch.setattr(_files, "save_file", fill_the_disk)
    with pytest.raises(OSError, match="no space left"):
        NearestNeighbors().fit(chunked(LATTICE)).save(tmp_path)
    assert files_in(tmp_path) == before


def test_a_model_that_holds_code_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(TypeError, match="not plain data"):
        KNeighborsRegressor(weights=np.exp).fit(NOISE, VALUES).save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def truncate(path):
    path.write_bytes(path.read_bytes()[:-9])


def rewrite(path, **changes):
    save_file(path, None, pack(unpack(load_file(path, False)[1]) | changes))


@pytest.mark.parametrize(
    ("name", "spoil", "error", "message"),
    [
        ("model.knnrs", truncate, ValueError, "model.knnrs"),
        ("index-2.knnrs", truncate, ValueError, "index-2.knnrs"),
        ("rows-1.knnrs", lambda path: path.unlink(), FileNotFoundError, "rows-1.knnrs"),
        ("rows-1.knnrs", lambda path: rewrite(path, rows=range(3)), ValueError, "a row for each"),
        ("model.knnrs", lambda path: rewrite(path, subfolder=".."), ValueError, "subfolder"),
        ("model.knnrs", lambda path: rewrite(path, shard_sizes=[9]), ValueError, "9 rows"),
        ("model.knnrs", lambda path: rewrite(path, state={}), ValueError, "is missing"),
        ("model.knnrs", knnrs.KDTree(NOISE).save, ValueError, "no valid estimator"),
    ],
)
def test_a_spoiled_folder_is_refused_by_name(name, spoil, error, message, tmp_path):
    NearestNeighbors().fit(chunked(NOISE)).save(tmp_path)
    spoil(*tmp_path.rglob(name))
    with pytest.raises(error, match=message):
        load(tmp_path)


@pytest.mark.parametrize("kind", [knnrs.KDTree, knnrs.BallTree, knnrs.BruteForce])
def test_dask_knows_the_size_of_an_index(kind):
    index = kind(POINTS)
    assert index.nbytes <= sizeof(index) < 1.01 * index.nbytes


@pytest.mark.parametrize(
    "fit",
    [
        lambda: knnrs.NearestNeighbors().fit(POINTS),
        lambda: knnrs.NearestNeighbors().fit(scipy.sparse.csr_array(POINTS)),
        lambda: knnrs.KNeighborsRegressor().fit(POINTS, POINTS),
        lambda: knnrs.KNeighborsClassifier().fit(POINTS, POINTS[:, 0] > 0.5, POINTS[:, 1]),
        lambda: knnrs.NearestNeighbors(metric="precomputed").fit(np.ones((300, 300))),
        lambda: knnrs.KNNImputer().fit(POINTS),
        lambda: knnrs.DBSCAN(0.02).fit(POINTS),
        lambda: knnrs.KernelDensity().fit(POINTS),
        lambda: knnrs.LocalOutlierFactor(2).fit(POINTS),
        lambda: KNeighborsRegressor().fit(chunked(POINTS, 25_000), POINTS),
    ],
)
def test_dask_knows_the_size_of_an_estimator(fit):
    model = fit()
    assert 0.9 < sizeof(model) / len(pickle.dumps(model)) < 3


def test_dask_knows_the_size_of_the_rows_in_a_shuffle():
    rows = Rows(np.arange(len(POINTS)), POINTS, None, None)
    parcels = Parcels.row([rows, None, [rows, None]])
    assert sizeof(parcels) == pytest.approx(2 * (POINTS.nbytes + rows.numbers.nbytes), rel=0.01)


def test_sending_or_spilling_a_shard_takes_at_most_one_more_copy():
    shard = Shard(knnrs.KDTree(POINTS), np.arange(len(POINTS)), POINTS, None)
    serialize(shard)  # The first call imports modules.
    tracemalloc.start()
    try:
        message = serialize(shard)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.05 * shard.index.nbytes
    assert sizeof(deserialize(*message)) == pytest.approx(sizeof(shard), rel=0.05)


def test_a_shard_that_was_spilled_lets_go_of_the_bytes_that_were_read():
    shard = Shard(knnrs.KDTree(POINTS), np.arange(len(POINTS)), POINTS, None)
    file = np.frombuffer(bytearray(serialize_bytes(shard)), np.uint8)
    is_alive = weakref.ref(file)
    restored = deserialize_bytes(file)
    del file
    assert is_alive() is None
    np.testing.assert_array_equal(restored.targets, POINTS)
