"""A file of interactions in, typed columns and a report out."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.errors import InputError
from app.ingest import sql
from app.ingest.options import FileOptions
from app.ingest.ordering import decide_order
from app.ingest.report import Report
from app.interactions import Interactions, Labels
from app.items import ItemDetails
from app.progress import Progress, silent


@dataclass(frozen=True)
class Log:
    interactions: Interactions
    items: list[ItemDetails]  # from a title column
    report: Report


def read_table(path: Path) -> pa.Table:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    with sql.connect() as connection, path.open("rb") as file:
        if file.read(4) == b"PAR1":
            return connection.read_parquet(str(path)).to_arrow_table()
        return connection.read_csv(str(path), all_varchar=True, header=True).to_arrow_table()


def read_log(path: Path, options: FileOptions, progress: Progress = silent) -> Log:
    table = read_table(path)
    names = table.column_names
    if "item" not in names or not {"session", "user"} & set(names):
        raise InputError("Name the columns with --session-column and --item-column.")
    ids = {name: Labels.encode(table[name].cast(pa.string())) for name in ("session", "user", "item") if name in names}
    times = [table[name].cast(pa.float64()).to_numpy() for name in ("timestamp", "time") if name in names]
    log = Interactions(
        session=ids["session" if "session" in ids else "user"],
        item=ids["item"],
        order="file",
        user=ids.get("user") if "session" in ids else None,
        time=(times[0] * 1e6).astype(np.int64) if times else None,
        rating=pc.cast(table["rating"], pa.float32()).to_numpy() if "rating" in names else None,
    )
    log, reason = decide_order(log, options.order)
    report = Report(
        format="a table",
        columns={name: name for name in ids},
        interactions=len(log),
        sessions=len(log.session.ids),
        users=len(log.users.ids),
        items=len(log.item.ids),
        ordered=log.order != "none",
        order=log.order,
        order_reason=reason,
    )
    return Log(log, [], report)


def read_histories(path: Path, options: FileOptions) -> Interactions:
    return read_log(path, options.model_copy(update={"order": options.order or "file"})).interactions
