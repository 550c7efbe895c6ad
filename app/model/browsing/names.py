"""Finding a version's items by the words of their titles."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyrec.miners.arrays import Bools
from whyrec.rfer.index import Index


@dataclass(frozen=True, eq=False)
class NamedIndex:
    """An index with its items' titles: what browsing works on."""

    index: Index
    titles: Mapping[str, str]

    def name(self, item: str) -> str:
        return self.titles.get(item) or item

    @cached_property
    def of_attributes(self) -> "NamedIndex | None":
        """Its attribute rules, in which a value is found by the words of its label."""
        return NamedIndex(self.index.of_attributes, self.titles) if self.index.of_attributes else None

    @cached_property
    def _items(self) -> list[str]:
        """The index's items by code, and then those that have only a title."""
        return [*self.index.vocabulary, *sorted(self.titles.keys() - self.index.codes.keys())]

    @cached_property
    def _texts(self) -> pa.Array:
        title = self.titles.get
        return pc.utf8_lower(pa.array([f"{title(item) or ''}\n{item}" for item in self._items], pa.large_string()))

    def _having(self, text: str) -> Bools:
        found = np.ones(len(self._items), np.bool_)
        for word in set(_lower(text).split()):
            found &= pc.match_substring(self._texts, word).to_numpy(zero_copy_only=False)
        return found

    def matching(self, text: str) -> Bools:
        """For each item code, whether all the words are in the title or id, whatever their case."""
        return self._having(text)[: len(self.index.vocabulary)]

    def search(self, text: str, limit: int) -> list[str]:
        """The ids of matching items, in the index or not: those with just that id or title, then the most popular."""
        popular = np.concatenate([self.index.fill, np.arange(len(self.index.vocabulary), len(self._items))])
        whole = _lower(text.strip())
        exact = pc.ends_with(self._texts, f"\n{whole}"), pc.starts_with(self._texts, f"{whole}\n")
        tiers = [*(found.to_numpy(zero_copy_only=False) for found in exact), self._having(text)]
        codes = np.concatenate([popular[found[popular]][:limit] for found in tiers])
        items = [text] * (text in self.index.codes) + [self._items[code] for code in codes]
        return list(dict.fromkeys(items))[:limit]


def _lower(text: str) -> str:
    """As Arrow does it to the titles, which differs from `str.lower` for a few letters."""
    return str(pc.utf8_lower(text).as_py())
