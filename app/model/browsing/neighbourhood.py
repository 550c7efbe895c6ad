"""The items that one item is most strongly tied to."""

from dataclasses import dataclass

from whyrec.model.browsing.names import NamedIndex
from whyrec.model.browsing.pages import page
from whyrec.model.browsing.query import RuleFilter, RuleQuery, Side
from whyrec.model.browsing.rows import Rule

# Longer rules repeat the same neighbours, so more are read than are kept.
_RULES_PER_NEIGHBOUR = 20


@dataclass(frozen=True)
class Neighbourhood:
    """Each neighbour with the rule of highest score that ties it to the item. Support would be the same both ways."""

    item: str
    sources: dict[str, Rule]  # they lead to the item
    targets: dict[str, Rule]  # the item leads to them


def neighbourhood(named: NamedIndex, item: str, query: RuleFilter, size: int) -> Neighbourhood:
    """Up to `size` neighbours on each side, among the rules that pass the query's thresholds."""
    thresholds = query.model_dump(include={"conditions", "min_support", "min_confidence", "min_lift"})

    def neighbours(side: Side) -> dict[str, Rule]:
        on_this_side = RuleQuery(**thresholds, kind="with", item=item, side=side, sort="score")
        found: dict[str, Rule] = {}
        for rule in page(named, on_this_side, size * _RULES_PER_NEIGHBOUR).rules:
            for other in rule.antecedent if side == "consequent" else [rule.consequent]:
                found.setdefault(other, rule)
        return dict(list(found.items())[:size])

    return Neighbourhood(item, neighbours("consequent"), neighbours("antecedent"))
