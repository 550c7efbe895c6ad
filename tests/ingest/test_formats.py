import csv
import gzip
import io
import random
import zipfile
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet

from tests.ingest.tables import as_csv, as_json, as_json_lines, as_parquet, as_workbook, pairs, skips
from whyrec.errors import InputError, TooLarge
from whyrec.ingest import limits
from whyrec.ingest.formats import text
from whyrec.ingest.options import FileOptions
from whyrec.ingest.reader import read_log

ROWS = [["user", "item"], ["Zoë", "007"], ["Zoë", "thé, vert"], ["u2", "7"]]
PAIRS = [tuple(row) for row in ROWS[1:]]
CSV = as_csv(ROWS, lineterminator="\n")


def zipped(*contents):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, content in enumerate(contents):
            archive.writestr(f"{number}.csv", content)
    return sink.getvalue()


SAVED_AGAIN = {
    **{name: CSV.encode(name) for name in ("utf-8-sig", "utf-16", "utf-32", "cp1252")},
    **{f"line end {end!r}": CSV.replace("\n", end) for end in ("\r\n", "\r", "\r\r\n", "\n\n", "\n \n", ",\n")},
    **{f"separator {mark!r}": as_csv(ROWS, delimiter=mark) for mark in ";\t|"},
    "all quoted": as_csv(ROWS, quoting=csv.QUOTE_ALL),
    "no last line end": CSV.strip(),
    "spaces": 'user , item\nZoë, 007 \nZoë, "thé, vert"\n u2, 7\n',
    "titles": "Customer product report\n,\n# Exported: 2020-05-13\n" + CSV + ",\n,\n",
    "separator hint": "sep=;\n" + as_csv(ROWS, delimiter=";"),
    "other names": CSV.replace("user,item", "CUSTOMER NO.,Product-Code"),
    "header of two lines": CSV.replace("user,item", '"Customer\nID",item'),
    "gzip": gzip.compress(CSV.encode()),
    "zip": zipped(CSV),
    "wrapped JSON": f'{{"count": 3, "data": {as_json(ROWS)}}}',
    "JSON on one line": as_json(ROWS).replace("\n", ""),
    "keys in two cases": as_json_lines(ROWS).replace('"item"', '"Item"', 1),
    "nested JSON": as_json_lines([["user", "product"], *([{"id": user}, {"id": item}] for user, item in PAIRS)]),
    "later sheet": as_workbook([["Notes"]], [["Sales"], [], *([None, *row] for row in ROWS)]),
}


@pytest.mark.parametrize("name", SAVED_AGAIN)
def test_a_file_saved_another_way_reads_the_same(read, name):
    log = read(SAVED_AGAIN[name])
    assert (pairs(log), log.report.skipped) == (PAIRS, 0)


def test_an_accent_far_into_a_file_decides_its_encoding(read):
    log = read(("user,item\n" + "1,tea\n" * 60_000 + "2,café\n").encode("cp1252"))
    assert log.interactions.item.ids.to_pylist() == ["café", "tea"]


@pytest.mark.parametrize(
    ("encoding", "item"), [("utf-8", "ŚÑ"), ("utf-8", "\N{MINUS SIGN}2"), ("cp1252", "Dôtô-Foçgôlâ®")]
)
def test_odd_text_is_not_taken_for_another_encoding(read, encoding, item):
    assert pairs(read(f"user,item\n1,{item}\n".encode(encoding))) == [("1", item)]


@pytest.mark.parametrize("encoding", ["cp866", "utf-16-le"])
def test_text_that_fits_no_usual_encoding_is_refused_until_one_is_named(read, encoding):
    content = "user,item\n1,Пуэр\n".encode(encoding)
    with pytest.raises(InputError, match="--encoding"):
        read(content)
    assert pairs(read(content, encoding=encoding)) == [("1", "Пуэр")]


