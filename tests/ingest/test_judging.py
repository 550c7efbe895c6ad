"""Files whose names mislead. All hold the same orders, and advice is tested by following it."""

import json
import random
from datetime import datetime

import pandas as pd
import pytest

from tests.ingest.tables import as_csv, as_json_lines, as_parquet, baskets, options_in, pairs, times
from whyrec.errors import InputError
from whyrec.ingest.options import FileOptions, reworded
from whyrec.ingest.reader import read_log

GOODS = ["brie", "figs", "green tea", "kale", "oats", "rye"]
DRAW = random.Random(0)
ORDERS = [DRAW.sample(GOODS, DRAW.randint(1, 4)) for _ in range(60)]
LINES = [(order + 100, line, item) for order, items in enumerate(ORDERS) for line, item in enumerate(items, 1)]


def contents(log):
    return [sorted(basket) for basket in baskets(log)]


def long(header, row):
    return [header.split(","), *(row(at, *line) for at, line in enumerate(LINES))]


def wide(header, row):
    return as_csv([*[header.split(",")] * bool(header), *(row(at + 100, items) for at, items in enumerate(ORDERS))])


def padded(items, word=""):
    return [*items, *[word] * (4 - len(items))]


def matrix(yes, no, key=None):
    names = ",".join([key] * (key is not None) + GOODS)
    return wide(names, lambda at, items: [at] * (key is not None) + [yes if g in items else no for g in GOODS])


LOGS = {
    "line number": as_csv(long("order,item_no,product_name", lambda at, o, n, i: [o, n, i])),
    "line number as floats": as_csv(long("order,Item #,item name", lambda at, o, n, i: [o, float(n), i])),
    "line number in tens": as_parquet(long("order,item_id,product_id", lambda at, o, n, i: [o, 10 * n, i])),
    "row key": as_json_lines(long("order_id,item_id,sku", lambda at, o, n, i: [o, at, i])),
    "row key as session": as_csv(long("order_id,invoice,sku", lambda at, o, n, i: [at, o, i])),
    "one value": as_csv(long("order,item,product", lambda at, o, n, i: [o, "goods", i])),
    "few SKUs": as_csv(long("order,sku,item name", lambda at, o, n, i: [o, "K" * (i == "rye"), i])),
    "some SKUs": as_csv(long("order,sku,item name", lambda at, o, n, i: [o, i * (at % 4 > 0), i])),
    "first lines": as_csv(long("order,customer,sku", lambda at, o, n, i: [o, "ann", i] if n == 1 else ["", "", i])),
    "nested name": as_json_lines(long("order,item,items", lambda at, o, n, i: [o, i, [{"id": "shown"}]])),
    "braces": wide("items,transactionID", lambda at, items: ["{" + ",".join(items) + "}", at]),
    "commas": wide("order,product", lambda at, items: [at, ", ".join(items)]),
    "bars": wide("order,sku", lambda at, items: [at, "|".join(items)]),
    "slashes": wide("order,item", lambda at, items: [at, " / ".join(items)]),
    "ampersands": wide("order,item", lambda at, items: [at, " & ".join(items)]),
    "angle brackets": wide("order,item", lambda at, items: [at, f"<{','.join(items)}>"]),
    "counted": wide("order,item", lambda at, items: [at, "; ".join(f"2 x {item}" for item in items)]),
    "Python": wide("order,product", lambda at, items: [at, items]),
    "set": wide("order,product", lambda at, items: [at, frozenset(items)]),
    "tuple": wide("order,product", lambda at, items: [at, tuple(items)]),
    "Postgres": wide(
        "order,sku", lambda at, items: [at, "{" + ",".join(items).replace("green tea", '"green tea"') + "}"]
    ),
    "records": wide("id,line_items", lambda at, items: [at, json.dumps([{"sku": i, "qty": 1} for i in items])]),
    "numbered columns": wide("order,SKU 1,SKU 2,SKU 3,SKU 4", lambda at, items: [at, *padded(items)]),
    "numbered records": wide(
        "order_id,line_item_1,line_item_2,line_item_3,line_item_4",
        lambda at, items: [at, *padded([f"name:x|sku:{item}|quantity:1" for item in items])],
    ),
}
BASKETS = {
    **{f"marks {yes}": matrix(yes, no) for yes, no in [("t", "?"), ("x", ""), (3, 0), ("bought", "no"), (2.0, "NaN")]},
    "title and an empty line": "March report,,\r\n,,\r\n" + wide("", lambda at, items: items),
    "columns numbered from 1": wide("1,2,3,4", lambda at, items: padded(items)),
    "wordy title": "Baskets sold in March\n" + wide("", lambda at, items: items),
    "pivot": matrix(2, "", "InvoiceNo") + "Grand Total,9,9,9,9,9,9\n",
    "pivot with a title": "Sum of Qty,Column Labels,,,,,\n" + matrix(1, "", "Row Labels"),
    "pivot with an odd key": matrix(1, 0, "Beleg"),
    "R matrix": ",".join(GOODS) + "\n" + matrix("TRUE", "FALSE", "").partition("\n")[2],
    "R lists": wide(",V1,V2,V3,V4", lambda at, items: [at, *padded(items, "NA")]),
    "data frame": wide(",0,1,2,3", lambda at, items: [at, *padded(items)]),
    "titled data frame": "Sales report\n" + wide("0,1,2,3,", lambda at, items: [*padded(items), ""]),
    "remarks": "```csv\n# Source: till\n" + matrix("Y", "N") + "```\n",
    "padding": wide("", lambda at, items: padded(items, "None")),
    "row numbers": wide("", lambda at, items: [at, *items]),
    "serial ids": wide("", lambda at, items: [f"T{at}", *items]),
    "dates": wide("", lambda at, items: ["1/2/2020", *items]),
    "counts": wide("Item(s),Item 1,Item 2,Item 3,Item 4", lambda at, items: [len(items), *padded(items)]),
    "overflowing": wide("Transaction,Items", lambda at, items: [at, *items]),
    "quoted": wide("", lambda at, items: [",".join(items)]),
    "bare lists": "".join(f"{items}\n" for items in ORDERS),
    "after a tab": "".join(f"{at}\t{','.join(items)}\n" for at, items in enumerate(ORDERS)),
}


