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
            f"{key.created_at:%Y-%m-%d %H:%M}",
            "revoked" if key.revoked_at else "",
        )
        for key in found
    ]
    lines = table(["id", "name", "scopes", "created (UTC)", ""], rows)
    report({"keys": found}, as_json, lines if found else ["There are no keys yet. Run: whyrec keys create NAME"])


@group.command()
def create(
    name: Annotated[str, typer.Argument(help="What the key is for.")] = "key",
    scope: Annotated[
        list[str] | None, typer.Option(help="recommend (the default), users, read, write or admin. Repeatable.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Make a key, and print its secret alone on standard output."""
    from whyrec.store import keys

    with opened_store() as store:
        key, secret = keys.create(store, name, ",".join(scope or ["recommend"]).split(","))
    if not as_json:
        remark(f"Key {key.id} has the scopes {', '.join(key.scopes)}. Its secret is shown only this once:")
    report({**dict(key), "key": secret}, as_json, [secret])


@group.command()
def revoke(
    id: Annotated[str, typer.Argument(help="As `whyrec keys` lists it.")], as_json: options.Json = False
) -> None:
    """Stop a key from working. Running servers follow by themselves."""
    from whyrec.store import keys

    with opened_store() as store:
        key = keys.revoke(store, id)
    report(dict(key), as_json, [f"Revoked key {key.id} ({key.name})."])
