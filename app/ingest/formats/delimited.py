"""CSV and its kin. Arrow parses the regular rows; ragged rows, and blocks with stray quotes, go to `csv`."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from whyrec.ingest.formats.text import BLOCK_BYTES, Text, TextBlock
from whyrec.ingest.limits import MAX_LINE_BYTES
from whyrec.ingest.table import FENCE, HEAD_ROWS, Layout, Part, RowBatch, line_numbers
from whyrec.miners.arrays import Int64s

_SEPARATORS = {"\t": "tabs", "::": "double colons", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
_HEAD_LINES = 20 * HEAD_ROWS  # some are blank, and some rows take several
_STAND_IN = "\x1f"  # for a separator of several bytes, as the parsers take one
_EXCEL_HINT = re.compile(rb'"?sep=([\t -~])"?\r?\n', re.IGNORECASE)
_NUMBERED_BASKETS = re.compile(rb"(?:[-0-9 \r\n]++|^[@#%].*+)*+", re.MULTILINE)  # whatever their remarks hold
_BRACKETED_BASKETS = re.compile(rb"(?:\w*+\s*\n)?(?:[\[{(][^\n]*[\]})](?:\s*\n|\Z))++")
_WHOLE_LINES = "\x1e\x1e"  # a separator that no line holds
_REMARKS = re.compile(rb"\A(?:(?:# |```).*\n)+")
_TITLE = re.compile(rb"(?P<words>[^,;|\t\n ]++ [^,;|\t\n]++)[,;|\t\r]*+\n(?P<gap>(?:[,;|\t \r]*+\n)*+)")
_SPMF_MARKS = r"^[@#%].*|(?:(?:^| +)-[12])+(?: |\r?$)"  # remarks, and the ends of itemsets and sequences
_UNCLOSED = "an unclosed quote"
csv.field_size_limit(MAX_LINE_BYTES + 2 * BLOCK_BYTES)

Record = tuple[int, list[str] | None]  # a row's first line, and its cells unless a quote is left open


class DelimitedTable:
    typed = False

    def __init__(self, text: Text, separator: str, first_line: int) -> None:
        name = _SEPARATORS.get(separator, repr(separator))
        self.format = text.described("text" if separator == _WHOLE_LINES else f"text separated by {name}")
        self._text, self._separator, self._first_line = text, separator.encode(), first_line
        self.delimiter = separator if len(self._separator) == 1 else _STAND_IN
        self._quoted = self.delimiter == separator
        lines = self._with_delimiter(text.start).splitlines(keepends=True)[first_line - 1 : _HEAD_LINES]
        records = self._records([line.decode(errors="replace") for line in lines], range(first_line, 2**62))
        head = list(islice(((line, cells) for line, cells in records if cells and cells != [FENCE]), HEAD_ROWS))
        self._head_lines = [line for line, _ in head]
        self.head = [cells for _, cells in head]

    def regularity(self, baskets: bool) -> tuple[float, int]:
        """The share of rows that the separator splits (alike, in a table), and what settles a tie."""
        widths = Counter(len(row) for row in self.head if len(row) > 1)
        width, rows = widths.most_common(1)[0] if widths else (0, 0)
        share = (widths.total() if baskets else rows) / max(len(self.head), 1)
        if self.delimiter == " ":  # spaces occur within cells too
            share = -1 if baskets and re.search(rb'^"[^"]*[,;|]', self._text.start, re.MULTILINE) else min(share, 0.001)
        return share, (rows if baskets else width)

    def parts(self, layout: Layout) -> Iterator[tuple[Part, float]]:
        if layout.start < len(self.head):
            read = self._rows if "item" in layout.places else self._baskets
            first_line = self._head_lines[layout.start - 1] + 1 if layout.start else self._first_line
            if layout.start and "\n" in "".join(self.head[layout.start - 1]):
                first_line = self._head_lines[layout.start]
            for block in self._text.blocks(first_line, self._quoted):
                yield partial(read, block, layout), block.share

    def _rows(self, block: TextBlock, layout: Layout) -> RowBatch:
        data = self._with_delimiter(block.data)
        cells, ragged = self._parse(data, layout)
        count = len(cells["item"]) + len(ragged)
        lines = self._first_lines(data, block.lines, count)
        if lines is None or (b'"' in data and any(pc.starts_with(each, ' "').true_count for each in cells.values())):
            return _batch(self._block_records(block), layout)
        if not ragged and pc.binary_length(cells["item"]).to_numpy().all():
            return RowBatch(cells, lines)

        # Only its text tells whether a row without the wanted cells is empty, or a bad row.
        filled = ~np.asarray(reduce(pc.and_, map(_is_blank, cells.values())))
        regular = np.delete(np.arange(count), ragged)[filled]
        odd = np.delete(np.arange(count), regular)
        lines = np.append(line_numbers(lines), block.lines.stop)
        texts, spans = data.split(b"\n"), np.stack([lines[odd], lines[odd + 1]], 1) - block.lines.start
        rows = [b"\n".join(texts[begin:end]).decode() for begin, end in spans.tolist()]
        rest = _batch(self._records(rows, lines[odd].tolist()), layout)
        lines = np.append(lines[regular], rest.lines)
        by_line = np.argsort(lines, kind="stable")
        cells = {role: pa.concat_arrays([cells[role].filter(filled), rest.cells[role]]).take(by_line) for role in cells}
        return RowBatch(cells, lines[by_line], rest.broken)

    def _parse(self, data: bytes, layout: Layout) -> tuple[dict[str, pa.Array], list[int]]:
        """The cells of the rows that are as wide as the table, and the places of the others."""
        ragged: list[int] = []

        def set_aside(row: arrow_csv.InvalidRow) -> str:
            ragged.append(row.number - 1)
            return "skip"

        wanted = {str(place): pa.string() for place in layout.places.values()}
        names = [str(place) for place in range(layout.width)]
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            arrow_csv.ParseOptions(
                delimiter=self.delimiter,
                quote_char=self._quoted and '"',
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            arrow_csv.ConvertOptions(check_utf8=False, column_types=wanted, include_columns=list(wanted)),
        )
        return {role: _whole(table[str(place)]) for role, place in layout.places.items()}, ragged

    def _first_lines(self, data: bytes, lines: range, count: int) -> range | Int64s | None:
        """The line that each of the rows begins on. None if a quote is out of place, which Arrow passes over."""
        if count == len(lines) and not (self._quoted and data.count(b'"', data.rfind(b"\n", 0, -1) + 1) % 2):
            return lines
        text = np.frombuffer(b"\n" + data + b"\n", np.uint8)
        quotes = np.flatnonzero(text == ord('"'))
        outside = np.append(text[quotes[::2] - 1], text[quotes[1::2] + 1])
        if len(quotes) % 2 or not np.isin(outside, list(f'{self.delimiter}"\r\n'.encode())).all():
            return None
        breaks = np.flatnonzero(text == ord("\n"))[: len(lines)]
        first_lines = lines.start + np.flatnonzero(np.searchsorted(quotes, breaks) % 2 == 0)
        return first_lines if len(first_lines) == count else None

    def _baskets(self, block: TextBlock, layout: Layout) -> RowBatch:
        if b'"' in block.data and self._quoted and not _NUMBERED_BASKETS.fullmatch(block.data):
            records = list(self._block_records(block))
            baskets = pa.array([cells for _, cells in records if cells], pa.list_(pa.string()))
            broken = [(_UNCLOSED, line) for line, cells in records if cells is None]
            return RowBatch({"item": baskets}, np.array([line for line, cells in records if cells], np.int64), broken)
        texts = pc.split_pattern(pa.array([self._with_delimiter(block.data)], pa.string()), "\n").flatten()
        if self.delimiter == " ":
            texts = pc.replace_substring_regex(texts, _SPMF_MARKS, " ")
        filled = np.flatnonzero(pc.binary_length(pc.ascii_trim(texts, self.delimiter + " \t\r")))
        return RowBatch({"item": pc.split_pattern(texts.take(filled), self.delimiter)}, filled + block.lines.start)

    def _with_delimiter(self, data: bytes) -> bytes:
        return data if self._quoted else data.replace(self._separator, _STAND_IN.encode())

    def _block_records(self, block: TextBlock) -> Iterator[Record]:
        lines = self._with_delimiter(block.data).splitlines(keepends=True)
        return self._records([line.decode() for line in lines], range(block.lines.start, 2**62))

    def _records(self, lines: list[str], numbers: Sequence[int]) -> Iterator[Record]:
        """The rows that are not blank. A stray quote costs its own line, and swallows no other."""
        quoting: Any = csv.QUOTE_MINIMAL if self._quoted else csv.QUOTE_NONE
        parse = partial(csv.reader, delimiter=self.delimiter, quoting=quoting, skipinitialspace=True)
        done = 0
        while done < len(lines):
            begin = done
            rows = parse(map(lines.__getitem__, range(begin, len(lines))), strict=True)
            try:
                for cells in rows:
                    if "".join(cells).strip():
                        yield numbers[done], cells
                    done = begin + rows.line_num
            except csv.Error:
                alone = parse([lines[done], ""])
                cells = next(alone)
                yield numbers[done], cells if alone.line_num == 1 else None
                done += 1


def delimited_tables(text: Text, separator: str | None, baskets: bool) -> list[DelimitedTable]:
    hint = _EXCEL_HINT.match(text.start)
    given = separator or (hint[1].decode() if hint else None)
    if baskets and not given and _NUMBERED_BASKETS.fullmatch(text.start):
        given = " "
    if baskets and not given and _BRACKETED_BASKETS.fullmatch(text.start.rstrip()):
        given = _WHOLE_LINES
    first_line = 2 if hint else 1 + (_lines_above_baskets(text.start) if baskets else 0)
    separators = [given] if given else [each for each in _SEPARATORS if each.encode() in text.start] or [","]
    tables = [DelimitedTable(text, each, first_line) for each in separators]
    tables.sort(key=lambda table: table.regularity(baskets), reverse=True)
    # Split at its spaces, a title such as "Customer product report" would pass for a header.
    return tables[:1] + [table for table in tables[1:] if table.delimiter != " "]


def _lines_above_baskets(start: bytes) -> int:
    """Those of remarks, or of a title.

    Unlike a basket of one item, a title never recurs, and it is set off by an empty line or far wordier than any item.
    """
    if remarks := _REMARKS.match(start):
        return remarks[0].count(b"\n")
    if not (title := _TITLE.match(start)):
        return 0
    words, rest = title["words"].strip(), start[title.end() :].rstrip()
    cells = re.split(rb"[,;|\t\n]", rest)
    if words in rest or len(cells) == rest.count(b"\n") + 1:
        return 0
    is_set_off = title["gap"] and not re.search(rb"\n[,;|\t \r]*\n", rest)
    is_wordy = len(words.split()) >= 2 + max(len(cell.split()) for cell in cells)
    return title[0].count(b"\n") if is_set_off or is_wordy else 0


def _batch(records: Iterator[Record], layout: Layout) -> RowBatch:
    rows, lines, broken = [], [], []
    for line, cells in records:
        if cells is None:
            broken.append((_UNCLOSED, line))
        elif len(cells) > layout.width and "".join(cells[layout.width :]).strip():
            broken.append(("more cells than columns", line))
        else:
            rows.append(cells)
            lines.append(line)
    columns = {
        role: pa.array([row[place] if place < len(row) else "" for row in rows], pa.string())
        for role, place in layout.places.items()
    }
    return RowBatch(columns, np.array(lines, np.int64), broken)


def _whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _is_blank(column: pa.Array) -> pa.Array:
    return pc.or_(pc.equal(pc.binary_length(column), 0), pc.ascii_is_space(column))
