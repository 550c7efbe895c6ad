"""Reasons in words: for a shopper, without figures, and for whoever asks why, with the counts."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyrec.miners.arrays import Int32s
from whyrec.miners.catalog import NO_ITEM
from whyrec.model.answers import FullReason
from whyrec.model.live import LiveReason
from whyrec.model.requests import DEFAULT_WORDING, PLACEHOLDER
from whyrec.rfer.attributes.values import CATEGORY, WORD
from whyrec.rfer.index import Index
from whyrec.rfer.rules import antecedent_lists

Namer = Callable[[str], str]  # an item's title, or else its id

_NOUNS = {CATEGORY: "category", WORD: "title word"}
_UNITS = {"day": 86_400, "hour": 3_600, "minute": 60, "second": 1}
_POSITIONS = {"item": "{0}", "antecedent": "{1}"}


def listed(names: Sequence[str], conjunction: str = "and") -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


@lru_cache(256)
def _template(phrase: str) -> str:
    """A format string in which only the placeholders are fields, so that all other braces stay text."""
    parts = PLACEHOLDER.split(phrase)
    parts[::2] = [text.replace("{", "{{").replace("}", "}}") for text in parts[::2]]
    parts[1::2] = [_POSITIONS[name] for name in parts[1::2]]
    return "".join(parts)


class Phrases:
    """What a shopper reads beside an item."""

    def __init__(self, wording: Mapping[str, str]) -> None:
        self._texts = {**DEFAULT_WORDING, **wording}
        self._and = self._texts.pop("and")
        self._templates = {name: _template(phrase) for name, phrase in self._texts.items()}

    def sentence(self, phrase: str, name: str, antecedent: Sequence[str], titles: Mapping[str, str]) -> str:
        if len(antecedent) == 1:
            condition = titles.get(antecedent[0], antecedent[0])
        else:
            condition = listed([titles.get(one, one) for one in antecedent], self._and) if antecedent else ""
        return self._templates[phrase].format(name, condition)

    def conditions(self, antecedents: Int32s, names: pa.Array) -> pa.Array:
        """Rows of codes into `names`, in words. Only those of several items take Python, once each."""
        codes, is_long = np.maximum(antecedents[:, 0], 0), (antecedents[:, 1:2] != NO_ITEM).any(axis=1)
        if is_long.any():
            distinct, places = np.unique(antecedents[is_long], axis=0, return_inverse=True)
            texts = [listed(row, self._and) for row in antecedent_lists(distinct, names).to_pylist()]
            codes[is_long] = len(names) + places
            names = pa.concat_arrays([names, pa.array(texts, names.type)])
        return names.take(codes)

    def sentences(self, phrase: str, names: pa.Array, conditions: pa.Array) -> pa.Array:
        """`sentence` for whole columns."""
        columns = {"item": names, "antecedent": conditions}
        parts = enumerate(PLACEHOLDER.split(self._texts[phrase]))
        pieces = [columns[part] if place % 2 else pa.scalar(part, names.type) for place, part in parts]
        if len(pieces) == 1:
            return pa.repeat(pieces[0], len(names))
        return pc.binary_join_element_wise(*pieces, pa.scalar("", names.type))


DEFAULT_PHRASES = Phrases({})


def rule_sentence(reason: Mapping[str, Any], item: str, index: Index, name: Namer) -> str:
    """From the fields of a `FullReason`. Such as: Of 50 baskets with Cups and Saucers, 31 also had Teapot."""
    among, support, wording = reason["antecedent_support"], reason["support"], index.wording
    had = "bought" if reason.get("earlier") and wording.unit == "baskets" and not index.reading.type_names else "had"
    if reason.get("earlier"):
        holders = f"{among:,} {'person' if among == 1 else 'people'} who {had}"
    else:
        holders = f"{among:,} {wording.unit.removesuffix('s' * (among == 1))} with"
    goal = _typed("", index.reading.goal)
    if not reason["antecedent"]:
        return f"Of all {holders.removesuffix(' with')}, {support:,} had {name(item)}{goal}."
    if reason["kind"] == "attribute":
        return _attribute_sentence(reason, holders, item, name)
    if reason["kind"] == "again":
        again = "did so again" if reason.get("earlier") and not goal else f"had it again{goal}"
        # The counts are withheld for an item that too few people had.
        others = f" Of {holders} it, {support:,} {again}." if among else ""
        return f"You {had} {name(item)} {_how_often(reason['times'], reason['days'])}.{others}"
    condition = _typed(listed([name(other) for other in reason["antecedent"]]), reason.get("event"))
    return f"Of {holders} {condition}, {support:,} {'later' if wording.later else 'also'} {had} {name(item)}{goal}."


def recent_sentence(item: str, index: Index, name: Namer) -> str:
    """Such as: Of 412 sessions in the last 6 hours of the data, 120 had Tea. It is empty unless that stands out."""
    code = index.codes.get(item, len(index.recent_counts))
    hours, among, support = index.recent_counts[code].tolist() if code < len(index.recent_counts) else (0, 0, 0)
    if not hours:
        return ""
    span = "hour" if hours == 1 else f"{hours} hours" if hours <= 24 else f"{hours // 24} days"
    return f"Of {among:,} {index.wording.unit} in the last {span} of the data, {support:,} had {name(item)}."


def live_sentence(live: LiveReason, index: Index, name: Namer) -> str:
    """Such as: Of 412 people in the last hour, 37 had Tea."""
    unit, length = next((unit, length) for unit, length in _UNITS.items() if live.seconds % length == 0)
    span = unit if live.seconds == length else f"{live.seconds // length:,} {unit}s"
    had = _typed(name(live.item), index.reading.goal)
    return f"Of {live.among:,} people in the last {span}, {live.people:,} had {had}."


def _attribute_sentence(reason: Mapping[str, Any], holders: str, item: str, name: Namer) -> str:
    """Such as: Of 900 sessions with the brand Regency, 410 had another of that brand."""
    noun, support, source = (
        _NOUNS.get(reason["attribute"], reason["attribute"]),
        reason["support"],
        name(reason["antecedent"][0]),
    )
    value = f'the {noun} "{reason["value"]}"' if reason["attribute"] == WORD else f"the {noun} {reason['value']}"
    if reason["side"] == "antecedent":
        return f"Of {holders} {value}, {support:,} also had {name(item)}. {source} has that {noun}."
    if reason["side"] == "consequent":
        return f"Of {holders} {source}, {support:,} had another item with {value}. {name(item)} has that {noun}."
    another = f"another {'with' if reason['attribute'] == WORD else 'of'} that {noun}"
    return f"Of {holders} {value}, {support:,} had {another}. {source} and {name(item)} share it."


def _typed(text: str, event: str | None) -> str:
    return f"{text} ({event})" if event else text


def _how_often(times: int, days: float | None) -> str:
    """Such as: 6 times, last 12 days ago."""
    count = "once" if times == 1 else f"{times:,} times"
    if days is None:
        return count
    ago = "less than a day" if days < 1 else "1 day" if days < 2 else f"{int(days):,} days"
    return f"{count}, {'last ' * (times > 1)}{ago} ago"


def boost_sentence(name: str, factor: float) -> str:
    return f'The boost "{name}" {"raises" if factor >= 1 else "lowers"} the score by {abs(factor - 1) * 100:.6g}%.'


def evidence(because: Sequence[FullReason], by_rule: bool, recent: str) -> str:
    """What really carries a score: popularity, one rule, or many small ones. `because` has the largest first."""
    boosts = [reason.text for reason in because if reason.kind == "boost"]
    popular = [reason for reason in because if reason.kind in ("popular", "live")]
    rules = [reason for reason in because if reason.kind not in ("boost", "popular", "live")]
    if not (by_rule and rules):
        leads = bool(recent and popular) and popular[0].kind == "popular"
        return " ".join([*[recent] * leads, *(reason.text for reason in popular), *boosts])
    by_rules = sum(reason.contribution for reason in rules)
    if len(rules) == 1 or 2 * rules[0].contribution >= by_rules or by_rules <= 0:
        return " ".join([rules[0].text, *boosts])
    score = by_rules + sum(reason.contribution for reason in popular)
    shares = f"{by_rules / score:.0%} of the score, and the strongest gives {rules[0].contribution / score:.0%}"
    return " ".join([f"{len(rules):,} rules together give {shares}.", rules[0].text, *boosts])
