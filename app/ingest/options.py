"""What a user can say about a file. The command line's file options and the upload form derive from these classes."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal

from pydantic import Field, field_validator

from whyrec.durations import Duration
from whyrec.errors import InputError
from whyrec.miners.settings import Settings
from whyrec.validation import validated

_COLUMN = "a name, or a number from 1"


class FormatOptions(Settings):
    """How any file is written."""

    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(None, description="How to read a date such as 05-10-2020.")
    header: bool | None = Field(None, description="Whether a row names the columns. By default, the data decides.")
    separator: str | None = Field(
        None, min_length=1, max_length=4, description="What separates the cells of a line: a character, :: or tab."
    )
    sheet: str | None = Field(None, description="The sheet of a workbook. By default, the first with usable columns.")
    encoding: str | None = Field(None, description="The text's encoding, if it is not UTF-8, UTF-16 or Windows-1252.")

    @field_validator("separator")
    @classmethod
    def _usable_separator(cls, separator: str | None) -> str | None:
        if separator and set(separator) & set('"\r\n'):
            raise ValueError("a quote or a line break cannot separate cells")
        return "\t" if separator in ("tab", r"\t") else separator

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError("name a text encoding, such as utf-8, cp1250 or shift_jis") from None
        return encoding

    @classmethod
    def roles(cls) -> set[str]:
        return {field.removesuffix("_column") for field in cls.model_fields if field.endswith("_column")}

    def columns(self) -> dict[str, str]:
        """The chosen column for each role."""
        return {field.removesuffix("_column"): name for field, name in self if field.endswith("_column") and name}


class LogOptions(Settings):
    session_column: str | None = Field(None, description=f"The column of sessions, baskets or orders: {_COLUMN}.")
    user_column: str | None = Field(None, description=f"The column of users or customers: {_COLUMN}.")
    item_column: str | None = Field(None, description=f"The column of items: {_COLUMN}.")
    time_column: str | None = Field(None, description=f"The column of times: {_COLUMN}, or none.")
    rating_column: str | None = Field(None, description=f"The column of ratings: {_COLUMN}, or none.")
    event_column: str | None = Field(None, description=f"The column of event types: {_COLUMN}, or none.")
    quantity_column: str | None = Field(None, description=f"The column of quantities: {_COLUMN}, or none.")
    title_column: str | None = Field(None, description=f"The column of item titles: {_COLUMN}, or none.")
    status_column: str | None = Field(
        None, description=f"The column that says which orders were cancelled or refunded: {_COLUMN}, or none."
    )
    item_separator: str | None = Field(
        None, min_length=1, max_length=8, description="What separates several items in one cell, or none."
    )
    guest: list[str] = Field([], max_length=100, description="A user id that stands for all guests.")
    real_id: list[str] = Field([], max_length=100, description="An id that only looks like a placeholder.")
    baskets: bool = Field(False, description="Each line is one basket, and lists its items.")
    order: Literal["time", "file", "none"] | None = Field(
        None, description="What orders a session's items. By default, the data decides."
    )
    event: list[str] = Field(
        [], max_length=100, description="An event type that counts. By default, every sign of interest."
    )
    min_rating: float | None = Field(
        None, ge=-1e30, le=1e30, description="Leave out the rows that are rated lower than this."
    )
    session_gap: Duration | None = Field(None, description="Start a new session after a pause longer than this: 30m.")


class FileOptions(FormatOptions, LogOptions):
    """How a log is read."""

    def for_details(self) -> "DetailsOptions":
        """What also holds for a file of details beside the log."""
        return DetailsOptions(encoding=self.encoding, date_order=self.date_order)


class DetailsColumns(Settings):
    item_column: str | None = Field(None, description=f"The column of items: {_COLUMN}.")
    title_column: str | None = Field(None, description=f"The column of titles: {_COLUMN}, or none.")
    categories_column: str | None = Field(None, description=f"The column of categories: {_COLUMN}, or none.")
    available_column: str | None = Field(None, description=f"The column of availability or stock: {_COLUMN}, or none.")
    available_until_column: str | None = Field(None, description=f"The column of last times: {_COLUMN}, or none.")


class DetailsOptions(FormatOptions, DetailsColumns):
    """How a file of item details is read."""


_FLAGS = {name.replace("_", "-"): name for kind in (FileOptions, DetailsOptions) for name in kind.model_fields}
_FLAGS["no-header"] = "header"
# Quoted text comes from the file, and is passed over.
_MENTION = re.compile(rf"(?<!\w)'[^']*'|--({'|'.join(sorted(_FLAGS, key=len, reverse=True))})(?![\w-])")


def reworded(message: str, label: Callable[[str], str]) -> str:
    """A message of the reader's, with what `label` calls each field of the options in place of its flag."""

    def named(mention: re.Match[str]) -> str:
        return label(_FLAGS[mention[1]]) + " off" * (mention[1] == "no-header") if mention[1] else mention[0]

    return _MENTION.sub(named, message)


def split_keywords(keywords: Mapping[str, Any]) -> tuple[FileOptions, dict[str, Any]]:
    """Of a Python call's keywords, the options for reading a log, and all others."""
    reading = {name: value for name, value in keywords.items() if name in FileOptions.model_fields}
    if isinstance(reading.get("event"), str):
        reading["event"] = [reading["event"]]
    return validated(FileOptions, reading), {name: value for name, value in keywords.items() if name not in reading}


@contextmanager
def in_keywords() -> Iterator[None]:
    """Within it, the reader's errors name a Python call's keywords, and not the command line's flags."""
    try:
        yield
    except InputError as error:
        raise type(error)(reworded(str(error), lambda field: f"{field}=")) from None
