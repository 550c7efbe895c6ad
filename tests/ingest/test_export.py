import csv
import io
import json

import pyarrow as pa
import pytest
from pyarrow import parquet

from whyrec.errors import InputError
from whyrec.ingest.export import chunks, write_table

FORMULAS = ["=1+1", "+49 30", "-a", "@SUM(A1)", " =1", "\t=1"]
TABLE = pa.table({"item": ["007", 'é, "b"', None], "antecedent": [["a", "=b"], [], ["c"]], "score": [-0.5, 1.0, 2.0]})


def csv_rows(table):
    return list(csv.reader(io.StringIO(b"".join(chunks(table, ".csv")).decode())))


@pytest.mark.parametrize("encode", [pa.array, lambda texts: pa.array(texts).dictionary_encode()])
def test_no_text_becomes_a_formula(encode):
    rows = csv_rows(pa.table({"=title": encode([*FORMULAS, "-5", "a=b"] * 2)}))
    assert [cell for (cell,) in rows] == ["'=title", *[*("'" + text for text in FORMULAS), "-5", "a=b"] * 2]


def test_lists_are_json_in_csv():
    assert csv_rows(TABLE)[:2] == [["item", "antecedent", "score"], ["007", '["a","=b"]', "-0.5"]]


@pytest.mark.parametrize("table", [TABLE, TABLE[:0], pa.concat_tables([TABLE, TABLE[:0], TABLE[1:]])])
def test_typed_formats_keep_every_value(tmp_path, table):
    for name in ("out.jsonl", "out.PARQUET"):
        write_table(table, tmp_path / name)
    lines = (tmp_path / "out.jsonl").read_text("utf-8").splitlines()
    assert [json.loads(line) for line in lines] == table.to_pylist()
    assert parquet.read_table(tmp_path / "out.PARQUET").to_pylist() == table.to_pylist()


def test_a_failed_export_leaves_the_old_file(tmp_path):
    def batches():
        yield from TABLE.to_batches()
        raise InputError("stopped")

    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(InputError, match="stopped"):
        write_table(pa.RecordBatchReader.from_batches(TABLE.schema, batches()), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(("name", "cause"), [("out.txt", "end it in"), ("absent/out.csv", "does not exist")])
def test_an_unusable_path_is_refused(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        write_table(TABLE, tmp_path / name)