@pytest.mark.parametrize("name", LOGS)
def test_a_log_is_read_by_its_values(read, name):
    log = read(LOGS[name])
    assert (contents(log), log.report.skipped) == ([*map(sorted, ORDERS)], 0)


@pytest.mark.parametrize("name", BASKETS)
def test_baskets_are_refused_with_advice_that_reads_them(read, name):
    with pytest.raises(InputError, match=r"[Aa]dd --baskets"):
        read(BASKETS[name])
    log = read(BASKETS[name], baskets=True)
    assert (contents(log), log.report.skipped) == ([*map(sorted, ORDERS)], 0)


def test_a_data_frame_of_truth_values_is_a_matrix():
    frame = pd.DataFrame([{good: good in items for good in GOODS} for items in ORDERS])
    assert contents(read_log(frame, FileOptions(baskets=True))) == [*map(sorted, ORDERS)]


def test_a_matrix_may_have_numbers_for_names(read):
    assert baskets(read("order,71,72,73\n1,2,0,1\n2,0,1,0\n", baskets=True)) == [["71", "73"], ["72"]]


@pytest.mark.parametrize("text", ["1,0,1\n0,0,1\n1,1,0\n", "rye,figs,brie\nlo,hi,hi\nlo,lo,hi\n"])
def test_marks_that_are_not_clear_are_refused(read, text):
    with pytest.raises(InputError, match="mark"):
        read(text, baskets=True)


@pytest.mark.parametrize("value", [lambda at, line: line, lambda at, line: at], ids=["line number", "row key"])
def test_without_a_fit_column_the_refusal_names_candidates(read, value):
    text = as_csv(long("order,item_id,thing", lambda at, o, n, i: [o, value(at, n), i]))
    with pytest.raises(InputError, match=r"--item-column. These could: 'thing'"):
        read(text)
    assert baskets(read(text, item_column="thing")) == ORDERS


def test_a_log_that_was_called_baskets_is_refused(read):
    text = as_csv([order, item] for order, _, item in LINES)
    with pytest.raises(InputError, match="Leave out --baskets") as refusal:
        read(text, baskets=True)
    assert baskets(read(text, **options_in(str(refusal.value).partition("add")[2]))) == ORDERS


def test_commas_in_titles_make_no_list(read):
    text = as_csv(long("order,product", lambda at, o, n, i: [o, f"{i}, large"]))
    assert baskets(read(text)) == [[f"{item}, large" for item in items] for items in ORDERS]


def test_cells_that_may_be_lists_are_refused_with_both_choices(read):
    text = 'order,product\n1,"a,b"\n2,"c,d,e"\n3,"f,g"\n4,h\n'
    with pytest.raises(InputError) as refusal:
        read(text)
    assert [read(text, **options_in(each)).report.items for each in str(refusal.value).split("If")[1:]] == [8, 4]


@pytest.mark.parametrize("guest", ["0", "-1", "NA", "Guest", "guest@shop.example", "99999"])
def test_a_guest_id_is_no_user(read, guest):
    text = as_csv(long("order,customer,sku", lambda at, o, n, i: [o, guest if o % 2 else o - 99, i]))
    log = read(text)
    assert (log.report.users, baskets(log)) == (30, ORDERS)
    assert read(text, **options_in(log.report.notes[0])).report.users == 31


def test_an_ordinary_zero_and_a_regular_customer_stay(read):
    assert read(as_csv(long("order,customer,sku", lambda at, o, n, i: [o, o % 7, i]))).report.users == 7
    text = as_csv(
        [["order", "customer", "sku"], *([o, "c7" if o < 60 else f"c{o}", i] for o in range(90) for i in "ab")]
    )
    assert read(text).report.users == 31 and "--guest" in read(text).report.notes[0]
    assert read(text, guest=["c7"]).report.users == 30


