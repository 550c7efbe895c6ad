"""The data of an evaluation, and the description by which a replay knows it again."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from operator import attrgetter
from typing import Any, Literal

import pyarrow as pa

from whyrec.evaluation.run import Source
from whyrec.interactions import Interactions
from whyrec.items import ItemDetails, merged
from whyrec.metrics.ragged import Ragged


@dataclass(frozen=True)
class Data:
    log: Interactions
    source: Source
    categories: dict[str, list[str]]  # of the log's items that have any
    details: list[ItemDetails]  # by id, and without availability: today's stock says nothing of the past

    @classmethod
    def of(
        cls,
        log: Interactions,
        kind: Literal["file", "dataset"],
        name: str,
        details: Iterable[ItemDetails] = (),
        file_options: dict[str, Any] | None = None,
    ) -> "Data":
        details = [
            ItemDetails(each.item, each.title, each.categories, attributes=each.attributes)
            for each in sorted(merged(details), key=attrgetter("item"))
            if each.title or each.categories or each.attributes
        ]
        described = [
            [each.item, each.title or "", sorted(each.categories or ()), dict(each.attributes or {})]
            for each in details
        ]
        given = {each.item: each.categories for each in details if each.categories is not None}
        items = log.item.ids.to_pylist() if given else []
        categories = {item: sorted(set(given[item])) for item in items if given.get(item)}
        source = Source(
            kind=kind,
            name=name,
            digest=log.digest(),
            interactions=len(log),
            sessions=len(log.session.ids),
            users=len(log.users.ids),
            items=len(log.item.ids),
            order=log.order,
            categories_digest=_digest(categories),
            details_digest=_digest(described),
            file_options=file_options or {},
        )
        return cls(log, source, categories, details)

    def categories_of(self, items: pa.Array) -> Ragged | None:
        """Codes for each of these items, and for the spare one after them. Items with no category share one."""
        if not self.categories:
            return None
        names = [self.categories.get(item, [""]) for item in items.to_pylist()] + [[""]]
        codes: dict[str, int] = {}
        return Ragged.of_lengths(
            list(map(len, names)), [codes.setdefault(name, len(codes)) for own in names for name in own]
        )


def _digest(value: Any) -> str | None:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest() if value else None
