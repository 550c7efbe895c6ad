"""Rows that hold several items, as baskets and orders do, turned into a row for each item."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyrec.ingest.cells import texts
from whyrec.ingest.table import Batch, Layout, line_numbers
from whyrec.ingest.typed import decoded, is_list
from whyrec.ingest.vocabulary import UNMARKED
from whyrec.miners.arrays import Int64s


def one_row_per_item(batch: Batch, layout: Layout) -> Batch:
    """A list's empty places are padding. A list in another column holds a value for each item."""
    lists = batch.cells["item"]
    if layout.listed and not is_list(lists):
        bare = pc.replace_substring_regex(decoded(lists), r"""^\s*\[['"]?|['"]?\]\s*$""", "")
        lists = pc.split_pattern_regex(bare, r"""['"], ?['"]|[,;|]""")
    if not is_list(lists):
        return batch
    lines, lengths = line_numbers(batch.lines), _lengths(lists)
    items = _items(texts.as_text(lists.flatten()), lengths, layout)
    others = {role: column for role, column in batch.cells.items() if role != "item"}
    uneven = np.zeros(len(lists), np.bool_)
    for column in filter(is_list, others.values()):
        uneven |= (_lengths(column) != lengths) & (_lengths(column) > 0)
    rows = np.repeat(np.arange(len(lists)), lengths)
    filled = np.asarray(pc.not_equal(pc.utf8_trim_whitespace(items), "").fill_null(False)) & ~uneven[rows]
    # A row without items keeps one place, so that its event type can tell whether it is a bad row.
    empty = np.flatnonzero((np.bincount(rows[filled], minlength=len(lists)) == 0) & ~uneven)
    rows, places, items = rows[filled], _places(lengths)[filled], items.filter(filled)
    if len(empty):
        at = np.searchsorted(rows, empty)
        sources = np.insert(np.arange(len(rows)), at, -1)
        items = items.take(pa.array(sources, mask=sources < 0))
        rows, places = np.insert(rows, at, empty), np.insert(places, at, 0)
    cells = {
        role: _beside(column, rows, places) if is_list(column) else column.take(rows) for role, column in others.items()
    }
    broken = [*batch.broken, *(("lists of different lengths", line) for line in lines[uneven].tolist())]
    return Batch(cells | {"item": items}, lines[rows], broken)


def _items(cells: pa.Array, lengths: Int64s, layout: Layout) -> pa.Array:
    """The item that each cell of a basket stands for, if any."""
    if layout.marked:
        names = pa.array([*layout.marked, ""]).take(np.minimum(_places(lengths), len(layout.marked)))
        is_unmarked = pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), pa.array(UNMARKED))
        cells = pc.if_else(is_unmarked, None, names)
    return pc.if_else(_places(lengths) == 0, None, cells) if layout.keyed else cells


def _lengths(lists: pa.Array) -> Int64s:
    return np.asarray(pc.list_value_length(lists).fill_null(0), np.int64)


def _places(lengths: Int64s) -> Int64s:
    """Each value's place in its list."""
    return np.asarray(np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths))


def _beside(lists: pa.Array, rows: Int64s, places: Int64s) -> pa.Array:
    lengths = _lengths(lists)
    return lists.flatten().take(pa.array((lengths.cumsum() - lengths)[rows] + places, mask=lengths[rows] == 0))
