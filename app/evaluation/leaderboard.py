"""Runs side by side: as cells to print, as a table to compute with, and as what the library returns."""

from typing import Any

import pyarrow as pa

from whyrec.evaluation.account import figure, protocol_sentence
from whyrec.evaluation.run import Evaluation, Run
from whyrec.metrics.definitions import DEFINITIONS

_STEPS = ("train", "recommend")


class Leaderboard(Evaluation):
    """It prints as the conclusion and the figures. `leaderboard["ibcf"]` is that method's run."""

    def __getitem__(self, method: str) -> Run:
        return {run.method: run for run in self.runs}[method]

    def table(self) -> pa.Table:
        """A row for each method, with each figure and the ends of its interval."""
        return figures(self.runs)

    def __repr__(self) -> str:
        headings, rows = metric_rows(self.runs)
        widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
        lines = [self.conclusion.text] if self.conclusion else []
        lines += [protocol_sentence(self.runs[0]), ""]
        lines += ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in (headings, *rows)]
        lines += [f"{refusal.method} was refused: {refusal.reason}" for refusal in self.refused]
        return "\n".join(lines)

    __str__ = __repr__


def figures(runs: list[Run]) -> pa.Table:
    columns: dict[str, list[Any]] = {"method": [run.method for run in runs], "id": [run.id for run in runs]}
    for name in _metrics(runs):
        columns[name] = [run.metrics.get(name) for run in runs]
        if any(name in run.intervals for run in runs):
            lows, highs = zip(*(run.intervals.get(name, (None, None)) for run in runs), strict=True)
            columns |= {f"{name}_low": list(lows), f"{name}_high": list(highs)}
    return pa.table(columns | {f"{step}_seconds": [run.seconds.get(step) for run in runs] for step in _STEPS})


def metric_rows(runs: list[Run]) -> tuple[list[str], list[list[str]]]:
    """The headings, and a row of cells for each figure."""
    rows = [[name, *(_cell(run, name) for run in runs)] for name in _metrics(runs)]
    rows += [
        [f"seconds to {step}", *(f"{run.seconds[step]:.2f}" if run.seconds else "" for run in runs)] for step in _STEPS
    ]
    return ["metric", *(run.method for run in runs)], [*rows, ["run", *(run.id for run in runs)]]


def _metrics(runs: list[Run]) -> list[str]:
    return [name for name in DEFINITIONS if any(run.metrics.get(name) is not None for run in runs)]


def _cell(run: Run, name: str) -> str:
    if (value := run.metrics.get(name)) is None:
        return ""
    if name == "rules":
        return f"{value:,.0f}"
    return figure(value) + (f" ± {figure(run.intervals[name][1] - value)}" if name in run.intervals else "")
