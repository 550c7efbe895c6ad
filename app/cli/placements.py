"""Placements and their experiments."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from whyrec.cli import options
from whyrec.cli.list_options import records_in, with_list_options
from whyrec.cli.output import report, table
from whyrec.cli.stored import opened_store
from whyrec.errors import Conflict, InputError
from whyrec.validation import validated

if TYPE_CHECKING:
    from whyrec.store.database import Store
    from whyrec.store.placements import Placement

commands = typer.Typer()
group = typer.Typer(help="Save list options under a name, and run experiments on them.")
commands.add_typer(group, name="placements")

_Name = Annotated[str, typer.Argument(help="The placement's name.")]


@options.listing(group)
def list_placements(as_json: options.Json = False) -> None:
    """List the placements."""
    from whyrec.store import placements

    with opened_store() as store:
        _report_all(placements.listed(store), as_json)


@group.command()
def init(model: options.Model = "default", as_json: options.Json = False) -> None:
    """Add the ready placements: product, alternatives, cart, home, buy-again and email. Those that exist stay."""
    from whyrec.serving.templates import TEMPLATES
    from whyrec.store import models, placements

    with opened_store() as store:
        models.get(store, model)
        taken = {one.name for one in placements.listed(store)}
        prefix, own = ("", {}) if model == "default" else (f"{model}-", {"model": model})
        for template in TEMPLATES:
            if prefix + template not in taken:
                _save(store, prefix + template, own | {"template": template})
        _report_all(placements.listed(store), as_json)


@group.command("set")
@with_list_options
def set_placement(
    list_options: dict[str, Any],
    name: _Name,
    template: Annotated[str | None, typer.Option(help="Begin anew from this ready placement.")] = None,
    unset: Annotated[list[str] | None, typer.Option(help="A field to take out, such as max_per.")] = None,
    receipt: Annotated[bool | None, typer.Option(help="Give each answer an id, by which clicks are counted.")] = None,
    as_json: options.Json = False,
) -> None:
    """Make a placement, or change the given options of one. Its experiment goes on."""
    from whyrec.store import placements

    with opened_store() as store:
        old = next((one for one in placements.listed(store) if one.name == name), None)
        kept = dict(old.options) if old else {}
        for field in unset or ():
            if kept.pop(field.replace("-", "_"), ...) is ...:
                raise InputError(f"Placement {name!r} has no option {field!r}.")
        if template:
            kept = {"template": template} | ({"model": kept["model"]} if "model" in kept else {})
        fields = placements.on_top(kept, list_options | ({} if receipt is None else {"receipt": receipt}))
        _report(_save(store, name, fields | ({"arms": old.arms, "goal": old.goal} if old else {})), as_json)


@group.command()
def show(name: _Name, as_json: options.Json = False) -> None:
    """Show a placement's options and arms."""
    from whyrec.store import placements

    with opened_store() as store:
        _report(placements.get(store, name), as_json)


@group.command()
def delete(name: _Name, as_json: options.Json = False) -> None:
    """Delete a placement. The results of its experiments stay."""
    from whyrec.store import placements

    with opened_store() as store:
        placements.remove(store, name)
    report({"deleted": name}, as_json, [f"Deleted placement {name}."])


@group.command()
def start(
    name: _Name,
    arms: Annotated[
        list[str], typer.Argument(help='Each a name, or JSON with options of its own: {"name": "b", "n": 6}.')
    ],
    goal: Annotated[str | None, typer.Option(help="revenue, orders or clicks.")] = None,
    as_json: options.Json = False,
) -> None:
    """Begin an experiment. One that runs with other arms ends."""
    from whyrec.store import placements

    wanted = [arm for word in arms for arm in records_in(word) or [{"name": word}]]
    with opened_store() as store:
        _report(_save(store, name, placements.get(store, name).options | {"arms": wanted, "goal": goal}), as_json)


@group.command()
def end(
    name: _Name,
    keep: Annotated[str | None, typer.Option(help="The arm whose options the placement takes on.")] = None,
    as_json: options.Json = False,
) -> None:
    """End the experiment. Its results stay."""
    from whyrec.serving.placements import options_of
    from whyrec.store import placements

    with opened_store() as store:
        placement = placements.get(store, name)
        if not placement.arms:
            raise Conflict(f"Placement {name!r} has no experiment running.")
        showing = {arm["name"]: arm for arm in placement.arms if not arm.get("holdout")}
        if keep is not None and keep not in showing:
            raise InputError(f"The arms that can be kept are: {', '.join(showing)}.")
        _report(_save(store, name, options_of(placement.options, showing[keep] if keep else {})), as_json)


@group.command()
def results(
    name: _Name,
    experiment: Annotated[int | None, typer.Option(help="Its number. By default, the latest.")] = None,
    as_json: options.Json = False,
) -> None:
    """Show each arm's figures, which is ahead, and whether that is settled."""
    from whyrec.workflows import experiments

    with opened_store() as store:
        found = experiments.results(store, name, experiment)
    until = f"to {found.ended_at:%Y-%m-%d %H:%M} UTC" if found.ended_at else "UTC, still running"
    rows = [
        (arm.name, f"{arm.share:.0%}", arm.people, arm.lists, arm.clicks, arm.orders, f"{arm.revenue_per_person:,.2f}")
        for arm in found.arms
    ]
    lines = [
        f"Experiment {found.experiment} on {name}, from {found.started_at:%Y-%m-%d %H:%M} {until}",
        *table(["arm", "share", "people", "lists", "clicks", "orders", "revenue a person"], rows),
        found.text,
    ]
    report(found.model_dump(), as_json, lines)


def _save(store: "Store", name: str, fields: dict[str, Any]) -> "Placement":
    from whyrec.serving.placements import PlacementBody, save

    return save(store, name, validated(PlacementBody, fields, "option of a placement"))


def _text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _report(placement: "Placement", as_json: bool) -> None:
    from whyrec.serving.placements import document

    lines = [f"Placement {placement.name}", *(f"  {name}: {_text(value)}" for name, value in placement.options.items())]
    if placement.experiment:
        lines += [f"Experiment {placement.experiment.number}", *(f"  {_text(arm)}" for arm in placement.arms)]
    report(document(placement), as_json, lines)


def _report_all(found: list["Placement"], as_json: bool) -> None:
    from whyrec.serving.placements import document

    rows = [
        (one.name, ", ".join(sorted(one.models)), ", ".join(one.options), ", ".join(arm["name"] for arm in one.arms))
        for one in found
    ]
    lines = table(["name", "model", "options", "arms"], rows)
    empty = ["There are no placements yet. Run: whyrec placements init"]
    report({"placements": [*map(document, found)]}, as_json, lines if found else empty)
