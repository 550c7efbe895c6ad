"""Bringing data in, training on it, and looking after datasets."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from whyrec.cli import options
from whyrec.cli.output import progress_bar, remark, report, table
from whyrec.cli.stored import opened_store
from whyrec.errors import InputError
from whyrec.ingest.options import DetailsOptions, FileOptions
from whyrec.store.names import check_name
from whyrec.validation import validated

if TYPE_CHECKING:
    from whyrec.workflows.trainings import TrainedVersion

commands = typer.Typer()
dataset_commands = typer.Typer(help="List datasets, or change one.")
commands.add_typer(dataset_commands, name="datasets")

_HELD_BACK = 3  # the exit code
_FILE = "A log of interactions, or - for standard input."
_OwnDataset = Annotated[str | None, typer.Option(help="By default, the default model's.")]


@commands.command("import")
@options.with_file_options
def import_file(
    file: Annotated[Path, typer.Argument(help=_FILE)],
    *,
    dataset: options.Dataset = "default",
    append: Annotated[bool, typer.Option("--append", help="Add to the dataset's imports.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Take the place of the dataset's imports.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say how the file reads.")] = False,
    as_json: options.Json = False,
    details: options.DetailsFile = None,
    file_options: FileOptions,
) -> None:
    """Store a file's interactions in a dataset."""
    from whyrec.workflows.imports import ImportRequest, preview_import, run_import

    if append and replace:
        raise InputError("Give --append or --replace, not both.")
    mode = "append" if append else "replace" if replace else "new"
    request = validated(ImportRequest, {"dataset": check_name(dataset), "mode": mode, "options": file_options})
    if dry_run:
        with opened_store() as store, progress_bar() as progress:
            read = preview_import(store, request, file, details, progress)
        return report(read.model_dump(mode="json"), as_json, [*read.lines(), "Nothing was stored."])
    with opened_store() as store, progress_bar() as progress:
        result = run_import(store, request, file, details, progress)
    model = "".join(f" --model {name}" for name in result.models[:1] if name != "default")
    stored = f"Stored in dataset {dataset}. To serve from it: whyrec train --dataset {dataset}{model}"
    return report(result.model_dump(mode="json"), as_json, [*result.lines(), stored])


@commands.command()
@options.with_file_options
def train(
    file: Annotated[Path | None, typer.Argument(help=f"{_FILE} It is stored as a new dataset.")] = None,
    *,
    dataset: Annotated[str | None, typer.Option(help="A stored dataset. By default, the model's own.")] = None,
    model: options.Model = "default",
    method: options.MethodName = None,
    preset: options.Preset = None,
    assignments: options.Assignments = None,
    exclude_item: Annotated[
        list[str] | None, typer.Option(help="An item to leave out, in later trainings too. Repeatable.")
    ] = None,
    include_item: Annotated[list[str] | None, typer.Option(help="An excluded item to take in again.")] = None,
    activate: Annotated[bool, typer.Option(help="Whether the new version is to serve.")] = True,
    force: Annotated[bool, typer.Option("--force", help="Activate it even if it looks far worse.")] = False,
    as_json: options.Json = False,
    details: options.DetailsFile = None,
    file_options: FileOptions,
) -> None:
    """Mine a model's next version. Without a file or --method, it keeps the active version's method and settings."""
    from whyrec.workflows.trainings import TrainRequest, run_training, train_file

    if file is None and (details or file_options.model_fields_set):
        raise InputError("File options need a file. To add titles to a dataset, use: whyrec datasets items FILE")
    asked = {
        "model": check_name(model),
        "dataset": dataset and check_name(dataset),
        "method": method,
        "preset": preset,
        "activate": activate,
        "force": force,
    }
    chosen = {"exclude_items": exclude_item or [], "include_items": include_item or []}
    request = validated(TrainRequest, asked | chosen | {"settings": options.assignments(assignments)})
    with opened_store() as store, progress_bar() as progress:
        if file is None:
            result = run_training(store, request, progress)
        else:
            result = train_file(store, request, file, file_options, details, progress)
    report(result.model_dump(mode="json"), as_json, _account(result))
    if result.held_back:
        remark(f"Version {result.number} was not activated. {result.held_back}")
        remark(f"To serve it anyway: whyrec models activate {result.number} --model {model}, or train with --force.")
        raise typer.Exit(_HELD_BACK)


