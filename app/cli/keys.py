"""API keys."""

from typing import Annotated

import typer

from whyrec.cli import options
from whyrec.cli.output import remark, report, table
from whyrec.cli.stored import opened_store

commands = typer.Typer()
group = typer.Typer(help="List, create or revoke API keys.")
commands.add_typer(group, name="keys")


@options.listing(group)
def list_keys(as_json: options.Json = False) -> None:
    """List the keys. Their secrets are not stored."""
    from whyrec.store import keys

    with opened_store() as store:
        found = keys.listed(store)
    rows = [
        (
            key.id,
            key.name,
            ",".join(key.scopes),
            "all" if key.datasets is None else ",".join(key.datasets),
            f"{key.created_at:%Y-%m-%d %H:%M}",
            "revoked" if key.revoked_at else "",
        )
        for key in found
    ]
    lines = table(["id", "name", "scopes", "datasets", "created (UTC)", ""], rows)
    report({"keys": found}, as_json, lines if found else ["There are no keys yet. Run: whyrec keys create NAME"])


@group.command()
def create(
    name: Annotated[str, typer.Argument(help="What the key is for.")] = "key",
    scope: Annotated[
        list[str] | None,
        typer.Option(help="recommend (the default), users, read, write, admin or storefront. Repeatable."),
    ] = None,
    dataset: Annotated[list[str] | None, typer.Option(help="Bind the key to this dataset. Repeatable.")] = None,
    placement: Annotated[
        list[str] | None, typer.Option(help="Limit a storefront key to this placement. Repeatable.")
    ] = None,
    origin: Annotated[
        list[str] | None, typer.Option(help="A site that may use a storefront key, as https://HOST. Repeatable.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Make a key, and print its secret alone on standard output."""
    from whyrec.store import keys

    with opened_store() as store:
        key = keys.create(store, name, ",".join(scope or ["recommend"]).split(","), dataset, placement, origin)
    if not as_json:
        if key.signing_secret:
            remark(f"Your backend signs users' tokens with {key.signing_secret}. Keep that out of your pages.")
            if not key.origins:
                remark("No page of another site can use this key. To allow one, make a key with --origin.")
            if key.placements is None:
                remark(f"Anyone can read every placement of {', '.join(key.datasets or ())}. --placement limits that.")
        remark(f"Key {key.id} has the scopes {', '.join(key.scopes)}. Its secret is shown only this once:")
    report(dict(key), as_json, [key.key])


@group.command()
def revoke(
    id: Annotated[str, typer.Argument(help="As `whyrec keys` lists it.")], as_json: options.Json = False
) -> None:
    """Stop a key from working. Running servers follow by themselves."""
    from whyrec.store import keys

    with opened_store() as store:
        key = keys.revoke(store, id)
    report(dict(key), as_json, [f"Revoked key {key.id} ({key.name})."])
