"""A pandas, polars or Arrow table. Neither pandas nor polars is imported: a table's own methods convert it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa

from whyrec.errors import InputError
from whyrec.ingest.table import HEAD_ROWS, Layout, Part, RowBatch
from whyrec.ingest.typed import flattened, head_of

_PART_ROWS = 2**19


class FrameTable:
    format = "a table"
    typed = True

    def __init__(self, frame: Any) -> None:
        self._count, self._columns = _columns(frame)
        self._sources: list[tuple[int, str]] = []  # for each flat column, the column that holds it, and its name
        flat = []
        for place, (name, read) in enumerate(self._columns):
            for inner, cells in flattened(name, read(slice(HEAD_ROWS))):
                self._sources.append((place, inner))
                flat.append((inner, cells))
        self.head = head_of(flat)

    def parts(self, layout: Layout) -> Iterator[tuple[Part, float]]:
        for begin in range(0, self._count, _PART_ROWS):
            end = min(begin + _PART_ROWS, self._count)
            yield partial(self._batch, layout, begin, end), end / self._count

    def _batch(self, layout: Layout, begin: int, end: int) -> RowBatch:
        cells = {}
        for role, place in layout.places.items():
            source, inner = self._sources[place]
            name, read = self._columns[source]
            cells[role] = dict(flattened(name, read(slice(begin, end)))).get(inner, pa.nulls(end - begin))
        return RowBatch(cells, range(begin + 1, end + 1))


def _columns(frame: Any) -> tuple[int, list[tuple[str, Callable[[slice], pa.Array]]]]:
    """The number of rows, and each column's name with a reader of its rows."""
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        # Only the columns in use are converted. A named index is a column too.
        series = [(str(name), frame.iloc[:, place]) for place, name in enumerate(frame.columns)]
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        series += [(str(name), frame.index.get_level_values(name).to_series()) for name in levels]
        return len(frame), [(name, partial(_from_pandas, column)) for name, column in series]
    try:
        table = pa.table(frame.collect() if hasattr(frame, "collect_schema") and hasattr(frame, "collect") else frame)
    except (TypeError, ValueError, pa.ArrowException) as error:
        kind = type(frame).__name__
        raise InputError(f"Give a path, or a pandas, polars or Arrow table. This {kind} is none: {error}") from None
    return len(table), [(name, table.column(place).__getitem__) for place, name in enumerate(table.column_names)]


def _from_pandas(column: Any, rows: slice) -> pa.Array:
    cells = column.iloc[rows]
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        # A spreadsheet's ids come as a mix of numbers and text.
        whole = (int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in cells)
        return pa.array([str(cell) for cell in whole], pa.string(), mask=cells.isna().to_numpy())
