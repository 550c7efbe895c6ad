"""The entries of `because`: a rule's facts, or a boost, with what it adds to a score."""

from collections.abc import Sequence
from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whyrec.miners.catalog import NO_ITEM
from whyrec.model.requests import Boost, Bounds
from whyrec.model.slots import Term, shown
from whyrec.rfer import rules
from whyrec.rfer.index import Index


class Reasons:
    """One index's rules as reasons. Most of the cost of describing some is in the call, so pages share one."""

    def __init__(self, index: Index) -> None:
        self._index, natures = index, rules.natures(index)
        self._kinds = np.array([nature.kind for nature in natures], object)
        self._scopes = [{name: value for name, value in nature._asdict().items() if value} for nature in natures]
        self._is_scoped = np.array([len(fields) > 1 for fields in self._scopes])

    @cached_property
    def _labels(self) -> NDArray[np.object_]:
        return np.array(self._index.labels, object)

    def fields(self, terms: Sequence[Term], in_full: bool = False) -> list[dict[str, Any]]:
        """For each term, the fields of a `Reason`. `in_full` adds the counts of a `FullReason`."""
        index, numbers = self._index, np.array([term[0] for term in terms], np.int64)
        facts = rules.describe(index, numbers)
        natures, antecedents = rules.nature_codes(facts), self._labels[facts.antecedents].tolist()
        for place in (facts.antecedents == NO_ITEM).nonzero()[0].tolist():
            antecedents[place].pop()
        found = [
            {
                "rule": rule,
                "kind": kind,
                "antecedent": antecedent,
                "support": support,
                "confidence": confidence,
                "contribution": term[1],
            }
            for rule, kind, antecedent, support, confidence, term in zip(
                np.asarray(rules.rule_ids(facts.ids)).tolist(),
                self._kinds[natures].tolist(),
                antecedents,
                facts.supports.tolist(),
                shown(facts.confidences),
                terms,
                strict=True,
            )
        ]
        for place in self._is_scoped[natures].nonzero()[0].tolist():
            found[place].update(self._scopes[natures.item(place)])
        for place in (numbers >= len(index)).nonzero()[0].tolist():
            name, value, side = rules.value_of(index, facts.antecedents.item(place, 0), facts.consequents.item(place))
            found[place].update(antecedent=list(terms[place][2:]), attribute=name, value=value, side=side)
        if in_full:
            for one, support, lift in zip(found, facts.antecedent_supports.tolist(), shown(facts.lifts), strict=True):
                one.update(antecedent_support=support, lift=lift)
        return found

    def length(self, rule: int) -> int:
        """The number of items in a rule's condition."""
        if rule >= len(self._index):
            return 1
        row = self._index.rule_starts.searchsorted(rule, "right") - 1
        return sum(code != NO_ITEM for code in self._index.antecedents[row].tolist())


def boost_name(boost: Boost) -> str:
    """Such as: brand Regency, price max 20."""

    def described(wanted: object) -> str:
        if isinstance(wanted, Bounds):
            return " ".join(
                f"{name} {value:g}" if isinstance(value, float) else f"{name} {value}"
                for name, value in wanted
                if value is not None
            )
        return " or ".join(map(str, wanted)) if isinstance(wanted, tuple) else str(wanted)

    return boost.name or ", ".join(f"{name} {described(wanted)}" for name, wanted in boost.where.items()) or "all"


def boost_fields(boost: Boost) -> dict[str, Any]:
    """The fields of a `Reason`, but for its contribution. A boost rests on no counts."""
    name = boost_name(boost)
    digest = blake2b(name.encode(), digest_size=6).hexdigest()
    return {"rule": digest, "kind": "boost", "name": name, "antecedent": [], "support": 0, "confidence": 0.0}
