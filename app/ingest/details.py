"""A file of item details in, `ItemDetails` out."""

import json
import logging
import re
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from whyrec.ingest.cells import texts
from whyrec.ingest.cells.numbers import read_numbers
from whyrec.ingest.cells.times import EMPTY, moment, read_times, settle
from whyrec.ingest.columns import details_layout, first_usable
from whyrec.ingest.itemizing import is_list
from whyrec.ingest.options import FileOptions
from whyrec.ingest.rows import Rows
from whyrec.ingest.sources import open_tables
from whyrec.ingest.table import Batch
from whyrec.ingest.vocabulary import plain
from whyrec.items import ItemDetails
from whyrec.progress import silent

_YES = "true t yes y x available instock active preorder backorder limitedavailability wahr ja vrai oui si"
_NO = "false f no n unavailable notavailable outofstock soldout inactive discontinued falsch nein faux non"
_ANSWERS = dict.fromkeys(_YES.split(), 1.0) | dict.fromkeys(_NO.split(), 0.0)


def read_details(path: Path, options: FileOptions | None = None) -> list[ItemDetails]:
    """In file order. Of the options, only the encoding and the date order apply: the rest describe the log."""
    options = FileOptions(encoding=options.encoding, date_order=options.date_order) if options else FileOptions()
    with open_tables(path, options) as tables:
        table, layout = first_usable(tables, details_layout)
        # A comma separates "genres" or "tags", but may be part of the name of one "category".
        separators = "[|;,]" if plain(layout.names.get("categories", "")).endswith("s") else "[|;]"
        convert = {role: partial(_convert, role, table.typed, separators) for role in layout.places}
        rows = Rows(table, layout, convert, silent)
    items = rows.labels("item")
    rows.check_ids("item", items)
    columns = {"item": texts.without_points(items).decode().to_pylist()}
    for role in ("title", "categories"):
        if role in rows.parts:
            columns[role] = [value for part in rows.parts[role] for value in part]
    if "available" in rows.parts:
        stock = np.concatenate(rows.parts["available"])
        rows.leave_out(np.isinf(stock), "an unreadable availability")
        columns["available"] = np.where(np.isnan(stock), np.array(None), stock > 0).tolist()
    if "available_until" in rows.parts:
        times, _ = settle(rows.parts["available_until"], options.date_order)
        rows.leave_out(times < EMPTY, "an unreadable time")
        columns["available_until"] = [moment(time) if time > EMPTY else None for time in times]
    rows.refuse_if_unusable()
    for skip in rows.skips.values():
        logging.getLogger(__name__).warning("Left out of the item details: %s.", skip)
    kept = np.flatnonzero(rows.kept).tolist()
    details = (ItemDetails(**{role: values[row] for role, values in columns.items()}) for row in kept)
    return [each for each in details if each != ItemDetails(each.item)]


def _convert(role: str, typed: bool, separators: str, batch: Batch) -> object:
    cells = batch.cells[role]
    if role == "item":
        return texts.as_text(cells)
    if role == "available_until":
        return read_times(cells)
    if role == "categories" and is_list(cells):
        return [None if names is None else _distinct(names) for names in cells.to_pylist()]
    values = texts.tidy(texts.as_text(cells), typed).to_pylist()
    if role == "title":
        return [value and texts.title(value) for value in values]
    if role == "categories":
        split = {value: value and _distinct(_split(value, separators)) for value in set(values)}
        return [split[value] for value in values]
    answers = {value: str(_ANSWERS.get(plain(value), value)) for value in set(values) if value}
    return read_numbers(pa.array([answers.get(value) for value in values], pa.string()))


def _split(text: str, separators: str) -> list[str]:
    if text.startswith("[") and text.endswith("]"):
        with suppress(ValueError, RecursionError):
            return list(json.loads(text))
        return [name.strip("' ") for name in text[1:-1].split(",")]
    return text.split("|") if "|" in text else re.split(separators, text)


def _distinct(names: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (texts.title(str(name)) for name in names if name is not None))))
