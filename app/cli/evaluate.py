"""`whyrec evaluate`, `tune`, `replay`, `diff` and `runs`."""

import inspect
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from whyrec.cli.options import Assignments, DetailsFile, Json, Preset, assignments, setting_value, with_file_options
from whyrec.cli.output import progress_bar, remark, report, table
from whyrec.cli.stored import opened_store
from whyrec.errors import InputError
from whyrec.ingest.options import FileOptions
from whyrec.validation import validated

if TYPE_CHECKING:
    from whyrec.workflows.evaluations import Files

commands = typer.Typer()


class Format(StrEnum):
    text = "text"
    csv = "csv"
    markdown = "markdown"


def _output(flag: str, help: str) -> Any:
    return typer.Option(flag, help=help, rich_help_panel="Output")


Dataset = Annotated[str | None, typer.Option("--dataset", help="A stored dataset, instead of a file.")]
Lists = Annotated[
    list[str] | None,
    typer.Option("--lists", metavar="NAME=FILE", help="Score your own lists for an exported split. Repeatable."),
]
RUN = "A manifest, or the id of a stored run."


@dataclass(frozen=True)
class _Options:
    """What `evaluate` and `tune` both take."""

    file: Annotated[Path | None, typer.Argument(help="A log. It is not stored.", show_default=False)] = None
    _: KW_ONLY
    dataset: Dataset = None
    model: Annotated[str | None, typer.Option("--model", help="Use this model's dataset, method and settings.")] = None
    method: Annotated[
        list[str] | None,
        typer.Option("--method", help="A rule method, a baseline such as popular, or a rating predictor. Repeatable."),
    ] = None
    preset: Preset = None
    protocol: Annotated[
        str | None,
        typer.Option(
            "--protocol", help="paper, time, next-order, next-item or ratings. By default, the one that fits."
        ),
    ] = None
    n: Annotated[int | None, typer.Option("-n", help="The length of the lists: 20, or 10 for ratings.")] = None
    seed: Annotated[int | None, typer.Option("--seed", help="The seed of the split. By default 0.")] = None
    settings: Assignments = None
    curve: Annotated[bool, typer.Option("--curve", help="Trace precision and recall over min_confidence.")] = False
    format: Annotated[Format, _output("--format", "With csv or markdown, only the table is printed.")] = Format.text
    manifest: Annotated[Path | None, _output("--manifest", "Write what `whyrec replay` needs to this file.")] = None
    html: Annotated[Path | None, _output("--report", "Write tables and charts to one HTML file.")] = None
    as_json: Json = False
    details: DetailsFile = None


def _with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's first parameter into the fields of `_Options`."""
    shared = inspect.signature(_Options).parameters

    @wraps(command)
    def gathering(**arguments: Any) -> None:
        command(_Options(**{name: arguments.pop(name) for name in shared}), **arguments)

    _, *own = inspect.signature(command).parameters.values()
    gathering.__signature__ = inspect.Signature([*shared.values(), *own])  # type: ignore[attr-defined]
    return with_file_options(gathering)


@commands.command()
@_with_options
def evaluate(
    options: _Options,
    *,
    lists: Lists = None,
    export_split: Annotated[Path | None, _output("--export-split", "Write the split's parts to this folder.")] = None,
    export_lists: Annotated[
        Path | None, _output("--export-lists", "Write every recommendation, with its rule and relevance, to this file.")
    ] = None,
    file_options: FileOptions,
) -> None:
    """Compare methods on hidden data. A setting for one method alone is written `--set METHOD.KEY=VALUE`."""
    from whyrec.ingest.export import check_output
    from whyrec.workflows.evaluations import Files

    if export_lists:
        check_output(export_lists)
    if export_split and export_split.exists() and not (export_split.is_dir() and not any(export_split.iterdir())):
        raise InputError(f"{export_split} is in use. Export the split to a new or empty folder.")
    _run(options, Files(options.file, file_options, options.details, _named_files(lists), export_split, export_lists))


@commands.command()
@_with_options
def tune(
    options: _Options,
    *,
    grid: Annotated[
        list[str] | None,
        typer.Option("--grid", metavar="KEY=A,B,C", help="Values to try. Repeatable. By default, of min_confidence."),
    ] = None,
    metric: Annotated[str | None, typer.Option("--metric", help="What decides: ndcg, or mae for ratings.")] = None,
    file_options: FileOptions,
) -> None:
    """Choose settings on a part of the training data, then evaluate the best on the test."""
    from whyrec.evaluation.settings import THRESHOLDS
    from whyrec.methods.registry import METHODS
    from whyrec.workflows.evaluations import Files

    if not grid and (set(options.method).isdisjoint(METHODS) if options.method else options.protocol == "ratings"):
        raise InputError("Only rule methods have a default grid. Name the values to try with --grid KEY=A,B,C.")
    values = {
        key: text if isinstance(text, list) else [setting_value(value.strip()) for value in str(text).split(",")]
        for key, text in assignments(grid).items()
    }
    files = Files(options.file, file_options, options.details)
    _run(options, files, grid=values or {"min_confidence": [0, *THRESHOLDS]}, metric=metric)


