"""Parquet, whose columns keep their types."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pyarrow as pa

from whyrec.errors import InputError, TooLarge
from whyrec.ingest.limits import MAX_FILE_BYTES, MAX_ROWS
from whyrec.ingest.table import PART_ROWS, Batch, Layout, Part


class ParquetTable:
    format = "Parquet"
    typed = True

    def __init__(self, path: Path) -> None:
        from pyarrow.parquet import ParquetFile

        with _refusing_damage():
            self._file = ParquetFile(path)
            self.head = [self._file.schema_arrow.names]
        about = self._file.metadata
        size = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
        if about.num_rows > MAX_ROWS or size > MAX_FILE_BYTES:
            raise TooLarge(f"The file holds over {MAX_ROWS:,} rows or {MAX_FILE_BYTES // 2**30} GiB, the limits.")

    def parts(self, layout: Layout) -> Iterator[tuple[Part, float]]:
        names = {role: self.head[0][place] for role, place in layout.places.items()}
        done = 0
        with _refusing_damage():
            for rows in self._file.iter_batches(PART_ROWS, columns=sorted(set(names.values()))):
                rows.validate(full=True)
                cells = {role: _plain(rows[name]) for role, name in names.items()}
                lines = range(done + 1, done + 1 + len(rows))
                done += len(rows)
                yield partial(Batch, cells, lines), done / max(self._file.metadata.num_rows, 1)


def _plain(column: pa.Array) -> pa.Array:
    if isinstance(column.type, pa.UuidType):
        return pa.array([value and str(value) for value in column.to_pylist()], pa.string())
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, KeyError, UnicodeError) as error:
        raise InputError(f"The Parquet file cannot be read; it may be damaged or cut short: {error}") from None
