"""What every format is read as: a few rows to find the columns in, and parts that threads read side by side."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import pyarrow as pa

from whyrec.ingest.cells.item_lists import ItemLists
from whyrec.ingest.options import DetailsOptions, FileOptions
from whyrec.miners.arrays import Int64s

HEAD_ROWS = 200
PART_ROWS = 2**17
FENCE = "```"  # ends a table that was copied from Markdown
_CHOSEN = FileOptions.roles() | DetailsOptions.roles()


@dataclass(frozen=True)
class Layout:
    """Where a table's data is."""

    places: dict[str, int]  # role -> column, from 0
    names: dict[str, str]  # role -> what the file calls it
    start: int  # rows of the head above the data
    width: int
    lists: ItemLists | None = None  # how a cell lists several items, in text
    keys: Sequence[int] = ()  # the places in a basket that hold no item, but its number or the like
    padding: Sequence[str] = ()  # words that fill up a short basket
    marked: Sequence[str] = ()  # the columns' names, where a basket marks its items

    def as_options(self) -> str:
        chosen = {role: name for role, name in self.names.items() if role in _CHOSEN}
        return ", ".join(f"--{role.replace('_', '-')}-column {name!r}" for role, name in chosen.items())


@dataclass(frozen=True)
class RowBatch:
    cells: dict[str, pa.Array]  # by role
    lines: range | Int64s  # where each row is in the file, from 1
    broken: Sequence[tuple[str, int]] = field(default=())  # the cause and line of rows that gave no cells


def line_numbers(lines: range | Int64s) -> Int64s:
    return np.arange(lines.start, lines.stop) if isinstance(lines, range) else lines


def spread(role: str, places: Iterable[int]) -> dict[str, int]:
    """The places of a role that takes several columns: item, item 2, item 3."""
    return {f"{role} {number}" if number > 1 else role: place for number, place in enumerate(places, 1)}


def side_by_side(columns: list[pa.Array]) -> pa.Array:
    """For each row, a list of its cells."""
    by_row = np.arange(len(columns) * len(columns[0])).reshape(len(columns), -1).T.ravel()
    return pa.FixedSizeListArray.from_arrays(pa.concat_arrays(columns).take(by_row), len(columns))


Part = Callable[[], RowBatch]


class Table(Protocol):
    format: str
    head: list[list[str]]  # the first rows that are not blank, as text
    typed: bool  # whether the format has column names, which are then head[0], and nulls of its own

    def parts(self, layout: Layout) -> Iterator[tuple[Part, float]]:
        """The parts in file order, each with the share of the file that it completes.

        Baskets have no column for the role "item": they get a list of all the cells of each row.
        """
