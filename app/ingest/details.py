"""A file or table of item details in, `ItemDetails` and a report out."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyrec.errors import InputError
from whyrec.ingest import vocabulary
from whyrec.ingest.cells import attributes, texts
from whyrec.ingest.cells.numbers import read_numbers
from whyrec.ingest.cells.times import EMPTY, moment, read_times, settle
from whyrec.ingest.columns import Header, first_usable
from whyrec.ingest.options import DetailsOptions
from whyrec.ingest.report import DetailsReport
from whyrec.ingest.rows import ConvertedRows
from whyrec.ingest.sources import Source, open_tables
from whyrec.ingest.table import Layout, RowBatch, Table
from whyrec.ingest.typed import decoded, is_list
from whyrec.ingest.vocabulary import DETAILS, plain
from whyrec.interactions import MISSING, Labels
from whyrec.items import MAX_ATTRIBUTE_NAME_LENGTH, MAX_ATTRIBUTES, ItemDetails
from whyrec.progress import silent

_ATTRIBUTE = "attribute "  # and a column's place make its role
_ANSWERED = ("available", "published", "backorders", "tracked")
_ROW_NUMBERS = re.compile(r"|Unnamed: [0-9]+|__index_level_[0-9]+__")


@dataclass(frozen=True)
class Details:
    items: list[ItemDetails]  # in file order
    report: DetailsReport


def read_details(
    source: Source, options: DetailsOptions | None = None, known: pa.Array | None = None, sample: bool = False
) -> Details:
    """`known` holds the ids of a log's items, which tell the right one among several columns of ids."""
    options = options or DetailsOptions()
    with open_tables(source, options) as tables:
        table, (header, layout) = first_usable(tables, partial(_layout, options=options, known=known))
        rows = ConvertedRows(
            table, layout, {role: partial(_convert, role, table, layout) for role in layout.places}, silent
        )
        labels = rows.labels("item")
        rows.check_ids("item", labels, required="handle" not in rows.parts)
        if "handle" in rows.parts:
            rows.leave_out(labels.codes == MISSING, "no item", bad=False)  # each further image has a row
        labels, notes = texts.without_points(labels), list[str]()
        columns = _columns(rows, labels, options, notes)
    rows.refuse_if_unusable()
    free = {name: columns.pop(role) for role, name in layout.names.items() if role.startswith(_ATTRIBUTE)}
    items = []
    for row in np.flatnonzero(rows.kept).tolist():
        given = {name: values[row] for name, values in free.items() if values[row] is not None}
        details = ItemDetails(**{role: values[row] for role, values in columns.items()}, attributes=given or None)
        if details != ItemDetails(details.item):
            items.append(details)
    if not items:
        raise InputError(f"No row says anything about its item. It was read as with {layout.as_options()}.")
    if len(free) == MAX_ATTRIBUTES and layout.width > len(layout.places):
        notes.append(f"An item may have {MAX_ATTRIBUTES} attributes, so later columns were not used.")
    report = DetailsReport(
        format=table.format,
        columns={role: name for role, name in layout.names.items() if not role.startswith(_ATTRIBUTE)},
        attributes=list(free),
        items=len({each.item for each in items}),
        known=None if known is None else pc.is_in(labels.ids, known).true_count,
        unavailable=sum(not now for now in {e.item: e.available for e in items if e.available is not None}.values()),
        skipped=rows.total - int(rows.kept.sum()),
        skipped_rows=list(rows.skips.values()),
        unread_cells=list(rows.unread.values()),
        notes=notes,
        column_names=header.shown_names(),
        sample=header.sample() if sample else [],
    )
    return Details(items, report)


def _layout(table: Table, options: DetailsOptions, known: pa.Array | None) -> tuple[Header, Layout]:
    """A file without a header holds id, title and perhaps categories."""
    given = options.columns()
    header = Header.find(table, DETAILS, given, lambda places: "item" in places and len(places) > 1, options.header)
    if known is not None and "item" not in given and header.row is not None:
        given |= _column_of(known, header)
    places = header.places(DETAILS, given)
    if "available" in given:
        places = {role: place for role, place in places.items() if role not in _ANSWERED[1:]}
    if "handle" in places and "item" in places and not header.cells(places["item"]):
        places["item"] = places["handle"]  # the shop uses no SKUs
    if header.row is None and not given and header.width > 1 and not header.is_numeric(1):
        places = {"item": 0, "title": 1}
        if header.width == 3 and not header.is_numeric(2):
            places["categories"] = 2
    for role in _ANSWERED[1:]:
        # A status may as well say "new" or "used".
        if role in places and np.isinf(_answers(pa.array(header.cells(places[role]) or ["1"]))).mean() > 0.5:
            del places[role]
    is_log = len(places) == 1 and {"session", "user"} & set(header.match(vocabulary.LOG, {})) and not given
    names = header.names(places)
    free = {name.strip()[:MAX_ATTRIBUTE_NAME_LENGTH]: place for place, name in enumerate(header.labels)}
    for name, place in free.items():
        unused = place not in places.values() or place in (places.get("handle"), places.get("location"))
        if unused and not _ROW_NUMBERS.fullmatch(name) and sum(_ATTRIBUTE in role for role in places) < MAX_ATTRIBUTES:
            places[f"{_ATTRIBUTE}{place}"], names[f"{_ATTRIBUTE}{place}"] = place, texts.title(name)
    if "item" not in places or len(places) < 2 or is_log:
        raise InputError(
            "A file of item details needs a column of items, and one of titles, categories, availability or "
            f"attributes. This one has {header.listed()}. Choose the items with --item-column, by name or by number."
        )
    return header, header.layout(places, names)


