"""Lists as JSON."""

from collections.abc import Mapping

import numpy as np
from pydantic_core import to_json

from whyrec.rfer import rules
from whyrec.rfer.index import Index
from whyrec.rfer.retrieval import REASONS, Lists
from whyrec.serving import kernels


def shown(value: float) -> float:
    """A score or share with the digits that a list gives it."""
    digits, places = kernels.decimal(np.float32(value))
    return float(f"{digits}e{-places}")


class Renderer:
    """Holds every item's id and title as JSON."""

    def __init__(self, index: Index, titles: Mapping[str, str]) -> None:
        # Not orjson, each of whose results holds on to a page of memory.
        texts = [to_json(text) for item in index.vocabulary for text in (item, titles.get(item))]
        lengths = np.array([0, *map(len, texts)], np.int64)
        self._index = index
        self._tables = (
            np.frombuffer(b"".join(texts), np.uint8),
            np.cumsum(lengths),
            index.antecedents,
            index.antecedent_supports,
            index.supports,
        )
        longest_id, longest_title = lengths[1:].reshape(-1, 2).max(axis=0).tolist()
        reason_bytes = kernels.REASON_BYTES + index.antecedents.shape[1] * longest_id
        self._place_bytes = kernels.ITEM_BYTES + longest_id + longest_title + REASONS * reason_bytes

    def __call__(self, lists: Lists, first: int, last: int) -> bytes:
        """These places of the first list, as JSON objects that are each followed by a comma."""
        last = min(last, lists.lengths.item(0))
        if first >= last:
            return b""
        out = np.empty((last - first) * self._place_bytes, np.uint8)
        rows, ids = rules.identify(self._index, lists.reasons.ravel())
        size = kernels.write_list(out, *self._tables, *lists[1:], rows, ids, first, last)
        return out[:size].tobytes()
