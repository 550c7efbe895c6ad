"""What is stored about a user, and erasing it."""

from typing import Annotated

import typer

from whyrec.cli import options
from whyrec.cli.output import progress_bar, report, table
from whyrec.cli.stored import opened_store
from whyrec.errors import InputError

commands = typer.Typer()
group = typer.Typer(help="Show a user's history, or erase the user.", no_args_is_help=True)
commands.add_typer(group, name="users")


@group.command()
def history(user: str, model: options.Model = "default", as_json: options.Json = False) -> None:
    """Show the items that a model takes as this user's history, oldest first."""
    from whyrec.store import items, models, snapshots
    from whyrec.store.histories import DatasetHistories

    with opened_store() as store:
        dataset = models.get(store, model).dataset
        [found] = DatasetHistories(store, snapshots.take(store).datasets[dataset]).of([user])
        titles = items.titles(store, dataset, found)
    lines = table(["item", "title" * bool(titles)], [(item, titles.get(item)) for item in found])
    result = {"user": user, "dataset": dataset, "items": found}
    report(result, as_json, lines if found else [f"Dataset {dataset} holds nothing of this user."])


@group.command()
def erase(
    user: Annotated[str | None, typer.Argument()] = None,
    session: Annotated[str | None, typer.Option(help="A session to erase, in place of a user.")] = None,
    dataset: Annotated[str | None, typer.Option(help="Keep to this one and its models' other datasets.")] = None,
    as_json: options.Json = False,
) -> None:
    """Remove a user's interactions and receipts, retrain, and retire the versions that were mined with them."""
    from whyrec.workflows.erasures import erase_now

    if (user is None) == (session is None):
        raise InputError("Give a user or --session, and not both.")
    with opened_store() as store, progress_bar() as progress:
        result = erase_now(store, user or session or "", dataset, progress, "session" if user is None else "user")
    lines = [f"Removed {result.interactions:,} interactions and {result.receipts:,} receipts."]
    lines += [f"Retrained model {model}: version {number} is active." for model, number in result.retrained.items()]
    lines += [
        f"Model {model} could not be retrained, and serves its old version until it is. {reason}"
        for model, reason in result.not_retrained.items()
    ]
    report(dict(result), as_json, lines)