def _column_of(known: pa.Array, header: Header) -> dict[str, str]:
    """The column with the most of a log's ids, if it has far more than the one that the names point to."""
    ids = [pa.array(set(header.cells(place)), known.type) for place in range(header.width)]
    found = [pc.is_in(cells, known).true_count for cells in ids]
    named, best = header.match(DETAILS, {}).get("item"), int(np.argmax(found))
    # Prices and counts look like small ids, so a column of numbers needs the name of an id.
    is_id = plain(header.labels[best]) in DETAILS["item"] or not header.is_numeric(best)
    return {"item": str(best + 1)} if is_id and found[best] > (0 if named is None else 2 * found[named]) else {}


def _convert(role: str, table: Table, layout: Layout, batch: RowBatch) -> object:
    cells = decoded(batch.cells[role])
    if role in ("item", "handle", "location"):
        return texts.compact(cells)
    if role == "available_until":
        return read_times(cells)
    if role.startswith(_ATTRIBUTE):
        return attributes.as_values(cells, table.typed)
    if role == "categories" and is_list(cells):
        return [None if names is None else attributes.distinct_names(names) for names in cells.to_pylist()]
    cells = texts.tidy(texts.as_text(cells), table.typed)
    if role in _ANSWERED:
        return _answers(cells)
    values = cells.to_pylist()
    if role == "categories":
        split = {value: value and attributes.split_names(value, layout.names[role]) for value in set(values)}
        return [split[value] for value in values]
    return [value and texts.title(value) for value in values]


def _answers(cells: pa.Array) -> Any:
    """Counts, with 1 for a yes and 0 for a no."""
    words = cells.dictionary_encode(null_encoding="encode")
    # schema.org writes https://schema.org/InStock.
    said = [
        word and vocabulary.ANSWERS.get(plain(word.split("org/")[-1]), word) for word in words.dictionary.to_pylist()
    ]
    return read_numbers(pa.array(said, pa.string()))[words.indices.to_numpy()]


def _columns(rows: ConvertedRows, items: Labels, options: DetailsOptions, notes: list[str]) -> dict[str, list[Any]]:
    """A value for each row. A cell that cannot be read is reported, and costs its row nothing else."""
    columns = {"item": items.decode().to_pylist()}
    for role in rows.parts:
        if role in ("title", "categories") or role.startswith(_ATTRIBUTE):
            values = [value for part in rows.parts[role] for value in part]
            is_text = not rows.typed and role.startswith(_ATTRIBUTE)
            columns[role] = attributes.from_text(values, rows.names[role]) if is_text else values
    if {"available", "published"} & set(rows.parts):
        columns["available"] = _availability(rows, items)
    if "available_until" in rows.parts:
        times, _ = settle(rows.parts["available_until"], options.date_order, notes)
        rows.pass_over(times < EMPTY, "an unreadable time")
        columns["available_until"] = [moment(time) if time > EMPTY else None for time in times]
    if "handle" in rows.parts:
        products = rows.labels("handle").codes
        further = np.flatnonzero((products[1:] == products[:-1]) & (products[1:] != MISSING)) + 1
        for role in columns.keys() - {"item", "available", "available_until"}:
            if not plain(rows.names[role]).startswith("variant"):
                for row in further.tolist():
                    columns[role][row] = columns[role][row - (columns[role][row] is None)]
    return columns


def _availability(rows: ConvertedRows, items: Labels) -> list[bool | None]:
    """An item is available if it is published and in stock. A count says nothing where the shop sells past zero."""
    unknown = [np.full(len(items.codes), np.nan)]
    stock, published, backorders, tracked = (np.concatenate(rows.parts.get(role, unknown)) for role in _ANSWERED)
    rows.pass_over(np.isinf(stock), "an unreadable availability")
    stock[np.isinf(stock)] = np.nan
    if plain(rows.names.get("available", "")) in vocabulary.STOCK_COUNTS:
        stock[(backorders == 1) | (~(tracked > 0) & ("tracked" in rows.parts))] = 1
    if plain(rows.names.get("available", "")) in vocabulary.SOLD_OUT:
        stock = np.where(np.isnan(stock), np.nan, stock <= 0)
    if "location" in rows.parts:
        stock[np.isin(items.codes, items.codes[stock > 0])] = 1
    if "handle" in rows.parts:
        products = texts.read_labels(rows.parts["handle"], rows.typed).codes
        published[np.isin(products, products[(published <= 0) & (products != MISSING)])] = 0
    both = np.fmin(stock, np.where(np.isinf(published), np.nan, published))
    return [None if np.isnan(count) else count > 0 for count in both.tolist()]
