"""The options of a list request, as `whyrec recommend` and `whyrec explain` take them."""

import inspect
import json
import re
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from whyrec.cli.options import Version
from whyrec.errors import InputError

_CONDITION = re.compile(r"(.+?)(<=|>=|!=|=)(.*)", re.DOTALL)
_ANCHOR = "@anchor"


def _option(help: str, *flags: str, metavar: str | None = None) -> Any:
    return typer.Option(*flags, help=help, metavar=metavar, rich_help_panel="List options", show_default=False)


def _request_fields(
    n: Annotated[int | None, typer.Option("-n", help="The length of a list. By default, 10.")] = None,
    fill: Annotated[bool | None, typer.Option("--fill/--no-fill", help="Let popular items into the list.")] = None,
    user: Annotated[str | None, typer.Option("--user", help="Put this user's stored history first.")] = None,
    session: Annotated[str | None, typer.Option("--session", help="Add this session's stored events.")] = None,
    placement: Annotated[str | None, typer.Option(help="Saved options, which the others go on top of.")] = None,
    arm: Annotated[str | None, typer.Option(help="Preview this arm of the placement.")] = None,
    model: Annotated[str | None, typer.Option("--model", help="The model's name. By default, `default`.")] = None,
    version: Version = None,
    anchor: Annotated[str | None, _option("The item of a product page.")] = None,
    where: Annotated[
        list[str] | None,
        _option("Keep items with NAME=VALUE, NAME<=N, NAME>=N, NAME=@anchor or NAME!=@anchor.", metavar="CONDITION"),
    ] = None,
    max_per: Annotated[list[str] | None, _option("The most items that share a value.", metavar="NAME=N")] = None,
    boosts: Annotated[
        list[str] | None,
        _option("Multiply the scores of some items.", "--boost", "--boosts", metavar="CONDITION:FACTOR"),
    ] = None,
    pins: Annotated[list[str] | None, _option("Fix an item's rank.", "--pin", "--pins", metavar="ITEM=RANK")] = None,
    fields: Annotated[list[str] | None, _option("An attribute to show.", "--field", "--fields")] = None,
    wording: Annotated[list[str] | None, _option("Replace a phrase of the reasons.", metavar="NAME=TEXT")] = None,
    exclude: Annotated[list[str] | None, _option("An item to leave out.")] = None,
    only: Annotated[list[str] | None, _option("An item to choose among.")] = None,
    bought: Annotated[bool | None, _option("Choose among what the user bought before.")] = None,
    categories: Annotated[list[str] | None, _option("A category to keep.", "--category", "--categories")] = None,
    allow_seen: Annotated[bool | None, _option("Let in all items of the history, or none.")] = None,
    min_score: Annotated[float | None, _option("The lowest score of an item from rules.")] = None,
    min_support: Annotated[int | None, _option("The lowest support of a rule that counts.")] = None,
    offset: Annotated[int | None, _option("Places to skip.")] = None,
    live: Annotated[bool | None, _option("Let live events add to scores, as by default.", "--live/--no-live")] = None,
    as_of: Annotated[str | None, _option("An earlier answer's as_of, for the same live counts.")] = None,
    trending: Annotated[int | None, _option("How many of the last places go to rising items.")] = None,
) -> dict[str, Any]:
    """The fields that were given. Each list option can be repeated, and those with a structure also take JSON."""
    given = dict(locals()) | {
        "where": where and _where(where),
        "max_per": max_per and _mapping(max_per, "--max-per", "NAME=N"),
        "wording": wording and _mapping(wording, "--wording", "NAME=TEXT"),
        "boosts": [boost for word in boosts or () for boost in records_in(word) or [_boost(word)]] or None,
        "pins": [pin for word in pins or () for pin in records_in(word) or [_pin(word)]] or None,
    }
    return {name: value for name, value in given.items() if value is not None}


def with_list_options(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's parameter `list_options` into the options that a request's fields come from."""
    added = inspect.signature(_request_fields).parameters

    @wraps(command)
    def gathering(**arguments: Any) -> None:
        list_options = _request_fields(**{name: arguments.pop(name) for name in added})
        command(**arguments, list_options=list_options)

    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "list_options"]
    gathering.__signature__ = inspect.Signature([*own, *added.values()])  # type: ignore[attr-defined]
    gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *added.values())}
    return gathering


def records_in(word: str) -> list[dict[str, Any]]:
    """The objects of a word that is JSON, and none for another word."""
    if not word.lstrip().startswith(("{", "[")):
        return []
    try:
        parsed = json.loads(word)
    except ValueError as error:
        raise InputError(f"{word!r} is not JSON: {error}.") from None
    records = parsed if isinstance(parsed, list) else [parsed]
    if not (records and all(isinstance(record, dict) for record in records)):
        raise InputError(f"{word!r} is not a JSON object, or a list of them.")
    return records


def _mapping(words: list[str], flag: str, form: str) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not (records := records_in(word)) and not equals:
            raise InputError(f"Write {flag} as {form}, not {word!r}.")
        for record in records or [{name: value}]:
            mapping |= record
    return mapping


def _where(words: list[str]) -> dict[str, Any]:
    """Several values for one name are alternatives, and several bounds all hold."""
    where: dict[str, Any] = {}
    for word in words:
        if records := records_in(word):
            where |= {name: wanted for record in records for name, wanted in record.items()}
            continue
        name, sign, value = match.groups() if (match := _CONDITION.fullmatch(word)) else ("", "", "")
        bound = (
            {"=": "same_as", "!=": "differs_from"}.get(sign)
            if value == _ANCHOR
            else {"<=": "max", ">=": "min"}.get(sign)
        )
        if bound and isinstance(where.setdefault(name, {}), dict):
            where[name][bound] = value.removeprefix("@")
        elif not bound and sign == "=" and isinstance(where.setdefault(name, []), list):
            where[name].append(value)
        else:
            raise InputError(
                f"Cannot use the condition {word!r}. Write NAME=VALUE, or else bounds: NAME<=N, NAME>=N, "
                "NAME=@anchor and NAME!=@anchor."
            )
    return where


def _boost(word: str) -> dict[str, Any]:
    condition, colon, factor = word.rpartition(":")
    if not colon:
        raise InputError(f"Write --boost as CONDITION:FACTOR, such as brand=Regency:1.2, not {word!r}.")
    return {"where": _where([condition]), "factor": factor}


def _pin(word: str) -> dict[str, Any]:
    item, equals, rank = word.rpartition("=")
    if not equals:
        raise InputError(f"Write --pin as ITEM=RANK, not {word!r}.")
    return {"item": item, "rank": rank}
