"""A table's rows, read on threads into one column for each role, and the account of those that are left out."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from whyrec.errors import InputError, TooLarge
from whyrec.ingest.cells import texts
from whyrec.ingest.item_rows import one_row_per_item
from whyrec.ingest.limits import MAX_ROWS
from whyrec.ingest.report import Skip
from whyrec.ingest.table import Layout, Part, RowBatch, Table
from whyrec.ingest.threads import in_order
from whyrec.interactions import MISSING, Labels
from whyrec.miners.arrays import Bools, Int64s
from whyrec.progress import Progress

_SHOWN_LINES = 5

Convert = Callable[[RowBatch], Any]


class ConvertedRows:
    """`parts[role]` holds what that role's converter made of each batch. A row is left out for its first cause."""

    def __init__(self, table: Table, layout: Layout, converters: Mapping[str, Convert], progress: Progress) -> None:
        self.typed, self.names = table.typed, layout.names
        self._layout = layout
        self.parts: dict[str, list[Any]] = {role: [] for role in converters}
        self.skips: dict[str, Skip] = {}
        self.advice = ""  # for a file that is refused
        self.heads: Int64s | None = None  # where rows continue the one above, the row that each belongs to
        self.unread: dict[str, Skip] = {}
        self._lines: list[range | Int64s] = []
        count = 0
        work = ((partial(self._convert, part, converters), share) for part, share in table.parts(layout))
        for (batch, values), share in in_order(work):
            for role, value in values.items():
                self.parts[role].append(value)
            for cause, line in batch.broken:
                _record(self.skips, cause, 1, [line], bad=True)
            self._lines.append(batch.lines)
            if (count := count + len(batch.lines)) > MAX_ROWS:
                raise TooLarge(f"The file holds over {MAX_ROWS:,} rows, the limit.")
            progress("Reading", share)
        self.kept = np.ones(count, np.bool_)
        self.total = count + sum(skip.rows for skip in self.skips.values())
        if not count:
            self.refuse_if_unusable()

    def labels(self, role: str) -> Labels:
        labels = texts.read_labels(self.parts.pop(role), self.typed)
        pa.default_memory_pool().release_unused()  # or NumPy, which allocates elsewhere, could not reuse it
        return labels

    def leave_out(self, rows: Bools | None, cause: str, bad: bool = True) -> None:
        if rows is not None and rows.any() and len(places := np.flatnonzero(rows & self.kept)):
            self.kept[places] = False
            _record(self.skips, cause, len(places), self._first_lines(places), bad)

    def pass_over(self, cells: Bools, cause: str) -> None:
        """Account for cells that cannot be read, in rows that stay."""
        if len(places := np.flatnonzero(cells & self.kept)):
            _record(self.unread, cause, len(places), self._first_lines(places), bad=True)

    def check_ids(self, role: str, labels: Labels, required: bool = True) -> None:
        if required:
            self.leave_out(labels.codes == MISSING, f"no {role}")
        for flaw, ids in texts.flaws(labels.ids).items():
            self.leave_out(texts.rows_with(labels, ids), f"{'an' if role == 'item' else 'a'} {role} id {flaw}")

    def refuse_if_unusable(self, others: bool = False) -> None:
        """With `others`, some rows that were left out are of use still."""
        causes = "; ".join(map(str, self.skips.values()))
        if 2 * sum(skip.rows for skip in self.skips.values() if skip.bad) > self.total:
            raise InputError(f"Most of the file's {self.total:,} rows cannot be read: {causes}. {self.advice}".strip())
        if not (others or self.kept.any()):
            raise InputError(
                f"No row is left after leaving out {causes}. {self.advice}".strip()
                if causes
                else "The file has no rows."
            )

    def _convert(self, part: Part, converters: Mapping[str, Convert]) -> tuple[RowBatch, dict[str, Any]]:
        batch, values, role = part(), {}, "item"
        try:
            batch = one_row_per_item(batch, self._layout)
            for role, convert in converters.items():
                values[role] = convert(batch)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError):
            name = self.names.get(role, role)
            raise InputError(f"The column {name!r} holds values that cannot serve as the {role}.") from None
        return RowBatch({}, batch.lines, batch.broken), values

    def _first_lines(self, rows: Int64s) -> list[int]:
        return [self.line(row) for row in rows[:_SHOWN_LINES].tolist()]

    def line(self, row: int) -> int:
        for lines in self._lines:
            if row < len(lines):
                break
            row -= len(lines)
        return int(lines[row])


def _record(skips: dict[str, Skip], cause: str, rows: int, lines: list[int], bad: bool) -> None:
    skip = skips.setdefault(cause, Skip(cause=cause, rows=0, lines=[], bad=bad))
    skip.rows += rows
    skip.lines = (skip.lines + lines)[:_SHOWN_LINES]
