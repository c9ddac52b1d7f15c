"""Saving treats a path as ``open(path, "wb")`` does, as far as an atomic rename allows."""

import os
import stat
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import knnrs
from knnrs import KDTree

from .processes import in_new_process, posix_only

pytestmark = posix_only

NOBODY = 65534
OLD, NEW = KDTree([[0]]), KDTree([[0], [1]])


def as_ordinary_user(scenario):
    """Root may write anything, so it first becomes somebody else."""
    if os.getuid() == 0:
        os.setgid(NOBODY)
        os.setuid(NOBODY)
    with tempfile.TemporaryDirectory() as folder:
        return globals()[scenario](Path(folder, "index"))


def save_over_a_read_only_file(path):
    OLD.save(path)
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="index"):
        NEW.save(path)
    return len(knnrs.load(path)), [entry.name for entry in path.parent.iterdir()]


def test_a_read_only_file_is_not_replaced():
    assert in_new_process(as_ordinary_user, "save_over_a_read_only_file") == (1, ["index"])


def save_in_a_drop_box(path):
    path.parent.chmod(0o333)
    NEW.save(path)
    path.parent.chmod(0o700)
    return len(knnrs.load(path))


def test_a_folder_need_not_be_readable():
    assert in_new_process(as_ordinary_user, "save_in_a_drop_box") == 2


@pytest.mark.skipif(os.name != "posix" or os.getuid() != 0, reason="only root can give files away")
def test_root_leaves_a_file_with_its_owner(tmp_path):
    path = tmp_path / "index"
    OLD.save(path)
    os.chown(path, NOBODY, NOBODY)
    path.chmod(0o640)
    NEW.save(path)
    after = path.stat()
    assert (after.st_uid, after.st_gid, stat.S_IMODE(after.st_mode)) == (NOBODY, NOBODY, 0o640)


def test_links_to_a_missing_file_are_followed(tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "latest").symlink_to("v2")
    (tmp_path / "link").symlink_to("models/latest")
    NEW.save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert len(knnrs.load(tmp_path / "models" / "v2")) == 2


def test_a_loop_of_links_is_an_error(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(OSError, match="loop"):
        NEW.save(tmp_path / "loop")
    assert (tmp_path / "loop").is_symlink()


def test_a_pipe_stays_a_pipe(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with ThreadPoolExecutor(1) as pool:
        saving = pool.submit(NEW.save, pipe)
        with pipe.open("rb") as file:
            assert len(knnrs.load(file)) == 2
        saving.result()
    assert pipe.is_fifo()