def test_a_wrong_encoding_is_refused_with_the_line(read):
    with pytest.raises(InputError, match=r"Line 2 .* not UTF-8"):
        read(CSV.encode("cp1252"), encoding="utf-8")


@pytest.mark.parametrize("block_bytes", [1, 30, 2**22])
def test_lines_are_counted_past_blank_and_quoted_ones(read, monkeypatch, block_bytes):
    monkeypatch.setattr(text, "BLOCK_BYTES", block_bytes)
    log = read('Sales\nuser,item,note\n1,a,"two\n\nlines"\n\n,b,\n2,c\n3,d,x,y\n,,only a note\n4,e,x,,\n5,f,\n')
    assert pairs(log) == [("1", "a"), ("2", "c"), ("4", "e"), ("5", "f")]
    assert skips(log) == {"more cells than columns": [9], "no user": [7, 10]}


def test_rows_of_every_shape_are_read_as_the_csv_module_reads_them(read, monkeypatch):
    draw = random.Random(0)
    for block_bytes in (20, 200, 5000):
        monkeypatch.setattr(text, "BLOCK_BYTES", block_bytes)
        notes = ["", "x", 'a, "b"', "a\nb", '"\r\n"\n', ","]
        rows = [[f"u{n}", draw.choice(["a", "b,c", ""]), *draw.choices(notes, k=draw.randrange(2))] for n in range(150)]
        content = as_csv([["user", "item", "note"], *rows])
        log = read(content)
        assert pairs(log) == [(user, item) for user, item, *_ in rows if item]
        lines = [content[: content.index(f"{user},")].count("\n") + 1 for user, item, *_ in rows if not item]
        assert skips(log) == {"no item": lines[:5]}


def test_two_stray_quotes_do_not_pair_up(read):
    log = read('user,item,note\n1,a,"open\n2,b,\n3,c,"open\n4,d,\n5,e,\n')
    assert ([user for user, _ in pairs(log)], skips(log)) == (["2", "4", "5"], {"an unclosed quote": [2, 4]})


@pytest.mark.parametrize("last_note", ["", '"fine, quoted"', '12" wide'])
def test_a_stray_quote_swallows_no_other_row(read, last_note):
    log = read(f'user,item,note\n1,a,\n2,b,"open\n3,c,\n4,d,{last_note}\n')
    assert pairs(log) == [("1", "a"), ("3", "c"), ("4", "d")]
    assert skips(log) == {"an unclosed quote": [3]}


def test_a_file_cut_off_within_quotes_loses_its_last_row(read):
    assert skips(read('user,item\n1,a\n2,b\n3,"green t')) == {"an unclosed quote": [4]}


def test_json_numbers_keep_their_digits(read):
    items = ["1234567890123456789", "123456789012345678901234", "7.0", '"7.0"', '"007"', '"null"']
    log = read("".join(f'{{"user": 1, "item": {item}}}\n' for item in items))
    assert [item for _, item in pairs(log)] == [*items[:2], "7", "7.0", "007", "null"]


def test_a_broken_json_line_is_reported(read):
    log = read('{"user": 1, "item": "a"}\n\n{"user": 2, "ite\n{"user": 3, "item": "c"}\n')
    assert (pairs(log), skips(log)) == ([("1", "a"), ("3", "c")], {"invalid JSON": [3]})


def test_a_json_key_may_first_appear_late(read):
    log = read('{"session": 1, "item": "a"}\n' * 5000 + '{"session": 2, "item": "a", "user": "u"}\n')
    assert log.interactions.user.decode()[-2:].to_pylist() == [None, "u"]


def test_a_sheet_can_be_chosen_and_its_rows_are_numbered_as_shown(read):
    book = as_workbook(ROWS, [[], ["user", "item"], [1, 17850], [], [2, None], [3, 2.5]])
    log = read(book, sheet="Sheet 2")
    assert (pairs(log), skips(log)) == ([("1", "17850"), ("3", "2.5")], {"no item": [5]})
    with pytest.raises(InputError, match="Sheet 1, Sheet 2"):
        read(book, sheet="Sales")


