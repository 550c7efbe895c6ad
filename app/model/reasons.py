"""The entries of `because`: a rule's facts, or a boost, with what it adds to a score."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any
from weakref import WeakKeyDictionary

import orjson
from pydantic_core import to_json

from whyrec.model.answers import Kind
from whyrec.model.requests import Boost, Bounds
from whyrec.model.slots import Term, shown
from whyrec.rfer import rules
from whyrec.rfer.index import NO_RULE, Index

_KEPT_RULES = 2**16  # about a kilobyte each
_natures: WeakKeyDictionary[Index, list[dict[str, Any]]] = WeakKeyDictionary()


def rule_fields(index: Index, terms: Sequence[Term], in_full: bool = False) -> list[dict[str, Any]]:
    """For each term, the fields of a `Reason`. `in_full` adds the counts of a `FullReason`."""
    facts, contributions = rules.describe(index, [term[0] for term in terms]), [term[1] for term in terms]
    if (natures := _natures.get(index)) is None:
        natures = _natures[index] = [
            {name: value for name, value in nature._asdict().items() if value} for nature in rules.natures(index)
        ]
    found = [
        {
            "rule": rules.rule_id(digest),
            **natures[nature],
            "antecedent": rules.antecedent_ids(index, antecedent),
            "support": support,
            "confidence": confidence,
            "contribution": contribution,
        }
        for digest, nature, antecedent, support, confidence, contribution in zip(
            facts.ids.tolist(),
            rules.nature_codes(facts).tolist(),
            facts.antecedents.tolist(),
            facts.supports.tolist(),
            shown(facts.confidences),
            shown(contributions),
            strict=True,
        )
    ]
    for place, term in enumerate(terms):
        if term[0] >= len(index):
            name, value, side = rules.value_of(index, facts.antecedents.item(place, 0), facts.consequents.item(place))
            found[place].update(antecedent=list(term[2:]), attribute=name, value=value, side=side)
    if in_full:
        for fields, support, lift in zip(found, facts.antecedent_supports.tolist(), shown(facts.lifts), strict=True):
            fields.update(antecedent_support=support, lift=lift)
    return found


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


@dataclass(slots=True)
class KeptReason:
    """A rule's fields, and their JSON for the first term that it came in: most rules contribute the same again."""

    fields: dict[str, Any]
    kind: Kind
    antecedent: Sequence[str]
    term: Term
    json: orjson.Fragment

    def fields_for(self, term: Term) -> dict[str, Any]:
        return {**self.fields, "antecedent": term[2:] or self.antecedent, "contribution": term[1]}


class Reasons:
    """The rules that one index has given as reasons lately. Describing them anew takes longer than retrieval does."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self.kept: dict[int, KeptReason] = {}

    def including(self, terms: Iterable[Term]) -> dict[int, KeptReason]:
        """By number, rules that include those of these terms, whatever other threads ask for."""
        if len(self.kept) > _KEPT_RULES:
            self.kept = {}
        kept = self.kept
        if missing := [term for term in terms if term[0] not in kept and term[0] != NO_RULE]:
            for term, fields in zip(missing, rule_fields(self._index, missing), strict=True):
                # Not orjson, each of whose results holds on to a page of memory.
                json = orjson.Fragment(to_json(fields))
                kept[term[0]] = KeptReason(fields, fields["kind"], fields["antecedent"], term, json)
        return kept
