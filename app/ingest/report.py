"""What an import understood of a file."""

from datetime import datetime

from pydantic import BaseModel

from whyrec.ingest.options import FileOptions
from whyrec.interactions import Order

_ORDERS = {"time": "by time", "file": "as in the file", "none": "none"}


class Skip(BaseModel):
    """The rows that were left out for one cause."""

    cause: str
    rows: int
    lines: list[int]  # the first few; in Parquet files and JSON arrays, rows counted from 1
    bad: bool  # False for sound rows that are no sign of interest, such as returns

    def __str__(self) -> str:
        lines = ", ".join(map(str, self.lines)) + (", ..." if self.rows > len(self.lines) else "")
        return f"{counted(self.rows, 'row')} with {self.cause} (line{'s' * (self.rows > 1)} {lines})"


class FileReport(BaseModel):
    format: str
    columns: dict[str, str]  # role -> the file's name for it
    column_names: list[str] = []  # all of them, as the column options take them
    sample: list[list[str]] = []  # the first rows, if asked for; they name users, so no lasting record may hold them
    skipped: int = 0
    skipped_rows: list[Skip] = []
    notes: list[str] = []

    def _columns(self) -> list[str]:
        named = ", ".join(f"{role.replace('_', ' ')} = {name}" for role, name in self.columns.items())
        return [f"Columns: {named}."] if named else []

    def _remarks(self) -> list[str]:
        return [f"Left out {skip}." for skip in self.skipped_rows] + self.notes


class DetailsReport(FileReport):
    items: int
    known: int | None = None  # the items that occur in the log beside it
    unavailable: int
    attributes: list[str]
    unread_cells: list[Skip] = []

    def lines(self) -> list[str]:
        known = "" if self.known is None else f" The log has {self.known:,} of them."
        lines = [f"Read the details of {counted(self.items, 'item')} from {self.format}.{known}", *self._columns()]
        if self.attributes:
            lines.append(f"Attributes: {', '.join(self.attributes)}.")
        if self.unavailable:
            lines.append(f"Not available: {counted(self.unavailable, 'item')}.")
        return lines + [f"Kept the rest of {skip}." for skip in self.unread_cells] + self._remarks()


class Report(FileReport):
    interactions: int  # before repeats are dropped
    sessions: int
    users: int
    items: int
    ordered: bool
    order: Order
    order_reason: str
    first_time: datetime | None = None
    last_time: datetime | None = None
    events: dict[str, int] = {}  # rows of each event type, those left out included
    reading: FileOptions = FileOptions()  # for `read_log` to remember at the next file of this kind
    details: DetailsReport | None = None

    def lines(self) -> list[str]:
        lines = [
            f"Read {counted(self.interactions, 'interaction')} from {self.format}: "
            f"{counted(self.sessions, 'session')}, {counted(self.users, 'user')}, {counted(self.items, 'item')}.",
            *self._columns(),
        ]
        if self.first_time and self.last_time:
            lines.append(f"Times: {self.first_time:%Y-%m-%d %H:%M:%S} to {self.last_time:%Y-%m-%d %H:%M:%S} UTC.")
        lines.append(f"Order within a session: {_ORDERS[self.order]}, since {self.order_reason}.")
        if self.events:
            types = ", ".join(f"{name} ({rows:,})" for name, rows in self.events.items())
            lines.append(f"Event types: {types}. Choose among them with --event.")
        return lines + self._remarks() + (self.details.lines() if self.details else [])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
