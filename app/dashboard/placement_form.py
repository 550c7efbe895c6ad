"""A placement's options as the inputs of a form, and back. What no input can hold is shown as JSON, and so kept."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from whyrec.dashboard.edits import lines_in, object_in, rows_in, text_in, text_of, value_of
from whyrec.dashboard.forms import Submitted
from whyrec.errors import InputError
from whyrec.model.requests import DEFAULT_WORDING
from whyrec.serving.placements import PlacementOptions
from whyrec.store.names import DEFAULT
from whyrec.store.placements import Options

Model = TypeVar("Model", bound=BaseModel)
Condition = tuple[str, str, str]  # an attribute, a test and a value

LABELS = {
    "model": "Model",
    "version": "Version",
    "n": "Items in the list",
    "trending": "Places for trending items",
    "allow_seen": "Items they already have",
    "fill": "Fill up with popular items",
    "bought": "Only what the customer has bought before",
    "receipt": "Count clicks",
    "where": "Filters",
    "max_per": "Variety",
    "boosts": "Boosts",
    "pins": "Pins",
    "exclude": "Never show",
    "categories": "Only these categories",
    "fields": "Attributes to return",
    "wording": "Wording of reasons",
}
TESTS = {
    "is": "is",
    "min": "is at least",
    "max": "is at most",
    "same_as": "is the viewed product's",
    "differs_from": "is not the viewed product's",
}
_OF_ANCHOR = ("same_as", "differs_from")


def checked(shape: type[Model], values: Mapping[str, Any]) -> Model:
    """Its errors name the inputs as the page does."""
    try:
        return shape.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        label = "".join(f"{LABELS.get(str(name), name)}: " for name in first["loc"][:1])
        raise InputError(f"{label}{first['msg'].removeprefix('Value error, ').rstrip('.')}.") from None


def canonical(options: Mapping[str, Any]) -> Options:
    """Checked, and without defaults, so that the same options are always written the same."""
    return checked(PlacementOptions, options).model_dump(mode="json", exclude_defaults=True)


def inputs_of(options: Options) -> dict[str, Any]:
    """For `canonical` options."""
    others = {name: value for name, value in options.items() if name not in LABELS}
    boosts = options.get("boosts", [])
    if any(len([*_conditions(boost["where"])]) != 1 or "name" in boost for boost in boosts):
        others["boosts"], boosts = boosts, []
    return {
        **{name: options.get(name, PlacementOptions.model_fields[name].default) for name in LABELS},
        "model": ":".join(map(str, filter(None, [options.get("model", DEFAULT), options.get("version")]))),
        "where": list(_conditions(options.get("where", {}))),
        "max_per": list(options.get("max_per", {}).items()),
        "boosts": [(*condition, boost["factor"]) for boost in boosts for condition in _conditions(boost["where"])],
        "pins": [(pin["item"], pin["rank"]) for pin in options.get("pins", ())],
        "wording": options.get("wording", {}),
        "others": json.dumps(others, ensure_ascii=False, indent=2) if others else "",
    }


def options_in(form: Submitted) -> Options:
    model, _, version = text_in(form, "model").partition(":")
    others = object_in(form, "others", 'Other options: write a JSON object, such as {"min_support": 5}.')
    boosts = [
        {"where": _where([(attribute, test, value)], "boosts"), "factor": factor}
        for attribute, test, value, factor in rows_in(form, "boosts", "attribute", "test", "value", "factor")
        if attribute or value or factor
    ]
    typed = {
        "model": model,
        "version": version,
        **{name: text_in(form, name) for name in ("n", "trending", "allow_seen")},
        **{name: lines_in(form, name) for name in ("exclude", "categories", "fields")},
        "where": _where(rows_in(form, "where", "attribute", "test", "value"), "where"),
        "max_per": {name: most for name, most in rows_in(form, "max_per", "attribute", "most") if name or most},
        "boosts": [*canonical(others).get("boosts", ()), *boosts],
        "pins": [{"item": item, "rank": rank} for item, rank in rows_in(form, "pins", "item", "rank") if item or rank],
        "wording": {name: phrase for name in DEFAULT_WORDING if (phrase := form.get(f"wording.{name}"))},
    }
    ticked = {name: name in form for name in ("fill", "bought", "receipt")}
    return canonical(others | ticked | {name: value for name, value in typed.items() if value})


def _conditions(where: Mapping[str, Any]) -> Iterator[Condition]:
    for attribute, wanted in where.items():
        for test, value in wanted.items() if isinstance(wanted, dict) else [("is", wanted)]:
            yield attribute, test, "" if test in _OF_ANCHOR else text_of(value)


def _where(rows: list[Any], option: str) -> dict[str, Any]:
    """Several rows with `is` on one attribute allow any of their values."""
    where: dict[str, Any] = {}
    for attribute, test, text in rows:
        if not (attribute or text):
            continue
        if not attribute or not (text or test in _OF_ANCHOR):
            raise InputError(f"{LABELS[option]}: the row with {attribute or text!r} needs an attribute and a value.")
        earlier, value = where.get(attribute), "anchor" if test in _OF_ANCHOR else value_of(text)
        if earlier is not None and isinstance(earlier, dict) == (test == "is"):
            raise InputError(f"{LABELS[option]}: {attribute!r} cannot have both “is” and another test.")
        if test != "is":
            where[attribute] = {**(earlier or {}), test: value}
        else:
            where[attribute] = value if earlier is None else [*_listed(earlier), *_listed(value)]
    return where


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
