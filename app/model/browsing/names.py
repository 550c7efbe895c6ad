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
    def _texts(self) -> pa.Array:
        title = self.titles.get
        return pc.utf8_lower(
            pa.array([f"{title(item) or ''}\n{item}" for item in self.index.vocabulary], pa.large_string())
        )

    def matching(self, text: str) -> Bools:
        """For each item code, whether all the words are in the title or id, whatever their case."""
        found = np.ones(len(self.index.vocabulary), np.bool_)
        for word in set(_lower(text).split()):
            found &= pc.match_substring(self._texts, word).to_numpy(zero_copy_only=False)
        return found

    def search(self, text: str, limit: int) -> list[str]:
        """The ids of matching items: the one with exactly that id or title first, then the most popular."""
        popular = self.index.fill
        has_that_title = pc.starts_with(self._texts, f"{_lower(text.strip())}\n").to_numpy(zero_copy_only=False)
        codes = np.concatenate([popular[found[popular]][:limit] for found in (has_that_title, self.matching(text))])
        items = [text] * (text in self.index.codes) + [self.index.vocabulary[code] for code in codes]
        return list(dict.fromkeys(items))[:limit]


def _lower(text: str) -> str:
    """As Arrow does it to the titles, which differs from `str.lower` for a few letters."""
    return str(pc.utf8_lower(text).as_py())
