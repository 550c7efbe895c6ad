"""Invented rows in the shapes of public exports. expected.json holds each file's options and right reading."""

import json
from pathlib import Path

import pytest

from tests.ingest.tables import options_in
from whyrec.ingest.options import FileOptions
from whyrec.ingest.reader import read_log

FILES = Path(__file__).with_name("files")
EXPECTED = json.loads((FILES / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_file_reads_as_expected(name):
    expected = EXPECTED[name]
    report = read_log(FILES / name, FileOptions(**options_in(expected["options"]))).report
    figures = {key: value for key, value in expected.items() if key not in ("note", "options")}
    assert {key: getattr(report, key) for key in figures} == figures
    assert not any(skip.bad for skip in report.skipped_rows)
