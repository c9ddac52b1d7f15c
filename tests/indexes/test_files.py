"""Index files round-trip, are replaced atomically, and are checked before they are trusted."""

import contextlib
import copy
import os
import pickle
import signal
import stat
import zlib
from pathlib import Path

import numpy as np
import pytest

import knnrs
from knnrs import BallTree, BruteForce, KDTree

from .oracle import assert_same, check_all, rank
from .processes import attempt, in_new_process, linux_only, memory_in_use, posix_only
from .samples import draw, each_dtype, each_index, each_variant, noise, seeded, tight_clusters

VERSION = slice(8, 12)
X, Q = draw(noise, 150, 12, 3)

each_way_to_load = pytest.mark.parametrize("mmap", [False, True], ids=["read", "mmap"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "index.knnrs"


def saved(index, path):
    index.save(path)
    return path.read_bytes()


def with_checksum(data):
    """The file as a writer would have sealed it: the last four bytes are a CRC-32 of the rest."""
    return bytes(data[:-4]) + zlib.crc32(data[:-4]).to_bytes(4, "little")


def copies(index, path):
    index.save(path)
    yield knnrs.load(path)
    yield knnrs.load(str(path), mmap=True)
    yield copy.deepcopy(index)
    for protocol in [2, pickle.HIGHEST_PROTOCOL]:
        yield pickle.loads(pickle.dumps(index, protocol))


@each_variant
@each_dtype
@pytest.mark.parametrize(("n", "d"), [(1, 1), (150, 3), (4200, 20)])
def test_a_round_trip_keeps_the_points_and_the_answers(build, dtype, n, d, path):
    X, Q = draw(tight_clusters, n, 8, d, dtype)
    index, ranking = build(X), rank(X, Q)
    for loaded in copies(index, path):
        assert (type(loaded), repr(loaded)) == (type(index), repr(index))
        assert_same([loaded.data], [X])
        check_all(loaded, Q, ranking, [min(n, 5)])


@pytest.mark.parametrize(
    ("build", "options"),
    [
        (KDTree, {"p": np.inf}),
        (KDTree, {"p": 1 + 1 / 3, "w": [0.1, 2]}),
        (KDTree, {"boxsize": [0.7, np.inf]}),
        (KDTree, {"metric": "great_circle"}),
        (KDTree, {"metric": "seuclidean"}),
        (BallTree, {"metric": "mahalanobis"}),
        (BallTree, {"metric": "hamming"}),
        (BallTree, {"sample_weight": np.arange(150)}),
        (BruteForce, {"metric": "cosine"}),
        (BruteForce, {"metric": "jaccard"}),
        (BruteForce, {"p": 0.5}),
    ],
)
def test_a_round_trip_keeps_the_options(build, options, path):
    index = build(X[:, :2].round(1), **options)
    for loaded in copies(index, path):
        assert loaded.metric == index.metric
        np.testing.assert_equal(loaded.metric_params, index.metric_params)
        np.testing.assert_equal(loaded.sample_weight, index.sample_weight)
        assert_same(loaded.query(Q[:, :2], 5), index.query(Q[:, :2], 5))


@each_variant
def test_the_bytes_are_repeatable_and_the_same_in_a_pickle(build, path):
    points = draw(noise, 40_000, 0, 3)[0]
    data = saved(build(points), path)
    assert data == with_checksum(data)
    assert data in pickle.dumps(build(points), protocol=5)
    assert saved(knnrs.load(path), path) == data


def absolute_gap(x, y):
    return float(np.abs(x - y).sum())


@pytest.mark.parametrize("build", [BallTree, BruteForce])
def test_a_callable_metric_pickles_but_is_refused_before_a_file_is_touched(build, path):
    index, good = build(X, metric=absolute_gap), saved(build(X), path)
    assert_same(pickle.loads(pickle.dumps(index)).query(Q, 3), index.query(Q, 3))
    with pytest.raises((TypeError, ValueError), match="callable"):
        index.save(path)
    assert path.read_bytes() == good


@each_index
def test_a_mapped_index_changes_without_touching_its_file(build, path):
    good = saved(build(X), path)
    index = knnrs.load(path, mmap=True)
    index.add(Q)
    index.remove(range(100))
    assert index.query(Q)[1].ravel().tolist() == [
        100 + row for row in rank(np.vstack([X[100:], Q]), Q).rows[:, 0]
    ]
    assert path.read_bytes() == good


@posix_only
@each_index
def test_a_mapped_index_outlives_the_replacement_of_its_file(build, path):
    build(X).save(path)
    index = knnrs.load(path, mmap=True)
    index.save(path)
    build(Q).save(path)
    check_all(index, Q, rank(X, Q), [5])


def private_bytes_after_mapping(path):
    before = memory_in_use("RssAnon")
    index = knnrs.load(path, mmap=True)
    index.query(np.zeros((1, index.n_features)))
    return memory_in_use("RssAnon") - before


@linux_only
@pytest.mark.parametrize(("build", "d"), [(KDTree, 3), (BallTree, 3), (BruteForce, 64)])
def test_a_mapped_index_holds_no_private_copy_of_the_points(build, d, path):
    points = seeded().random((3_000_000 // d, d))
    build(points).save(path)
    assert in_new_process(private_bytes_after_mapping, str(path)) < points.nbytes / 2


@each_index
@each_way_to_load
def test_a_truncated_or_extended_file_is_refused(build, mmap, path):
    good = saved(build(X), path)
    for length in [*range(40), *range(40, len(good), 97), len(good) - 1, len(good) + 1]:
        path.write_bytes((good + b"\0")[:length])
        with pytest.raises(ValueError, match=r"\w"):
            knnrs.load(path, mmap=mmap)


@each_index
@each_way_to_load
def test_one_altered_bit_is_noticed_anywhere(build, mmap, path):
    good = saved(build(X), path)
    for place in [*range(64), *range(64, len(good), 41), len(good) - 1]:
        altered = bytearray(good)
        altered[place] ^= 1 << place % 8
        path.write_bytes(altered)
        with pytest.raises(ValueError, match=r"\w"):
            knnrs.load(path, mmap=mmap)


@each_way_to_load
@pytest.mark.parametrize("foreign", [pickle.dumps(X), b"x,y\n1,2\n" * 50], ids=["pickle", "csv"])
def test_a_foreign_file_is_refused(mmap, foreign, path):
    path.write_bytes(foreign)
    with pytest.raises(ValueError, match="not a knnrs"):
        knnrs.load(path, mmap=mmap)


@each_way_to_load
def test_a_newer_file_is_refused_by_its_version(mmap, path):
    data = bytearray(saved(KDTree(X), path))
    data[VERSION] = (77).to_bytes(4, "little")
    path.write_bytes(with_checksum(data))
    with pytest.raises(ValueError, match="version 77"):
        knnrs.load(path, mmap=mmap)


@each_variant
def test_nonsense_under_a_valid_checksum_is_refused_or_harmless(build, path):
    index = build(X[:40, :2].astype(np.float32))
    index.add(Q[:3, :2].astype(np.float32))
    index.remove([3, 41])
    good, rng, refused = saved(index, path), seeded(), 0
    for place in rng.integers(VERSION.stop, len(good) - 4, 250):
        data = bytearray(good)
        data[place] = rng.choice([0, 1, ord("9"), 0x7F, 0xFF])
        path.write_bytes(with_checksum(data))
        try:
            loaded = knnrs.load(path)
        except ValueError:
            refused += 1
            continue
        with contextlib.suppress(ValueError):  # a panic is not an Exception
            loaded.query(Q[:, :2], 3)
            loaded.query_radius(None, 1)
            loaded.add(loaded.data)
    assert refused > 0


def test_file_system_errors_are_the_usual_ones(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        knnrs.load(tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match="absent"):
        KDTree(X).save(tmp_path / "absent" / "index")
    (tmp_path / "folder").mkdir()
    with pytest.raises(OSError, match="folder"):
        KDTree(X).save(tmp_path / "folder")
    assert [entry.name for entry in tmp_path.iterdir()] == ["folder"]


def test_a_bare_file_name_is_saved_in_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    KDTree(X).save("índice")
    assert len(knnrs.load(tmp_path / "índice")) == len(X)


@posix_only
@pytest.mark.parametrize(("umask", "mode"), [(0o022, 0o644), (0o077, 0o600), (0o002, 0o664)])
def test_a_new_file_gets_ordinary_permissions(umask, mode, path):
    previous = os.umask(umask)
    try:
        KDTree(X).save(path)
    finally:
        os.umask(previous)
    assert stat.S_IMODE(path.stat().st_mode) == mode


@posix_only
def test_saving_over_a_private_file_keeps_it_private(path):
    KDTree(X).save(path)
    path.chmod(0o600)
    KDTree(Q).save(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@posix_only
def test_saving_through_a_link_replaces_its_target(path):
    KDTree(X).save(path)
    link = path.with_name("link")
    link.symlink_to(path)
    KDTree(Q).save(link)
    assert link.is_symlink()
    assert len(knnrs.load(path)) == len(Q)


def save_with_little_room(path, die):
    import resource

    index = KDTree(seeded().random((20_000, 3)))
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL if die else signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
    with pytest.raises(OSError, match="too large"):
        index.save(path)
    return [entry.name for entry in Path(path).parent.iterdir()]


@posix_only
def test_a_save_that_runs_out_of_room_leaves_the_old_file_alone(path):
    good = saved(KDTree(X), path)
    assert in_new_process(save_with_little_room, str(path), False) == [path.name]
    assert path.read_bytes() == good


@posix_only
def test_a_process_killed_while_saving_leaves_the_old_file_whole(path):
    good = saved(KDTree(X), path)
    assert attempt(save_with_little_room, str(path), True).returncode == -signal.SIGXFSZ
    assert path.read_bytes() == good


def test_a_forged_point_outside_its_own_box_gives_no_negative_count(tmp_path):
    path = tmp_path / "forged"
    knnrs.KDTree([[1.0], [2.5], [3.0]]).save(path)
    body = path.read_bytes()[:-4].replace(np.float64(2.5).tobytes(), np.float64(99).tobytes())
    path.write_bytes(body + zlib.crc32(body).to_bytes(4, "little"))
    assert knnrs.load(path).query_radius(None, 0.1, count_only=True).tolist() == [0, 0, 0]
