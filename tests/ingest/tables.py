"""Tables written by other libraries than the reader's, and logs as plain values."""

import csv
import io
import json
from datetime import datetime, timedelta

import openpyxl
import pyarrow as pa
from pyarrow import parquet


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def records(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def as_json_lines(rows):
    return "".join(json.dumps(record, default=datetime.isoformat) + "\n" for record in records(rows))


def as_json(rows):
    return json.dumps(records(rows), default=datetime.isoformat, ensure_ascii=False, indent=1)


def as_parquet(rows):
    sink = io.BytesIO()
    parquet.write_table(pa.Table.from_pylist(records(rows)), sink, row_group_size=7)
    return sink.getvalue()


def as_workbook(*sheets):
    book, sink = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for number, rows in enumerate(sheets, 1):
        sheet = book.create_sheet(f"Sheet {number}")
        for row in rows:
            sheet.append(row)
    book.save(sink)
    return sink.getvalue()


def pairs(log):
    rows = log.interactions
    return list(zip(rows.session.decode().to_pylist(), rows.item.decode().to_pylist(), strict=True))


def times(log):
    return [datetime(1970, 1, 1) + timedelta(microseconds=time) for time in log.interactions.time.tolist()]


def skips(log):
    return {skip.cause: skip.lines for skip in log.report.skipped_rows}


def baskets(log):
    found = {}
    for session, item in pairs(log):
        found.setdefault(session, []).append(item)
    return list(found.values())
