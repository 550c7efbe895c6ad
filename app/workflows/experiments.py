"""An experiment's results: each arm's figures, and which arm is ahead."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import combinations
from math import comb, isfinite
from operator import attrgetter

import numpy as np
from pydantic import BaseModel, Field

from whyrec.errors import NotFound
from whyrec.metrics.sequential import difference_of_means, is_uneven
from whyrec.miners.arrays import Float64s
from whyrec.store import outcomes, placements
from whyrec.store.database import Store
from whyrec.store.grants import Grant
from whyrec.store.outcomes import Person
from whyrec.store.placements import Experiment, Goal, Options
from whyrec.store.records import now
from whyrec.store.tables import experiments

# Replicas write their last participants a moment after the end.
SEALED_AFTER = timedelta(minutes=1)

_MEASURES = {"revenue": "revenue a person", "orders": "orders a person", "clicks": "the share of people who clicked"}


class ArmResult(BaseModel):
    name: str
    share: float = Field(description="The share of people that it should get.")
    holdout: bool
    people: int = Field(description="Users with their sessions, and sessions without a user.")
    lists: int
    clicks: int = Field(description="Lists with a receipt that led to a sign of interest in one of their items.")
    clickers: int = Field(description="People with a click.")
    orders: int = Field(description="All that its people ordered after their first list, whether listed or not.")
    revenue: float = Field(description="The value of those orders, less returns.")
    orders_per_person: float
    revenue_per_person: float


class ArmComparison(BaseModel):
    arm: str = Field(description="The one that is ahead.")
    against: str
    difference: float = Field(description="In the goal, for each person.")
    low: float | None = Field(description="All intervals hold together, at every look, with 95% confidence.")
    high: float | None = Field(description="Both ends are null while there is too little to go by.")
    settled: bool = Field(description="The interval lies above zero, and the split is even.")


class Results(BaseModel):
    placement: str
    experiment: int = Field(description="Its number. Each change of the arms begins the next.")
    experiments: list[int] = Field([], description="All of this placement's.")
    models: list[str]
    started_at: datetime
    ended_at: datetime | None
    goal: Goal = Field(description="What the arms are compared by.")
    arms: list[ArmResult]
    comparisons: list[ArmComparison] = Field(description="Each pair of arms, the leader's first.")
    ahead: str | None = Field(description="Null while the best are level.")
    settled: bool = Field(description="The arm that is ahead beats every other by more than chance.")
    uneven_split: bool = Field(description="People are not split by the shares, so the figures cannot be trusted.")
    text: str = Field(examples=["Arm b is ahead of a in revenue a person: 2.31 against 2.05. That is not settled."])


def results(store: Store, placement: str, number: int | None = None, grant: Grant | None = None) -> Results:
    """By default, those of the placement's latest experiment."""
    with store.read() as connection:
        found = {
            one.number: one
            for one in placements.experiments_where(connection, experiments.c.placement == placement)
            if grant is None or all(map(grant.reaches_model, one.models))  # the name may have been another shop's
        }
        if not found and placement not in placements.everyone(connection):
            raise placements.missing(placement)
        if not found:
            raise NotFound(f"Placement {placement!r} has had no experiment. Give it arms to begin one.")
        if (experiment := found.get(max(found) if number is None else number)) is None:
            raise NotFound(f"Placement {placement!r} has no experiment {number}. Its latest is {max(found)}.")
        people = [] if experiment.sealed else outcomes.people_of(connection, experiment)
    judged = Results.model_validate(experiment.sealed) if experiment.sealed else judge(experiment, people)
    return judged.model_copy(update={"experiments": list(found)})


def seal_ended(store: Store) -> None:
    """Keep the results of ended experiments for good, and forget who took part."""
    for experiment in placements.unsealed(store, ended_before=now() - SEALED_AFTER):
        final = results(store, experiment.placement, experiment.number)
        placements.seal(store, experiment, final.model_dump(mode="json"))


