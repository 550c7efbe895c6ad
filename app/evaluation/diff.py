"""What differs between runs, and whether their figures can be compared."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pydantic import Field

from whyrec.evaluation.run import PairedTest, Run, RunRecord
from whyrec.metrics.definitions import ACCURACY
from whyrec.metrics.estimates import Estimate
from whyrec.miners.arrays import Float32s

# The settings that change a figure though the split stays the same.
_SCORING = ("n", "allow_seen", "candidates", "relevant_rating", "lowest_rating", "highest_rating")


class RunResult(NamedTuple):
    """A run, with what a paired test needs: each test user's deviation from each figure. A manifest has none."""

    run: Run
    deviations: Mapping[str, Float32s]


class Change(RunRecord):
    name: str
    first: Any
    second: Any


class Diff(RunRecord):
    """Only what differs is listed."""

    first: str
    second: str
    same_split: bool
    obstacle: str | None = Field(description="Why the figures cannot be compared, if they cannot.")
    settings: list[Change]
    data: list[Change]
    versions: list[Change]
    metrics: list[Change]
    paired_tests: list[PairedTest] = Field(description="The first run minus the second, if they can be compared.")


def changes(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[Change]:
    return [
        Change(name=name, first=first.get(name), second=second.get(name))
        for name in {**first, **second}
        if first.get(name) != second.get(name)
    ]


def labels(runs: Sequence[Run]) -> list[str]:
    """Each run's method, with its place where several have the same."""
    counts = Counter(run.method for run in runs)
    return [run.method if counts[run.method] == 1 else f"{run.method} #{place}" for place, run in enumerate(runs, 1)]


def obstacle(first: Run, second: Run) -> str | None:
    """Why a higher figure of one need not mean a better method. None if both took the same test."""
    if (first.protocol, first.split.digest) != (second.protocol, second.split.digest):
        return "The runs used different splits"
    if names := [name for name in _SCORING if first.settings.get(name) != second.settings.get(name)]:
        return f"The runs were scored with different values of {' and '.join(names)}"
    return None


def paired_tests(first: RunResult, second: RunResult) -> list[PairedTest]:
    if obstacle(first.run, second.run):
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


def diff(first: RunResult, second: RunResult) -> Diff:
    def settings(run: Run) -> dict[str, Any]:
        return {"method": run.method, "protocol": run.protocol, "lists_digest": run.lists_digest, **run.settings}

    one, other = first.run, second.run
    return Diff(
        first=one.id,
        second=other.id,
        same_split=one.split.digest == other.split.digest,
        obstacle=obstacle(one, other),
        settings=changes(settings(one), settings(other)),
        data=changes(one.data.model_dump(), other.data.model_dump()),
        versions=changes(one.versions, other.versions),
        metrics=changes(one.metrics, other.metrics),
        paired_tests=paired_tests(first, second),
    )


def diff_all(firsts: Sequence[RunResult], seconds: Sequence[RunResult]) -> Diff:
    """Runs are paired by method, and the rest in order. Among several, a change is named METHOD.NAME."""
    if len(firsts) == len(seconds) == 1:
        return diff(firsts[0], seconds[0])
    ours, theirs = (dict(zip(labels([run for run, _ in side]), side, strict=True)) for side in (firsts, seconds))
    diffs = {}
    for is_by_method in True, False:
        for label, result in list(ours.items()):
            fitting = (
                name for name, other in theirs.items() if not is_by_method or other.run.method == result.run.method
            )
            if match := next(fitting, None):
                diffs[label] = diff(ours.pop(label), theirs.pop(match))

    def named(part: str) -> list[Change]:
        found = ((label, change) for label, each in diffs.items() for change in getattr(each, part))
        return [change.model_copy(update={"name": f"{label}.{change.name}"}) for label, change in found]

    unpaired = [Change(name="method", first=label, second=None) for label in ours]
    unpaired += [Change(name="method", first=None, second=label) for label in theirs]
    return Diff(
        first=",".join(run.id for run, _ in firsts),
        second=",".join(run.id for run, _ in seconds),
        same_split=all(each.same_split for each in diffs.values()),
        obstacle=next((each.obstacle for each in diffs.values() if each.obstacle), None),
        settings=unpaired + named("settings"),
        data=named("data"),
        versions=named("versions"),
        metrics=named("metrics"),
        paired_tests=[],
    )
