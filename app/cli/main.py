"""The `whyrec` program. Commands import what they need when they run, so that help is quick."""

import sys
from importlib import import_module
from io import TextIOWrapper

import typer
from pydantic import ValidationError

from whyrec.cli.output import remark
from whyrec.errors import InputError, Unavailable
from whyrec.validation import problems

GROUPS = ("demo", "data", "recommend", "rules", "evaluate", "methods", "models", "keys", "users", "serve", "worker")

cli = typer.Typer(
    help="Recommendations that come with the rules that caused them. Start with: whyrec demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)
for group in GROUPS:
    cli.add_typer(import_module(f"whyrec.cli.{group}").commands)


def main(words: list[str] | None = None) -> None:
    """Bad input exits with 2, and a fault of the machine or the database with 1."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a title may not fit the terminal's encoding
    try:
        cli(words, prog_name="whyrec")
    except (InputError, ValidationError, Unavailable, OSError) as error:
        remark(f"Error: {problems(error) if isinstance(error, ValidationError) else error}")
        sys.exit(2 if isinstance(error, InputError | ValidationError) else 1)


if __name__ == "__main__":
    main()
