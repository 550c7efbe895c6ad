"""Settings from users, checked, with errors in plain words."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from whyrec.errors import InputError

Model = TypeVar("Model", bound=BaseModel)


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """An error that lists the choices, and the closest one first."""
    choices = sorted(known)
    guess = "".join(f" Did you mean {close}?" for close in get_close_matches(name, choices, n=1))
    return InputError(f"There is no {kind} {name!r}.{guess} The choices are: {', '.join(choices)}.")


def problems(error: ValidationError) -> str:
    """Each field's name and what is wrong with it. The values stay out, as one may be a secret."""
    by_field: dict[str, list[str]] = {}
    for problem in error.errors():
        name = str(problem["loc"][0]) if problem["loc"] else ""
        by_field.setdefault(name, []).append(problem["msg"].removeprefix("Value error, ").rstrip("."))
    return " ".join(f"{name}{': ' if name else ''}{'; or '.join(found)}." for name, found in by_field.items())


def validated(settings: type[Model], values: Mapping[str, Any], kind: str = "setting") -> Model:
    for name in values:
        if name not in settings.model_fields:
            raise unknown(kind, name, settings.model_fields)
    try:
        return settings.model_validate(values)
    except ValidationError as error:
        raise InputError(problems(error)) from None
