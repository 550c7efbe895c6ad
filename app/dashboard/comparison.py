"""Runs side by side, as both the Evaluations page and the report show them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from whyrec.dashboard import charts
from whyrec.dashboard.rendering import spelled
from whyrec.evaluation.conclusion import conclusion
from whyrec.evaluation.diff import RunResult, changes, diff, labels
from whyrec.evaluation.run import Refusal, Run
from whyrec.metrics.definitions import DEFINITIONS, LOWER_IS_BETTER, RATINGS_DEFINITIONS

_NAMES = {
    **{name: name.upper() for name in ("mae", "rmse", "ndcg", "mrr", "map", "auroc", "f1")},
    "aplt": "Long-tail share",
}
_HEADLINES = {
    *("mae", "rmse", "prediction_coverage", "ndcg", "recall", "precision", "repeat_recall", "discovery_recall"),
    *("item_coverage", "aplt", "rules"),
}
# More of these is neither better nor worse.
_DESCRIPTIVE = {"repeat_share", "rules", "two_condition_rules", "popular_consequent_rules", "long_tail_rules"}


@dataclass(frozen=True)
class Cell:
    value: float | None
    interval: tuple[float, float] | None
    is_best: bool


@dataclass(frozen=True)
class MetricRow:
    name: str
    definition: str
    is_headline: bool
    cells: list[Cell]
    top: float  # the end of the scale that the row's bars share


def metric_name(metric: str) -> str:
    return _NAMES.get(metric, metric.replace("_", " ").capitalize())


def distinctions(runs: Sequence[Run]) -> dict[str, str]:
    """By id, the settings that tell each run from the others of its method and protocol."""
    found = {}
    for run in runs:
        alike = [other for other in runs if (other.method, other.protocol) == (run.method, run.protocol)]
        names = dict.fromkeys(change.name for other in alike for change in changes(run.settings, other.settings))
        settings = [f"{name} {spelled(run.settings[name])}" for name in names if name in run.settings]
        found[run.id] = ", ".join(["tuned"] * bool(run.tuning) + settings)
    return found


def side_by_side(results: Sequence[RunResult], refused: Sequence[Refusal] = ()) -> dict[str, Any]:
    """The values for runs.html. Each run but the first is set against the first."""
    runs = [result.run for result in results]
    labelled = dict(zip(labels(runs), runs, strict=True))
    diffs = [diff(result, results[0]) for result in results[1:]]
    obstacle = next((each.obstacle for each in diffs if each.obstacle), None)
    definitions = RATINGS_DEFINITIONS if runs[0].protocol == "ratings" else DEFINITIONS
    return {
        "runs": labelled,
        "same_split": all(each.same_split for each in diffs),
        "obstacle": obstacle,
        "conclusion": conclusion(results),
        "refused": refused,
        "distinctions": distinctions(runs),
        "metric_name": metric_name,
        "rows": [
            _row(runs, metric, definition, comparable=not obstacle)
            for metric, definition in definitions.items()
            if any(run.metrics.get(metric) is not None for run in runs)
        ],
        "coverage": charts.trade_off(labelled, "item_coverage", "Item coverage"),
        "long_tail": charts.trade_off(labelled, "aplt", "Long-tail share"),
        "curves": charts.precision_recall(labelled, tuned=False),
        "validation_curves": charts.precision_recall(labelled, tuned=True),
        "sankeys": {label: chart for label, run in labelled.items() if (chart := charts.sankey(run))},
        "diffs": dict(zip(list(labelled)[1:], diffs, strict=True)),
    }


def _row(runs: Sequence[Run], metric: str, definition: str, comparable: bool) -> MetricRow:
    known = [value for run in runs if (value := run.metrics.get(metric)) is not None]
    if metric == "calibration":
        comparable &= len({run.data.categories_digest for run in runs}) == 1
    has_best = comparable and len(set(known)) > 1 and metric not in _DESCRIPTIVE
    best = (min if metric in LOWER_IS_BETTER else max)(known)
    cells = [
        Cell(run.metrics.get(metric), run.intervals.get(metric), has_best and run.metrics.get(metric) == best)
        for run in runs
    ]
    ends = [cell.interval[1] for cell in cells if cell.interval]
    # One run has nothing to be scaled against, so its shares are drawn out of 1.
    top = max(*known, *ends, 1 if len(runs) == 1 else 0) or 1
    return MetricRow(metric_name(metric), definition, metric in _HEADLINES, cells, top)
