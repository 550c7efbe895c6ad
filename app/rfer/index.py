"""The antecedent index: a catalog in the order in which it is searched, stored and served."""

import json
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from hashlib import blake2b
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from whyrec.miners.arrays import Float32s, Float64s, Int32s, Int64s, UInt8s, UInt32s, UInt64s
from whyrec.miners.attributes import TO_ITEM, AttributeRules
from whyrec.miners.catalog import ANY, NO_ITEM, TYPED, Catalog, Reading, Recurrence
from whyrec.miners.shards import MapShards
from whyrec.rfer.live.trust import Trust

Scalar = TypeVar("Scalar", bound=np.generic)
NO_RULE = -1
NO_AGE = -1  # of a default rule, which has no antecedent
_RULES_PER_SHARD = 250_000


class Wording(NamedTuple):
    """What a rule's counts are counts of."""

    unit: str = "sessions"
    later: bool = False  # support counts only the sessions in which the consequent came after the antecedent


def frozen(array: NDArray[Any], dtype: type[Scalar]) -> NDArray[Scalar]:
    """A read-only view. Mapped files are read-only, and numba would compile again for any other kind of array."""
    view = np.ascontiguousarray(array, dtype).view(np.ndarray)
    view.flags.writeable = False
    return view


@dataclass(frozen=True, eq=False)
class Index:
    """Antecedents in lexicographic order, each with its rules in rank order: by score, support, then consequent.

    Row 0 is the empty antecedent, whose rules are the default rules. A rule's number is its place in `consequents`.
    The antecedents of the scope ANY come first, and then those of each other scope in turn.
    """

    vocabulary: list[str]
    session_count: int
    wording: Wording
    item_supports: UInt32s  # [items]
    item_digests: UInt64s  # [items], what rule ids are made of
    fill: Int32s  # the order in which popular items complete a list
    first_item_starts: Int64s  # [scopes x items + 1], the antecedents that begin with each item
    antecedents: Int32s  # [antecedents, max_size - 1], ascending codes, then NO_ITEM
    antecedent_supports: UInt32s  # [antecedents]
    rule_starts: Int64s  # [antecedents + 1]
    consequents: UInt32s  # [rules]
    supports: UInt32s  # [rules]
    strengths: Float32s  # [rules, S]
    age_weights: Float32s  # [S, ages]
    item_people: UInt32s = field(default_factory=lambda: np.empty(0, np.uint32))  # [items], if rules count people
    # [items, 3] where popularity fades: see methods.popularity
    recent_counts: UInt32s = field(default_factory=lambda: np.empty((0, 3), np.uint32))
    reading: Reading = field(default_factory=Reading)
    recurrences: dict[int, Recurrence] = field(default_factory=dict)  # by scope
    attributes: AttributeRules | None = None  # their numbers follow those of its own rules
    trust: Trust | None = None  # in live counts; without it, they add nothing
    per_thread: threading.local = field(default_factory=threading.local, init=False, repr=False)

    def __post_init__(self) -> None:
        for name, array in self._columns().items():
            object.__setattr__(self, name, frozen(array, array.dtype.type))
        for scope, parts in self.recurrences.items():
            self.recurrences[scope] = Recurrence(*(frozen(array, np.float32) for array in parts))

    def __len__(self) -> int:
        return len(self.consequents)

    def __reduce__(self) -> tuple[Any, ...]:
        return Index.from_arrays, (self.arrays(),)

    def _columns(self) -> dict[str, NDArray[Any]]:
        values = {column.name: getattr(self, column.name) for column in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def arrays(self) -> dict[str, NDArray[Any]]:
        """All that `from_arrays` needs to make this index again."""
        header = json.dumps(
            [self.vocabulary, self.session_count, self.wording, self.reading, list(self.recurrences)]
        ).encode()
        networks = {
            f"again{scope}.{name}": array
            for scope, parts in self.recurrences.items()
            for name, array in parts._asdict().items()
        }
        return {
            "header": np.frombuffer(header, np.uint8),
            **self._columns(),
            **networks,
            **(self.attributes.arrays() if self.attributes else {}),
            **(self.trust.arrays() if self.trust else {}),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "Index":
        columns: dict[str, Any] = dict(arrays)
        vocabulary, session_count, wording, *later = json.loads(columns.pop("header").tobytes())
        # Format 1 has only the scope ANY.
        (by_order, usual_gap, type_names, *rest), scopes = later or (Reading(), [])
        recurrences = {
            scope: Recurrence(*(columns.pop(f"again{scope}.{name}") for name in Recurrence._fields)) for scope in scopes
        }
        reading = Reading(by_order, usual_gap, tuple(type_names), *rest)
        columns["attributes"] = AttributeRules.taken_from(columns)
        columns["trust"] = Trust.taken_from(columns)
        return cls(vocabulary, session_count, Wording(*wording), reading=reading, recurrences=recurrences, **columns)

    @cached_property
    def codes(self) -> dict[str, int]:
        return {item: code for code, item in enumerate(self.vocabulary)}

    @cached_property
    def type_codes(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.reading.type_names, 1)}

    @cached_property
    def scope_starts(self) -> Int64s:
        """[scopes + 1], offsets into antecedents."""
        return np.append(0, self.first_item_starts[len(self.vocabulary) :: max(len(self.vocabulary), 1)])

    @cached_property
    def present_scopes(self) -> list[int]:
        return np.flatnonzero(np.diff(self.scope_starts)).tolist()

    @cached_property
    def scopes(self) -> UInt8s:
        """Beside the antecedents."""
        return frozen(
            np.repeat(np.arange(len(self.scope_starts) - 1, dtype=np.uint8), np.diff(self.scope_starts)), np.uint8
        )

    @cached_property
    def scope_digests(self) -> UInt64s:
        """What each scope adds to a rule's id. A type counts by its name, as its code may differ between versions."""
        names = [f"scope {scope}" for scope in range(TYPED + 1)] + [f"type {name}" for name in self.reading.type_names]
        return frozen(_digests(names) * (np.arange(len(names)) != ANY), np.uint64)

    @cached_property
    def of_attributes(self) -> "Index | None":
        """The attribute rules as an index in which values follow the items.

        It serves to describe and browse them. Its antecedents are not in order, so it cannot serve retrieval.
        """
        if (rules := self.attributes) is None:
            return None
        items, values = np.arange(len(self.vocabulary)), np.arange(len(rules.values)) + len(self.vocabulary)
        antecedents = np.concatenate([[NO_ITEM], values, values, items]).astype(np.int32)
        consequents = rules.consequents + np.uint32(len(items))
        consequents[slice(*rules.shape_starts[TO_ITEM : TO_ITEM + 2])] -= len(items)
        holders = np.concatenate([rules.item_supports, rules.value_supports])
        return Index(
            vocabulary=self.vocabulary + rules.labels,
            session_count=self.session_count,
            wording=self.wording,
            item_supports=holders,
            # The tab keeps a value's digest apart from that of an item whose id is its label.
            item_digests=np.append(self.item_digests, _digests([f"{name}\t{text}" for name, text in rules.values])),
            fill=self.fill,
            first_item_starts=np.full(len(holders) + 1, len(antecedents)),
            antecedents=antecedents[:, None],
            antecedent_supports=holders[antecedents],
            rule_starts=np.append(0, rules.starts),
            consequents=consequents,
            supports=rules.supports,
            strengths=rules.strengths,
            age_weights=rules.age_weights.T,
        )

    @property
    def labels(self) -> list[str]:
        """The items' ids by code, and after them the labels of any attribute values."""
        return (self.of_attributes or self).vocabulary

    @cached_property
    def rule_count(self) -> int:
        """Of all kinds, without the rules that have no support to show."""
        own = int(np.count_nonzero(self.supports)) if self.recurrences else len(self)
        return own + (int(np.count_nonzero(self.attributes.supports)) if self.attributes else 0)

    @cached_property
    def weights_by_age(self) -> Float64s:
        """[1 + ages, S]: the weights of a default rule, and then those of each age."""
        return _weights_by_age(self.age_weights)


def _digests(texts: list[str]) -> UInt64s:
    return np.frombuffer(b"".join(blake2b(text.encode(), digest_size=8).digest() for text in texts), "<u8")


def _weights_by_age(age_weights: Float32s) -> Float64s:
    return frozen(np.vstack([np.ones(len(age_weights)), age_weights.T]), np.float64)


def build_index(
    catalog: Catalog,
    map_shards: MapShards | None = None,
    wording: Wording | None = None,
    popularity: Float64s | None = None,
) -> Index:
    """The fill goes by `popularity`, if there is one, then by support and id."""
    from whyrec.rfer.kernels import buckets

    on_threads = replace(map_shards or MapShards(), scheduler=None)
    item_count = len(catalog.vocabulary)
    firsts, first_count = catalog.antecedents, item_count
    if catalog.scopes is not None:
        # An item under a scope sorts as one more item.
        firsts = firsts + catalog.scopes[:, None] * np.int32(item_count)
        first_count *= 1 + int(catalog.scopes.max(initial=0))
    # Scattered by first item, each item's rules can then be sorted in cache.
    bucket_starts, rules = buckets.scatter(
        frozen(firsts, np.int32),
        frozen(catalog.antecedent_supports, np.uint32),
        frozen(catalog.consequents, np.uint32),
        frozen(catalog.supports, np.uint32),
        frozen(catalog.strengths, np.float32),
        first_count,
    )
    age_weights = frozen(catalog.age_weights, np.float32)
    weights = _weights_by_age(age_weights)
    cuts = np.searchsorted(bucket_starts, np.arange(0, len(catalog), _RULES_PER_SHARD))
    shards = list(pairwise(np.unique([0, *cuts, first_count + 1]).tolist()))
    groups = on_threads(lambda _, shard: buckets.sort_buckets(rules, bucket_starts, weights, *shard), None, shards)

    has_default_rules = int(bucket_starts[1] > 0)
    first_rules = np.concatenate(groups)[has_default_rules:]
    first_item_starts = np.searchsorted(first_rules, bucket_starts[1:]) + 1
    antecedents = np.full((len(first_rules) + 1, catalog.antecedents.shape[1]), -1, np.int32)
    antecedents[1:, 0] = np.repeat(np.arange(first_count, dtype=np.int32) % item_count, np.diff(first_item_starts))
    antecedents[1:, 1:] = rules.later_items[first_rules]
    fill = np.lexsort([-catalog.item_supports.astype(np.int64), *([] if popularity is None else [-popularity])])
    if catalog.reading.goal is not None:
        fill = fill[catalog.item_supports[fill] > 0]
    return Index(
        vocabulary=catalog.vocabulary,
        session_count=int(catalog.session_count),
        wording=wording or Wording(),
        item_supports=frozen(catalog.item_supports, np.uint32),
        item_digests=_digests(catalog.vocabulary),
        fill=fill.astype(np.int32),
        first_item_starts=first_item_starts,
        antecedents=antecedents,
        antecedent_supports=np.insert(rules.antecedent_supports[first_rules], 0, catalog.session_count),
        rule_starts=np.concatenate([[0], first_rules, [len(catalog)]]).astype(np.int64),
        consequents=rules.consequents,
        supports=rules.supports,
        strengths=rules.strengths,
        age_weights=age_weights,
        item_people=catalog.item_people,
        reading=catalog.reading,
        recurrences=dict(catalog.recurrences),
        attributes=catalog.attributes,
    )
