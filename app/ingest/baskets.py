"""The layout of a file with a basket a line: lists of items, or a matrix with a column for each item."""

import re
from dataclasses import replace
from itertools import pairwise

from whyrec.errors import InputError
from whyrec.ingest.cells.item_lists import item_lists
from whyrec.ingest.columns import NUMBER, Header
from whyrec.ingest.table import Layout, Table, spread
from whyrec.ingest.vocabulary import LOG, MARKED, TOTALS, UNMARKED, plain

_TITLE_ROWS = 4  # above a pivot table
_KEYS = {"", "id", "index", "unnamed0", "rowlabels", *LOG["session"], *LOG["user"], *LOG["time"]}
_ITEMS = re.compile(r"(line)?(item|product|sku|article|basket|transaction)s?(list|ids?|names?)?[0-9]*")
_NAMELESS = re.compile(r"(v|x|c|col|column|field|unnamed)[0-9]+")
_PADDINGS = ("na", "none", "n/a", "0", "0.0", "-1", "-", "?")
_AMOUNT = re.compile(r"-?\d+([.,]\d+)?(e[-+]?\d+)?")


def basket_layout(table: Table, has_header: bool | None, separator: str | None) -> tuple[Header, Layout]:
    if has_header is not False:
        for row in range(1 if table.typed else min(_TITLE_ROWS, len(table.head) - 1)):
            if layout := matrix_layout(header := Header(table, row)):
                return header, layout
            if len({*map(plain, header.labels)} - {""}) > 2:
                break
    header = Header(table, 0 if table.typed or has_header else None)
    for row in range(min(_TITLE_ROWS, len(table.head)) if has_header is None and not table.typed else 0):
        if _names_columns(Header(table, row)):
            header = Header(table, row)
        if header.row is not None or any(table.head[row][1:]) or " " not in table.head[row][0]:
            break  # only a title may stand above a header
    rows = [[cell.strip() for cell in row] for row in header.below]
    is_grid = len({*map(len, rows)}) == 1
    if is_grid and len(rows[0]) > 2 and has_header is None and _all_marks(rows) and _repeating(rows):
        raise InputError("The cells mark items, but no row names them. Add a first row with each column's item.")
    keys = _key_columns(header, rows)
    others = [place for place in range(max(map(len, rows), default=0)) if place not in keys]
    if is_grid and separator != "none":
        for place in others:
            if lists := item_lists(header.cells(place), len(others) == 1, None):
                return header, replace(header.layout({"item": place}), names={}, width=len(rows[0]), lists=lists)
    if keys and len(others) == 1 and len({row[keys[0]] for row in rows}) < len(rows):
        raise InputError(
            "Each line holds one item, and no basket. Leave out --baskets, and add "
            f"--session-column {keys[0] + 1} --item-column {others[0] + 1}."
        )
    padding = [
        word for word in _PADDINGS if is_grid and _pads(word, [[row[at].lower() for at in others] for row in rows])
    ]
    return header, replace(_all_columns(header), keys=keys, padding=padding)


def matrix_layout(header: Header) -> Layout | None:
    """A matrix has marks or counts under the items' names. Unlike a list, its rows have gaps and repeat their cells."""
    widths = {*map(len, header.below)}
    labels = [""] * (widths == {header.width + 1}) + header.labels  # R writes no name above the rows' names
    if widths != {len(labels)} or len(labels) < 2:
        return None
    keys = [
        at for at, label in enumerate(labels) if plain(label) in (_KEYS if at < 3 else {""}) or plain(label) in TOTALS
    ]
    first = [row[0].strip().lower() for row in header.below]
    if 0 not in keys and len({*first}) == len(first) > 2 and not any(c in UNMARKED or len(c) < 2 for c in first):
        keys.append(0)
    names = [label.strip().lower() for at, label in enumerate(labels) if at not in keys]
    rows = [[cell.strip().lower() for at, cell in enumerate(row) if at not in keys] for row in header.below]
    marks = {cell for row in rows for cell in row} - UNMARKED
    words = {mark for mark in marks - MARKED if not _AMOUNT.fullmatch(mark)}
    if len(names) < 2 or not marks or _all_marks([names]) or words & {*names} or len(words) > 3:
        return None
    gaps = sum(any(a in UNMARKED and b not in UNMARKED for a, b in pairwise(row)) for row in rows)
    has_gaps, repeats = gaps >= len(rows) / 4, _repeating(rows)
    if words and (len(marks) > 1 or not (has_gaps or repeats)):
        if _repeating([[cell for cell in row if cell not in UNMARKED] for row in rows]) and len(names) > 2:
            raise InputError(
                f"The cells hold {', '.join(map(repr, sorted(marks)))}, and it is not clear which of these mark an "
                "item. Write 1 for an item that is in the basket, and 0 for one that is not."
            )
        return None
    if all(name.isdecimal() or _ITEMS.fullmatch(plain(name)) or _NAMELESS.fullmatch(name) for name in names):
        is_matrix = (has_gaps or (marks <= MARKED and len(names) > 2)) and (repeats or bool(keys))
    else:
        is_matrix = has_gaps or repeats or marks <= MARKED
    return replace(_all_columns(header), keys=keys, marked=labels) if is_matrix else None


