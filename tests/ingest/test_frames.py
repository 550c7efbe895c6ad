from datetime import datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tests.ingest.tables import pairs, times
from whyrec.errors import InputError
from whyrec.ingest.details import read_details
from whyrec.ingest.options import DetailsOptions, FileOptions
from whyrec.ingest.reader import read_log
from whyrec.items import ItemDetails

LOG = {
    "order": [1, 1, 2, 2],
    "thing": ["007", "tea", None, "nan"],
    "event": ["cart", "purchase", "view", "view"],
    "time": [datetime(2024, 1, day) for day in (1, 2, 3, 4)],
}
KINDS = {
    "pandas": pd.DataFrame,
    "pandas objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas categories": lambda columns: pd.DataFrame(columns).astype("category"),
    "pandas index": lambda columns: pd.DataFrame(columns).set_index(next(iter(columns))),
    "polars": pl.DataFrame,
    "polars categories": lambda columns: pl.DataFrame(columns).with_columns(pl.col(pl.String).cast(pl.Categorical)),
    "polars lazy": pl.LazyFrame,
    "arrow": pa.table,
    "arrow chunks": lambda columns: pa.concat_tables([pa.table(columns)[:1], pa.table(columns)[1:]]),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_table_is_a_log(kind):
    log = read_log(KINDS[kind](LOG), FileOptions(item_column="thing"))
    assert pairs(log) == [("1", "007"), ("1", "tea"), ("2", "nan")]
    assert log.interactions.event.decode().to_pylist() == ["cart", "purchase", "view"]
    assert [time.day for time in times(log)] == [1, 2, 4]


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "pandas categories"])
def test_a_table_holds_details(kind):
    frame = KINDS[kind]({"ref": [7, 8], "brand": ["2", None], "price": [1.5, 3.0], "colours": [["red"], []]})
    assert read_details(frame, DetailsOptions(item_column="ref")).items == [
        ItemDetails("7", attributes={"brand": "2", "price": 1.5, "colours": ("red",)}),
        ItemDetails("8", attributes={"price": 3.0}),
    ]


def test_a_column_may_mix_numbers_and_text():
    frame = pd.DataFrame({"user": [1.0] * 4, "item": [71053, "85123A", 5.0, None], "other": [{}, object(), 1, "a"]})
    assert pairs(read_log(frame, FileOptions())) == [("1", "71053"), ("1", "85123A"), ("1", "5")]


def test_runs_of_one_id_keep_their_rows():
    sessions = [None if row // 7 == 5 else f"s{row // 7 % 90}x" for row in range(3000)]
    log = read_log(pa.table({"session": sessions, "item": ["a", "b"] * 1500}), FileOptions())
    assert log.interactions.session.decode().to_pylist() == list(filter(None, sessions))


def test_what_is_no_table_is_refused():
    with pytest.raises(InputError, match="pandas, polars or Arrow table"):
        read_log(7, FileOptions())