def judge(experiment: Experiment, people: Sequence[Person]) -> Results:
    groups = {arm["name"]: [person for person in people if person.arm == arm["name"]] for arm in experiment.arms}
    arms = [_arm_result(arm, groups[arm["name"]]) for arm in experiment.arms]
    goal = experiment.goal or _fitting_goal(arms)
    values = {name: _values(group, goal) for name, group in groups.items()}
    means = {name: float(own.mean()) if len(own) else 0.0 for name, own in values.items()}
    ranked = sorted(means, key=means.__getitem__, reverse=True)
    uneven = is_uneven([arm.people for arm in arms], [arm.share for arm in arms])
    comparisons = []
    for better, worse in combinations(ranked, 2):
        interval = difference_of_means(values[better], values[worse], comb(len(arms), 2))
        comparisons.append(
            ArmComparison(
                arm=better,
                against=worse,
                difference=interval.difference,
                low=interval.low if isfinite(interval.low) else None,
                high=interval.high if isfinite(interval.high) else None,
                settled=interval.is_settled and not uneven,
            )
        )
    judged = Results(
        **experiment.model_dump(include={"placement", "models", "started_at", "ended_at"}),
        experiment=experiment.number,
        goal=goal,
        arms=arms,
        comparisons=comparisons,
        ahead=ranked[0] if comparisons[0].difference > 0 else None,
        settled=all(one.settled for one in comparisons if one.arm == ranked[0]),
        uneven_split=uneven,
        text="",
    )
    judged.text = _in_words(judged, means)
    return judged


def _arm_result(arm: Options, people: Sequence[Person]) -> ArmResult:
    lists, clicks, orders, revenue = (
        sum(map(attrgetter(name), people)) for name in ("lists", "clicks", "orders", "revenue")
    )
    return ArmResult(
        name=arm["name"],
        share=arm["share"],
        holdout=arm.get("holdout", False),
        people=len(people),
        lists=lists,
        clicks=clicks,
        clickers=sum(person.clicks > 0 for person in people),
        orders=orders,
        revenue=round(revenue, 6),
        orders_per_person=orders / (len(people) or 1),
        revenue_per_person=revenue / (len(people) or 1),
    )


def _fitting_goal(arms: Sequence[ArmResult]) -> Goal:
    """The nearest to money of all that is reported. Nobody can click in a holdout."""
    if any(arm.revenue for arm in arms):
        return "revenue"
    return "orders" if any(arm.orders or arm.holdout for arm in arms) else "clicks"


def _values(people: Sequence[Person], goal: Goal) -> Float64s:
    """A browser can report clicks, so each person counts for one at most."""
    values = np.fromiter(map(attrgetter(goal), people), np.float64, len(people))
    return np.minimum(values, 1) if goal == "clicks" else values


def _in_words(judged: Results, means: dict[str, float]) -> str:
    def figure(value: float) -> str:
        if judged.goal == "clicks":
            return f"{value:.1%}"
        return f"{value:,.2f}" if abs(value) >= 1 else f"{value:.3g}"

    measure, lead = _MEASURES[judged.goal], judged.comparisons[0]
    if empty := [arm.name for arm in judged.arms if not arm.people]:
        standing = f"Nobody has been in arm {empty[0]}."
    elif judged.ahead is None:
        standing = f"No arm is ahead in {measure}."
    else:
        standing = (
            f"Arm {lead.arm} is ahead of {lead.against} in {measure}: "
            f"{figure(means[lead.arm])} against {figure(means[lead.against])}."
        )
    if judged.uneven_split:
        split = ", ".join(f"{arm.name} has {arm.people:,} for a share of {arm.share:.0%}" for arm in judged.arms)
        return f"{standing} That is not settled, as the split of people is uneven: {split}."
    if lead.low is None or lead.high is None:
        return f"{standing} That is not settled: there is too little to go by."
    span = f"the true difference lies between {figure(lead.low)} and {figure(lead.high)}"
    if judged.settled:
        return f"{standing} That is settled: {span}."
    if lead.settled:
        rival = next(one.against for one in judged.comparisons if not one.settled)
        return f"{standing} That is not settled, as arm {rival} may still be better."
    return f"{standing} That is not settled: {span}."
