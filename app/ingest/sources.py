"""A path or standard input, unpacked and opened as tables. The content tells the format, never the name."""

import gzip
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO
from zipfile import BadZipFile, ZipFile

from whyrec.errors import InputError, TooLarge
from whyrec.ingest import limits
from whyrec.ingest.formats.delimited import delimited_tables
from whyrec.ingest.formats.json import JsonTable, is_json
from whyrec.ingest.formats.parquet import ParquetTable
from whyrec.ingest.formats.text import Text
from whyrec.ingest.formats.workbook import sheets
from whyrec.ingest.options import FileOptions
from whyrec.ingest.table import Table

_GZIP, _ZIP, _PARQUET, _OLD_EXCEL = b"\x1f\x8b", b"PK\x03\x04", b"PAR1\x15", b"\xd0\xcf\x11\xe0"


@contextmanager
def open_tables(path: Path, options: FileOptions) -> Iterator[Iterator[Table]]:
    """The ways to read a file as a table, the likeliest first: one for each sheet, or for each separator."""
    with TemporaryDirectory(prefix="whyrec-") as scratch:
        yield _tables(_unpacked(_on_disk(path, Path(scratch)), Path(scratch)), options, Path(scratch))


def _tables(path: Path, options: FileOptions, scratch: Path) -> Iterator[Table]:
    if _starts_with(path, _ZIP, _OLD_EXCEL):
        yield from sheets(path, options.sheet)
    elif _starts_with(path, _PARQUET):
        yield ParquetTable(path)
    elif is_json(text := Text(path, options.encoding, scratch)):
        yield JsonTable(text)
    else:
        yield from delimited_tables(text, options)


def _starts_with(path: Path, *marks: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(8).startswith(marks)


def _on_disk(path: Path, scratch: Path) -> Path:
    """Formats are read in several passes, which a pipe does not allow."""
    if str(path) == "-":
        return _copy(sys.stdin.buffer, scratch / "piped", limits.MAX_FILE_BYTES)
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {str(error.strerror).lower()}.") from None
    with file:
        if not path.is_file():
            return _copy(file, scratch / "piped", limits.MAX_FILE_BYTES)
    if path.stat().st_size > limits.MAX_FILE_BYTES:
        raise _too_large(limits.MAX_FILE_BYTES)
    return path


def _unpacked(path: Path, scratch: Path) -> Path:
    limit = min(limits.MAX_FILE_BYTES, max(limits.FREELY_PACKED_BYTES, limits.MAX_PACKING * path.stat().st_size))
    try:
        if _starts_with(path, _GZIP):
            with gzip.open(path) as packed:
                return _copy(packed, scratch / "unpacked", limit)
        if not _starts_with(path, _ZIP):
            return path
        with ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > limit:
                raise _too_large(limit)
            names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
            if "[Content_Types].xml" in names or "mimetype" in names:
                return path  # a workbook
            if len(names) != 1:
                raise InputError(f"The archive holds {len(names)} files. Unpack it, and name one of them.")
            with archive.open(names[0]) as member:
                return _copy(member, scratch / "unpacked", limit)
    except (gzip.BadGzipFile, BadZipFile, EOFError, zlib.error, RuntimeError) as error:
        raise InputError(f"The file cannot be unpacked; it may be damaged or cut short: {error}.") from None


def _copy(source: IO[bytes] | BufferedIOBase, target: Path, limit: int) -> Path:
    with target.open("wb") as file:
        while block := source.read(2**20):
            if file.tell() + len(block) > limit:
                raise _too_large(limit)
            file.write(block)
    return target


def _too_large(limit: int) -> TooLarge:
    if limit < limits.MAX_FILE_BYTES:
        return TooLarge(f"The file unpacks to over {limits.MAX_PACKING} times its size, the limit. Unpack it first.")
    return TooLarge(f"The file holds over {limit / 2**30:g} GiB, the limit. Split it, and add the parts with --append.")
