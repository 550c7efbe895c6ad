"""Tables whose columns have fixed names, such as the lists that whyrec writes."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa

from app.errors import InputError
from app.ingest.cells import texts
from app.ingest.columns import first_usable, named_layout
from app.ingest.options import FileOptions
from app.ingest.rows import Rows
from app.ingest.sources import open_tables
from app.ingest.table import Batch
from app.progress import silent


def read_named(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> pa.Table:
    """These columns as text, null where a cell is empty. One of them is `item`. A broken row refuses the file."""
    with open_tables(path, FileOptions()) as tables:
        table, layout = first_usable(tables, partial(named_layout, required=required, optional=optional))
        rows = Rows(table, layout, {name: partial(_text, name, table.typed) for name in layout.places}, silent)
    if rows.skips:
        raise InputError(f"The file has {'; '.join(map(str, rows.skips.values()))}.")
    return pa.table({name: pa.chunked_array(parts) for name, parts in rows.parts.items()})


def _text(name: str, typed: bool, batch: Batch) -> pa.Array:
    return texts.tidy(texts.as_text(batch.cells[name]), typed)
