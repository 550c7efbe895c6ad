"""One person's stored history as arrays, and the way from its codes to a model's."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from whyrec.miners.arrays import Bools, Int32s, Int64s

_FIRST_ABSENT = -2


class Vocabulary:
    """Ids, numbered as they come. A code never changes, so threads may read while another adds."""

    def __init__(self, ids: Iterable[str] = ()) -> None:
        self.ids: list[str] = []
        self.codes: dict[str, int] = {}
        self._adding = threading.Lock()
        self.encode(ids)

    def encode(self, ids: Iterable[str]) -> Int32s:
        codes = self.codes
        return np.array([codes[id] if id in codes else self._add(id) for id in ids], np.int32)

    def _add(self, id: str) -> int:
        with self._adding:
            if id not in self.codes:
                self.ids.append(id)
                self.codes[id] = len(self.ids) - 1
            return self.codes[id]


class Recoding:
    """Turns a vocabulary's codes into those of a mapping. Both may grow, and each id is looked up once.

    An id that the mapping lacks gets a negative code of its own.
    """

    def __init__(self, codes: Mapping[str, int]) -> None:
        self.codes = codes
        self._made: tuple[Vocabulary | None, int, Int32s] = None, 0, np.empty(0, np.int32)

    def __call__(self, vocabulary: Vocabulary, codes: Int32s) -> Int32s:
        source, size, table = self._made
        if source is not vocabulary or size != len(self.codes) or len(table) < len(vocabulary.ids):
            table = self._extended(vocabulary)
        return table.take(codes)

    def _extended(self, vocabulary: Vocabulary) -> Int32s:
        (source, earlier_size, table), size = self._made, len(self.codes)
        table = table if source is vocabulary else table[:0]
        ids, count = vocabulary.ids, len(vocabulary.ids)
        wanted = [*(np.flatnonzero(table < 0).tolist() if size != earlier_size else ()), *range(len(table), count)]
        table = np.concatenate([table, np.empty(count - len(table), np.int32)])
        table[wanted] = [self.codes.get(ids[code], _FIRST_ABSENT - code) for code in wanted]
        self._made = vocabulary, size, table
        return table


class CodedIds(Sequence[str]):
    """Ids that stay codes until they are read, followed by a `tail` that the vocabulary need not know."""

    __slots__ = ("_codes", "_tail", "_vocabulary")

    def __init__(self, vocabulary: Vocabulary, codes: Int32s, tail: Sequence[str] = ()) -> None:
        self._vocabulary, self._codes, self._tail = vocabulary, codes, tail

    def __len__(self) -> int:
        return len(self._codes) + len(self._tail)

    def __iter__(self) -> Iterator[str]:
        return chain(map(self._vocabulary.ids.__getitem__, self._codes.tolist()), self._tail)

    def __getitem__(self, places: Any) -> Any:
        return list(self)[places]

    def __add__(self, ids: Sequence[str]) -> "CodedIds":
        return CodedIds(self._vocabulary, self._codes, [*self._tail, *ids])

    def recoded(self, recoding: Recoding) -> Int32s:
        vocabulary, codes = self._vocabulary, recoding(self._vocabulary, self._codes)
        if not self._tail:
            return codes
        spare = {id: len(vocabulary.ids) + place for place, id in enumerate(self._tail)}
        tail = [recoding.codes.get(id, _FIRST_ABSENT - vocabulary.codes.get(id, spare[id])) for id in self._tail]
        return np.concatenate([codes, np.array(tail, np.int32)])


class Timeline(NamedTuple):
    """Signs of interest, oldest first, with their repeats. Each counts once, however many sources brought it."""

    item_ids: Vocabulary
    type_names: Vocabulary  # its first entry, "", stands for no type
    now: int  # the time of the dataset's newest interaction
    items: Int32s
    sessions: Int64s  # not negative, and equal within one session
    types: Int32s | None = None  # None when no row has one
    times: Int64s | None = None  # microseconds since 1970 UTC; None when the dataset has none
    in_hand: Bools | None = None  # live events that have just arrived, or are of the named session; None when none is

    def take(self, rows: Bools | Int64s) -> "Timeline":
        return Timeline(*self[:3], *(None if column is None else column[rows] for column in self[3:]))  # type: ignore[arg-type]

    def with_hand_last(self) -> tuple["Timeline", int]:
        """The rows that are in hand after the others, and their number."""
        if self.in_hand is None:
            return self, 0
        count = int(np.count_nonzero(self.in_hand))
        is_so = not self.in_hand[: len(self.in_hand) - count].any()
        return self if is_so else self.take(np.argsort(self.in_hand, kind="stable")), count

    def distinct_ids(self) -> list[str]:
        """Each item at its latest place."""
        ids = self.item_ids.ids
        return [ids[code] for code in dict.fromkeys(self.items[::-1].tolist())][::-1]
