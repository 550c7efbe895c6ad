"""Which row of a table is its header, and which columns have a role's name."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeVar

from whyrec.errors import InputError, TooLarge
from whyrec.ingest import vocabulary
from whyrec.ingest.limits import MAX_COLUMNS
from whyrec.ingest.options import FileOptions
from whyrec.ingest.table import Layout, Table
from whyrec.ingest.vocabulary import Vocabulary, plain

_HEADER_ROWS = 50  # how far down a header may be
_SHOWN_ROWS, _SHOWN_COLUMNS, _SHOWN_LENGTH = 5, 200, 100
NUMBER = re.compile(r"\s*-?[0-9][0-9.,:/ TZ+-]*")
_ROLES = FileOptions.roles() - {"status"} | {"categories", "available", "available_until"}
_KNOWN = {
    name for names in (vocabulary.LOG, vocabulary.DETAILS) for role in names.keys() & _ROLES for name in names[role]
}

Found = TypeVar("Found")


def first_usable(tables: Iterable[Table], find_layout: Callable[[Table], Found]) -> tuple[Table, Found]:
    """If there is none, the complaint is about the likeliest table."""
    complaints = []
    for table in tables:
        if not table.head or not table.head[0]:
            continue
        try:
            return table, find_layout(table)
        except InputError as complaint:
            complaints.append(complaint)
    raise complaints[0] if complaints else InputError("The file has no rows.")


@dataclass(frozen=True)
class Header:
    """A table's names, and the first rows below them."""

    table: Table
    row: int | None  # None if no row names the columns

    @classmethod
    def find(
        cls,
        table: Table,
        names: Vocabulary,
        given: dict[str, str],
        complete: Callable[[dict[str, int]], bool],
        header: bool | None,
    ) -> Self:
        """The row that names the most roles, as titles and remarks may stand above it."""
        if table.typed or header is False:
            return cls(table, 0 if table.typed else None)
        by_number = {role for role, name in given.items() if name.isdecimal()}
        best, most = None, 0
        for row, cells in enumerate(table.head[:_HEADER_ROWS]):
            if row and not given and _KNOWN.isdisjoint(map(plain, cells)):
                continue
            places = cls(table, row).match(names, given)
            named = sum(role not in by_number or plain(cells[place]) in _KNOWN for role, place in places.items())
            # When the columns are chosen by number, a lone word such as "order" in the data makes no header.
            if complete(places) and named > most and (named > 1 or not by_number):
                best, most = row, named
        if best is not None:
            return cls(table, best)
        usual = cls(table, None).width
        first = cls(table, next(row for row, cells in enumerate(table.head) if len(cells) >= usual))
        chosen = _KNOWN | {plain(name) for name in given.values()}
        labels = list(enumerate(first.labels))
        is_named = any(plain(cell) in chosen - {*map(plain, first.cells(place))} for place, cell in labels)
        above_numbers = any(cell.strip() and first.is_numeric(place) for place, cell in labels)
        wordy = not any(NUMBER.fullmatch(cell) for cell in first.labels)
        return first if header or (wordy and (is_named or above_numbers)) else cls(table, None)

    @cached_property
    def labels(self) -> list[str]:
        if self.row is None:
            return [""] * Counter(map(len, self.table.head)).most_common(1)[0][0]
        return self.table.head[self.row]

    @property
    def width(self) -> int:
        return len(self.labels)

    @property
    def start(self) -> int:
        return 0 if self.row is None else self.row + 1

    @cached_property
    def below(self) -> list[list[str]]:
        return self.table.head[self.start :]

    def cells(self, place: int) -> list[str]:
        """A column's first cells, without the empty ones."""
        return [cell for row in self.below if place < len(row) and (cell := row[place].strip())]

    def is_numeric(self, place: int) -> bool:
        return bool(cells := self.cells(place)) and all(map(NUMBER.fullmatch, cells))

    def match(self, names: Vocabulary, given: dict[str, str], unfit: Collection[int] = ()) -> dict[str, int]:
        """Each role's column. The user's choices come first, and a column that is found by name plays one role."""
        spelled = [plain(cell) for cell in self.labels]
        exact = [cell.strip() for cell in self.labels]
        places = {}
        for role, name in given.items():
            if name.isdecimal() and 1 <= int(name[:9]) <= self.width:
                places[role] = int(name) - 1
            elif name in exact:
                places[role] = exact.index(name)
            elif plain(name) and plain(name) in spelled:
                places[role] = spelled.index(plain(name))
        for role in names:
            if role not in given and (role != "date" or "time" in places):
                taken = {*places.values(), *unfit}
                ranked = self._ranked(role, names[role], spelled, places.get("item"))
                if (place := next((place for place in ranked if place not in taken), None)) is not None:
                    places[role] = place
        return places

    def _ranked(self, role: str, names: list[str], spelled: list[str], item: int | None) -> list[int]:
        """The columns with one of a role's names, the surest first.

        An order's lines have keys of their own: beside `lines.sku`, the quantity is `lines.quantity`. Only a plural
        key holds lines: `product.date` is about the product, and not about what was done with it.
        """
        lines = "" if item is None else self.labels[item].rpartition(".")[0]
        found = []
        for place, label in enumerate(self.labels):
            outer, _, key = label.rpartition(".")
            is_line = role == "item" or (outer == lines and lines.endswith("s") and role not in ("session", "user"))
            name = spelled[place] if spelled[place] in names or not (outer and is_line) else plain(key)
            if name in names:
                is_title = role == "item" and name in vocabulary.ITEM_NAMES
                is_nested = bool(outer and key) and (role == "item" or name != spelled[place])
                found.append((is_title, is_nested, name != spelled[place], names.index(name), place))
        return [place for *_, place in sorted(found)]

    def places(self, names: Vocabulary, given: dict[str, str], unfit: Collection[int] = ()) -> dict[str, int]:
        """As `match`, but a choice that cannot be met, or is not clear, is refused."""
        places = self.match(names, given, unfit)
        for role, name in given.items():
            if role not in places and name.lower() != "none":
                raise InputError(
                    f"--{role.replace('_', '-')}-column: there is no column {name!r} among {self.listed()}."
                )
        for role, place in places.items():
            label = self.labels[place].strip()
            twins = [str(other + 1) for other, cell in enumerate(self.labels) if cell.strip() == label]
            if len(twins) > 1 and not given.get(role, "").isdecimal() and role in ("session", "user", "item"):
                raise InputError(
                    f"Columns {' and '.join(twins)} are both called {label!r}. Choose one by its number, as in "
                    f"--{role}-column {twins[0]}."
                )
        if "item" in places and places["item"] in (places.get("session"), places.get("user")):
            raise InputError("The items cannot be in the same column as the sessions or users.")
        return {role: places[role] for role in names if role in places}

    def name(self, place: int) -> str:
        return self.labels[place].strip()[:_SHOWN_LENGTH] or f"column {place + 1}"

    def names(self, places: dict[str, int]) -> dict[str, str]:
        return {role: self.name(place) for role, place in places.items()}

    def layout(self, places: dict[str, int], names: dict[str, str] | None = None) -> Layout:
        if self.width > MAX_COLUMNS:
            raise TooLarge(f"The file has over {MAX_COLUMNS:,} columns, the limit.")
        return Layout(places, names or self.names(places), self.start, self.width)

    def listed(self) -> str:
        cells = self.table.head[self.row or 0]
        return ", ".join(repr(cell[:40]) for cell in cells[:20]) + ", ..." * (len(cells) > 20)

    def shown_names(self) -> list[str]:
        """What the column options take: a name, or a number where there is none."""
        return [label.strip()[:_SHOWN_LENGTH] or str(at) for at, label in enumerate(self.labels[:_SHOWN_COLUMNS], 1)]

    def sample(self) -> list[list[str]]:
        return [[cell[:_SHOWN_LENGTH] for cell in row[:_SHOWN_COLUMNS]] for row in self.below[:_SHOWN_ROWS]]
