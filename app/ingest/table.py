"""What every format is read as: a few rows to find the columns in, and parts that threads read side by side."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import pyarrow as pa

from whyrec.ingest.options import DetailsOptions, FileOptions
from whyrec.miners.arrays import Int64s

HEAD_ROWS = 200
PART_ROWS = 2**17
_CHOSEN = FileOptions.roles() | DetailsOptions.roles()


@dataclass(frozen=True)
class Layout:
    """Where a table's data is."""

    places: dict[str, int]  # role -> column, from 0
    names: dict[str, str]  # role -> what the file calls it
    start: int  # rows of the head above the data
    width: int
    listed: bool = False  # whether a cell of items lists several, in text
    keyed: bool = False  # whether a basket begins with its number, which is no item
    marked: Sequence[str] = ()  # the columns' names, where a basket marks its items with 1 and the others with 0

    def as_options(self) -> str:
        chosen = {role: name for role, name in self.names.items() if role in _CHOSEN}
        return ", ".join(f"--{role.replace('_', '-')}-column {name!r}" for role, name in chosen.items())


@dataclass(frozen=True)
class Batch:
    cells: dict[str, pa.Array]  # by role
    lines: range | Int64s  # where each row is in the file, from 1
    broken: Sequence[tuple[str, int]] = field(default=())  # the cause and line of rows that gave no cells


def line_numbers(lines: range | Int64s) -> Int64s:
    return np.arange(lines.start, lines.stop) if isinstance(lines, range) else lines


Part = Callable[[], Batch]


class Table(Protocol):
    format: str
    head: list[list[str]]  # the first rows that are not blank, as text
    typed: bool  # whether the format has column names, which are then head[0], and nulls of its own

    def parts(self, layout: Layout) -> Iterator[tuple[Part, float]]:
        """The parts in file order, each with the share of the file that it completes.

        Baskets have no column for the role "item": they get a list of all the cells of each row.
        """
