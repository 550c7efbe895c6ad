import csv
import gzip
from datetime import datetime
from functools import partial

import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.ingest.tables import as_csv, as_json, as_json_lines, as_parquet, as_workbook, records, times
from whyrec.ingest.cells import texts
from whyrec.ingest.export import chunks

HEADER = ["session", "user", "item", "time", "rating"]
AWKWARD = ["007", "7", "NA", "None", "kg/s", "é", "1234567890123456789", "true", "1e5", "2020-01-02", "-1", "a b"]
NO_VALUE = {"\\N", "nan", "NaN", "null", "NULL"}
PLACEHOLDERS = {"none", "n/a", "unknown", "guest", "gast"}
DOUBTFUL = ["0", "-1", "-", "--", "NA", "None"]  # placeholders where they fill much of a file
LETTERS = st.sampled_from('ab01é字😀,;|:"\\/ \t[]{}') | st.characters(categories=["L"])
IDS = st.sampled_from(AWKWARD) | st.text(LETTERS, min_size=1, max_size=8).filter(
    lambda text: text == text.strip() and text not in NO_VALUE and text.lower() not in PLACEHOLDERS
)
TIMES = st.datetimes(datetime(1971, 1, 1), datetime(2100, 1, 1)).map(
    lambda time: time.replace(microsecond=time.microsecond // 1000 * 1000)
)
RATINGS = st.none() | st.integers(0, 20).map(lambda quarters: quarters / 4)


def tables(ids):
    return st.lists(st.tuples(ids, st.none() | ids, ids, TIMES, RATINGS), min_size=1, max_size=20)


def exported(suffix, rows):
    return b"".join(chunks(pa.Table.from_pylist(records(rows)), suffix))


def assert_holds(log, rows):
    found = log.interactions
    users = [None] * len(found) if found.user is None else found.user.decode().to_pylist()
    ratings = [None] * len(found) if found.rating is None else [None if r != r else r for r in found.rating.tolist()]
    columns = found.session.decode().to_pylist(), users, found.item.decode().to_pylist(), times(log), ratings
    assert list(zip(*columns, strict=True)) == rows
    assert found.item.ids.to_pylist() == sorted({row[2] for row in rows})


WRITERS = {
    "csv": as_csv,
    "semicolons": partial(as_csv, delimiter=";", quoting=csv.QUOTE_ALL),
    "tsv in utf-16": lambda rows: as_csv(rows, delimiter="\t").encode("utf-16"),
    "gzip": lambda rows: gzip.compress(as_csv(rows).encode()),
    "json lines": as_json_lines,
    "json": as_json,
    "parquet": as_parquet,
    "xlsx": as_workbook,
}


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=25)
@given(rows=tables(IDS))
def test_a_table_survives_every_format(read, name, rows):
    assert_holds(read(WRITERS[name]([HEADER, *rows]), real_id=DOUBTFUL), rows)


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
@settings(max_examples=15)
@given(rows=tables(IDS | st.text("'=+-@1a", min_size=1, max_size=4)))
def test_what_is_exported_reads_back_unchanged(read, suffix, rows):
    assert_holds(read(exported(suffix, [HEADER, *rows]), real_id=DOUBTFUL), rows)


@given(
    prefix=st.sampled_from(["", "sku-", "é"]),
    parts=st.lists(
        st.lists(st.none() | st.text("019", min_size=1, max_size=2) | st.text("019", max_size=20), max_size=40),
        min_size=1,
        max_size=3,
    ),
)
@example(prefix="a", parts=[["1", "-1"], ["2", "0x2"]])
@example(prefix="", parts=[["a1", "a"]])
@example(prefix="", parts=[["a1", "b1"]])
def test_numbered_ids_are_encoded_like_any_text(prefix, parts):
    parts = [[digits and prefix + digits for digits in part] for part in parts]
    labels = texts.read_labels([texts.compact(pa.array(part, pa.string())) for part in parts], typed=True)
    cells = [cell or None for part in parts for cell in part]
    assert labels.decode().to_pylist() == cells
    assert labels.ids.to_pylist() == sorted(set(cells) - {None})
