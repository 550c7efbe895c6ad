"""Runs, replays and diffs as lines of text."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from whyrec.cli.output import table
from whyrec.evaluation.account import figure, spelled
from whyrec.evaluation.diff import Diff
from whyrec.evaluation.replay import Replay
from whyrec.evaluation.run import CurvePoint, Evaluation, Run
from whyrec.ingest.export import csv_chunks
from whyrec.metrics.definitions import DEFINITIONS

_STEPS = ("train", "recommend")


def as_text(evaluation: Evaluation) -> Iterator[str]:
    """The accounts are long, so the table follows them, and the verdict comes again where it stays on the screen."""
    runs, verdict = evaluation.runs, evaluation.verdict
    if verdict:
        yield from (verdict.text, "")
    for run in runs:
        yield from (f"Run {run.id}: {run.method}", *run.explanations, "")
    for run in runs:
        yield from _search(run)
    yield from table(*_side_by_side(runs))
    yield from ("", "± is half the width of the 95% interval.")
    if verdict:
        best = next(run for run in runs if run.method == verdict.best)
        tests = (test for test in best.paired_tests if test.metric == verdict.metric)
        yield from (f"{best.method} minus {test.against}, {test.metric}: {test}" for test in tests)
        yield from ("", verdict.text)


def as_markdown(evaluation: Evaluation) -> Iterator[str]:
    headings, rows = _side_by_side(evaluation.runs)
    for cells in headings, ["---"] * len(headings), *rows:
        yield f"| {' | '.join(cells)} |"


def as_csv(evaluation: Evaluation) -> list[str]:
    """A row for each run, with the ends of each interval."""
    runs = evaluation.runs
    columns: dict[str, list[Any]] = {"method": [run.method for run in runs], "id": [run.id for run in runs]}
    for name in _metrics(runs):
        columns[name] = [run.metrics.get(name) for run in runs]
        if any(name in run.intervals for run in runs):
            lows, highs = zip(*(run.intervals.get(name, (None, None)) for run in runs), strict=True)
            columns |= {f"{name}_low": list(lows), f"{name}_high": list(highs)}
    columns |= {f"{step}_seconds": [run.seconds.get(step) for run in runs] for step in _STEPS}
    return b"".join(csv_chunks(pa.table(columns))).decode().splitlines()


FORMATS: dict[str, Any] = {"text": as_text, "markdown": as_markdown, "csv": as_csv}


def _metrics(runs: list[Run]) -> list[str]:
    return [name for name in DEFINITIONS if any(name in run.metrics for run in runs)]


def _side_by_side(runs: list[Run]) -> tuple[list[str], list[list[str]]]:
    def cell(run: Run, name: str) -> str:
        if (value := run.metrics.get(name)) is None:
            return ""
        if name == "rules":
            return f"{value:,.0f}"
        return figure(value) + (f" ± {figure(run.intervals[name][1] - value)}" if name in run.intervals else "")

    rows = [[name, *(cell(run, name) for run in runs)] for name in _metrics(runs)]
    rows += [
        [f"seconds to {step}", *(f"{run.seconds[step]:.2f}" if run.seconds else "" for run in runs)] for step in _STEPS
    ]
    return ["metric", *(run.method for run in runs)], [*rows, ["run", *(run.id for run in runs)]]


def _search(run: Run) -> Iterator[str]:
    if tuning := run.tuning:
        shown = list(dict.fromkeys([tuning.metric, "recall", "precision"]))
        rows = [
            [
                *map(spelled, trial.settings.values()),
                *(trial.metrics.get(name) for name in shown),
                trial.refused or ("best" if trial.settings == tuning.best else ""),
            ]
            for trial in tuning.trials
        ]
        yield from (f"{run.method} on the validation split:", *table([*tuning.best, *shown, ""], rows), "")
    if run.curve:
        rows = [[*point.model_dump(exclude={"rules"}).values(), f"{point.rules:,.0f}"] for point in run.curve]
        title = f"Precision and recall of {run.method} on the {'validation' if run.tuning else 'test'} split:"
        yield from (title, *table(list(CurvePoint.model_fields), rows), "")


def replay_lines(replays: list[Replay]) -> Iterator[str]:
    for replay in replays:
        yield f"Run {replay.id}: {replay.method}"
        if replay.figures:
            rows = [
                (each.name, spelled(each.recorded), spelled(each.replayed), "matches" if each.matches else "differs")
                for each in replay.figures
            ]
            yield from table(["figure", "recorded", "replayed", ""], rows)
            count, differing = len(rows), sum(not each.matches for each in replay.figures)
            yield f"{differing} of {count} figures differ." if differing else f"All {count} figures match."
        yield from (*replay.notes, "")


def diff_lines(diff: Diff) -> Iterator[str]:
    sides = ["first", "second"] if "," in diff.first + diff.second else [diff.first, diff.second]
    parts = {"setting": diff.settings, "data": diff.data, "version": diff.versions, "figure": diff.metrics}
    for heading, changes in parts.items():
        if changes:
            shown = figure if heading == "figure" else spelled
            rows = [(change.name, shown(change.first), shown(change.second)) for change in changes]
            yield from (*table([heading, *sides], rows), "")
    if not diff.settings:
        yield "The settings are the same."
    if not diff.metrics:
        yield "The figures are the same."
    yield f"{diff.obstacle}, so no test is paired." if diff.obstacle else "Both runs used the same split."
    for test in diff.paired_tests:
        yield f"First minus second, {test.metric}: {test}"