def test_a_sheet_of_baskets(read):
    log = read(as_workbook([["tea", 7], ["figs"]]), baskets=True)
    assert ([item for _, item in pairs(log)], log.report.sessions) == (["tea", "7", "figs"], 2)


def test_standard_input_may_be_packed(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(as_parquet(ROWS)))))
    assert pairs(read_log(Path("-"), FileOptions())) == PAIRS


UNUSABLE = [
    (b"", "empty"),
    (b"user,item\n", "no rows"),
    (b"[]", "no rows"),
    (as_workbook([]), "no rows"),
    (gzip.compress(CSV.encode())[:-12], "cut short"),
    (as_parquet(ROWS)[:-20], "cut short"),
    (as_workbook(ROWS)[:-40], "cut short"),
    (as_json(ROWS)[:-9], "not valid JSON"),
    (zipped(CSV, CSV), "2 files"),
    (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a table"),
    ("user,item,item\n1,2,3\n", "Columns 2 and 3"),
    (as_parquet([["user", "item"], [1, b"\xff"]]), "cannot serve as the item"),
]


@pytest.mark.parametrize(("content", "cause"), UNUSABLE, ids=[cause for _, cause in UNUSABLE])
def test_an_unusable_file_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(InputError, match="Cannot read"):
            read_log(path, FileOptions())


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zipped])
def test_the_size_limit_holds_for_the_unpacked_file(read, monkeypatch, pack):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    assert len(read(pack(b"user,item\n" + b"1,a\n" * 247)).interactions) == 247
    with pytest.raises(TooLarge, match="the limit"):
        read(pack(b"user,item\n" + b"1,a\n" * 248))


def test_a_file_that_unpacks_out_of_all_proportion_is_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "FREELY_PACKED_BYTES", 2**20)
    with pytest.raises(TooLarge, match="250 times its size"):
        read(gzip.compress(b"1,a\n" * 2**20))


def test_an_endless_line_is_refused(read):
    with pytest.raises(TooLarge, match="16 MiB"):
        read(b"user,item\n1," + b"a" * 21 * 2**20)


def test_a_sheet_with_a_cell_in_its_far_corner_is_refused(read):
    with pytest.raises(TooLarge, match="cells"):
        read(as_workbook([*ROWS, *[[]] * 10_000, {"XFD": 1}]))


@pytest.mark.parametrize(
    ("rows", "item", "writing"),
    [
        (200_000, "a", {}),
        (500, "a" * 10_000, {}),
        (500, ["a" * 10_000], {}),
        (500, "a" * 10_000, {"use_dictionary": False, "column_encoding": {"item": "DELTA_BYTE_ARRAY"}}),
    ],
    ids=["rows", "dictionary", "list", "differences"],
)
def test_parquet_that_decodes_out_of_all_proportion_is_refused(read, monkeypatch, rows, item, writing):
    monkeypatch.setattr(limits, "FREELY_PACKED_BYTES", 2**20)
    parquet.write_table(pa.table({"user": [1] * rows, "item": [item] * rows}), sink := io.BytesIO(), **writing)
    with pytest.raises(TooLarge, match="250 times its size"):
        read(sink.getvalue())


def test_running_out_of_memory_is_not_called_damage(read, monkeypatch):
    def exhausted(*_):
        raise pa.ArrowMemoryError("malloc failed")

    monkeypatch.setattr(parquet.ParquetFile, "iter_batches", exhausted)
    with pytest.raises(TooLarge, match="not enough memory"):
        read(as_parquet(ROWS))


def test_no_copy_has_a_name_that_a_killed_import_would_leave(file, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    seen = []
    read_log(file(gzip.compress(CSV.encode("utf-16"))), FileOptions(), lambda *_: seen.append([*scratch.rglob("*")]))
    assert seen == [[]]
