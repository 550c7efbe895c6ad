"""DuckDB, set up to work in memory, on the caller's thread, and to fetch nothing."""

from functools import cache
from typing import TYPE_CHECKING

import pyarrow as pa

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def compute(expression: str, values: pa.Array) -> pa.Array:
    """An SQL expression of `value`, for each of the values."""
    with _database().cursor() as cursor:
        cursor.execute("SET enable_progress_bar = false")
        table = cursor.from_arrow(pa.table({"value": values})).select(expression).to_arrow_table()
    return table.column(0).combine_chunks()


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


@cache
def _database() -> "DuckDBPyConnection":
    import duckdb

    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    database = duckdb.connect(config={**offline, "temp_directory": "", "threads": 1})
    return database.execute("SET GLOBAL TimeZone = 'UTC'")
