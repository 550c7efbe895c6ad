"""Bundles: named arrays, stored once and never changed, as checksummed chunks.

Chunks are staged in short transactions, so that other writers get their turns, and published by changing one row.
"""

import mmap
import secrets
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update
from xxhash import xxh3_64_intdigest

from whyrec.errors import Unavailable
from whyrec.patience import patience
from whyrec.progress import Progress, silent
from whyrec.store.database import Store
from whyrec.store.errors import Damaged, Superseded
from whyrec.store.records import now
from whyrec.store.tables import bundles, chunks

if TYPE_CHECKING:
    from numpy.typing import NDArray

Kind = Literal["interactions", "catalog"]
Arrays = Mapping[str, "NDArray[Any]"]

FORMATS: dict[Kind, int] = {"interactions": 1, "catalog": 2}
CHUNK_BYTES = 4 * 2**20
ABANDONED_AFTER = timedelta(hours=1)
_ALIGNMENT = 64
_FETCH_THREADS = 3
_CHUNKS_PER_DELETE = 4
_REMOVED = "Stored data was replaced while it was in use. Try again."


def _checksum(data: memoryview) -> int:
    return xxh3_64_intdigest(data) >> 1  # the column is signed


class Chunk(NamedTuple):
    """Where a chunk lies in its bundle's image: the arrays, aligned, one after another."""

    position: int
    offset: int
    size: int
    width: int  # of each of its numbers
    checksum: int  # of its part of the image

    def is_in(self, image: memoryview) -> bool:
        return _checksum(image[self.offset : self.offset + self.size]) == self.checksum


class Bundle(NamedTuple):
    id: str
    kind: Kind
    size: int
    arrays: dict[str, tuple[str, list[int], int]]  # name -> dtype, shape, offset
    chunks: list[Chunk]

    def view(self, image: Any) -> Arrays:
        import numpy as np

        return {name: np.ndarray(shape, dtype, image, offset) for name, (dtype, shape, offset) in self.arrays.items()}


@contextmanager
def staged(store: Store, kind: Kind, arrays: Arrays, progress: Progress = silent) -> Iterator[str]:
    """Store arrays where nothing sees them yet, and give the id. What the block does not `publish` is deleted."""
    size, places, pieces = 0, {}, []
    for name, array in arrays.items():
        places[name] = (array.dtype.str, array.shape, size)
        flat, step = array.ravel(), CHUNK_BYTES // array.itemsize
        pieces += [(size + start * flat.itemsize, flat[start : start + step]) for start in range(0, len(flat), step)]
        size += flat.nbytes + -flat.nbytes % _ALIGNMENT
    spans = [(offset, piece.nbytes, piece.itemsize) for offset, piece in pieces]
    layout = {"size": size, "arrays": places, "chunks": spans}
    bundle = secrets.token_hex(12)
    row = {"id": bundle, "kind": kind, "format": FORMATS[kind], "layout": layout, "status": "staged"}
    with store.write() as connection:
        connection.execute(insert(bundles).values(**row, touched_at=now()))
    try:
        _write_chunks(store, bundle, [piece for _, piece in pieces], partial(progress, f"storing the {kind}"))
        yield bundle
    finally:
        with suppress(Unavailable):  # a later sweep finds it abandoned
            with store.write() as connection:
                drop_staged(connection, bundles.c.id == bundle)
            sweep(store)


def _write_chunks(store: Store, bundle: str, pieces: list["NDArray[Any]"], progress: Callable[[float], None]) -> None:
    from whyrec.store.chunk_bytes import packed

    # Threads pack the next chunks while this one waits for the disk.
    pool = ThreadPoolExecutor(store.config.threads)
    try:
        for position, (checksum, data) in enumerate(
            pool.map(lambda piece: (_checksum(piece.data), packed(piece)), pieces)
        ):
            progress(position / len(pieces))
            with store.stage() as connection:
                _move(connection, bundle, "staged")
                connection.execute(
                    insert(chunks), {"bundle": bundle, "position": position, "checksum": checksum, "data": data}
                )
    finally:
        pool.shutdown(cancel_futures=True)


