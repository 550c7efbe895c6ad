"""Tables written by other libraries than the reader's, and logs as plain values."""

import ast
import csv
import io
import json
import re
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


def options_in(advice):
    """The options that a sentence names, as a user would type them."""
    options = {}
    for flag, quoted, word in re.findall(r"--([a-z-]+)(?: ('[^']*')| (none|[dmy]{3}|[0-9]+)\b)?", advice):
        value = ast.literal_eval(quoted) if quoted else word or True
        options[flag.replace("-", "_")] = [value] if flag in ("guest", "real-id") else value
    return options
