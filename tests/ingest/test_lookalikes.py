"""Made-up rows in the shapes of well-known public files."""

from datetime import datetime

import pytest

from tests.ingest.tables import baskets, pairs, skips, times
from whyrec.errors import InputError
from whyrec.items import ItemDetails

NUMBERED = {"user_column": "1", "item_column": "2", "rating_column": "3", "time_column": "4"}
RATINGS = [("5", "70", "4.0", "900000000"), ("5", "81", "2.5", "900000060"), ("6", "70", "1", "900000120")]


def ratings(separator, end="\n"):
    return "".join(separator.join(row) + end for row in RATINGS)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("userId,movieId,rating,timestamp\r\n" + ratings(",", "\r\n"), {}),
        ("user_id:token\titem_id:token\trating:float\ttimestamp:float\n" + ratings("\t"), {}),
        ("User-ID;ISBN;Book-Rating;Time (UTC)\n" + ratings(";"), {}),
        (ratings("\t"), NUMBERED),
        (ratings("::"), NUMBERED),
        (ratings("  "), NUMBERED),
        ("who,what,stars given,at\n" + ratings(","), NUMBERED),
    ],
)
def test_rating_files(read, text, options):
    log = read(text, **options)
    assert pairs(log) == [("5", "70"), ("5", "81"), ("6", "70")]
    assert log.interactions.rating.tolist() == [4, 2.5, 1]
    assert log.interactions.time.tolist() == [900000000_000000, 900000060_000000, 900000120_000000]
    assert (log.report.sessions, log.report.items, log.report.order, log.report.skipped) == (2, 2, "time", 0)


def test_clicks_with_fractional_seconds(read):
    log = read("SessionId\tItemId\tTime\n9\t501\t1400000000.94\n9\t502\t1400000000.318\n")
    assert log.interactions.time.tolist() == [1400000000_940000, 1400000000_318000]


def test_invoices_keep_customers_and_titles_and_lose_returns(read):
    log = read(
        "InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID,Country\n"
        '1001,400A,"JUG, BLUE ",6,2015-03-01 08:26:00,2.55,17850.0,France\n'
        "1001,0410,TRAY,3,2015-03-01 08:26:00,3.39,17850.0,France\n"
        "C1002,0410,damaged,-1,2015-03-01 09:00:00,3.39,17850.0,France\n"
        "1003,0410,TRAY,2,2015-03-01 09:30:00,3.39,,Spain\n"
        "1003,77,,0,2015-03-01 09:30:00,0,,Spain\n"
    )
    assert pairs(log) == [("1001", "400A"), ("1001", "0410"), ("1003", "0410")]
    assert log.interactions.user.decode().to_pylist() == ["17850", "17850", None]
    assert log.items == [ItemDetails("0410", "TRAY"), ItemDetails("400A", "JUG, BLUE")]
    assert skips(log) == {"a quantity of zero or less": [4, 6]}
    assert not log.report.ordered
    assert log.report.lines()[-1] == "The ids in CustomerID end in .0, which was dropped."


def test_shop_events_are_grouped_by_session(read):
    log = read(
        "event_time,event_type,product_id,category_id,brand,price,user_id,user_session\n"
        "2022-02-12 20:40:19+01:00,view,31,2100000000000000001,acme,8.24,1500000000000000001,Lq5\n"
        "2022-02-12 19:41:00 UTC,cart,32,2100000000000000001,,9.5,1500000000000000002,bP9\n"
    )
    assert pairs(log) == [("Lq5", "31"), ("bP9", "32")]
    assert log.interactions.user.ids.to_pylist() == ["1500000000000000001", "1500000000000000002"]
    assert times(log) == [datetime(2022, 2, 12, 19, 40, 19), datetime(2022, 2, 12, 19, 41)]
    assert log.report.events == {"cart": 1, "view": 1}


BASKET_FILES = [
    (
        "rye bread,goat cheese ,figs\noat milk\n\nfigs,tea,,\n",
        [["rye bread", "goat cheese", "figs"], ["oat milk"], ["figs", "tea"]],
    ),
    ("0 1 2 \n3 \n1 4 \n", [["0", "1", "2"], ["3"], ["1", "4"]]),
    ("@ITEM=11=tea, green\n11 -1 12 13 -1 -2\n14 -1 -2\n", [["11", "12", "13"], ["14"]]),
    ("Item 1;Item 2\ntea;milk, whole\nfigs;tea\n", [["tea", "milk, whole"], ["figs", "tea"]]),
    ('["tea", 7]\n["figs"]\n', [["tea", "7"], ["figs"]]),
    ('[["tea", "007"], ["figs"]]', [["tea", "007"], ["figs"]]),
]


@pytest.mark.parametrize(("text", "expected"), BASKET_FILES)
def test_basket_files(read, text, expected):
    log = read(text, baskets=True)
    assert baskets(log) == expected
    assert (log.report.order, log.report.skipped) == ("none", 0)


@pytest.mark.parametrize("text", [ratings("\t"), ratings("::"), *(text for text, _ in BASKET_FILES)])
def test_without_its_options_a_file_is_refused_and_they_are_named(read, text):
    with pytest.raises(InputError, match=r"--item-column.*--baskets"):
        read(text)


def test_baskets_of_two_files_stay_apart(read):
    first, second = (set(read(text, baskets=True).interactions.session.ids) for text in ("a,b\nc\n", "a,d\nc\n"))
    assert not first & second


@pytest.mark.parametrize("options", [{}, {"baskets": True}])
@pytest.mark.parametrize(
    "text",
    [
        'order_id,items\n1,"tea, figs"\n2,jam\n',
        "order_id,items\n1,\"['tea', 'figs']\"\n2,['jam']\n",
        '{"order": 1, "items": ["tea", "figs"]}\n{"order": 2, "items": "jam"}\n',
        '{"order": 1, "items": [{"sku": "tea"}, {"sku": "figs"}]}\n{"order": 2, "items": [{"sku": "jam"}]}\n',
    ],
)
def test_a_row_may_list_its_items(read, text, options):
    assert pairs(read(text, **options)) == [("1", "tea"), ("1", "figs"), ("2", "jam")]