def _all_columns(header: Header) -> Layout:
    places = spread("item", range(header.width)) if header.table.typed else {}
    return Layout(places, {}, header.start, header.width)


def _names_columns(header: Header) -> bool:
    """Whether the first row is a header, such as `Items`, `Order, Item 1, Item 2` or a data frame's `0, 1, 2`."""
    names = [plain(label) for label in header.labels]
    cells = [cell.strip() for row in header.below for cell in row]
    if _counts_up(filled := [name for name in names if name]):
        is_padded = all(len(row) == header.width for row in header.below) and not all(map(str.isdecimal, cells))
        return len(filled) > 1 and is_padded
    below = {*map(plain, cells)}
    for pattern, holds in ((_ITEMS, any), (_NAMELESS, all)):
        if holds(pattern.fullmatch(name) for name in names if name) and not any(map(pattern.fullmatch, below)):
            return not {*names} & below - {""}
    has_digits = all(re.search("[0-9]", cell) for cell in header.cells(0)) and not re.search("[0-9]", names[0])
    return bool(cells) and has_digits and (names[0] in _KEYS or header.is_numeric(0)) and not {*names} & below - {""}


def _key_columns(header: Header, rows: list[list[str]]) -> list[int]:
    """The columns that number, date or count a basket. A header names them, or they differ in kind from the items."""
    names = [plain(label) for label in header.labels] if header.row is not None else []
    numbered = [place for place, name in enumerate(names) if _ITEMS.fullmatch(name) and name[-1].isdigit()]
    if len(numbered) > 1:
        return [place for place in range(len(names)) if place not in numbered]
    keys: list[int] = []
    while (place := len(keys)) < 3 and len(longer := [row for row in rows if len(row) > place + 1]) > 1:
        own, rest = [row[place] for row in longer], [cell for row in longer for cell in row[place + 1 :] if cell]
        is_named = place < len(names) - 1 and names[place] in _KEYS
        is_number = all(map(NUMBER.fullmatch, own)) and not any(map(NUMBER.fullmatch, rest))
        is_unique = len({*own} - {*rest}) == len(own) >= 4 and len({*rest}) <= 0.7 * len(rest)
        is_serial = is_unique and all(re.search("[0-9]", cell) for cell in own)
        is_serial &= len(own) >= 20 or not any(re.search("[0-9]", cell) for cell in rest)
        counts_up = len(own) >= 20 and _counts_up(own)
        if not (is_named or (len(longer) == len(rows) > 2 and (is_number or is_serial or counts_up))):
            break
        keys.append(place)
    return keys


def _counts_up(cells: list[str]) -> bool:
    return cells in ([str(at + first) for at in range(len(cells))] for first in (0, 1))


def _pads(word: str, rows: list[list[str]]) -> bool:
    """Whether a word only ever fills the end of a row, and does so often."""
    counts = [row.count(word) for row in rows]
    at_ends = all(not count or set(row[-count:]) == {word} != {row[0]} for row, count in zip(rows, counts, strict=True))
    return at_ends and (max(counts) > 1 or sum(counts) >= max(2, len(rows) / 4))


def _all_marks(rows: list[list[str]]) -> bool:
    return {cell.lower() for row in rows for cell in row} <= MARKED | UNMARKED


def _repeating(rows: list[list[str]]) -> bool:
    return sum(len({*row} - {""}) < len(row) - row.count("") for row in rows) >= 0.3 * len(rows)
