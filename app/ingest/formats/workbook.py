"""The sheets of a workbook, with each cell as text."""

import re
import zlib
from collections.abc import Iterator
from functools import partial, reduce
from pathlib import Path
from zipfile import BadZipFile, ZipFile, is_zipfile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyrec.errors import InputError, TooLarge
from whyrec.ingest.limits import MAX_DOCUMENT_BYTES, MAX_SHEET_CELLS
from whyrec.ingest.table import HEAD_ROWS, Batch, Layout, Part
from whyrec.validation import unknown

_DIMENSION = re.compile(rb'<dimension ref="[A-Z0-9]+:([A-Z]{1,3})([0-9]{1,9})"')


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
            by_row = np.arange(len(columns) * len(lines)).reshape(len(columns), -1).T.ravel()
            cells["item"] = pa.FixedSizeListArray.from_arrays(pa.concat_arrays(columns).take(by_row), len(columns))
        yield partial(Batch, cells, lines), 1.0


def sheets(path: Path, wanted: str | None) -> Iterator[Sheet]:
    import fastexcel

    try:
        _check_size(path)
        workbook = fastexcel.read_excel(path.read_bytes())
        if wanted is not None and wanted not in workbook.sheet_names:
            raise unknown("sheet", wanted, workbook.sheet_names)
        for name in workbook.sheet_names if wanted is None else [wanted]:
            yield Sheet(name, workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string", eager=True))
    except (fastexcel.FastExcelError, BadZipFile, zlib.error, OSError, RuntimeError, EOFError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"The workbook cannot be read; it may be damaged or have a password: {cause}") from None


def _check_size(path: Path) -> None:
    """A sheet is loaded as a full grid, so that one cell in its far corner would fill the memory."""
    size, cells = path.stat().st_size, 0
    if is_zipfile(path):
        with ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            for name in archive.namelist():
                with archive.open(name) as member:
                    if corner := _DIMENSION.search(member.read(4096)):
                        width = reduce(lambda number, letter: 26 * number + letter - 64, corner[1], 0)
                        cells = max(cells, width * int(corner[2]))
    if size > MAX_DOCUMENT_BYTES or cells > MAX_SHEET_CELLS:
        raise TooLarge(
            f"The workbook unpacks to over {MAX_DOCUMENT_BYTES // 2**30} GiB, or a sheet spans over "
            f"{MAX_SHEET_CELLS:,} cells, the limits. Save the data as CSV."
        )
