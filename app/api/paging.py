"""Lists in pages: `limit` and `cursor` in, `items` and `next_cursor` out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Query
from pydantic import BaseModel, Field

MAX_LIMIT = 1_000

Row = TypeVar("Row")


class Page(BaseModel, Generic[Row]):
    items: list[Row]
    next_cursor: str | None = Field(description="The `cursor` of the next page; null on the last.")


@dataclass(frozen=True)
class Paging:
    limit: int
    offset: int

    def page(self, rows: Sequence[Row]) -> Page[Row]:
        """From the rows that begin at `offset`. One more than `limit` shows that there is a next page."""
        following = f"c{self.offset + self.limit:x}" if len(rows) > self.limit else None
        return Page(items=list(rows[: self.limit]), next_cursor=following)

    def slice(self, rows: Sequence[Row]) -> Page[Row]:
        """From all rows."""
        return self.page(rows[self.offset :])


async def _paging(
    limit: Annotated[int, Query(ge=1, le=MAX_LIMIT, description="The most rows in a page.")] = 100,
    cursor: Annotated[
        str | None, Query(pattern="^c[0-9a-f]{1,7}$", description="The `next_cursor` of the page before.")
    ] = None,
) -> Paging:
    return Paging(limit, int(cursor[1:], 16) if cursor else 0)


PagingDep = Annotated[Paging, Depends(_paging)]
