"""What an import understood of a file."""

from datetime import datetime

from pydantic import BaseModel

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


class Report(BaseModel):
    format: str
    columns: dict[str, str]  # role -> the file's name for it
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
    skipped: int = 0
    skipped_rows: list[Skip] = []
    notes: list[str] = []

    def lines(self) -> list[str]:
        lines = [
            f"Read {counted(self.interactions, 'interaction')} from {self.format}: "
            f"{counted(self.sessions, 'session')}, {counted(self.users, 'user')}, {counted(self.items, 'item')}."
        ]
        if self.columns:
            lines.append(f"Columns: {', '.join(f'{role} = {name}' for role, name in self.columns.items())}.")
        if self.first_time and self.last_time:
            lines.append(f"Times: {self.first_time:%Y-%m-%d %H:%M:%S} to {self.last_time:%Y-%m-%d %H:%M:%S} UTC.")
        lines.append(f"Order within a session: {_ORDERS[self.order]}, since {self.order_reason}.")
        if self.events:
            types = ", ".join(f"{name} ({rows:,})" for name, rows in self.events.items())
            lines.append(f"Event types: {types}. Choose among them with --event.")
        return lines + [f"Left out {skip}." for skip in self.skipped_rows] + self.notes


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
