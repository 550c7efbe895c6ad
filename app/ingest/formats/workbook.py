"""The sheets of a workbook, with each cell as text."""

import re
import zlib
from collections.abc import Iterator
from functools import partial, reduce
from os import SEEK_END
from typing import IO
from zipfile import BadZipFile, ZipFile, is_zipfile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyrec.errors import InputError, TooLarge
from whyrec.ingest.limits import MAX_DOCUMENT_BYTES, MAX_SHEET_CELLS, check_unpacked
from whyrec.ingest.table import HEAD_ROWS, Layout, Part, RowBatch, side_by_side
from whyrec.validation import unknown

_DIMENSION = re.compile(rb'<dimension ref="[A-Z0-9]+:([A-Z]{1,3})([0-9]{1,9})"')
_TEXT_CELL = re.compile(rb't="s"[^>]{0,99}><v>([0-9]{1,9})<')
_LONG_TEXT = 500  # bytes


class Sheet:
    typed = False

    def __init__(self, name: str, rows: pa.RecordBatch) -> None:
        self.format = f"sheet {name!r}"
        columns = [column.cast(pa.string()).fill_null("") for column in rows.columns]
        filled = np.any([np.asarray(pc.not_equal(column, "")) for column in columns], axis=0)
        self._lines = np.flatnonzero(filled) + 1
        self._columns = [column.take(self._lines - 1) for column in columns]
        self.head = [list(row) for row in zip(*(cells[:HEAD_ROWS].to_pylist() for cells in self._columns), strict=True)]

    def parts(self, layout: Layout) -> Iterator[tuple[Part, float]]:
        columns, lines = [column[layout.start :] for column in self._columns], self._lines[layout.start :]
        cells = {role: columns[place] for role, place in layout.places.items()}
        if "item" not in cells:
            cells["item"] = side_by_side(columns)
        yield partial(RowBatch, cells, lines), 1.0


def sheets(file: IO[bytes], wanted: str | None, usual: str | None) -> Iterator[Sheet]:
    import fastexcel

    try:
        _check_size(file)
        file.seek(0)
        workbook = fastexcel.read_excel(file.read())
        if wanted is not None and wanted not in workbook.sheet_names:
            raise unknown("sheet", wanted, workbook.sheet_names)
        for name in sorted(workbook.sheet_names, key=lambda name: name != usual) if wanted is None else [wanted]:
            yield Sheet(name, workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string", eager=True))
    except (fastexcel.FastExcelError, BadZipFile, zlib.error, OSError, RuntimeError, EOFError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"The workbook cannot be read; it may be damaged or have a password: {cause}") from None


def _check_size(file: IO[bytes]) -> None:
    """A sheet is loaded as a full grid, so that one cell in its far corner would fill the memory."""
    size, cells = (packed := file.seek(0, SEEK_END)), 0
    if is_zipfile(file):
        with ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.infolist())
            for name in archive.namelist():
                with archive.open(name) as member:
                    if corner := _DIMENSION.search(member.read(4096)):
                        width = reduce(lambda number, letter: 26 * number + letter - 64, corner[1], 0)
                        cells = max(cells, width * int(corner[2]))
            size += _repeated_text(archive, size)
    if size > MAX_DOCUMENT_BYTES or cells > MAX_SHEET_CELLS:
        raise TooLarge(
            f"The workbook unpacks to over {MAX_DOCUMENT_BYTES // 2**30} GiB, or a sheet spans over "
            f"{MAX_SHEET_CELLS:,} cells, the limits. Save the data as CSV."
        )
    check_unpacked(size, packed)


def _repeated_text(archive: ZipFile, size: int) -> int:
    """Each text is stored once, and copied into all cells that refer to it. Only long ones can add up to much."""
    if "xl/sharedStrings.xml" not in archive.namelist() or size > MAX_DOCUMENT_BYTES:
        return 0
    lengths = [len(text) for text in archive.read("xl/sharedStrings.xml").split(b"<si")[1:]]
    if max(lengths, default=0) < _LONG_TEXT:
        return 0
    pages = (archive.read(name) for name in archive.namelist() if name.startswith("xl/worksheets/"))
    return sum(lengths[int(cell)] for page in pages for cell in _TEXT_CELL.findall(page) if int(cell) < len(lengths))