def _run(options: _Options, files: "Files", **choice: Any) -> None:
    from whyrec.cli import evaluate_output
    from whyrec.evaluation.run import Manifest
    from whyrec.store import evaluations
    from whyrec.workflows.evaluations import EvaluateRequest, log_file, run_evaluation

    _require_one_source(files.log, options.dataset)
    inputs = [path.resolve() for path in (files.log, files.details, *files.lists.values()) if path]
    for path in filter(None, (options.manifest, options.html, files.exported_lists)):
        if path.is_dir() or not path.parent.is_dir() or path.resolve() in inputs:
            raise InputError(f"Cannot write {path}: name a file in a folder that exists, and not one that is read.")
    asked = vars(options) | choice | {"settings": assignments(options.settings)}
    given = {name: asked[name] for name in EvaluateRequest.model_fields if asked.get(name) is not None}
    request = validated(EvaluateRequest, given)
    with opened_store() as store, progress_bar() as progress:
        evaluation = run_evaluation(store, request, progress, files=files)
        if options.manifest:
            options.manifest.write_text(Manifest(runs=evaluation.runs).model_dump_json(indent=1), "utf-8")
        if options.html:
            from whyrec.dashboard.report import write_report

            write_report(
                [evaluations.result(store, run.id) for run in evaluation.runs], options.html, evaluation.refused
            )
    report(evaluation.model_dump(mode="json"), options.as_json, evaluate_output.FORMATS[options.format](evaluation))
    for refusal in evaluation.refused:
        remark(f"{refusal.method} was refused: {refusal.reason}")
    remark(f"Each run's account is in {log_file(store, evaluation.runs[0]).parent}")


def _require_one_source(file: object, dataset: str | None) -> None:
    if file and dataset:
        raise InputError("Give a file or --dataset, not both.")


def _named_files(words: list[str] | None) -> dict[str, Path]:
    pairs = [word.partition("=") for word in words or ()]
    if not all(name and path for name, _, path in pairs) or len({name for name, _, _ in pairs}) < len(pairs):
        raise InputError("Write each --lists as NAME=FILE, with a name of its own.")
    return {name: Path(path) for name, _, path in pairs}


@commands.command()
@with_file_options
def replay(
    manifest: Annotated[str, typer.Argument(help=RUN)],
    logs: Annotated[list[Path] | None, typer.Argument(help="The files that the runs read.", show_default=False)] = None,
    *,
    dataset: Dataset = None,
    lists: Lists = None,
    as_json: Json = False,
    details: DetailsFile = None,
    file_options: FileOptions,
) -> None:
    """Repeat recorded runs, and say whether each figure matches. If one does not, the exit code is 1."""
    from whyrec.cli.evaluate_output import replay_lines
    from whyrec.workflows.evaluations import Files
    from whyrec.workflows.replays import recorded, run_replay

    _require_one_source(logs, dataset)
    given, files = [dataset] if dataset else logs or [], Files(None, file_options, details, _named_files(lists))
    with opened_store() as store, progress_bar() as progress:
        replays = run_replay(store, [result.run for result in recorded(store, manifest)], given, files, progress)
    matches = all(each.matches for each in replays)
    report({"matches": matches, "runs": replays}, as_json, replay_lines(replays))
    raise typer.Exit(0 if matches else 1)


@commands.command()
def diff(
    first: Annotated[str, typer.Argument(help=RUN)],
    second: Annotated[str, typer.Argument(help=RUN)],
    as_json: Json = False,
) -> None:
    """Say which settings and which figures differ between two runs, or between the runs of two manifests."""
    from whyrec.cli.evaluate_output import diff_lines
    from whyrec.evaluation.diff import diff_all
    from whyrec.workflows.replays import recorded

    with opened_store() as store:
        found = diff_all(recorded(store, first), recorded(store, second))
    report(found.model_dump(mode="json"), as_json, diff_lines(found))


@commands.command()
def runs(
    id: Annotated[str | None, typer.Argument(help="Show this run in full.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="The most runs to list.")] = 20,
    as_json: Json = False,
) -> None:
    """List the stored evaluation runs, newest first."""
    from whyrec.cli.evaluate_output import as_text
    from whyrec.evaluation.run import Evaluation
    from whyrec.store import evaluations

    with opened_store() as store:
        found = [evaluations.get(store, id)] if id else evaluations.latest(store, limit)
    rows = [
        (run.id, f"{run.created_at:%Y-%m-%d %H:%M}", run.data.name, run.protocol, run.method, run.metrics.get("ndcg"))
        for run in found
    ]
    lines = (
        as_text(Evaluation(runs=found))
        if id
        else table(["id", "made (UTC)", "data", "protocol", "method", "ndcg"], rows)
    )
    report({"runs": found}, as_json, lines)
