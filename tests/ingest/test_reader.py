import random

import pytest

from tests.ingest.tables import as_csv, as_json_lines, as_parquet, baskets, pairs, skips
from whyrec.errors import Cancelled, InputError, TooLarge
from whyrec.ingest import session_ids
from whyrec.ingest.options import FileOptions
from whyrec.ingest.reader import read_histories, read_log
from whyrec.items import ItemDetails

EVENTS = "session,item,event\n1,a,view\n1,b,Purchase\n1,c,remove_from_cart\n1,d,view\n1,e,\n"


def items(log):
    return [item for _, item in pairs(log)]


def test_one_bad_row_in_a_hundred_is_reported_with_its_line(read):
    rows = [[user, "a", "soon" if user == 40 else 1_700_000_000] for user in range(100)]
    report = read(as_csv([["user", "item", "time"], *rows])).report
    assert (report.interactions, report.skipped) == (99, 1)
    assert "Left out 1 row with an unreadable time (line 42)." in report.lines()


def test_a_file_of_mostly_bad_rows_is_refused(read):
    with pytest.raises(
        InputError, match=r"Most of .* 2 rows with an unreadable rating \(lines 2, 3\).*--rating-column"
    ):
        read("user,item,score\n1,a,high\n1,b,low\n1,c,3\n")
    assert len(read("user,item,score\n1,a,high\n1,b,low\n", rating_column="none").interactions) == 2


@pytest.mark.parametrize(
    ("write", "null", "first_line"),
    [
        (as_csv, None, 2),
        (as_csv, "nan", 2),
        (as_csv, "NULL", 2),
        (as_json_lines, None, 1),
        (as_parquet, None, 1),
        (as_parquet, " ", 1),
    ],
)
def test_a_row_needs_an_item_and_a_session_but_no_user(read, write, null, first_line):
    log = read(
        write([["session", "user", "item"], ["1", "u", null], [null, "u", "a"], ["2", null, "b"], ["3", "u", "NA"]])
    )
    assert pairs(log) == [("2", "b"), ("3", "NA")]
    assert log.interactions.user.decode().to_pylist() == [None, "u"]
    assert skips(log) == {"no item": [first_line], "no session": [first_line + 1]}


def test_ids_saved_as_floats_are_whole_numbers(read):
    log = read(as_parquet([["user", "item"], [17850.0, 1e15], [float("nan"), 2.0], [1.0, 2.5]]))
    assert pairs(log) == [("17850", "1000000000000000"), ("1", "2.5")]


def test_a_point_is_kept_unless_the_whole_column_has_it(read):
    log = read("user,item\n1.0,2.0\n2.0,2.1\n")
    assert pairs(log) == [("1", "2.0"), ("2", "2.1")]
    assert log.report.notes == ["The ids in user end in .0, which was dropped."]


def test_unusable_ids_are_reported(read):
    ids = ["é" * 513, "1.23457E+12", "a\0b", "é" * 512, "1E5", "kg/s"]
    log = read(as_csv([["user", "item"], *(["u", item] for item in ids)]))
    assert items(log) == ids[3:]
    assert sorted(skips(log).values()) == [[2], [3], [4]]


def test_a_repeated_header_is_no_interaction(read):
    assert skips(read("user,item\n1,a\nuser,item\n2,item\n")) == {"the header repeated": [3]}


def test_removals_do_not_count_by_default(read):
    log = read(EVENTS)
    assert items(log) == ["a", "b", "d", "e"]
    assert log.report.events == {"view": 2, "Purchase": 1, "remove_from_cart": 1}


def test_event_types_can_be_chosen(read):
    assert items(read(EVENTS, event=["purchase"])) == ["b"]
    assert items(read(EVENTS, event=["purchase", "remove_from_cart"])) == ["b", "c"]
    with pytest.raises(InputError, match="Did you mean view"):
        read(EVENTS, event=["veiw"])


def test_min_rating_is_inclusive(read):
    text = "user;item;rating\n1;a;3,7\n1;b;3,6\n1;c;5 stars\n1;d;n/a\n"
    assert items(read(text, min_rating=3.7)) == ["a", "c", "d"]
    with pytest.raises(InputError, match="No row is left after leaving out 1 row with a rating below 6"):
        read("user,item,rating\n1,a,5\n", min_rating=6)


def test_returns_are_known_however_they_are_written(read):
    quantities = ["-2", "(2)", "2-", "\N{MINUS SIGN}2", "0", "-1.200,5", "1,200", "1 200", "0,5", "3 pcs", ""]
    log = read(as_csv([["order", "item", "qty"], *([1, number, qty] for number, qty in enumerate(quantities))]))
    assert items(log) == ["6", "7", "8", "9", "10"]
    assert [(skip.rows, skip.bad) for skip in log.report.skipped_rows] == [(6, False)]