def _account(result: "TrainedVersion") -> Iterator[str]:
    if result.file:
        yield from result.file.lines()
        yield f"Stored as dataset {result.dataset}."
    yield (
        f"Mined {result.rules:,} rules with {result.method} from {result.sessions:,} sessions and {result.items:,} "
        f"items in {result.seconds['mine']:.2f} s."
    )
    yield from result.notes
    yield f"Version {result.number} of model {result.model} is {'active' if result.active else 'stored, not active'}."
    yield ""
    yield "Most recommended (to leave one out, train again with --exclude-item ID):"
    rows = [(entry.item, f"{entry.share:.0%}", entry.title) for entry in result.most_recommended]
    yield from table(["item", "lists", "title" * any(title for *_, title in rows)], rows)


@options.listing(dataset_commands)
def list_datasets(as_json: options.Json = False) -> None:
    """List the datasets."""
    from whyrec.store import datasets

    with opened_store() as store:
        found = datasets.listed(store)
    rows = [
        (row.name, f"{row.imported:,}", f"{row.events:,}", f"{row.item_details:,}", row.order, ", ".join(row.models))
        for row in found
    ]
    lines = table(["dataset", "imported", "live events", "item details", "order", "models"], rows)
    report({"datasets": found}, as_json, lines if found else ["There are no datasets yet. Run: whyrec import FILE"])


@dataset_commands.command("items")
@options.with_file_options
def merge_items(
    file: Annotated[Path, typer.Argument(help="A file of items' titles, categories, attributes and availability.")],
    *,
    dataset: _OwnDataset = None,
    replace: Annotated[bool, typer.Option("--replace", help="Make all items that it lacks unavailable.")] = False,
    force: Annotated[bool, typer.Option("--force", help="With --replace: even if that is most of them.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say how the file reads.")] = False,
    as_json: options.Json = False,
    file_options: DetailsOptions,
) -> None:
    """Merge item details into a dataset. They hold at once, without training."""
    from whyrec.ingest.details import read_details
    from whyrec.ingest.report import counted
    from whyrec.store import imports, items, models

    read = read_details(file, file_options, sample=dry_run)
    details, summary = read.items, read.report.model_dump(mode="json")
    if dry_run:
        return report(summary, as_json, [*read.report.lines(), "Nothing was stored."])
    with opened_store() as store:
        dataset = dataset or models.dataset_of(store)
        if replace:
            count, gone = items.replace_feed(store, dataset, details, imports.item_ids(store, dataset), force=force)
        else:
            count, gone = items.merge(store, dataset, details), 0
    lines = [*read.report.lines(), f"Merged the details of {counted(count, 'item')} into {dataset}."]
    lines += [f"No longer in the feed, and now unavailable: {counted(gone, 'item')}."] * replace
    return report(summary | {"dataset": dataset, "items": count, "withdrawn": gone}, as_json, lines)


@dataset_commands.command("imports")
def list_imports(dataset: _OwnDataset = None, as_json: options.Json = False) -> None:
    """List a dataset's imports, oldest first."""
    from whyrec.store import imports, models

    with opened_store() as store:
        dataset = dataset or models.dataset_of(store)
        found = imports.listed(store, dataset)
    rows = [
        (row.id, f"{row.created_at:%Y-%m-%d %H:%M}", row.file, f"{row.interactions:,}", f"{row.known:,}", row.order)
        for row in found
    ]
    lines = table(["import", "stored", "file", "interactions", "known before", "order"], rows)
    report(
        {"dataset": dataset, "imports": found}, as_json, lines if found else [f"Dataset {dataset} holds no imports."]
    )


@dataset_commands.command("remove-import")
def remove_import(number: int, dataset: _OwnDataset = None, as_json: options.Json = False) -> None:
    """Take an import out of its dataset. Rows that another import also brought stay."""
    from whyrec.store import imports, models, versions

    with opened_store() as store:
        dataset = dataset or models.dataset_of(store)
        imports.remove(store, dataset, number)
        versions.drop_unused(store)
    lines = [f"Removed import {number} from {dataset}. Rules follow at the next training."]
    report({"dataset": dataset, "removed": number}, as_json, lines)


@dataset_commands.command("delete")
def delete_dataset(name: str, as_json: options.Json = False) -> None:
    """Delete a dataset that no model trains on, with its live events and item details."""
    from whyrec.store import datasets, versions

    with opened_store() as store:
        datasets.delete(store, name)
        versions.drop_unused(store)
    report({"deleted": name}, as_json, [f"Deleted dataset {name}."])
