"""A file of item details in, `ItemDetails` out."""

from pathlib import Path

from app.ingest.options import FileOptions
from app.ingest.reader import read_table
from app.items import ItemDetails


def read_details(path: Path, options: FileOptions | None = None) -> list[ItemDetails]:
    return [ItemDetails(str(row["item"]), row.get("title")) for row in read_table(path).to_pylist()]
