"""Indexes in file objects and in pickles."""

import gzip
import io
import pickle
import pickletools

import fsspec
import numpy as np
import pytest
import skops.io

import knnrs
from knnrs import KDTree, spatial

from .oracle import assert_same
from .samples import draw, each_index, noise

X, Q = draw(noise, 150, 12, 3)


def as_bytes(index):
    file = io.BytesIO()
    index.save(file)
    return file.getvalue()


@each_index
def test_a_file_object_gets_the_bytes_that_a_path_gets(build, tmp_path):
    index = build(X)
    index.save(tmp_path / "index")
    assert as_bytes(index) == (tmp_path / "index").read_bytes()
    assert_same(knnrs.load(io.BytesIO(as_bytes(index))).query(Q, 3), index.query(Q, 3))


@pytest.mark.parametrize("opener", [open, gzip.open, fsspec.open])
def test_several_things_share_one_stream(opener, tmp_path):
    large = KDTree(draw(noise, 100_000, 0, 3)[0].round(1))
    model = knnrs.KNeighborsRegressor().fit(X, X[:, 0])
    with opener(str(tmp_path / "all"), "wb") as file:
        large.save(file)
        model.save(file)
        file.write(b"the end")
    with opener(str(tmp_path / "all"), "rb") as file:
        assert_same(knnrs.load(file).query(Q), large.query(Q))
        assert_same([knnrs.load(file).predict(Q)], [model.predict(Q)])
        assert file.read() == b"the end"


class Trickle(io.BytesIO):
    """Moves a few bytes at a time, as a raw socket may."""

    def write(self, data):
        return super().write(data[:7])

    def read(self, size):
        return super().read(min(size, 7))


def test_short_reads_and_writes_are_carried_on():
    file = Trickle()
    KDTree(X).save(file)
    file.seek(0)
    assert_same([knnrs.load(file).data], [X])


def test_a_damaged_stream_is_refused():
    good = as_bytes(KDTree(X))
    damaged = [good[:length] for length in [0, 5, 20, 24, 100, len(good) - 1]]
    for place in [*range(24), 200, len(good) - 1]:
        damaged.append(good[:place] + bytes([good[place] ^ 0x10]) + good[place + 1 :])
    for data in damaged:
        with pytest.raises(ValueError, match="cannot load the file"):
            knnrs.load(io.BytesIO(data))


class Broken(io.BytesIO):
    def write(self, _):
        raise ZeroDivisionError

    read = write


def test_wrong_file_objects_get_ordinary_errors():
    index = KDTree(X)
    for call in [index.save, knnrs.load]:
        with pytest.raises(ZeroDivisionError):
            call(Broken())
        with pytest.raises(TypeError, match=r"binary|bytes"):
            call(io.StringIO("text"))
        with pytest.raises(TypeError, match="path must be"):
            call(3)
    with pytest.raises(ValueError, match="mmap"):
        knnrs.load(io.BytesIO(as_bytes(index)), mmap=True)


@pytest.mark.parametrize(
    "build", [KDTree, knnrs.BallTree, knnrs.BruteForce, spatial.KDTree, spatial.cKDTree]
)
def test_a_pickle_names_no_private_module(build):
    index = build(X)
    data = pickle.dumps(index, protocol=2)
    names = [name for opcode, name, _ in pickletools.genops(data) if opcode.name == "GLOBAL"]
    modules = {name.split()[0] for name in names if name.startswith("knnrs")}
    assert "knnrs" in modules
    assert modules <= {"knnrs", "knnrs.spatial"}
    assert_same(pickle.loads(data).query(Q, 3), index.query(Q, 3))


@each_index
def test_skops_stores_an_index(build):
    loaded = skops.io.loads(skops.io.dumps(build(X)), trusted=[build])
    assert_same(loaded.query(Q, 3), build(X).query(Q, 3))


def test_the_state_of_another_class_is_refused():
    _, arguments = knnrs.BruteForce(X).__reduce__()
    with pytest.raises(ValueError, match="another class"):
        KDTree(*arguments)


class Named(KDTree):
    def __new__(cls, name, points):
        return super().__new__(cls, points, n_jobs=1)

    def __init__(self, name, points):
        self.name = name


def test_a_subclass_keeps_its_attributes():
    loaded = pickle.loads(pickle.dumps(Named("mine", X)))
    assert (type(loaded), loaded.name, loaded.n_jobs, len(loaded)) == (Named, "mine", 1, len(X))


@each_index
@pytest.mark.parametrize("receive", [lambda buffer: buffer, bytes, bytearray, np.array])
def test_the_points_travel_beside_a_pickle_of_protocol_5(build, receive):
    index, buffers = build(X), []
    data = pickle.dumps(index, protocol=5, buffer_callback=buffers.append)
    assert len(data) < 200
    assert [bytes(buffer) for buffer in buffers] == [as_bytes(index)]

    received = receive(buffers[0].raw())
    loaded = pickle.loads(data, buffers=[received])
    if not memoryview(received).readonly:
        memoryview(received)[:] = bytes(len(received))
    assert_same(loaded.query(Q, 3), index.query(Q, 3))
