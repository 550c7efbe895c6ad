"""Runs, replays and diffs as lines of text."""

from collections.abc import Iterator
from typing import Any

from whyrec.cli.output import table
from whyrec.evaluation.account import figure, protocol_sentence, spelled
from whyrec.evaluation.diff import Diff
from whyrec.evaluation.leaderboard import figures, metric_rows
from whyrec.evaluation.replay import Replay
from whyrec.evaluation.run import CurvePoint, Evaluation, Run
from whyrec.ingest.export import csv_chunks


def as_text(evaluation: Evaluation) -> Iterator[str]:
    """The accounts are long, so the table follows them, and the conclusion comes again where it stays on the screen."""
    runs, conclusion = evaluation.runs, evaluation.conclusion
    if conclusion:
        yield conclusion.text
    yield from (protocol_sentence(runs[0]), "")
    for run in runs:
        yield from (f"Run {run.id}: {run.method}", *run.explanations, "")
    for run in runs:
        yield from _search(run)
    yield from table(*metric_rows(runs))
    yield from ("", "± is half the width of the 95% interval.")
    if conclusion:
        best = next(run for run in runs if run.method == conclusion.best)
        tests = (test for test in best.paired_tests if test.metric == conclusion.metric)
        yield from (f"{best.method} minus {test.against}, {test.metric}: {test}" for test in tests)
        yield from ("", protocol_sentence(best), conclusion.text)


def as_markdown(evaluation: Evaluation) -> Iterator[str]:
    headings, rows = metric_rows(evaluation.runs)
    for cells in headings, ["---"] * len(headings), *rows:
        yield f"| {' | '.join(cells)} |"


def as_csv(evaluation: Evaluation) -> list[str]:
    return b"".join(csv_chunks(figures(evaluation.runs))).decode().splitlines()


FORMATS: dict[str, Any] = {"text": as_text, "markdown": as_markdown, "csv": as_csv}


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
