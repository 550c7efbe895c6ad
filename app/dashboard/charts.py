"""The values of each chart, which static/charts.js draws. `text` is a label, and `tip` the lines of a tooltip."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from whyrec.dashboard.rendering import figure, percent
from whyrec.evaluation.run import Run

if TYPE_CHECKING:
    from collections.abc import Callable

    from whyrec.model.browsing.neighbourhood import Neighbourhood
    from whyrec.model.browsing.rows import Rule

Chart = dict[str, Any]

_FLOW_NAMES = {
    "recommendations": "listed items",
    "L->L": "long tail to long tail",
    "L->P": "long tail to popular",
    "P->L": "popular to long tail",
    "P->P": "popular to popular",
}
_FLOW_COLOURS = {"relevant": 0, "L->L": 2, "L->P": 5, "P->L": 7, "P->P": 1}


def _rule_tip(rule: "Rule", name: "Callable[[str], str]") -> list[str]:
    condition = " + ".join(map(name, rule.antecedent)) or "Any basket"
    return [
        f"{condition}{rule.qualifier} → {name(rule.consequent)}{' again' * (rule.kind == 'again')}",
        f"Support {rule.support:,}, confidence {percent(rule.confidence)}, lift {rule.lift:,.1f}",
    ]


def cloud(rules: Sequence["Rule"], name: "Callable[[str], str]") -> Chart:
    points = [{"value": [rule.support, 100 * rule.confidence], "tip": _rule_tip(rule, name)} for rule in rules]
    return {"x": "Support", "y": "Confidence, %", "points": points}


def graph(around: "Neighbourhood", name: "Callable[[str], str]", address: "Callable[[str], str]") -> Chart:
    def side(rules: Mapping[str, "Rule"]) -> list[Chart]:
        return [
            {"text": name(item), "tip": _rule_tip(rule, name), "weight": rule.confidence, "href": address(item)}
            for item, rule in rules.items()
        ]

    centre = {"text": name(around.item), "tip": [name(around.item)]}
    return {"centre": centre, "sources": side(around.sources), "targets": side(around.targets)}


def trade_off(runs: Mapping[str, Run], metric: str, axis: str) -> Chart | None:
    """NDCG against another figure. `runs` goes by label, here and below."""
    points = [
        {"value": [x, y], "text": label, "colour": place, "tip": [label, f"NDCG {figure(y)}", f"{axis} {figure(x)}"]}
        for place, (label, run) in enumerate(runs.items())
        if (x := run.metrics.get(metric)) is not None and (y := run.metrics.get("ndcg")) is not None
    ]
    return {"x": axis, "y": "NDCG", "points": points} if points else None


def precision_recall(runs: Mapping[str, Run], *, tuned: bool) -> Chart | None:
    """A tuned run's curve is from its validation split, so it shares no chart with those from the test."""
    curves = []
    for place, (label, run) in enumerate(runs.items()):
        points = [
            {
                "value": [point.recall, point.list_precision],
                "tip": [
                    f"{label}, confidence from {100 * point.min_confidence:g}%",
                    f"Precision {figure(point.list_precision)}, recall {figure(point.recall)}",
                    f"{point.rules:,.0f} rules; {percent(point.user_coverage)} of users get a list",
                ],
            }
            for point in run.curve
            if point.list_precision is not None and bool(run.tuning) == tuned
        ]
        curves += [{"name": label, "colour": place, "points": points}] if points else []
    return {"x": "Recall", "y": "Precision of the items listed", "curves": curves} if curves else None


def sankey(run: Run) -> Chart | None:
    if not run.flows:
        return None
    total = sum(flow.count for flow in run.flows if flow.source == run.flows[0].source)

    def amount(count: int) -> str:
        return f"{count:,} recommendations, {percent(count / total)}"

    def node(name: str) -> Chart:
        count = sum(flow.count for flow in run.flows if flow.target == name) or total
        text = _FLOW_NAMES.get(name, name)
        label = f"{text}\n{percent(count / total)}"
        return {"name": name, "text": label, "colour": _FLOW_COLOURS.get(name), "tip": [text, amount(count)]}

    links = [
        {
            "source": flow.source,
            "target": flow.target,
            "value": flow.count,
            "tip": [" → ".join(_FLOW_NAMES.get(end, end) for end in (flow.source, flow.target)), amount(flow.count)],
        }
        for flow in run.flows
    ]
    names = dict.fromkeys(end for flow in run.flows for end in (flow.source, flow.target))
    return {"nodes": [node(name) for name in names], "links": links}
