"""The items that one item is most strongly tied to."""

from dataclasses import dataclass

from whyrec.miners.arrays import Int64s
from whyrec.model.browsing.names import NamedIndex
from whyrec.model.browsing.pages import page
from whyrec.model.browsing.query import Kind, RuleFilter, RuleQuery, Side
from whyrec.model.browsing.rows import Rule

# Longer rules repeat the same neighbours, so more are read than are kept.
_RULES_PER_NEIGHBOUR = 20


@dataclass(frozen=True)
class Neighbourhood:
    """Each neighbour with the rule of highest score that ties it to the item. Support would be the same both ways."""

    item: str
    sources: dict[str, Rule]  # they lead to the item
    targets: dict[str, Rule]  # the item leads to them


def neighbourhood(
    named: NamedIndex, item: str, query: RuleFilter, size: int, blocked: Int64s | None = None
) -> Neighbourhood:
    """Up to `size` neighbours on each side, among the rules that pass the query's thresholds and are not `blocked`."""
    thresholds = query.model_dump(include={"conditions", "event", "min_support", "min_confidence", "min_lift"})
    # An `again` rule ties an item to no other, and a value of an attribute has only attribute rules.
    kind: Kind = "with" if item in named.index.codes and query.kind != "attribute" else "attribute"
    passed_over = set() if blocked is None else set(blocked.tolist())

    def neighbours(side: Side) -> dict[str, Rule]:
        on_this_side = RuleQuery(**thresholds, kind=kind, item=item, side=side, sort="score")
        found: dict[str, Rule] = {}
        best = page(named, on_this_side, size * _RULES_PER_NEIGHBOUR + len(passed_over))
        for rule in (rule for rule, number in zip(best.rules, best.numbers, strict=True) if number not in passed_over):
            for other in rule.antecedent if side == "consequent" else [rule.consequent]:
                found.setdefault(other, rule)
        return dict(list(found.items())[:size])

    return Neighbourhood(item, neighbours("consequent"), neighbours("antecedent"))
