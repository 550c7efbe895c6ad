"""The `whyrec` program. Commands import what they need when they run, so that help is quick."""

import sys
from importlib import import_module
from io import TextIOWrapper

import typer
from pydantic import ValidationError

from whyrec.cli.output import remark
from whyrec.errors import InputError, Unavailable
from whyrec.validation import problems

GROUPS = (
    "demo",
    "data",
    "recommend",
    "rules",
    "evaluate",
    "methods",
    "models",
    "placements",
    "keys",
    "users",
    "serve",
    "worker",
)
_GROUP_OF = {"import": "data", "train": "data", "explain": "recommend"} | {
    group: group for group in GROUPS if group != "data"
}


def program(command: str | None = None) -> typer.Typer:
    """Every command; or, as that takes a while, only the group of the one that is to run."""
    cli = typer.Typer(
        help="Recommendations that come with the rules that caused them. Start with: whyrec demo",
        callback=lambda: None,  # a lone command keeps its name
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
    )
    for group in [_GROUP_OF[command]] if command in _GROUP_OF else GROUPS:
        cli.add_typer(import_module(f"whyrec.cli.{group}").commands)
    return cli


def main(words: list[str]) -> None:
    """Bad input exits with 2, and a fault of the machine or the database with 1."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a title may not fit the terminal's encoding
    try:
        program(words[0] if words else None)(words, prog_name="whyrec")
    except (InputError, ValidationError, Unavailable, OSError) as error:
        remark(f"Error: {problems(error) if isinstance(error, ValidationError) else error}")
        sys.exit(2 if isinstance(error, InputError | ValidationError) else 1)
