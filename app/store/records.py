"""What queries return."""

from datetime import UTC, datetime

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """A row, detached from its connection."""

    model_config = ConfigDict(frozen=True, from_attributes=True)


def now() -> datetime:
    return datetime.now(UTC)
