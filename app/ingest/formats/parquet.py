"""Parquet, whose columns keep their types."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from os import SEEK_END
from typing import IO

import pyarrow as pa

from whyrec.errors import InputError, TooLarge
from whyrec.ingest import limits
from whyrec.ingest.table import HEAD_ROWS, PART_ROWS, Layout, Part, RowBatch
from whyrec.ingest.typed import decoded_size, flattened, head_of

_VALUE_BYTES = 8  # about what a value takes in memory
_DELTA_ROWS = 256


class ParquetTable:
    """A few bytes can stand for millions of rows or of copies of a text, so sizes are checked before decoding."""

    format = "Parquet"
    typed = True

    def __init__(self, file: IO[bytes]) -> None:
        from pyarrow.parquet import ParquetFile, read_metadata

        self._packed = file.seek(0, SEEK_END)
        with _refusing_damage():
            about = read_metadata(file)
            if about.num_rows > limits.MAX_ROWS:
                raise TooLarge(f"The file holds over {limits.MAX_ROWS:,} rows, the limit.")
            groups, width = map(about.row_group, range(about.num_row_groups)), about.num_columns
            chunks = [group.column(place) for group in groups for place in range(width)]
            # Empty columns pack to nothing in honest files too, so only the longest column's values count.
            values = max((sum(chunk.num_values for chunk in chunks[at::width]) for at in range(width)), default=0)
            size = sum(chunk.total_uncompressed_size for chunk in chunks)
            limits.check_unpacked(max(size, _VALUE_BYTES * values), self._packed)
            # Text stays in its dictionary until it is measured. Text stored as differences comes in small steps.
            deltas = {chunk.path_in_schema for chunk in chunks if "DELTA_BYTE_ARRAY" in chunk.encodings}
            coded = {chunk.path_in_schema for chunk in chunks if chunk.has_dictionary_page}
            self._step = _DELTA_ROWS if deltas else PART_ROWS
            self._file = ParquetFile(file, metadata=about, read_dictionary=sorted(coded - deltas))
            names = self._file.schema_arrow.names
            first = next(self._columns(names, HEAD_ROWS), None)
            columns = _flat(self._file.schema_arrow.empty_table()) if first is None else first
        self._sources = [source for source, _, _ in columns]
        self.head = head_of([(name, cells) for _, name, cells in columns])

    def parts(self, layout: Layout) -> Iterator[tuple[Part, float]]:
        done = 0
        with _refusing_damage():
            for columns in self._columns(sorted({self._sources[at] for at in layout.places.values()}), PART_ROWS):
                named = {name: cells for _, name, cells in columns}
                cells = {role: named[self.head[0][place]] for role, place in layout.places.items()}
                lines = range(done + 1, done + 1 + len(cells["item"]))
                done += len(lines)
                yield partial(RowBatch, cells, lines), done / max(self._file.metadata.num_rows, 1)

    def _columns(self, names: list[str], count: int) -> Iterator[list[tuple[str, str, pa.Array]]]:
        """About `count` rows at a time. Arrow cannot join the dictionaries in lists of two row groups."""
        size, step = 0, min(count, self._step)
        for group in range(self._file.num_row_groups):
            batches = self._file.iter_batches(step, [group], names)
            while True:
                steps = []
                for batch in islice(batches, count // step):
                    batch.validate(full=True)
                    size += sum(decoded_size(cells) for _, _, cells in _flat(batch))
                    limits.check_unpacked(size, self._packed)
                    steps.append(batch)
                if not steps:
                    break
                yield _flat(pa.Table.from_batches(steps))


def _flat(rows: pa.Table | pa.RecordBatch) -> list[tuple[str, str, pa.Array]]:
    """Each flat column's source, name and cells."""
    named = zip(rows.column_names, rows.columns, strict=True)
    return [(source, name, cells) for source, column in named for name, cells in flattened(source, column)]


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, KeyError, UnicodeError) as error:
        raise InputError(f"The Parquet file cannot be read; it may be damaged or cut short: {error}") from None