@pytest.mark.parametrize("options", [{"event": ["view"]}, {"min_rating": 3}, {"session_gap": "30m"}, {"order": "time"}])
def test_an_option_without_its_column_is_refused(read, options):
    with pytest.raises(InputError, match="needs a column"):
        read("user,item\n1,a\n", **options)


def test_a_pause_longer_than_the_gap_starts_a_session(read):
    rows = [["u", "c", 3601], ["u", "a", 0], ["v", "d", 10], ["u", "b", 1800]]
    log = read(as_csv([["user", "item", "time"], *rows]), session_gap="30m")
    assert baskets(log) == [["c"], ["a", "b"], ["d"]]
    assert log.interactions.user.decode().to_pylist() == ["u", "u", "v", "u"]


def test_sessions_that_are_numbered_for_each_user_stay_apart(read):
    rows = [[user, visit, item] for user in range(30) for visit in (1, 2) for item in "ab"]
    assert baskets(read(as_csv([["user", "session", "item"], *rows]))) == [["a", "b"]] * 60


def test_an_id_column_goes_before_a_name_which_then_is_the_title(read):
    log = read("Product,Order,Product ID\nGreen\x1b[0m tea,1,p1\n")
    assert (pairs(log), log.items) == ([("1", "p1")], [ItemDetails("p1", "Green  tea")])


def test_columns_can_be_chosen(read):
    text = "order,customer,sku,brand\n1,u,a,acme\n"
    assert pairs(read(text, session_column="none", item_column="Brand")) == [("u", "acme")]
    assert pairs(read(text, item_column="4")) == [("1", "acme")]
    with pytest.raises(InputError, match="--item-column: there is no column 'maker' among 'order', 'customer'"):
        read(text, item_column="maker")


def test_a_first_row_of_words_is_data_unless_it_is_said_to_be_a_header(read):
    text, columns = "ann,tea\nbob,figs\n", {"user_column": "1", "item_column": "2"}
    assert items(read(text, **columns)) == ["tea", "figs"]
    assert items(read(text, header=True, **columns)) == ["figs"]


@pytest.mark.parametrize(("single", "order"), [(9, "none"), (8, "time")])
def test_nine_in_ten_sessions_at_one_time_are_unordered(read, single, order):
    rows = [[s, item, 100 + step * (s >= single)] for s in range(10) for step, item in enumerate("ab")]
    one_item = [[f"x{s}", "a", time] for s in range(5) for time in (1, 2)]
    text = as_csv([["session", "item", "time"], *rows, *one_item])
    assert read(text).report.order == order
    assert read(text, order="file").report.order == "file"


@pytest.mark.parametrize("rising", [["8", "9", "10"], ["10", "8", "9"]])
@pytest.mark.parametrize(("sessions", "in_order", "order"), [(100, 90, "none"), (100, 89, "file"), (99, 99, "file")])
def test_nine_in_ten_of_a_hundred_sessions_sorted_by_id_are_unordered(read, rising, sessions, in_order, order):
    rows = [[s, (rising if s < in_order else ["9", "8", "10"])[step]] for step in range(3) for s in range(sessions)]
    assert read(as_csv([["session", "item"], *rows])).report.order == order


def test_histories_keep_their_order_even_if_it_is_that_of_the_ids(file):
    path = file(as_csv([["session", "item"], *([s, item] for s in range(200) for item in "abc")]))
    assert read_histories(path, FileOptions()).order == "file"
    assert read_histories(file("a,b\nc\n"), FileOptions(baskets=True)).session.ids.to_pylist() == ["1", "2"]


def test_an_overlong_session_is_refused(read, monkeypatch):
    monkeypatch.setattr(session_ids, "MAX_SESSION_LENGTH", 3)
    assert len(read("user,item\n" + "u,a\n" * 3 + "v,a\n" * 3).interactions) == 6
    with pytest.raises(TooLarge, match="'u' has 4 rows"):
        read("user,item\n" + "u,a\n" * 4)


def test_a_file_of_many_parts_keeps_its_order_and_can_be_cancelled(file, monkeypatch):
    monkeypatch.setattr("whyrec.ingest.formats.text.BLOCK_BYTES", 500)
    draw = random.Random(0)
    rows = [(str(draw.randrange(300)), f"i{draw.randrange(50)}") for _ in range(2000)] + [("ann", "i1")]
    path, shares = file(as_csv([["user", "item"], *rows])), []
    assert pairs(read_log(path, FileOptions(), lambda _, share: shares.append(share))) == rows
    assert len(shares) > 20 and shares == sorted(shares) and shares[-1] == 1

    def cancel(stage, share):
        raise Cancelled

    with pytest.raises(Cancelled):
        read_log(path, FileOptions(), cancel)


def test_a_kind_of_product_is_no_removal(read):
    kinds = ["Paint remover", "Noise-cancelling headphones", "Returnable bottles", "RemoveFromCart", "cancelled"]
    log = read("user,item,type\n" + "".join(f"ann,{number},{kind}\n" for number, kind in enumerate(kinds)))
    assert log.interactions.item.ids.to_pylist() == ["0", "1", "2"]
