"""Attribute values as a miner reads them, and the rules about them that it returns."""

import json
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from whyrec.miners.arrays import Bools, Float32s, Int64s, UInt32s, ranges

Value = tuple[str, str]  # an attribute's name, and one of its values as text

# The shapes of a rule. Each has a run of the conditions: a value's, another of a value's, and an item's.
SAME = 0  # value -> the same value
TO_ITEM = 1  # value -> item, for a cold item of the history
TO_VALUE = 2  # item -> value, which leads to cold items
SHAPES = SAME, TO_ITEM, TO_VALUE

MOST_VALUES = 32  # of one item that rules lead from and to: its rarest
_PREFIX = "attributes."


class Attributes(NamedTuple):
    """The attribute values of a log's items."""

    values: list[Value]  # the rarest first; a value's code is its place here
    starts: Int64s  # [items + 1], offsets into codes
    codes: UInt32s  # ascending for each item
    shared: Bools  # [values], whether several items have it, in the log or not
    unsold: list[str]  # the items that have details and are not in the log

    def rarest(self) -> "Attributes":
        """With at most MOST_VALUES for each item."""
        lengths = np.diff(self.starts).clip(max=MOST_VALUES)
        return self._replace(starts=np.append(0, lengths.cumsum()), codes=self.codes[ranges(self.starts[:-1], lengths)])


@dataclass(frozen=True)
class AttributeRules:
    """Rules by condition. With V values, condition `shape * V + code` has that value or item as its antecedent.

    A support counts the sessions in which one item is or has the antecedent, and another the consequent.
    """

    values: list[Value]
    unsold: list[str]
    starts: Int64s  # [conditions + 1]
    consequents: UInt32s  # [rules], a value's code, or under TO_ITEM an item's
    supports: UInt32s  # [rules]
    strengths: Float32s  # [rules, channels]
    age_weights: Float32s  # [ages, channels]
    value_supports: UInt32s  # [values]
    item_supports: UInt32s  # [items], in the sessions under any event type
    # The network that gives an item its gains, and what it reads.
    value_weights: Float32s  # [values, 2]
    item_logs: Float32s  # [items, columns]
    bounds: Float32s  # [2, inputs], the range that it learned on
    inner: Float32s
    outer: Float32s
    direct: Float32s

    def __len__(self) -> int:
        return len(self.consequents)

    def __post_init__(self) -> None:
        # Mapped files are read-only, and a kernel would compile again for any other kind of array.
        for array in self._columns().values():
            array.flags.writeable = False

    @cached_property
    def shape_starts(self) -> Int64s:
        return shape_starts_of(self.starts, len(self.values))

    @cached_property
    def labels(self) -> list[str]:
        """What stands for each value where a rule is listed or blocked."""
        return [f"{name}={text}" for name, text in self.values]

    def _columns(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)[2:]}

    def arrays(self) -> dict[str, np.ndarray]:
        """Under names that set them apart from other arrays."""
        header = np.frombuffer(json.dumps([self.values, self.unsold]).encode(), np.uint8)
        return {_PREFIX + name: array for name, array in {"header": header, **self._columns()}.items()}

    @classmethod
    def taken_from(cls, arrays: dict[str, Any]) -> Self | None:
        """It removes its own arrays from these, if they are there."""
        own = {
            name.removeprefix(_PREFIX): np.asarray(arrays.pop(name)) for name in [*arrays] if name.startswith(_PREFIX)
        }
        if not own:
            return None
        values, unsold = json.loads(own.pop("header").tobytes())
        return cls([(name, text) for name, text in values], unsold, **own)


def shape_starts_of(starts: Int64s, value_count: int) -> Int64s:
    """[shapes + 1], offsets into the rules."""
    return starts[[0, value_count, 2 * value_count, -1]]
