"""Why an item is in a list, or why it is not."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from whyrec.miners.arrays import Int32s, Int64s
from whyrec.rfer import rules
from whyrec.rfer.index import NO_RULE, Index
from whyrec.rfer.retrieval import NO_FILTERS, Filters, Histories, Retriever
from whyrec.rfer.strategy import Strategy

Status = Literal["recommended", "outranked", "seen", "no_rule", "unknown_item", "filtered"]
Filter = Literal["allowed_items", "blocked_rules", "min_support", "min_score"]
# Why a matching rule did not count. A weaker one lost to a better rule, or the item was never scored.
Ignored = Literal["weaker", "outside_window", "blocked_rules", "min_support"]

OTHER_RULES = 10


@dataclass(frozen=True)
class Reason:
    number: int  # in this index
    rule: str
    antecedent: list[str]
    support: int
    antecedent_support: int
    confidence: float
    lift: float
    age: int | None  # None for a default rule
    contribution: float
    ignored: Ignored | None = None


@dataclass(frozen=True)
class Explanation:
    item: str
    status: Status
    rank: int | None = None
    score: float | None = None
    source: Literal["rule", "popular"] | None = None
    filter: Filter | None = None
    because: list[Reason] = field(default_factory=list)  # their contributions add up to the score
    other_rules: list[Reason] = field(default_factory=list)


def explain(
    index: Index,
    history: Sequence[str],
    item: str,
    strategy: Strategy,
    n: int,
    filters: Filters = NO_FILTERS,
    fill: Int32s | None = None,
) -> Explanation:
    """Rank and score are read from the very list that `recommend` gives for these arguments."""
    code = index.codes.get(item)
    if code is None:
        return Explanation(item, "unknown_item")
    histories = Histories.of(index, [history])
    matches = Retriever(index, strategy, filters).matches(histories, code)
    numbers, ages = np.array([match[:2] for match in matches], np.int64).reshape(-1, 2).T
    names = {None: "", "weaker": "", "blocked": "blocked_rules"}
    ignored = np.array([names.get(match.ignored, match.ignored) for match in matches], str)
    counting = np.flatnonzero(ignored == "")
    conditional = counting[ages[counting] >= 0]

    def explanation(status: Status, counted: Int64s = counting[:0], **facts: object) -> Explanation:
        others = np.setdiff1d(np.arange(len(numbers)), counted)
        # A rule that a filter stopped is what the reader is looking for, so those come first.
        others = others[np.argsort(~np.isin(ignored[others], ["blocked_rules", "min_support"]), kind="stable")]
        others = others[:OTHER_RULES]
        because = _reasons(index, numbers[counted], ages[counted], [None] * len(counted))
        because.sort(key=lambda reason: (-reason.contribution, reason.number))
        other_rules = _reasons(index, numbers[others], ages[others], [why or "weaker" for why in ignored[others]])
        return Explanation(item, status, because=because, other_rules=other_rules, **facts)  # type: ignore[arg-type]

    if code in histories.items and not filters.allow_seen:
        return explanation("seen")
    if filters.allowed_items is not None and not filters.allowed_items[code]:
        return explanation("filtered", filter="allowed_items")

    place = _place(Retriever(index, strategy, filters, fill), histories, code, n)
    if place is None and len(counting):
        place = _place(Retriever(index, strategy, filters), histories, code, len(index.vocabulary))
    is_listed = place is not None and place[0] <= n
    if not is_listed and not (place and len(conditional)):
        stopped_by = [why for why in ("blocked_rules", "min_support") if why in ignored[ages >= 0]]
        if len(conditional) or stopped_by:
            return explanation("filtered", filter="min_score" if len(conditional) else stopped_by[0])
    if place is None:
        return explanation("no_rule")

    rank, score, by_rule, has_reason = place
    counted = (conditional if strategy.ranking == "sum" else conditional[:1]) if by_rule else counting[:0]
    if has_reason and (strategy.default_rules == "add" or not by_rule):
        counted = np.concatenate([counted, counting[ages[counting] < 0]])
    status: Status = "recommended" if is_listed else "outranked" if by_rule else "no_rule"
    return explanation(status, counted, rank=rank, score=score, source="rule" if by_rule else "popular")


def _place(retriever: Retriever, histories: Histories, code: int, n: int) -> tuple[int, float, bool, bool] | None:
    """The item's rank and score, whether a rule with a condition put it there, and whether any rule did."""
    lists = retriever(histories, n, reasons=1)
    for place in np.flatnonzero(lists.items[0] == code).tolist():
        has_reason = bool(lists.reasons[0, place, 0] != NO_RULE)
        return place + 1, float(lists.scores[0, place]), bool(lists.by_rule[0, place]), has_reason
    return None


def _reasons(index: Index, numbers: Int64s, ages: Int64s, ignored: Sequence[Ignored | None]) -> list[Reason]:
    facts = rules.describe(index, numbers)
    contributions = rules.contributions(index, numbers, ages).astype(np.float32)
    return [
        Reason(
            number=int(numbers[place]),
            rule=rules.rule_id(int(facts.ids[place])),
            antecedent=rules.antecedent_ids(index, facts.antecedents[place]),
            support=int(facts.supports[place]),
            antecedent_support=int(facts.antecedent_supports[place]),
            confidence=float(facts.confidences[place]),
            lift=float(facts.lifts[place]),
            age=None if ages[place] < 0 else int(ages[place]),
            contribution=float(contributions[place]),
            ignored=why and str(why),  # type: ignore[arg-type]
        )
        for place, why in enumerate(ignored)
    ]
