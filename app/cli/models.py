"""Models and their versions."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from whyrec.cli import options
from whyrec.cli.output import report, table
from whyrec.cli.stored import opened_store

if TYPE_CHECKING:
    from whyrec.store.database import Store
    from whyrec.store.versions import Version

commands = typer.Typer()
group = typer.Typer(help="List models and their versions, or choose the version that serves.")
commands.add_typer(group, name="models")

Replacing = Annotated[int | None, typer.Option(min=1, help="Go ahead only if this version is the active one.")]


@options.listing(group)
def list_models(as_json: options.Json = False) -> None:
    """List the models, each with its active version."""
    from whyrec.store import models, versions

    with opened_store() as store:
        found = [
            (model, versions.get(store, model.name) if model.active_version else None) for model in models.listed(store)
        ]
    rows = [
        (model.name, model.dataset, *(_cells(active) if active else [""] * 4), model.auto_retrain)
        for model, active in found
    ]
    lines = table(["model", "dataset", "version", "method", "rules", "trained (UTC)", "auto-retrain"], rows)
    result = {"models": [{**dict(model), "active": active} for model, active in found]}
    report(result, as_json, lines if found else ["No model has been trained yet. Run: whyrec train FILE"])


@group.command("versions")
def list_versions(model: options.Model = "default", as_json: options.Json = False) -> None:
    """List a model's versions, newest first."""
    from whyrec.store import versions

    with opened_store() as store:
        found = versions.listed(store, model)
    rows = [(*_cells(row), row.dataset, "active" if row.active else row.status, row.held_back) for row in found]
    lines = table(["version", "method", "rules", "trained (UTC)", "dataset", "status", ""], rows)
    report({"model": model, "versions": found}, as_json, lines)


@group.command()
def show(model: options.Model = "default", version: options.Version = None, as_json: options.Json = False) -> None:
    """Show a version's data and every setting that it was mined with."""
    from whyrec.store import versions

    with opened_store() as store:
        found = versions.get(store, model, version)
    facts = found.model_dump(include={"method", "status", "dataset", "data_hash", "interactions", "sessions", "rules"})
    lines = table([f"{model} version {found.number}", ""], [*facts.items(), *sorted(found.settings.items())])
    report(_result(found), as_json, lines)


@group.command()
def activate(
    version: Annotated[int, typer.Argument(min=1)],
    model: options.Model = "default",
    replacing: Replacing = None,
    as_json: options.Json = False,
) -> None:
    """Serve this version. Running servers follow by themselves."""
    from whyrec.store import versions

    with opened_store() as store:
        _report_active(store, versions.activate(store, model, version, replacing), as_json)


@group.command()
def rollback(
    model: options.Model = "default",
    to: Annotated[int | None, typer.Option(min=1, help="The version that you mean. It makes repeating safe.")] = None,
    replacing: Replacing = None,
    as_json: options.Json = False,
) -> None:
    """Serve the version that was active before this one."""
    from whyrec.store import versions

    with opened_store() as store:
        _report_active(store, versions.roll_back(store, model, to, replacing), as_json)


@group.command("auto-retrain")
def auto_retrain(
    choice: Annotated[Literal["on", "off"] | None, typer.Argument(help="`on` also ends a pause.")] = None,
    model: options.Model = "default",
    as_json: options.Json = False,
) -> None:
    """Show whether a model retrains by itself as events arrive, or turn that on or off."""
    from whyrec.store import retraining

    with opened_store() as store:
        found = retraining.turn(store, model, on=choice == "on") if choice else retraining.status(store, model)
    lines = [f"Automatic retraining of model {model} is {found.auto_retrain}."]
    lines += [found.waiting or "It is due, and a worker will queue it."] * (found.auto_retrain != "off")
    report(found.model_dump(), as_json, lines)


@group.command("export")
def export_model(
    file: Annotated[Path, typer.Argument(help="The file to write.")],
    model: options.Model = "default",
    version: options.Version = None,
    as_json: options.Json = False,
) -> None:
    """Save a version with its item details and blocks, for whyrec.load or another installation."""
    from whyrec.serving.replica import Replica

    with opened_store() as store:
        served = Replica(store, store.config).model(model, version)
        served.save(file)
    result = {"model": model, "version": served.version, "output": str(file)}
    report(result, as_json, [f"Wrote version {served.version} of model {model} to {file}."])


@group.command("import")
def import_model(
    file: Annotated[Path, typer.Argument(help="A file from `whyrec models export` or Model.save.")],
    model: options.Model = "default",
    dataset: Annotated[
        str | None, typer.Option(help="The dataset whose stock, histories and events it serves with.")
    ] = None,
    activate: Annotated[bool, typer.Option(help="Whether the new version is to serve.")] = True,
    as_json: options.Json = False,
) -> None:
    """Store a saved model as a model's next version."""
    from whyrec.workflows import transfers

    with opened_store() as store:
        version = transfers.import_model(store, file, model, dataset, activate)
    state = (
        "It is active." if version.active else f"To serve it: whyrec models activate {version.number} --model {model}"
    )
    report(_result(version), as_json, [f"Stored version {version.number} of model {model}. {state}", *version.notes])


@group.command()
def delete(name: str, as_json: options.Json = False) -> None:
    """Delete a model with its versions, blocks and receipts. Its dataset stays."""
    from whyrec.store import models, versions

    with opened_store() as store:
        models.delete(store, name)
        versions.drop_unused(store)
    report({"deleted": name}, as_json, [f"Deleted model {name}."])


def _cells(version: "Version") -> list[object]:
    return [version.number, version.method, f"{version.rules:,}", f"{version.created_at:%Y-%m-%d %H:%M}"]


def _result(version: "Version") -> dict[str, object]:
    return {"version": version.number, **dict(version)}


def _report_active(store: "Store", version: "Version", as_json: bool) -> None:
    from whyrec.store import models

    lines = [f"Version {version.number} of model {version.model} is active."]
    if models.get(store, version.model).auto_retrain == "paused":
        lines.append(
            f"Automatic retraining is paused. To resume: whyrec models auto-retrain on --model {version.model}"
        )
    report(_result(version), as_json, lines)
