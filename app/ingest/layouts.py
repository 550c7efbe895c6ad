"""Where a log's data is, going by its names and its first rows. `doubts` then judges the result."""

import re
from collections.abc import Collection
from dataclasses import replace

from whyrec.errors import InputError
from whyrec.ingest.baskets import basket_layout, matrix_layout
from whyrec.ingest.cells.item_lists import ItemLists, item_lists
from whyrec.ingest.cells.times import CLOCK
from whyrec.ingest.columns import Header
from whyrec.ingest.options import FileOptions
from whyrec.ingest.table import Layout, Table, spread
from whyrec.ingest.vocabulary import LOG, STATUSES, TITLES, Vocabulary, plain

_BASKETS = "If each line is one basket, add --baskets."
_ADVICE = (
    "Choose the columns with --item-column and --session-column or --user-column, by name or by number from 1 "
    f"(also --time-column and --rating-column). {_BASKETS}"
)
_PLURAL = re.compile(r"(item|product|sku|article)(s|ids|names|list|idlist)|lineitems|orderitems|itemspurchased")


def log_layout(table: Table, options: FileOptions, unfit: Collection[int] = ()) -> tuple[Header, Layout]:
    """The `unfit` columns play no role."""
    if options.baskets and not options.item_column and not _is_log(table):
        return basket_layout(table, options.header, options.item_separator)
    names, given = _names(table, options), options.columns()

    def complete(places: dict[str, int]) -> bool:
        return "item" in places and (options.baskets or "session" in places or "user" in places)

    header = Header.find(table, names, given, complete, options.header)
    places = header.places(names, given, unfit)
    columns = _numbered_columns(header, places.get("item") if "item" in given else None)
    if "item" in columns and ("item" in given or "item" not in places or _is_count(header, places["item"])):
        places = {role: place for role, place in places.items() if role not in ("quantity", "title")}
        places |= {key: place for role in columns for key, place in spread(role, columns[role]).items()}
    if not options.baskets and not given and _is_matrix(header, places):
        raise InputError("The file has a column for each item, and a row for each basket. Add --baskets.")
    if not complete(places):
        missing = "sessions or users" if "item" in places else "items"
        raise InputError(f"Found no column of {missing} among {header.listed()}. {_ADVICE}")
    if "date" in places and not any(re.match(CLOCK, time) for time in header.cells(places["time"])):
        del places["date"]  # it matters only beside a time of day
    if "title" not in given and plain(header.labels[places["item"]]) in TITLES:
        places.pop("title", None)  # the items are titles already
    keys = header.cells(places["session"]) if "session" in places else []
    one_row_each = len({*keys}) >= 0.9 * len(header.below) if keys else None
    if _overflows(header) and one_row_each and places["item"] == header.width - 1 and not options.item_separator:
        raise InputError(f"Many lines have more cells than the {header.width} columns. {_BASKETS}")
    return header, replace(header.layout(places), lists=_lists(header, places, options, one_row_each))


def _names(table: Table, options: FileOptions) -> Vocabulary:
    names = {role: usual for role, usual in LOG.items() if role not in STATUSES[1:] or not options.status_column}
    labels = [plain(label) for label in table.head[0]]
    if any(label.startswith("lineitem") for label in labels):
        # What shops call an order's number. In Shopify's export, the id stands on an order's first line alone.
        names["session"] = [*["name"] * ("lineitemname" in labels), *names["session"], "id"]
    return names


def _is_log(table: Table) -> bool:
    """Whether a file of baskets has the columns of a log."""
    header = Header(table, 0)
    places = header.match(LOG, {})
    if "item" in _numbered_columns(header, None):
        return "session" in places and ("user" in places or "time" in places)
    is_named = "item" in places and (table.typed or "session" in places or "user" in places)
    return is_named and not _overflows(header) and not _is_matrix(header, places)


def _is_matrix(header: Header, places: dict[str, int]) -> bool:
    """An item of a matrix may be called book or game, which is also a name for a column of items."""
    if "item" in places and not {*header.cells(places["item"])} & {"0", "0.0", "False", "false"}:
        return False
    is_marked = "item" not in places or (len({*header.cells(places["item"])}) <= 2 < header.width - len(places) + 1)
    return is_marked and header.row is not None and header.width - len(places) > 1 and bool(matrix_layout(header))


def _overflows(header: Header) -> bool:
    return sum(any(map(str.strip, row[header.width :])) for row in header.below) > len(header.below) / 10


def _is_count(header: Header, place: int) -> bool:
    return bool(_PLURAL.fullmatch(plain(header.labels[place]))) and header.is_numeric(place)


def _numbered_columns(header: Header, chosen: int | None) -> dict[str, list[int]]:
    """An order on one row has columns such as `SKU 1`, `Qty 1`, `SKU 2`, `Qty 2`. One of them may have been chosen."""
    families: dict[str, list[int]] = {}
    for place, label in enumerate(header.labels):
        if len(pieces := re.split("[0-9]+", plain(label.replace("#", "")))) == 2:
            families.setdefault("".join(pieces), []).append(place)
    families = {name: places for name, places in families.items() if len(places) > 1}
    names = {**LOG, "item": [*LOG["item"], "lineitem"]}
    if chosen is not None:
        names["item"] = [name for name, places in families.items() if chosen in places]
    columns: dict[str, list[int]] = {}
    for role in ("item", "quantity", "title"):
        for places in (families[name] for name in names[role] if name in families):
            if places not in columns.values() and len(places) == len(columns.get("item", places)):
                columns.setdefault(role, places)
    return columns


def _lists(header: Header, places: dict[str, int], options: FileOptions, one_row_each: bool | None) -> ItemLists | None:
    if options.item_separator:
        return None if options.item_separator == "none" else ItemLists(options.item_separator.replace(r"\n", "\n"))
    cells = header.cells(places["item"])
    if "item 2" in places:
        lists = item_lists(cells + header.cells(places["item 2"]), False, False)
        return lists if lists and lists.keys else None
    is_plural = bool(_PLURAL.fullmatch(plain(header.labels[places["item"]])))
    return item_lists(cells, options.baskets or is_plural, one_row_each)
