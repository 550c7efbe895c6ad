"""A log's columns, read by one layout, and the search for the layout whose result makes sense."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyrec.errors import InputError
from whyrec.ingest import doubts
from whyrec.ingest.cells import texts
from whyrec.ingest.cells.numbers import read_numbers
from whyrec.ingest.cells.times import EMPTY, read_times
from whyrec.ingest.columns import Header
from whyrec.ingest.layouts import log_layout
from whyrec.ingest.options import FileOptions
from whyrec.ingest.placeholders import placeholders
from whyrec.ingest.report import counted
from whyrec.ingest.rows import ConvertedRows
from whyrec.ingest.table import Layout, RowBatch, line_numbers
from whyrec.ingest.threads import in_order
from whyrec.ingest.vocabulary import ITEM_NAMES, STATUSES, VAGUE_NAMES, plain
from whyrec.interactions import MISSING, Labels
from whyrec.progress import Progress

IDS = ("session", "user", "item")
_LABELS = (*IDS, "event", "title", *STATUSES)


@dataclass
class FileReading:
    layout: Layout
    rows: ConvertedRows
    labels: dict[str, Labels]
    notes: list[str] = field(default_factory=list)
    guests: list[str] = field(default_factory=list)  # the ids that stood for no user

    def doubt(self, role: str) -> doubts.Doubt | None:
        return doubts.doubt_about(role, self.labels, self.layout.names[role]) if role in self.layout.names else None


def best_reading(header: Header, layout: Layout, options: FileOptions, progress: Progress) -> FileReading:
    """A column that was found by its name gives way to the next such column, if only that one is beyond doubt."""
    read = partial(_read, header, options=options, progress=progress)
    reading, unfit, notes = read(layout), set[int](), []
    for role in ("item", "session", "user", "event"):
        if role in options.columns() or (role == "event" and options.event) or not (doubt := reading.doubt(role)):
            continue
        name, passed = reading.layout.names[role], set(unfit)
        if better := _better(role, doubt, reading, passed, partial(log_layout, header.table, options), read):
            reading, unfit = better, passed
            notes.append(f"The column {name} {doubt.reason}, and was not used.")
        elif doubt.grave and (others := _varying_columns(header, reading.layout)):
            raise InputError(
                f"The column {name!r} {doubt.reason}, so it hardly holds the items. Name the column that does with "
                f"--item-column. These could: {', '.join(map(repr, others))}."
            )
    reading.notes[:0] = notes
    if "item" not in options.columns():
        _name_items_without_ids(reading)
    return reading


def _better(
    role: str,
    doubt: doubts.Doubt,
    doubted: FileReading,
    unfit: set[int],
    lay_out: Callable[[set[int]], tuple[Header, Layout]],
    read: Callable[[Layout], FileReading],
) -> FileReading | None:
    """The first reading with a fit column for the role. The columns that are passed over are added to `unfit`."""
    layout = doubted.layout
    while True:
        unfit.add(layout.places[role])
        try:
            _, layout = lay_out(unfit)
        except InputError:
            return None
        if role not in layout.places:
            return read(layout) if doubt.dispensable else None
        # Where some rows have an item's id, the titles of the others may be those of pages.
        is_vague = plain(layout.names[role]) in VAGUE_NAMES and "quantity" not in layout.places
        if role == "item" and doubt is doubts.EMPTY and is_vague and len(doubted.labels[role].ids):
            continue
        column = (reading := read(layout)).labels[role]
        recurs = doubt.reason != doubts.NO_REPEATS or len(column.ids) <= 0.9 * len(column.codes)
        if recurs and not reading.doubt(role):
            return reading


def _varying_columns(header: Header, layout: Layout) -> list[str]:
    """The unused columns whose first values recur, and differ within sessions."""
    key = layout.places.get("session", layout.places.get("user", 0))
    rows = [row for row in header.below if len(row) == header.width]
    return [
        header.name(place)
        for place in range(header.width)
        if place not in layout.places.values()
        and len({row[place] for row in rows}) < len(rows)
        and len({(row[key], row[place]) for row in rows}) > len({row[key] for row in rows})
    ][:10]


def _read(header: Header, layout: Layout, options: FileOptions, progress: Progress) -> FileReading:
    keys = layout.lists.keys if layout.lists else {}
    roles = dict.fromkeys([*(role.split()[0] for role in layout.places), *keys, "item", *["session"] * options.baskets])
    converters = {role: partial(_convert, role) for role in roles if role != "date"}
    rows = ConvertedRows(header.table, layout, converters, progress)
    tasks = ((partial(rows.labels, role), role) for role in _LABELS if role in rows.parts)
    reading = FileReading(layout, rows, {role: column for column, role in in_order(tasks)})
    _continue_orders(reading)
    for role in IDS:
        if role in reading.labels and (role == "item" or role in layout.places):
            _drop_placeholders(reading, role, options)
    return reading


def _convert(role: str, batch: RowBatch) -> object:
    if role not in batch.cells:
        return texts.compact(pa.array(line_numbers(batch.lines)))  # a basket's session is its line
    if role == "time":
        return read_times(batch.cells["time"], batch.cells.get("date"))
    if role in ("rating", "quantity"):
        with np.errstate(over="ignore"):
            return read_numbers(batch.cells[role]).astype(np.float32)
    return read_numbers(batch.cells[role]) if role == "step" else texts.compact(batch.cells[role])


def _continue_orders(reading: FileReading) -> None:
    """Reports write an order's number, date and customer on its first line alone."""
    labels, parts = reading.labels, reading.rows.parts
    if "session" not in labels or labels["session"].codes[0] == MISSING or labels["session"].codes.min() != MISSING:
        return
    further = labels["session"].codes == MISSING
    blanks = [labels["user"].codes == MISSING] if "user" in labels else []
    blanks += [np.concatenate([part.by_order["dmy"] for part in parts["time"]]) == EMPTY] if "time" in parts else []
    is_headed = all(blank[further].all() for blank in blanks) and any(not blank.all() for blank in blanks)
    if is_headed and (further & (labels["item"].codes != MISSING)).mean() >= 0.1:
        reading.rows.heads = heads = np.maximum.accumulate(np.where(further, 0, np.arange(len(further))))
        labels |= {role: labels[role].take(heads) for role in ("session", "user") if role in labels}
        reading.notes.append(f"Rows with an empty {reading.layout.names['session']} continue the row above them.")


