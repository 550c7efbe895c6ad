"""Reasons in words: for a shopper, without figures, and for whoever asks why, with the counts."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from whyrec.model.answers import FullReason
from whyrec.model.requests import DEFAULT_WORDING, PLACEHOLDER
from whyrec.rfer.index import Wording

Namer = Callable[[str], str]  # an item's title, or else its id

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
        phrases = {**DEFAULT_WORDING, **wording}
        self._and = phrases.pop("and")
        self._templates = {name: _template(phrase) for name, phrase in phrases.items()}

    def sentence(self, phrase: str, name: str, antecedent: Sequence[str], titles: Mapping[str, str]) -> str:
        if len(antecedent) == 1:
            condition = titles.get(antecedent[0], antecedent[0])
        else:
            condition = listed([titles.get(item, item) for item in antecedent], self._and) if antecedent else ""
        return self._templates[phrase].format(name, condition)


DEFAULT_PHRASES = Phrases({})


def rule_sentence(reason: Mapping[str, Any], item: str, wording: Wording, name: Namer) -> str:
    """From the fields of a `FullReason`. Such as: Of 50 baskets with Cups and Saucers, 31 also had Teapot."""
    among, support = reason["antecedent_support"], reason["support"]
    unit = wording.unit if among != 1 else wording.unit.removesuffix("s")
    if not reason["antecedent"]:
        return f"Of all {among:,} {unit}, {support:,} had {name(item)}."
    condition = listed([name(other) for other in reason["antecedent"]])
    return f"Of {among:,} {unit} with {condition}, {support:,} {'later' if wording.later else 'also'} had {name(item)}."


def boost_sentence(name: str, factor: float) -> str:
    return f'The boost "{name}" {"raises" if factor >= 1 else "lowers"} the score by {abs(factor - 1) * 100:.6g}%.'


def evidence(because: Sequence[FullReason], by_rule: bool) -> str:
    """What really carries a score: popularity, one rule, or many small ones. `because` has the largest first."""
    boosts = [reason.text for reason in because if reason.kind == "boost"]
    popular = [reason for reason in because if reason.kind == "popular"]
    rules = [reason for reason in because if reason.kind not in ("boost", "popular")]
    if not (by_rule and rules):
        return " ".join([*(reason.text for reason in popular), *boosts])
    by_rules = sum(reason.contribution for reason in rules)
    if len(rules) == 1 or 2 * rules[0].contribution >= by_rules or by_rules <= 0:
        return " ".join([rules[0].text, *boosts])
    score = by_rules + sum(reason.contribution for reason in popular)
    shares = f"{by_rules / score:.0%} of the score, and the strongest gives {rules[0].contribution / score:.0%}"
    return " ".join([f"{len(rules):,} rules together give {shares}.", rules[0].text, *boosts])
