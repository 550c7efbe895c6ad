"""DuckDB, set up to work in memory and to fetch nothing."""

from typing import TYPE_CHECKING

import pyarrow as pa

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def connect() -> "DuckDBPyConnection":
    import duckdb

    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False, "temp_directory": ""}
    )
    return connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")


def compute(expression: str, values: pa.Array) -> pa.Array:
    """An SQL expression of `value`, for each of the values."""
    with connect() as connection:
        table = connection.from_arrow(pa.table({"value": values})).select(expression).to_arrow_table()
    return table.column(0).combine_chunks()


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
