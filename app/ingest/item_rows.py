"""Rows that hold several items, as baskets and orders do, turned into a row for each item."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyrec.ingest.cells import texts
from whyrec.ingest.cells.numbers import read_numbers
from whyrec.ingest.table import FENCE, Layout, RowBatch, line_numbers, side_by_side
from whyrec.ingest.typed import is_list
from whyrec.ingest.vocabulary import TOTALS, UNMARKED, plain
from whyrec.miners.arrays import Bools, Int64s


def one_row_per_item(batch: RowBatch, layout: Layout) -> RowBatch:
    """A list's empty places are padding. A list in another column holds a value for each item."""
    others = _as_lists(batch.cells, layout)
    lists = others.pop("item")
    if not is_list(lists):
        return batch
    lines, lengths = line_numbers(batch.lines), _lengths(lists)
    uneven = np.zeros(len(lists), np.bool_)
    for column in filter(is_list, others.values()):
        uneven |= (_lengths(column) != lengths) & (_lengths(column) > 0)
    rows, places = np.repeat(np.arange(len(lists)), lengths), _places(lengths)
    items = texts.as_text(lists.flatten())
    filled = _marked(items, rows, places, layout) if layout.marked else _filled(items, layout)
    filled &= ~uneven[rows] & ~np.isin(places, layout.keys)
    # A row without items keeps one place, so that its event type can tell whether it is a bad row.
    empty = np.flatnonzero((np.bincount(rows[filled], minlength=len(lists)) == 0) & ~uneven & (not layout.marked))
    rows, places = rows[filled], places[filled]
    items = _taken(pa.array(layout.marked), places) if layout.marked else items.filter(filled)
    if len(empty):
        at = np.searchsorted(rows, empty)
        sources = np.insert(np.arange(len(rows)), at, -1)
        items = items.take(pa.array(sources, mask=sources < 0))
        rows, places = np.insert(rows, at, empty), np.insert(places, at, 0)
    cells = {
        role: _beside(each, rows, places) if is_list(each) else _taken(each, rows) for role, each in others.items()
    }
    broken = [*batch.broken, *(("lists of different lengths", line) for line in lines[uneven].tolist())]
    return RowBatch(cells | {"item": items}, lines[rows], broken)


def _as_lists(cells: dict[str, pa.Array], layout: Layout) -> dict[str, pa.Array]:
    """Numbered columns become one column of lists, and so does text that lists items."""
    cells = dict(cells)
    for role in ("item", "quantity", "title"):
        if f"{role} 2" in cells:
            numbered = [name for name in cells if name.split()[0] == role]
            cells[role] = side_by_side([texts.as_text(cells.pop(name)) for name in numbered])
    items = cells["item"]
    if layout.lists and not is_list(items):
        return cells | layout.lists.split(texts.as_text(items))
    if layout.lists and layout.lists.keys and "item 2" in layout.places:
        for role, lists in layout.lists.split(items.flatten()).items():
            cells[role] = pa.ListArray.from_arrays(lists.offsets[:: items.type.list_size], lists.values)
    return cells


def _filled(items: pa.Array, layout: Layout) -> Bools:
    padding = ["", FENCE, *texts.NULLS * (not layout.places or "item 2" in layout.places)]
    padding += [spelling for word in layout.padding for spelling in (word, word.upper(), word.title())]
    return ~np.asarray(pc.is_in(pc.utf8_trim_whitespace(items).fill_null(""), pa.array(padding)))


def _marked(cells: pa.Array, rows: Int64s, places: Int64s, layout: Layout) -> Bools:
    """The cells of a matrix that hold a mark or a count above zero. A pivot table's row of totals is no basket."""
    distinct = cells.fill_null("").dictionary_encode()
    words, codes = pc.utf8_lower(pc.utf8_trim_whitespace(distinct.dictionary)), distinct.indices.to_numpy()
    marks = ~np.asarray(pc.is_in(words, pa.array([*UNMARKED, FENCE]))) & ~(read_numbers(words) <= 0)
    totals = np.array([word[:1].isalpha() and plain(word) in TOTALS for word in words.to_pylist()], np.bool_)
    marked: Bools = marks[codes] & (places < len(layout.marked)) & ~np.isin(rows, rows[totals[codes] & (places == 0)])
    return marked


def _taken(cells: pa.Array, rows: Int64s) -> pa.Array:
    """These rows, without a copy of the text for each."""
    return cells.take(rows) if isinstance(cells, pa.DictionaryArray) else pa.DictionaryArray.from_arrays(rows, cells)


def _lengths(lists: pa.Array) -> Int64s:
    return np.asarray(pc.list_value_length(lists).fill_null(0), np.int64)


def _places(lengths: Int64s) -> Int64s:
    """Each value's place in its list."""
    return np.asarray(np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths))


def _beside(lists: pa.Array, rows: Int64s, places: Int64s) -> pa.Array:
    lengths = _lengths(lists)
    return lists.flatten().take(pa.array((lengths.cumsum() - lengths)[rows] + places, mask=lengths[rows] == 0))
