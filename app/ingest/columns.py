"""Which row of a table is its header, and which column plays which role."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

from whyrec.errors import InputError, TooLarge
from whyrec.ingest import vocabulary
from whyrec.ingest.cells.times import CLOCK
from whyrec.ingest.limits import MAX_COLUMNS
from whyrec.ingest.options import FileOptions
from whyrec.ingest.table import Layout, Table
from whyrec.ingest.vocabulary import Vocabulary, plain

_HEADER_ROWS = 50  # how far down a header may be
_NUMBER = re.compile(r"\s*-?[0-9][0-9.,:/ TZ+-]*")
_KNOWN = {name for names in (*vocabulary.LOG.values(), *vocabulary.DETAILS.values()) for name in names}
_ADVICE = (
    "Choose the columns with --item-column and --session-column or --user-column, by name or by number from 1 "
    "(also --time-column and --rating-column). If each line lists the items of one basket, add --baskets."
)


def first_usable(tables: Iterable[Table], find_layout: Callable[[Table], Layout]) -> tuple[Table, Layout]:
    """If there is none, the complaint is about the likeliest table."""
    complaints = []
    for table in tables:
        if not table.head or not table.head[0]:
            continue
        try:
            return table, find_layout(table)
        except InputError as complaint:
            complaints.append(complaint)
    raise complaints[0] if complaints else InputError("The file has no rows.")


def log_layout(table: Table, options: FileOptions, ignored: Iterable[str] = ()) -> Layout:
    if options.baskets and not table.typed and not options.item_column and not _has_log_header(table):
        return _basket_layout(table, options.header)
    unwanted = {plain(part) for name in ignored for part in (name, name.rpartition(".")[2])}
    names = {role: [name for name in usual if name not in unwanted] for role, usual in vocabulary.LOG.items()}
    if "lineitemname" in map(plain, table.head[0]):
        names["session"] = [*{"name"} - unwanted, *names["session"]]  # what Shopify calls an order's number
    given = {role: name for role in vocabulary.LOG if (name := getattr(options, f"{role}_column", None))}

    def complete(places: dict[str, int]) -> bool:
        return "item" in places and (options.baskets or "session" in places or "user" in places)

    row = _header_row(table, names, given, complete, options.header)
    places = _places(table, row, names, given)
    if not complete(places):
        missing = "sessions or users" if "item" in places else "items"
        raise InputError(f"Found no column of {missing} among {_listed(table.head[row or 0])}. {_ADVICE}")
    below = table.head[(row or 0) + 1 :]
    if "date" in places:
        # A date column matters only beside a time of day. Typed formats show their names alone.
        clocks = any(re.match(CLOCK, time) for time in _column(below, places["time"]))
        if not (plain(table.head[0][places["time"]]) == "time" if table.typed else clocks):
            del places["date"]
    if "title" not in given and row is not None and plain(table.head[row][places["item"]]) in vocabulary.TITLES:
        places.pop("title", None)  # the items are titles already
    layout = _layout(table, row, places)
    plural = options.baskets or plain(layout.names["item"]) in ("items", "products", "itemids", "productids")
    return replace(layout, listed=plural and any(set(cell) & set(",;|") for cell in _column(below, places["item"])))


def details_layout(table: Table) -> Layout:
    """A file without a header holds id, title and perhaps categories."""
    row = _header_row(table, vocabulary.DETAILS, {}, lambda places: "item" in places and len(places) > 1, None)
    places = _places(table, row, vocabulary.DETAILS, {})
    if row is None and _usual_width(table) > 1 and not _is_numeric(table.head, 1):
        places = {"item": 0, "title": 1}
        if _usual_width(table) == 3 and not _is_numeric(table.head, 2):
            places["categories"] = 2
    if "item" not in places or len(places) < 2:
        raise InputError(
            "A file of item details needs the column item, and one of title, categories, available and "
            f"available_until. This one has {_listed(table.head[row or 0])}."
        )
    return _layout(table, row, places)


def _has_log_header(table: Table) -> bool:
    places = _match(table.head[0], vocabulary.LOG, {})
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


def _header_row(
    table: Table,
    names: Vocabulary,
    given: dict[str, str],
    complete: Callable[[dict[str, int]], bool],
    header: bool | None,
) -> int | None:
    """The row that names the most roles, as titles and remarks may stand above it."""
    if table.typed or header is False:
        return 0 if table.typed else None
    by_number = {role for role, name in given.items() if name.isdecimal()}
    best, most = None, 0
    for row, cells in enumerate(table.head[:_HEADER_ROWS]):
        places = _match(cells, names, given)
        named = sum(role not in by_number or plain(cells[place]) in _KNOWN for role, place in places.items())
        # When the columns are chosen by number, a lone word such as "order" in the data makes no header.
        if complete(places) and named > most and (named > 1 or not by_number):
            best, most = row, named
    if best is not None:
        return best
    first = next(row for row, cells in enumerate(table.head) if len(cells) >= _usual_width(table))
    cells, below = table.head[first], table.head[first + 1 :]
    named_column = any(plain(cell) in _KNOWN - _column(below, place, plain) for place, cell in enumerate(cells))
    above_numbers = any(cell.strip() and _is_numeric(below, place) for place, cell in enumerate(cells))
    wordy = not any(_NUMBER.fullmatch(cell) for cell in cells)
    return first if header or (wordy and (named_column or above_numbers)) else None


def _match(cells: list[str], names: Vocabulary, given: dict[str, str]) -> dict[str, int]:
    """Each role's column. The user's choices come first, and a column that is found by name plays one role."""
    columns = {plain(cell): place for place, cell in reversed(list(enumerate(cells)))}
    exact = [cell.strip() for cell in cells]
    places = {}
    for role, name in given.items():
        if name.isdecimal() and 1 <= int(name[:9]) <= len(cells):
            places[role] = int(name) - 1
        elif name in exact:
            places[role] = exact.index(name)
        elif plain(name) and plain(name) in columns:
            places[role] = columns[plain(name)]
    for role in names:
        if role not in given and (role != "date" or "time" in places):
            free = (columns[name] for name in names[role] if name in columns and columns[name] not in places.values())
            if (place := next(free, None)) is not None:
                places[role] = place
    return _with_nested(cells, names, given, places)


def _with_nested(cells: list[str], names: Vocabulary, given: dict[str, str], places: dict[str, int]) -> dict[str, int]:
    """An order's lines have keys of their own: beside `lines.sku`, the quantity is `lines.quantity`.

    Only a plural key holds lines: `product.date` is about the product, and not about what was done with it.
    """
    nested = [(place, *cell.rpartition(".")[::2]) for place, cell in enumerate(cells) if "." in cell]
    for role in ("item", "time", "rating", "event", "quantity", "title"):
        if nested and role in names and role not in places and role not in given:
            parent = cells[places["item"]].rpartition(".")[0] if "item" in places else ""
            keys = {
                plain(key): place
                for place, outer, key in nested
                if place not in places.values() and (role == "item" or (outer == parent and parent.endswith("s")))
            }
            if name := next((name for name in names[role] if name in keys), None):
                places[role] = keys[name]
    return places


def _places(table: Table, row: int | None, names: Vocabulary, given: dict[str, str]) -> dict[str, int]:
    cells = [""] * _usual_width(table) if row is None else table.head[row]
    places = _match(cells, names, given)
    for role, name in given.items():
        if role not in places and name.lower() != "none":
            raise InputError(f"--{role}-column: there is no column {name!r} among {_listed(table.head[row or 0])}.")
    for role, place in places.items():
        twins = [str(other + 1) for other, cell in enumerate(cells) if cell.strip() == cells[place].strip()]
        if len(twins) > 1 and not given.get(role, "").isdecimal() and role in ("session", "user", "item"):
            raise InputError(f"Columns {' and '.join(twins)} are both called {cells[place]!r}. {_ADVICE}")
    if "item" in places and places["item"] in (places.get("session"), places.get("user")):
        raise InputError("The items cannot be in the same column as the sessions or users.")
    return {role: places[role] for role in names if role in places}


def _layout(table: Table, row: int | None, places: dict[str, int]) -> Layout:
    width = _usual_width(table) if row is None else len(table.head[row])
    if width > MAX_COLUMNS:
        raise TooLarge(f"The file has over {MAX_COLUMNS:,} columns, the limit.")
    header = [""] * width if row is None else table.head[row]
    names = {role: header[place].strip()[:100] or f"column {place + 1}" for role, place in places.items()}
    return Layout(places, names, 0 if row is None else row + 1, width)


def _usual_width(table: Table) -> int:
    return Counter(map(len, table.head)).most_common(1)[0][0]


def _column(rows: list[list[str]], place: int, spelling: Callable[[str], str] = str.strip) -> set[str]:
    return {spelling(row[place]) for row in rows if place < len(row)} - {""}


def _is_numeric(rows: list[list[str]], place: int) -> bool:
    cells = _column(rows, place)
    return bool(cells) and all(_NUMBER.fullmatch(cell) for cell in cells)


def _listed(cells: list[str]) -> str:
    return ", ".join(repr(cell[:40]) for cell in cells[:20]) + ", ..." * (len(cells) > 20)
