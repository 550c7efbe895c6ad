"""What differs between two runs."""

from collections.abc import Mapping
from typing import Any

from app.evaluation.run import PairedTest, Record, Run


class Change(Record):
    name: str
    first: Any
    second: Any


class Diff(Record):
    """Only what differs is listed. Paired tests give the first run minus the second."""

    first: str
    second: str
    same_split: bool
    settings: list[Change]
    data: list[Change]
    versions: list[Change]
    metrics: list[Change]
    paired_tests: list[PairedTest] = []


def changes(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[Change]:
    return [
        Change(name=name, first=first.get(name), second=second.get(name))
        for name in {**first, **second}
        if first.get(name) != second.get(name)
    ]


def diff(first: Run, second: Run) -> Diff:
    def settings(run: Run) -> dict[str, Any]:
        return {"method": run.method, "protocol": run.protocol, "lists_digest": run.lists_digest, **run.settings}

    return Diff(
        first=first.id,
        second=second.id,
        same_split=first.split.digest == second.split.digest,
        settings=changes(settings(first), settings(second)),
        data=changes(first.data.model_dump(), second.data.model_dump()),
        versions=changes(first.versions, second.versions),
        metrics=changes(first.metrics, second.metrics),
    )
