"""Where a log's data is."""

import re
from collections.abc import Iterable
from dataclasses import replace

from whyrec.errors import InputError
from whyrec.ingest import vocabulary
from whyrec.ingest.cells.times import CLOCK
from whyrec.ingest.columns import Header
from whyrec.ingest.options import FileOptions
from whyrec.ingest.table import Layout, Table
from whyrec.ingest.vocabulary import plain

_ADVICE = (
    "Choose the columns with --item-column and --session-column or --user-column, by name or by number from 1 "
    "(also --time-column and --rating-column). If each line lists the items of one basket, add --baskets."
)


def log_layout(table: Table, options: FileOptions, ignored: Iterable[str] = ()) -> Layout:
    if options.baskets and not table.typed and not options.item_column and not _has_log_header(table):
        return _basket_layout(table, options.header)
    unwanted = {plain(part) for name in ignored for part in (name, name.rpartition(".")[2])}
    names = {role: [name for name in usual if name not in unwanted] for role, usual in vocabulary.LOG.items()}
    if "lineitemname" in map(plain, table.head[0]):
        names["session"] = [*{"name"} - unwanted, *names["session"]]  # what Shopify calls an order's number
    given = options.columns()

    def complete(places: dict[str, int]) -> bool:
        return "item" in places and (options.baskets or "session" in places or "user" in places)

    header = Header.find(table, names, given, complete, options.header)
    places = header.places(names, given)
    if not complete(places):
        missing = "sessions or users" if "item" in places else "items"
        raise InputError(f"Found no column of {missing} among {header.listed()}. {_ADVICE}")
    if "date" in places and not any(re.match(CLOCK, time) for time in header.cells(places["time"])):
        del places["date"]  # it matters only beside a time of day
    if "title" not in given and plain(header.labels[places["item"]]) in vocabulary.TITLES:
        places.pop("title", None)  # the items are titles already
    layout = header.layout(places)
    plural = options.baskets or plain(layout.names["item"]) in ("items", "products", "itemids", "productids")
    return replace(layout, listed=plural and any(set(cell) & set(",;|") for cell in header.cells(places["item"])))


def _has_log_header(table: Table) -> bool:
    places = Header(table, 0).match(vocabulary.LOG, {})
    return "item" in places and ("session" in places or "user" in places)


def _basket_layout(table: Table, header: bool | None) -> Layout:
    """A header names the items themselves above marks, or else is Items, or Item 1, Item 2, ..."""
    first, *below = table.head
    keyed = len(first) > 1 and plain(first[0]) in ("", "id", *vocabulary.LOG["session"], *vocabulary.LOG["user"])
    names = {plain(cell) for cell in first[keyed:]} - {""}
    cells = {cell.strip().lower() for row in below for cell in row[keyed:]}
    if header is False or (header is None and names & set(map(plain, cells))):
        return Layout({}, {}, 0, 0)
    is_grid = all(len(row) == len(first) > 1 for row in below) and (header or not all(map(str.isdecimal, names)))
    if is_grid and cells & {*vocabulary.MARKED} and cells <= {*vocabulary.MARKED, *vocabulary.UNMARKED}:
        return Layout({}, {}, 1, 0, keyed=keyed, marked=first)
    if header or all(name.rstrip("0123456789") in ("item", "items", "product", "products") for name in names):
        return Layout({}, {}, 1, 0, keyed=keyed)
    return Layout({}, {}, 0, 0)
