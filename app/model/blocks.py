"""The rules that a model must not use."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from whyrec.miners.arrays import Int64s
from whyrec.rfer import rules
from whyrec.rfer.index import Index


class RuleBlock(NamedTuple):
    """One `rule`, under whatever scope, or every rule that leads from either item of a `pair` to the other."""

    id: str
    kind: Literal["rule", "pair"]
    antecedent: Sequence[str]
    consequent: str
    note: str = ""


class Blocks:
    """Some blocks, and the rules of one index that they stop."""

    def __init__(self, index: Index, blocks: Sequence[RuleBlock] = (), earlier: "Blocks | None" = None) -> None:
        """The rules that `earlier` found in the same index are not looked for again."""
        self.all, self._index = blocks, index
        known = earlier._rules_by_id if earlier else {}
        self._rules_by_id: dict[str, Int64s] = {
            block.id: known[block.id] if block.id in known else _rules_under(index, block) for block in blocks
        }
        self.rules = np.unique(np.concatenate([*self._rules_by_id.values()])) if blocks else None
        # Attribute rules serve many pairs of items, so retrieval parts the two itself.
        self.parted: dict[str, set[str]] = {}
        for one, other in ((block.antecedent[0], block.consequent) for block in blocks if block.kind == "pair"):
            self.parted.setdefault(one, set()).add(other)
            self.parted.setdefault(other, set()).add(one)

    def on(self, rule: int, between: Collection[str] = ()) -> RuleBlock | None:
        """`between` has the two items that an attribute rule would have joined."""
        for block in self.all:
            if rule in self._rules_by_id[block.id] or (
                block.kind == "pair" and {*block.antecedent, block.consequent} == {*between}
            ):
                return block
        return None

    def touching(self, history: Sequence[str]) -> list[RuleBlock]:
        """Those that may stop a rule that this history matches."""
        if not self.all:
            return []
        return list({block.id: block for item in (None, *history) for block in self._by_item.get(item, ())}.values())

    @cached_property
    def _by_item(self) -> dict[str | None, list[RuleBlock]]:
        by_item: dict[str | None, list[RuleBlock]] = defaultdict(list)
        for block in self.all:
            is_of_item = block.antecedent and (block.kind == "pair" or block.antecedent[0] in self._index.codes)
            by_item[block.antecedent[0] if is_of_item else None].append(block)
            if block.kind == "pair":
                by_item[block.consequent].append(block)
        return by_item


def _rules_under(index: Index, block: RuleBlock) -> Int64s:
    if block.kind == "pair":
        return rules.rules_between(index, block.antecedent[0], block.consequent)
    return rules.find_rules(index, block.antecedent, block.consequent)
