"""Repeating a run from its manifest, and saying how the result compares."""

from collections.abc import Iterator, Mapping
from math import isclose

import pyarrow as pa
from pydantic import Field

from whyrec.errors import InputError
from whyrec.evaluation.bench import Bench, versions
from whyrec.evaluation.diff import changes
from whyrec.evaluation.given_lists import given_lists
from whyrec.evaluation.plan import Study
from whyrec.evaluation.run import Run, RunRecord
from whyrec.evaluation.source import Data
from whyrec.miners.shards import MapShards
from whyrec.progress import Progress

# Another processor may add the same numbers in another order.
_ROUNDING = 1e-12


class Figure(RunRecord):
    name: str
    recorded: float | None
    replayed: float | None
    matches: bool


class Replay(RunRecord):
    id: str
    method: str
    matches: bool = Field(description="Whether the run was repeated and gave every figure again.")
    same_data: bool
    same_versions: bool
    figures: list[Figure]
    notes: list[str] = Field(description="What was not as in the recorded run.")


def replay(
    run: Run, data: Data, lists: Mapping[str, pa.Table], erasures: int, map_shards: MapShards, progress: Progress
) -> Replay:
    """`erasures` counts the users who have been erased from the data since the run."""
    data_notes, version_notes = list(_data_notes(run, data, erasures)), list(_version_notes(run))
    notes, figures = data_notes + version_notes, []
    try:
        again = _repeated(run, data, lists, map_shards, progress)
    except InputError as error:
        notes.append(f"The run could not be repeated. {error}")
    else:
        figures = [_figure(name, run, again) for name in run.metrics]
        if again.lists_digest != run.lists_digest:
            notes.append("These are other lists than the ones that were scored.")
        if again.split.digest != run.split.digest and not data_notes:
            notes.append("The same data gave another split.")
    return Replay(
        id=run.id,
        method=run.method,
        matches=bool(figures) and all(figure.matches for figure in figures),
        same_data=not data_notes,
        same_versions=not version_notes,
        figures=figures,
        notes=notes,
    )


def unrepeated(run: Run, reason: str) -> Replay:
    """For a run whose data is not at hand."""
    notes = list(_version_notes(run))
    return Replay(
        id=run.id,
        method=run.method,
        matches=False,
        same_data=False,
        same_versions=not notes,
        figures=[],
        notes=[*notes, f"The run could not be repeated. {reason}"],
    )


def _repeated(run: Run, data: Data, lists: Mapping[str, pa.Table], map_shards: MapShards, progress: Progress) -> Run:
    names = [run.method] if run.lists_digest else []
    if names and run.method not in lists:
        raise InputError(f"It scored lists from a file: give that with --lists {run.method}=FILE.")
    methods, settings = [] if names else [run.method], run.settings | run.asked_settings
    if run.protocol == "time":
        settings = {"steps": 1} | settings  # A run that names no steps replayed no events.
    plan = Study(method=methods, protocol=run.protocol, settings=settings).plan(with_defaults=False)
    bench = Bench(data, plan, map_shards, progress)
    return bench.evaluate([given_lists(name, lists[name], bench.split) for name in names]).results[0].run


def _figure(name: str, run: Run, again: Run) -> Figure:
    recorded, replayed = run.metrics.get(name), again.metrics.get(name)
    if recorded is None or replayed is None:
        matches = recorded == replayed
    else:
        matches = isclose(recorded, replayed, rel_tol=_ROUNDING, abs_tol=_ROUNDING)
    return Figure(name=name, recorded=recorded, replayed=replayed, matches=matches)


def _data_notes(run: Run, data: Data, erasures: int) -> Iterator[str]:
    then, now = run.data, data.source
    if now.digest != then.digest:
        shown = {"interactions", "sessions", "users", "items", "order"}
        found = changes(then.model_dump(include=shown), now.model_dump(include=shown))
        how = "; ".join(f"{change.name} {change.second}, not {change.first}" for change in found)
        yield f"This is other data than the run's: {how or 'the counts agree, but the rows differ'}."
        if erasures:
            who = "1 user has" if erasures == 1 else f"{erasures} users have"
            yield f"{who} been erased from {now.name} since the run, so its data cannot be had again."
    elif now.categories_digest != then.categories_digest:
        yield "The items have other categories than in the run, which changes calibration. See --items."
    elif run.format > 1 and now.details_digest != then.details_digest:
        yield "The items have other titles or attributes than in the run, which changes attribute rules. See --items."


def _version_notes(run: Run) -> Iterator[str]:
    for change in changes(run.versions, versions()):
        if change.first and change.second:
            yield f"This is another version of {change.name}: {change.second}, not {change.first}."
