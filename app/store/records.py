"""What queries take and return."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice

from pydantic import BaseModel, ConfigDict

_PARAMETERS = 10_000


class Record(BaseModel):
    """A row, detached from its connection."""

    model_config = ConfigDict(frozen=True, from_attributes=True, defer_build=True)


def now() -> datetime:
    return datetime.now(UTC)


def in_batches(ids: Iterable[str]) -> Iterator[list[str]]:
    """Lists for `IN`, short enough for either database's limit on a statement's parameters."""
    remaining = iter(ids)
    while batch := list(islice(remaining, _PARAMETERS)):
        yield batch
