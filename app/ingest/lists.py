"""A file of a researcher's own recommendation lists in, a table out."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from whyrec.errors import InputError
from whyrec.ingest.cells import texts
from whyrec.ingest.cells.numbers import read_numbers
from whyrec.ingest.columns import first_usable
from whyrec.ingest.options import FormatOptions
from whyrec.ingest.rows import Convert, ConvertedRows
from whyrec.ingest.sources import open_tables
from whyrec.ingest.table import Layout, Table
from whyrec.progress import silent

_IDS = ("session", "item")
_TEXTS = (*_IDS, "method")
# The first of these that the file has orders its lists.
_ORDERS = ("prediction", "rank", "score")


def read_lists(path: Path) -> pa.Table:
    """Its session, its item, the column that orders it, and fold if it has one. One bad row refuses the file."""

    def convert(role: str) -> Convert:
        return lambda batch: (texts.compact if role in _TEXTS else read_numbers)(batch.cells[role])

    with open_tables(path, FormatOptions()) as tables:
        table, layout = first_usable(tables, _layout)
        rows = ConvertedRows(table, layout, {role: convert(role) for role in layout.places}, silent)
    if "method" in rows.parts and len(methods := rows.labels("method").ids) > 1:
        raise InputError(f"{path.name} holds the lists of {len(methods)} methods. Give each method a file of its own.")
    columns = {}
    for role in _IDS:
        rows.check_ids(role, labels := rows.labels(role))
        columns[role] = labels.decode()
    for role, parts in rows.parts.items():
        columns[role] = np.concatenate(parts)
        rows.leave_out(~(np.abs(columns[role]) <= np.finfo(np.float32).max), f"no number as the {role}")
    if rows.skips:
        raise InputError(f"{path.name} cannot be scored, as it has {'; '.join(map(str, rows.skips.values()))}.")
    return pa.table(columns)


def _layout(table: Table) -> Layout:
    found = {name.strip().lower(): place for place, name in enumerate(table.head[0])}
    if "user" in found:
        found.setdefault("session", found["user"])
    orders = [name for name in _ORDERS if name in found]
    if not (orders and all(name in found for name in _IDS)):
        raise InputError(
            "A file of lists needs the columns session, item, and one of rank, score and prediction. "
            f"This one has: {', '.join(table.head[0][:20])}."
        )
    places = {name: found[name] for name in (*_TEXTS, orders[0], "fold") if name in found}
    return Layout(places, {name: name for name in places}, 1, len(table.head[0]))
