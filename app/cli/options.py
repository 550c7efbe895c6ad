"""Options that several commands share."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer

from whyrec.errors import InputError
from whyrec.ingest.options import FormatOptions
from whyrec.validation import validated

_FILE_PANEL = "File options"

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else, on standard output.")]
Model = Annotated[str, typer.Option("--model", help="The model's name.")]
Dataset = Annotated[str, typer.Option("--dataset", help="The dataset's name.")]
Version = Annotated[
    int | None, typer.Option("--version", min=1, help="A version's number. By default, the active one.")
]
MethodName = Annotated[str | None, typer.Option("--method", help="A method that `whyrec methods` lists.")]
Preset = Annotated[str | None, typer.Option("--preset", help="recall (the default) or f1, for fewer, surer rules.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting; `whyrec methods NAME` lists them. Repeatable."),
]
DetailsFile = Annotated[
    Path | None,
    typer.Option("--items", help="A file of items' titles, stock and attributes.", rich_help_panel=_FILE_PANEL),
]


def assignments(words: Iterable[str] | None) -> dict[str, Any]:
    """KEY=VALUE words as a dict. Values stay text for pydantic to convert, but for `null` and JSON lists."""
    values = {}
    for word in words or ():
        key, equals, value = word.partition("=")
        if not equals or not key.strip():
            raise InputError(f"Write a setting as KEY=VALUE, not {word!r}.")
        values[key.strip()] = setting_value(value.strip())
    return values


def setting_value(text: str) -> Any:
    import json

    if text == "null" or text.startswith("["):
        try:
            return json.loads(text)
        except ValueError:
            raise InputError(f'Write a list as JSON, such as ["A", "B"], not {text!r}.') from None
    return text


def listing(group: typer.Typer) -> Callable[[Callable[[bool], None]], Callable[[bool], None]]:
    """Make a command the group's `list`, which also runs when no command is named."""

    def register(command: Callable[[bool], None]) -> Callable[[bool], None]:
        @group.callback(invoke_without_command=True)
        def list_or_command(context: typer.Context, as_json: Json = False) -> None:
            if context.invoked_subcommand is None:
                command(as_json)

        return group.command("list")(command)

    return register


def with_file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's parameter `file_options` into one option for each field of its class."""
    settings: type[FormatOptions] = command.__annotations__["file_options"]

    @wraps(command)
    def gathering(**arguments: Any) -> None:
        given = {name: value for name in settings.model_fields if (value := arguments.pop(name)) is not None}
        command(**arguments, file_options=validated(settings, given))

    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "file_options"]
    added = []
    for name, field in settings.model_fields.items():
        kind: Any = field.annotation
        flags = ["--" + name.replace("_", "-")] if kind is bool else []
        option = typer.Option(*flags, help=field.description, rich_help_panel=_FILE_PANEL, show_default=False)
        annotation = Annotated[kind | None if get_origin(kind) is list or kind is bool else kind, option]  # type: ignore[valid-type]
        added.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
    gathering.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
    gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
    return gathering
