"""What differs between two runs."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import Field

from whyrec.evaluation.run import PairedTest, Record, Run
from whyrec.metrics.definitions import ACCURACY
from whyrec.metrics.estimates import Estimate
from whyrec.miners.arrays import Float32s


class Result(NamedTuple):
    """A run, with what a paired test needs: each test user's deviation from each figure. A manifest has none."""

    run: Run
    deviations: Mapping[str, Float32s]


class Change(Record):
    name: str
    first: Any
    second: Any


class Diff(Record):
    """Only what differs is listed."""

    first: str
    second: str
    same_split: bool
    settings: list[Change]
    data: list[Change]
    versions: list[Change]
    metrics: list[Change]
    paired_tests: list[PairedTest] = Field(description="The first run minus the second, if they share a split.")


def changes(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[Change]:
    return [
        Change(name=name, first=first.get(name), second=second.get(name))
        for name in {**first, **second}
        if first.get(name) != second.get(name)
    ]


def paired_tests(first: Result, second: Result) -> list[PairedTest]:
    if first.run.split.digest != second.run.split.digest:
        return []
    tests = []
    for name in ACCURACY:
        if name in first.deviations and name in second.deviations:
            ours, theirs = (Estimate(run.metrics[name] or 0, deviations[name]) for run, deviations in (first, second))
            gap = ours.minus(theirs)
            tests.append(
                PairedTest(
                    metric=name,
                    against=second.run.method,
                    difference=gap.value,
                    interval=gap.interval(),
                    p_value=gap.p_value(),
                )
            )
    return tests


def diff(first: Result, second: Result) -> Diff:
    def settings(run: Run) -> dict[str, Any]:
        return {"method": run.method, "protocol": run.protocol, "lists_digest": run.lists_digest, **run.settings}

    one, other = first.run, second.run
    return Diff(
        first=one.id,
        second=other.id,
        same_split=one.split.digest == other.split.digest,
        settings=changes(settings(one), settings(other)),
        data=changes(one.data.model_dump(), other.data.model_dump()),
        versions=changes(one.versions, other.versions),
        metrics=changes(one.metrics, other.metrics),
        paired_tests=paired_tests(first, second),
    )
