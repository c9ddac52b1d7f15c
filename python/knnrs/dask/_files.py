"""A fitted model as a folder, which docs/file-format.md specifies.

Each save writes its shards to a new subfolder, and only then replaces the one small file that names
it. Until that moment, the folder holds the earlier model.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from fsspec import AbstractFileSystem
from fsspec.core import url_to_fs

from .._io.attachment import pack, unpack
from .._io.estimators import construct, describe, refusing_nonsense
from .._io.require import require
from .._knnrs import Index, load_file, save_file
from ._shard_set import ShardSet
from ._shards import Shard
from ._steps import Step, attempt, gather

if TYPE_CHECKING:
    from ._estimator import Sharded

_MANIFEST = "model.knnrs"
_SUBFOLDER = re.compile(r"shards-[0-9a-f]{32}")
_FILES_PER_SHARD = 2


def load(folder: str | PathLike[str], storage_options: dict[str, Any] | None = None) -> Any:
    """Open a Dask estimator that its ``save`` method wrote, and wait until the workers hold it.

    Loading runs no code from the files and rebuilds no tree. The cluster may have any number of
    workers. If one dies, the others read its shards again, so leave the folder as it is while
    the model is in use.

    Parameters
    ----------
    folder : str or path-like
        A path or an fsspec URL that the client and every worker can reach.
    storage_options : dict, default=None
        Passed on to fsspec's file system.

    Returns
    -------
    estimator
        An object of the class that was saved.

    Raises
    ------
    ValueError
        If a file is truncated, altered, foreign or from a newer version.

    Examples
    --------
    >>> import tempfile
    >>> import dask.array as da
    >>> from knnrs.dask import NearestNeighbors, load
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     NearestNeighbors(1).fit(da.arange(100, chunks=30).reshape(-1, 1)).save(folder)
    ...     load(folder).kneighbors([[41.9]])[1].compute()
    array([[42]])
    """
    root = _Folder.at(folder, storage_options or {})
    _, attachment = root.read(_MANIFEST)
    with refusing_nonsense():
        manifest = _read_manifest(attachment)
        model: Any = construct(import_module("knnrs.dask"), manifest)
        model._restore_description(manifest["state"])
        partition = model._restore_partition(manifest["state"])
        subfolder = root / manifest["subfolder"]
        reads = [
            (partial(attempt, _read_shard, subfolder, number, n_rows),)
            for number, n_rows in enumerate(manifest["shard_sizes"])
        ]
        require(reads, "some shards")
        model._set_shards(ShardSet.keep(Step.of("load", reads), partition))
    return model


def save_folder(model: Sharded, folder: Any, storage_options: dict[str, Any]) -> None:
    shards = model._shards
    shards.require_alive()
    name = f"shards-{uuid4().hex}"
    manifest = pack(
        {
            **describe(model),
            "state": model._description(),
            "subfolder": name,
            "shard_sizes": [summary.n_rows for summary in shards.summaries],
        }
    )
    root = _Folder.at(folder, storage_options)
    subfolder = root / name
    subfolder.files.makedirs(subfolder.path, exist_ok=True)
    try:
        _write_shards(subfolder, shards)
        subfolder.write(_MANIFEST, None, manifest)
        earlier = _current_subfolder(root)
    except BaseException:
        subfolder.discard()
        raise
    root.files.mv((subfolder / _MANIFEST).path, (root / _MANIFEST).path)
    if earlier is not None:
        earlier.discard()


@dataclass(frozen=True)
class _Folder:
    """A path on one of fsspec's file systems."""

    files: AbstractFileSystem
    path: str

    @classmethod
    def at(cls, url: str | PathLike[str], storage_options: dict[str, Any]) -> _Folder:
        folder = cls(*url_to_fs(fspath(url), **storage_options))
        folder.files.invalidate_cache()  # Another process may have saved since it was listed.
        return folder

    def __truediv__(self, name: str) -> _Folder:
        return _Folder(self.files, f"{self.path.rstrip('/')}/{name}")

    def write(self, name: str, index: Index | None, attachment: bytes | None) -> None:
        with self.files.open((self / name).path, "wb") as file:
            save_file(file, index, attachment)

    def read(self, name: str) -> tuple[Index | None, bytes | None]:
        path = (self / name).path
        with self.files.open(path, "rb") as file:
            try:
                return load_file(file, False)
            except ValueError as error:
                raise ValueError(f"{path}: {error}") from None

    def count_files(self) -> int:
        self.files.invalidate_cache()
        return len(self.files.find(self.path))

    def discard(self) -> None:
        """Files that stay behind only take up room, so that is no reason to fail."""
        with suppress(OSError):
            self.files.rm(self.path, recursive=True)


def _write_shards(subfolder: _Folder, shards: ShardSet) -> None:
    held = [copies[0] for copies in shards.copies]
    writes = [
        (partial(attempt, _write_shard, subfolder, number), shard.key)
        for number, shard in enumerate(held)
    ]
    gather(Step.of("save", writes, held))
    if subfolder.count_files() < _FILES_PER_SHARD * len(held):
        raise OSError(
            f"the client cannot see what the workers wrote to {subfolder.path}; "
            "save to a folder that they all share"
        )


def _write_shard(subfolder: _Folder, number: int, shard: Shard) -> None:
    subfolder.write(f"index-{number}.knnrs", shard.index, None)
    subfolder.write(f"rows-{number}.knnrs", None, pack(shard.state()))


def _read_shard(subfolder: _Folder, number: int, n_rows: int) -> Shard:
    index, _ = subfolder.read(f"index-{number}.knnrs")
    _, attachment = subfolder.read(f"rows-{number}.knnrs")
    shard = Shard.from_state(index, unpack(attachment or b""))
    require(len(shard.rows) == n_rows, f"{n_rows} rows in shard {number}")
    return shard


def _read_manifest(attachment: bytes | None) -> dict[str, Any]:
    manifest = unpack(attachment or b"")
    # Saving deletes what this names, so it must not be able to name anything else.
    require(_SUBFOLDER.fullmatch(manifest["subfolder"]), "the name of a subfolder of shards")
    return manifest


def _current_subfolder(root: _Folder) -> _Folder | None:
    """Where the shards of the model in this folder are, if it holds one."""
    try:
        _, attachment = root.read(_MANIFEST)
        with refusing_nonsense():
            name: str = _read_manifest(attachment)["subfolder"]
    except FileNotFoundError, ValueError:
        return None
    return root / name
