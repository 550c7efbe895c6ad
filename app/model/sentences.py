"""Explanations in plain words."""

from collections.abc import Callable, Sequence

from whyrec.model.explanation import Explanation, Reason
from whyrec.rfer.index import Wording

Namer = Callable[[str], str]  # an item's title, or else its id

_FILTERS = {
    "allowed_items": "is left out by a filter on items",
    "blocked_rules": "would come by a rule that is blocked",
    "min_support": "has only rules with less support than min_support",
    "min_score": "scores less than min_score",
}


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def rule_sentence(reason: Reason, item: str, wording: Wording, name: Namer = str) -> str:
    """Such as: Of 50 baskets with Cups and Saucers, 31 also had Teapot."""
    unit = wording.unit if reason.antecedent_support != 1 else wording.unit.removesuffix("s")
    if not reason.antecedent:
        return f"Of all {reason.antecedent_support:,} {unit}, {reason.support:,} had {name(item)}."
    condition = _listed([name(other) for other in reason.antecedent])
    verb = "later had" if wording.later else "also had"
    return f"Of {reason.antecedent_support:,} {unit} with {condition}, {reason.support:,} {verb} {name(item)}."


def summary(explanation: Explanation, wording: Wording, name: Namer = str) -> str:
    """The answer to "why?" or "why not?", with the leading rule that has a condition."""
    item = name(explanation.item)
    leading = min(explanation.because, key=lambda reason: not reason.antecedent, default=None)
    evidence = rule_sentence(leading, explanation.item, wording, name) if leading else ""
    match explanation.status:
        case "recommended" if explanation.source == "rule":
            return evidence
        case "recommended":
            return f"{item} is here because it is popular, not because of this history. {evidence}".strip()
        case "outranked":
            return f"{item} comes at rank {explanation.rank:,}, past the end of the list. {evidence}"
        case "seen":
            return f"{item} is already in the history."
        case "no_rule" if any(reason.ignored == "outside_window" for reason in explanation.other_rules):
            return f"Rules lead to {item} only from items earlier in the history than this model looks."
        case "no_rule":
            return f"No rule leads from this history to {item}."
        case "unknown_item":
            return f"{item} was not in the data that this version was trained on."
        case "filtered":
            return f"{item} {_FILTERS[explanation.filter or 'allowed_items']}."