def publish(connection: Connection, bundle: str) -> None:
    _move(connection, bundle, "published")


def _move(connection: Connection, bundle: str, status: str) -> None:
    moving = update(bundles).filter_by(id=bundle, status="staged").values(status=status, touched_at=now())
    if not connection.execute(moving).rowcount:
        raise Superseded(_REMOVED)


def drop(connection: Connection, ids: Iterable[str | None]) -> None:
    """`sweep` then deletes their chunks."""
    connection.execute(update(bundles).where(bundles.c.id.in_(list(ids))).values(status="dropped"))


def drop_staged(connection: Connection, condition: ColumnElement[bool]) -> None:
    """Whoever is still staging one of them is superseded."""
    connection.execute(update(bundles).where(bundles.c.status == "staged", condition).values(status="dropped"))


def sweep(store: Store) -> None:
    """Delete what was dropped, and what a process that died had staged, in short transactions."""
    with store.write() as connection:
        drop_staged(connection, bundles.c.touched_at < now() - ABANDONED_AFTER)
        dropped = connection.execute(select(bundles.c.id, bundles.c.layout).filter_by(status="dropped")).all()
    for bundle, layout in dropped:
        for end in range(_CHUNKS_PER_DELETE, len(layout["chunks"]), _CHUNKS_PER_DELETE):
            with store.write() as connection:
                connection.execute(delete(chunks).where(chunks.c.bundle == bundle, chunks.c.position < end))
        with store.write() as connection:
            connection.execute(delete(bundles).filter_by(id=bundle))


def describe(store: Store, bundle: str) -> Bundle:
    with store.read() as connection:
        row = connection.execute(select(bundles).filter_by(id=bundle, status="published")).first()
        checksums = connection.scalars(select(chunks.c.checksum).filter_by(bundle=bundle).order_by("position")).all()
    if row is None:
        raise Superseded(_REMOVED)
    if not 1 <= row.format <= FORMATS[row.kind]:
        raise Damaged(f"The stored {row.kind} cannot be read: this whyrec knows no format {row.format}.")
    if len(checksums) != len(row.layout["chunks"]):
        raise Damaged(f"The stored {row.kind} cannot be read: a chunk is missing.")
    parts = [Chunk._make([place, *span, checksums[place]]) for place, span in enumerate(row.layout["chunks"])]
    return Bundle(bundle, row.kind, row.layout["size"], row.layout["arrays"], parts)


def fetch(store: Store, bundle: Bundle, write: Callable[[memoryview, int], object]) -> None:
    """Call `write`, from several threads, with each chunk's checked bytes and its offset."""
    from whyrec.store.chunk_bytes import unpacked

    def one(chunk: Chunk) -> None:
        rows = store.fetch("SELECT data FROM chunks WHERE bundle = ? AND position = ?", (bundle.id, chunk.position))
        if not rows:
            raise Superseded(_REMOVED)
        data = unpacked(rows[0][0], chunk.size, chunk.width)
        if len(data) != chunk.size or _checksum(data) != chunk.checksum:
            raise Damaged(f"The stored {bundle.kind} cannot be read: chunk {chunk.position} fails its checksum.")
        write(data, chunk.offset)

    with ThreadPoolExecutor(_FETCH_THREADS, initializer=patience.set, initargs=(patience.get(),)) as pool:
        list(pool.map(one, bundle.chunks))


def read(store: Store, bundle_id: str, only: Collection[str] = ()) -> Arrays:
    """The arrays, or `only` some of them, in this process's memory."""
    bundle = describe(store, bundle_id)
    if only:
        starts = sorted({offset for *_, offset in bundle.arrays.values()})
        arrays = {name: bundle.arrays[name] for name in only}
        wanted = {offset for *_, offset in arrays.values()}
        theirs = [chunk for chunk in bundle.chunks if starts[bisect_right(starts, chunk.offset) - 1] in wanted]
        bundle = bundle._replace(arrays=arrays, chunks=theirs)
    image = mmap.mmap(-1, bundle.size)

    def write(data: memoryview, offset: int) -> None:
        image[offset : offset + len(data)] = data

    fetch(store, bundle, write)
    return bundle.view(image)
