"""A file or a data frame, opened as tables. A file's content tells its format, never its name."""

import gzip
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedIOBase
from os import SEEK_END, PathLike
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, Protocol, TypeAlias
from zipfile import BadZipFile, ZipFile

from whyrec.errors import InputError, TooLarge
from whyrec.ingest import limits
from whyrec.ingest.formats.delimited import delimited_tables
from whyrec.ingest.formats.frame import FrameTable
from whyrec.ingest.formats.json import JsonTable, is_json
from whyrec.ingest.formats.parquet import ParquetTable
from whyrec.ingest.formats.text import Text
from whyrec.ingest.formats.workbook import sheets
from whyrec.ingest.options import FormatOptions
from whyrec.ingest.table import Table

_GZIP, _ZIP, _PARQUET, _OLD_EXCEL = b"\x1f\x8b", b"PK\x03\x04", b"PAR1\x15", b"\xd0\xcf\x11\xe0"


class Frame(Protocol):
    """A pandas, polars or Arrow table."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Source: TypeAlias = str | PathLike[str] | IO[bytes] | Frame  # the path `-` is standard input
Scratch: TypeAlias = Callable[[], IO[bytes]]


@contextmanager
def open_tables(
    source: Source, options: FormatOptions, baskets: bool = False, usual: FormatOptions | None = None
) -> Iterator[Iterator[Table]]:
    """The ways to read a source as a table, the likeliest first: one for each sheet, or for each separator.

    The `usual` options are those of earlier files, and count where they fit this one.
    Copies go to files without a name, which vanish however the process ends. Erasure could not reach a leftover.
    """
    try:
        with ExitStack() as files:

            def scratch() -> IO[bytes]:
                return files.enter_context(TemporaryFile(prefix="whyrec-"))

            if isinstance(source, str | PathLike):
                source = sys.stdin.buffer if str(source) == "-" else files.enter_context(_opened(Path(source)))
            if isinstance(source, BufferedIOBase):
                yield _tables(
                    _unpacked(_seekable(source, scratch), scratch), options, usual or options, baskets, scratch
                )
            else:
                yield iter([FrameTable(source)])
    except MemoryError:
        raise TooLarge("There is not enough memory to read the file. Split it, and add parts with --append.") from None


def _tables(
    file: IO[bytes], options: FormatOptions, usual: FormatOptions, baskets: bool, scratch: Scratch
) -> Iterator[Table]:
    if _starts_with(file, _ZIP, _OLD_EXCEL):
        yield from sheets(file, options.sheet, usual.sheet)
    elif _starts_with(file, _PARQUET):
        yield ParquetTable(file)
    elif is_json(text := Text(file, options.encoding, usual.encoding, scratch)):
        yield JsonTable(text)
    else:
        fits = usual.separator and usual.separator.encode() in text.start.partition(b"\n")[0]
        yield from delimited_tables(text, options.separator or (usual.separator if fits else None), baskets)


def _starts_with(file: IO[bytes], *marks: bytes) -> bool:
    file.seek(0)
    start = file.read(8)
    file.seek(0)
    return start.startswith(marks)


def _opened(path: Path) -> IO[bytes]:
    try:
        return path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {str(error.strerror).lower()}.") from None


def _seekable(file: Any, scratch: Scratch) -> IO[bytes]:
    """Formats are read in several passes, which a pipe does not allow."""
    if not file.seekable() or not (size := file.seek(0, SEEK_END)):
        return _copy(file, scratch(), limits.MAX_FILE_BYTES)
    limits.check_unpacked(size, size)
    return file  # type: ignore[no-any-return]


def _unpacked(file: IO[bytes], scratch: Scratch) -> IO[bytes]:
    size = file.seek(0, SEEK_END)
    try:
        if _starts_with(file, _GZIP):
            with gzip.open(file) as packed:
                return _copy(packed, scratch(), size)
        if not _starts_with(file, _ZIP):
            return file
        with ZipFile(file) as archive:
            limits.check_unpacked(sum(member.file_size for member in archive.infolist()), size)
            names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
            if "[Content_Types].xml" in names or "mimetype" in names:
                return file  # a workbook
            if len(names) != 1:
                raise InputError(f"The archive holds {len(names)} files. Unpack it, and name one of them.")
            with archive.open(names[0]) as member:
                return _copy(member, scratch(), size)
    except (gzip.BadGzipFile, BadZipFile, EOFError, zlib.error, RuntimeError) as error:
        raise InputError(f"The file cannot be unpacked; it may be damaged or cut short: {error}.") from None


def _copy(source: IO[bytes] | BufferedIOBase, target: IO[bytes], packed: int) -> IO[bytes]:
    while block := source.read(2**20):
        limits.check_unpacked(target.tell() + len(block), packed)
        target.write(block)
    return target
