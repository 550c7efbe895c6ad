"""Made-up rows in the shapes that shops, analytics and database shells export."""

import json
from datetime import datetime

import pytest

from tests.ingest.tables import as_csv, as_json_lines, as_parquet, as_workbook, baskets, pairs, skips, times
from whyrec.errors import InputError
from whyrec.items import ItemDetails


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_shopify_orders_go_by_their_name(read):
    log = read(
        "Name,Email,Lineitem quantity,Lineitem name,Lineitem sku,Id,Receipt Number\n"
        "#1001,ann@example.com,1,Tea,T1,555,\n#1001,ann@example.com,2,Cup,C1,,\n#1002,ann@example.com,1,Tea,T1,556,\n"
    )
    assert pairs(log) == [("#1001", "T1"), ("#1001", "C1"), ("#1002", "T1")]
    assert log.interactions.user.ids.to_pylist() == ["ann@example.com"]


VIEWS = [["visitorid", "itemid", "transactionid"], [1, "a", None], [1, "b", None], [2, "a", 900]]


@pytest.mark.parametrize("write", [as_csv, as_json_lines, as_parquet, as_workbook])
def test_a_mostly_empty_column_of_sessions_gives_way_to_the_users(read, write):
    log = read(write(VIEWS))
    assert (pairs(log), log.report.skipped) == ([("1", "a"), ("1", "b"), ("2", "a")], 0)
    assert log.report.notes == ["The column transactionid is mostly empty, and was not used."]


def test_a_mostly_empty_column_that_was_asked_for_refuses_the_file(read):
    with pytest.raises(InputError, match="2 rows with no session"):
        read(as_csv(VIEWS), session_column="transactionid")


def test_empty_columns_give_way_to_the_next_usual_names(read):
    log = read("user_id,user_pseudo_id,SKU,Item\n,10.42,,tea\n,10.42,,jam\n")
    assert pairs(log) == [("10.42", "tea"), ("10.42", "jam")]


def test_an_empty_column_with_no_stand_in_is_named_in_the_refusal(read):
    with pytest.raises(InputError, match=r"2 rows with no item.*'SKU'"):
        read("user,SKU\n1,\n2,\n")


@pytest.mark.parametrize(
    ("options", "cause"),
    [({}, "an event type that never has an item"), ({"event": ["view_item"]}, "an event type that was not chosen")],
)
@pytest.mark.parametrize(
    "text",
    [
        "event_name,user,item_id\npage_view,1,\npage_view,1,(not set)\nscroll,1,\nview_item,1,a\n",
        "\n"
        + lines(
            {"event_name": "page_view", "user": 1, "items": []},
            {"event_name": "page_view", "user": 1, "items": [{"item_id": "(not set)"}]},
            {"event_name": "scroll", "user": 1},
            {"event_name": "view_item", "user": 1, "items": [{"item_id": "a"}]},
        ),
    ],
    ids=["csv", "json"],
)
def test_events_that_concern_no_item_are_not_bad_rows(read, text, options, cause):
    log = read(text, **options)
    assert (pairs(log), skips(log)) == ([("1", "a")], {cause: [2, 3, 4]})


def test_an_orders_lines_have_their_own_quantities_and_titles(read):
    first = [{"sku": "a"}, {"sku": "b", "quantity": -1}, {"sku": 7.0, "quantity": 2, "title": "Tea"}]
    log = read(lines({"order": 1, "lines": first}, {"order": 2, "lines": []}, {"order": 3, "lines": [{"sku": "b"}]}))
    assert pairs(log) == [("1", "a"), ("1", "7"), ("3", "b")]
    assert skips(log) == {"no item": [2], "a quantity of zero or less": [1]}
    assert log.items == [ItemDetails("7", "Tea")]


def test_a_products_own_date_is_not_the_time(read):
    assert read(lines({"user": 1, "product": {"id": "a", "date": "1999-01-01"}})).interactions.time is None


def test_a_list_of_times_lies_beside_a_list_of_items(read):
    log = read(as_parquet([["user", "item", "time"], [1, ["a", "b"], [60, 0]], [2, ["c"], [1, 2]], [3, ["d"], [120]]]))
    assert pairs(log) == [("1", "a"), ("1", "b"), ("3", "d")]
    assert times(log) == [datetime(1970, 1, 1, 0, minute) for minute in (1, 0, 2)]
    assert skips(log) == {"lists of different lengths": [2]}


def test_a_data_frames_nan_is_no_item_in_json(read):
    log = read(lines(*({"user": 1, "item": item} for item in ("a", float("nan"), "NaN"))))
    assert (pairs(log), skips(log)) == ([("1", "a"), ("1", "NaN")], {"no item": [2]})


@pytest.mark.parametrize(
    "content",
    [
        "tea,jam,figs\n1,0,1\n0,1,0\n",
        ",tea,jam,figs\n0,True,False,True\n1,False,True,False\n",
        as_workbook([["Order ID", "tea", "jam", "figs"], [1, 1, None, 1], [2, None, 1, None]]),
        "Transaction,Item 1,Item 2\n1,tea,figs\n2,jam,\n",
    ],
    ids=["marks", "data frame", "sheet", "numbered"],
)
def test_a_baskets_marks_and_number_are_not_items(read, content):
    assert baskets(read(content, baskets=True)) == [["tea", "figs"], ["jam"]]


def test_baskets_of_small_numbers_are_not_marks(read):
    assert baskets(read("2 3\n0 1\n", baskets=True)) == [["2", "3"], ["0", "1"]]


def test_items_that_are_titles_get_no_other(read):
    log = read("user,artist name,track name\n1,Nina,Sinnerman\n")
    assert (pairs(log), log.items) == ([("1", "Sinnerman")], [])


def test_an_underlined_header_and_ids_kept_as_formulas(read):
    log = read('user,item\n----,----\n1,="007"\n')
    assert (pairs(log), skips(log)) == ([("1", "007")], {"only dashes": [2]})


def test_page_titles_do_not_stand_in_for_missing_item_ids(read):
    with pytest.raises(InputError, match="2 rows with no item"):
        read("user,item_id,title\n1,,Home\n1,,About\n1,5,Tea\n")


def test_a_count_of_items_is_no_title(read):
    assert read("order,sku,items\n1,a,3\n").items == []


def test_a_key_may_hold_any_sign(read):
    assert times(read(lines({"user": 1, "item": "a", "at[*]": 0}), time_column="at[*]")) == [datetime(1970, 1, 1)]