def _drop_placeholders(reading: FileReading, role: str, options: FileOptions) -> None:
    column, name = reading.labels[role], reading.layout.names.get(role, role)
    sessions = reading.labels.get("session") if role == "user" else None
    found, notable = placeholders(role, column, sessions)
    if notable is not None and column.ids[column.codes[notable]].as_py() not in options.guest + options.real_id:
        reading.notes.append(
            f"The user on line {reading.rows.line(notable)} has far more than anyone else. If that id stands for all "
            "guests, name it with --guest."
        )
    found = [each for each in dict.fromkeys(found + options.guest * (role == "user")) if each not in options.real_id]
    is_placeholder = pc.is_in(column.ids, pa.array(found, column.ids.type)) if found else pa.array([], pa.bool_())
    if (rows := texts.rows_with(column, is_placeholder)) is None:
        return
    found = column.ids.filter(is_placeholder).to_pylist()
    reading.labels[role] = texts.renamed(column, pc.if_else(is_placeholder, None, column.ids))
    if sessions is None:
        reading.rows.leave_out(rows, f"a placeholder as the {role}", bad=False)
    reading.guests += found * (role == "user")
    shown, advice = " or ".join(map(repr, found)), " ".join(f"--real-id {each!r}" for each in found)
    count = counted(int(rows.sum()), "row")
    reading.notes.append(f"In {name}, {shown} is a placeholder for no {role} ({count}). If it is an id, add {advice}.")


def _name_items_without_ids(reading: FileReading) -> None:
    """A shop gives only some products a SKU. The others go by the SKU that their name has elsewhere, or by the name."""
    items, titles, names = reading.labels["item"], reading.labels.get("title"), reading.layout.names
    if (
        titles is None
        or plain(names.get("title", "").rpartition(".")[2]) in VAGUE_NAMES
        or items.codes.min() != MISSING
    ):
        return
    named = (items.codes == MISSING) & (titles.codes != MISSING) & reading.rows.kept
    if named.any() and plain(names.get("item", "")) not in ITEM_NAMES:
        by_title = np.arange(len(titles.ids), dtype=np.int32) + len(items.ids)
        both = (items.codes != MISSING) & (titles.codes != MISSING)
        by_title[titles.codes[both]] = items.codes[both]
        codes = np.where(named, by_title[titles.codes], items.codes)
        reading.labels["item"] = texts.relabelled(codes, pa.concat_arrays([items.ids, titles.ids])).take(slice(None))
        reading.notes.append(f"Where an item has no id, its name stands in ({counted(int(named.sum()), 'row')}).")
