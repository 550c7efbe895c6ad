from datetime import date, datetime, time, timedelta, timezone

import pytest

from tests.ingest.tables import as_csv, as_json_lines, as_parquet, as_workbook, skips, times
from whyrec.errors import InputError

MOMENT = datetime(2020, 10, 25, 14, 5, 9)
SPELLINGS = """
    1603634709 | 1603634709000 | 1603634709000000 | 1603634709000000000 | 1603634709.0 | 1.603634709E+09
    2020-10-25 14:05:09 | 2020-10-25T14:05:09Z | 2020-10-25T16:05:09+02:00 | 2020-10-25 08:35:09-0530
    2020-10-25T14:05:09.0000000Z | 2020-10-25 14:05:09 UTC | 2020-10-25 15:05:09 CET | 2020-10-25 15:05:09 +01
    2020/10/25 14:05:09 | 25/10/2020 14:05:09 | 10/25/2020 2:05:09 PM | 25.10.2020, 14:05:09 | 25-Oct-20 14:05:09
    October 25th, 2020 at 2:05:09 p.m. | Sun, 25 Oct 2020 14:05:09 GMT | Sun Oct 25 14:05:09 +0000 2020
    25/Oct/2020:15:05:09 +0100 | 25. Oktober 2020 14:05:09 | 2020年10月25日 14:05:09 | 20201025140509
    25.10.2020 14.05.09 | 25-OCT-20 02.05.09.000000 PM
    20201025T140509Z | 44129.586909722 | Sun Oct 25 2020 15:05:09 GMT+0100 (Central European Standard Time)
"""


def column(*cells, write=as_csv):
    return write([["user", "item", "time"], *([1, "a", cell] for cell in cells)])


@pytest.mark.parametrize(
    "spelling", [text.strip() for line in SPELLINGS.strip().splitlines() for text in line.split("|")]
)
def test_spellings_of_one_moment(read, spelling):
    assert times(read(column(spelling))) == [MOMENT]
    assert times(read(column(spelling, "never", "2020-10-25 14:05:09"))) == [MOMENT] * 2


@pytest.mark.parametrize(
    "spelling", ["2020-02-05", "20200205", "43866", "5 févr. 2020", "05.02.2020", "2/5/20 12:00 AM"]
)
def test_spellings_of_one_day(read, spelling):
    assert times(read(column(spelling), date_order="mdy" if "/" in spelling else None)) == [datetime(2020, 2, 5)]


@pytest.mark.parametrize("spelling", ["202010251405", "25/10/2020 14h05", "25.10.2020 14.05"])
def test_spellings_of_one_minute(read, spelling):
    assert times(read(column(spelling))) == [datetime(2020, 10, 25, 14, 5)]


def test_a_date_that_nothing_settles_is_refused_with_the_option(read):
    text = column("05-10-2020", "06-10-2020")
    with pytest.raises(InputError, match=r"05-10-2020.*--date-order dmy.*--date-order mdy"):
        read(text)
    assert times(read(text, date_order="dmy"))[0] == datetime(2020, 10, 5)
    assert times(read(text, date_order="mdy"))[0] == datetime(2020, 5, 10)


def test_one_date_far_down_settles_the_column(read, monkeypatch):
    monkeypatch.setattr("whyrec.ingest.formats.text.BLOCK_BYTES", 100)
    log = read(column(*["05/10/2020"] * 300, "05/13/2020"))
    assert times(log)[0] == datetime(2020, 5, 10)
    assert log.report.notes == ["Dates such as 05/10/2020 were read month first."]


@pytest.mark.parametrize("cells", [("13/05/2020", "05/14/2020"), ("20-10-25", "20-10-26")])
def test_a_column_that_reads_two_ways_is_refused(read, cells):
    with pytest.raises(InputError, match="--date-order"):
        read(column(*cells))


def test_short_years_come_last_when_the_days_would_span_decades(read):
    assert times(read(column("02/10/20", "25/10/20"))) == [datetime(2020, 10, 2), datetime(2020, 10, 25)]


@pytest.mark.parametrize(
    "cell",
    ["2021-02-29", "2020-10-25 25:00", "2020-13-01", "0001-01-01", "12:30", "1e30", "inf", "2020-10-25 14:05 XYZ"],
)
def test_an_impossible_time_is_reported(read, cell):
    assert skips(read(column("2020-02-29", "2020-02-29", "2020-02-29", cell, ""))) == {
        "no time": [6],
        "an unreadable time": [5],
    }


def test_small_numbers_give_an_order(read):
    assert read(column(2, 1, 30000)).interactions.time.tolist() == [2_000_000, 1_000_000, 30_000_000_000]


def test_an_empty_column_of_times_is_not_used(read):
    log = read(column("", ""))
    assert (log.interactions.time, log.report.order, log.report.skipped) == (None, "file", 0)


def test_typed_times_are_taken_to_utc(read):
    zoned = MOMENT.replace(hour=16, tzinfo=timezone(timedelta(hours=2)))
    assert times(read(column(zoned, write=as_parquet))) == [MOMENT]
    assert times(read(column(date(2020, 2, 5), write=as_parquet))) == [datetime(2020, 2, 5)]


@pytest.mark.parametrize("write", [as_csv, as_workbook, as_parquet, as_json_lines])
def test_a_date_and_a_time_of_day_are_joined(read, write):
    cells = [date(2020, 10, 25), time(14, 5, 9)]
    row = [1, "a", *(map(str, cells) if write is as_json_lines else cells)]
    assert times(read(write([["Transaction", "Item", "Date", "Time"], row]))) == [MOMENT]
