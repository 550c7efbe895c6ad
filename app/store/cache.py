"""A host's copies of bundles: one file each, mapped into every process that uses it."""

import errno
import fcntl
import logging
import mmap
import os
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from sqlalchemy import select

from whyrec.errors import Unavailable
from whyrec.patience import patience
from whyrec.store import bundles, tables
from whyrec.store.bundles import Arrays, Bundle
from whyrec.store.database import Store

_SPARE_BYTES = 32 * 2**20  # left for SQLite and the logs, which may share the disk
_TURN_SECONDS = 8.0
_RETRY_SECONDS = 0.01

log = logging.getLogger(__name__)


def mapped(store: Store, bundle_id: str) -> Arrays:
    """Read-only arrays. If the host cannot keep a file of them, this process holds a copy in its own memory."""
    try:
        return _from_file(store, bundle_id)
    except OSError as error:
        log.warning("Cannot cache in %s (%s); using memory instead.", store.cache_folder, error.strerror)
    arrays = bundles.read(store, bundle_id)
    for array in arrays.values():
        array.flags.writeable = False  # or kernels would be compiled anew for them
    return arrays


def _from_file(store: Store, bundle_id: str) -> Arrays:
    """The file is checked against the database's checksums, and made anew if missing or damaged."""
    bundle = bundles.describe(store, bundle_id)
    path = store.cache_folder / f"{bundle.id}.arrays"
    store.cache_folder.mkdir(mode=0o700, exist_ok=True)
    # One process fetches while the others wait, so that all map the same file.
    with path.with_suffix(".lock").open("wb") as lock:
        _await_turn(lock)
        if image := _sound(path, bundle):
            return bundle.view(image)
        try:
            return bundle.view(_fetched(store, path, bundle))
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        finally:
            sweep(store)  # an erasure may have dropped the bundle, and swept, before its file was made


def _await_turn(lock: BinaryIO) -> None:
    """The process that holds the lock may be frozen."""
    began = time.monotonic()
    while True:
        with suppress(BlockingIOError):
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        waited = time.monotonic() - began
        if waited > _TURN_SECONDS:
            raise OSError(errno.EBUSY, "another process keeps its lock")
        if waited > patience.get():
            raise Unavailable("Another process is still fetching stored data. Try again.")
        time.sleep(_RETRY_SECONDS)


def _sound(path: Path, bundle: Bundle) -> mmap.mmap | None:
    with suppress(FileNotFoundError), path.open("rb") as file:
        if os.fstat(file.fileno()).st_size == bundle.size:
            image = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            if all(chunk.is_in(memoryview(image)) for chunk in bundle.chunks):
                return image
    return None


def _fetched(store: Store, path: Path, bundle: Bundle) -> mmap.mmap:
    """No fsync: what a crash leaves unfinished fails its checksums."""
    path.unlink(missing_ok=True)
    if shutil.disk_usage(path.parent).free < bundle.size + _SPARE_BYTES:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    with path.open("w+b") as file:
        turn = threading.Lock()

        def write(data: memoryview, offset: int) -> None:
            with turn:
                file.seek(offset)
                file.write(data)

        bundles.fetch(store, bundle, write)
        file.truncate(bundle.size)
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def sweep(store: Store) -> None:
    """Delete the files of bundles that the database has dropped. Processes that map them are not disturbed."""
    # Listed first, so that a bundle published in between is not taken for a dropped one.
    paths = [*store.cache_folder.glob("*.arrays"), *store.cache_folder.glob("*.lock")]
    with store.read() as connection:
        published = set(connection.scalars(select(tables.bundles.c.id).filter_by(status="published")))
    for path in paths:
        if path.stem not in published:
            path.unlink(missing_ok=True)
