"""Forms made from settings classes, and settings read from forms."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, TypeVar

from fastapi import Depends, Request
from pydantic import BaseModel
from starlette.datastructures import FormData, ImmutableMultiDict

from whyrec.dashboard.rendering import spelled
from whyrec.validation import validated

Model = TypeVar("Model", bound=BaseModel)
Submitted = ImmutableMultiDict[str, Any]


@dataclass(frozen=True)
class Control:
    """One setting's input. Left empty, the setting keeps its default, which may then adapt to the data."""

    name: str
    kind: Literal["choice", "number", "text", "lines"]
    help: str
    default: str
    value: str
    choices: list[str]

    @property
    def is_column(self) -> bool:
        return self.name.endswith("_column")


async def _form(request: Request) -> Any:
    async with request.form() as form:
        yield form


FormDep = Annotated[FormData, Depends(_form)]


@cache
def _shapes(settings: type[BaseModel]) -> dict[str, list[dict[str, Any]]]:
    """For each field, the JSON schemas of what it may be, apart from null."""
    return {
        name: [shape for shape in schema.get("anyOf", [schema]) if shape.get("type") != "null"]
        for name, schema in settings.model_json_schema()["properties"].items()
    }


def controls(
    settings: type[BaseModel],
    values: Mapping[str, Any] | None = None,
    defaults: Mapping[str, Any] | None = None,
    without: Collection[str] = (),
) -> list[Control]:
    found = []
    for name, field in settings.model_fields.items():
        if name not in without:
            shape, *others = _shapes(settings)[name]
            choices = ["true", "false"] if shape.get("type") == "boolean" else list(map(spelled, shape.get("enum", [])))
            kinds: dict[str, Any] = {"integer": "number", "number": "number", "array": "lines"}
            kind: Any = "text" if others else "choice" if choices else kinds.get(shape.get("type", ""), "text")
            default = None if field.is_required() else field.get_default(call_default_factory=True)
            default, value = (defaults or {}).get(name, default), (values or {}).get(name)
            found.append(Control(name, kind, field.description or "", input_text(default), input_text(value), choices))
    return found


def input_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return "\n".join(map(spelled, value))
    return "" if value is None else spelled(value)


def filled(settings: type[BaseModel], form: Submitted, prefix: str = "") -> dict[str, Any]:
    """What the inputs of `controls` hold, as text for pydantic to convert. Stray spaces are dropped."""
    values = {}
    for name, (shape, *_) in _shapes(settings).items():
        text = str(form.get(prefix + name, ""))
        if text := text if name.endswith("separator") else text.strip():
            is_list = shape.get("type") == "array"
            values[name] = list(filter(None, map(str.strip, text.splitlines()))) if is_list else text
    return values


def spare(form: Submitted, shown: Collection[str]) -> dict[str, str]:
    """Typed settings that the present choices have no input for. They wait, hidden, until those choices return."""
    return {name: form[name] for name in form if "." in name and name not in shown and form[name]}


def state_of(state: type[Model], query: Submitted) -> Model:
    """A page's state from its address. A list repeats its name, and an empty value is none."""
    values = {}
    for name, (shape, *_) in _shapes(state).items():
        if given := [value for value in query.getlist(name) if value]:
            values[name] = given if shape.get("type") == "array" else given[-1]
    return validated(state, values)