@pytest.mark.parametrize("word", ["NONE", "N/A", "undefined"])
def test_a_placeholder_is_no_item(read, word):
    log = read(f"order,item\n1,tea\n1,{word}\n2,{word}\n2,None\n")
    assert pairs(log) == [("1", "tea"), ("2", "None")] and "placeholder" in log.report.notes[0]


@pytest.mark.parametrize(
    "time",
    [
        "2021-08-13 10:00:00 +0800 CST",
        "2021-08-13 05:00:00 +0300 +03",
        "2021-08-13 04:00:00.000 +0200 CEST m=+0.001",
        "2021-08-13T04:00:00+02:00 Europe/Berlin",
        "Fri Aug 13 04:00:00 +0200 2021",
        "2021081302",
    ],
)
def test_more_ways_to_write_a_time(read, time):
    assert times(read(f"user,item,time\n1,a,{time}\n")) == [datetime(2021, 8, 13, 2)]


@pytest.mark.parametrize("columns", ["timeframe,eventdate", "add_to_cart_order,note", "seq,date"])
def test_an_offset_orders_a_session(read, columns):
    log = read(f"session,item,{columns}\n1,c,30,2021-03-01\n1,a,1,2021-03-01\n1,b,2,2021-03-01\n").interactions
    rows = range(3) if log.time is None else log.time.argsort()
    assert log.order != "none" and [log.item.decode()[int(row)].as_py() for row in rows] == ["a", "b", "c"]


def test_a_page_can_name_its_fields_in_a_message():
    message = "--item-column: there is no column '--sheet'. Add --event-column or --event."
    assert reworded(message, str.upper) == "ITEM_COLUMN: there is no column '--sheet'. Add EVENT_COLUMN or EVENT."


def test_a_report_has_the_names_and_only_on_request_some_rows(file):
    path = file(as_parquet([["user", "item", "note"], ["ann", 7, None]]))
    plain, sampled = (read_log(path, FileOptions(), sample=sample).report for sample in (False, True))
    assert (sampled.column_names, sampled.sample) == (["user", "item", "note"], [["ann", "7", ""]])
    assert "ann" not in plain.model_dump_json()


@pytest.mark.parametrize(
    ("first", "options", "second"),
    [
        ("user,item,event\n1,x,buy\n", {"event": ["buy"]}, "user,item,event\n2,a,buy\n2,b,view\n"),
        ("user,item,event\n1,x,buy\n", {"event": ["buy"]}, "user,item\n2,a\n"),
        ("user,item,ref\n1,x,y\n", {"item_column": "ref"}, "user,item,ref\n2,b,a\n"),
        ("user,item,ref\n1,x,y\n", {"item_column": "ref"}, "user,sku\n2,a\n"),
        ("x,1\n", {"item_column": "1", "user_column": "2"}, "a,2\n"),
        ("x,1\n", {"item_column": "1", "user_column": "2"}, "user,item\n2,a\n"),
        (LOGS["few SKUs"], {}, "order,sku,item name\n2,K,a\n"),
        ("user,item,date\n1,x,25/10/2020\n", {}, "user,item,date\n2,a,01/11/2020\n"),
    ],
    ids=range(8),
)
def test_a_stored_reading_applies_to_the_next_file(read, file, first, options, second):
    reading = FileOptions.model_validate_json(read(first, **options).report.reading.model_dump_json())
    assert pairs(read_log(file(second), FileOptions(), remembered=reading)) == [("2", "a")]


@pytest.mark.parametrize(
    "text",
    [
        "user,item,event\n1,a,cart\n1,b,cart\n1,b,remove_from_cart\n1,c,impression\n",
        "user,item,qty\n1,a,6\n1,b,2\n1,a,-1\n1,b,-2\n",
        "order,sku,Financial Status\n1,a,partially_refunded\n2,b,refunded\n2,c,\n",
        "order,sku,Cancelled at\n1,a,\n2,b,2024-01-02\n2,c,\n",
        "order,sku,event\n1,a,purchase\n2,b,purchase\n2,,refund\n",
    ],
)
def test_what_was_taken_back_does_not_count(read, text):
    log = read(text)
    assert pairs(log) == [("1", "a")] and len(log.ledger) > 1


def test_a_first_basket_of_one_rare_item_is_no_title(read):
    log = read("sour rye bread\n" + wide("", lambda at, items: items), baskets=True)
    assert contents(log) == [["sour rye bread"], *map(sorted, ORDERS)]


def test_a_non_breaking_space_makes_no_second_id_and_changes_no_other(read):
    log = read("order,item\n1,green tea\n2,green\xa0tea\n2,rye\xa0bread\n")
    assert contents(log) == [["green tea"], ["green tea", "rye\xa0bread"]]
    assert "non-breaking space" in log.report.notes[0]


def test_a_busy_word_among_numbered_customers_stands_for_guests(read):
    log = read(as_csv(long("order,customer,item", lambda at, o, n, i: [o, "Laufkunde" if o % 2 else o, i])))
    assert (log.report.users, log.report.sessions) == (30, 60)
