"""Saving a form over something that may have changed since the form was shown.

A form carries, as `seen`, the values that it began with. Only what the person changed is saved, so that a second tab
undoes nothing. Where both changed one value, the person is asked, and their form stays as it is.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from fastapi import Response
from pydantic import TypeAdapter, ValidationError

from whyrec.dashboard.access import AS_NOTICE, Visit
from whyrec.dashboard.forms import Submitted
from whyrec.errors import InputError

Values = Mapping[str, Any]  # one that is absent is None

_OBJECT = TypeAdapter(dict[str, Any])


def stamp(values: Any) -> str:
    """Short, and different for different values."""
    return sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Edit:
    form: Submitted
    typed: Values
    stored: Values

    @property
    def seen(self) -> Values:
        return object_in(self.form, "seen", "This form is damaged. Reload the page.")

    @property
    def changes(self) -> dict[str, Any]:
        """What the person changed, and is not yet so."""
        seen = self.seen
        typed = {name: self.typed.get(name) for name in {**seen, **self.typed}}
        return {name: value for name, value in typed.items() if value not in (seen.get(name), self.stored.get(name))}

    @property
    def result(self) -> dict[str, Any]:
        return {name: value for name, value in {**self.stored, **self.changes}.items() if value is not None}

    def question(self, visit: Visit, labels: Mapping[str, str] | None = None) -> Response | None:
        """Whether to replace what someone else has saved meanwhile, unless the person has said so."""
        seen = self.seen
        theirs = {name: self.stored.get(name) for name in self.changes if self.stored.get(name) != seen.get(name)}
        if not theirs or self.form.get("replacing") == stamp(theirs):
            return None
        response = visit.page("clash.html", theirs=theirs, labels=labels or {}, stamp=stamp(theirs))
        response.status_code = 409
        response.headers.update(AS_NOTICE)
        return response


def text_in(form: Submitted, name: str) -> str:
    return str(form.get(name, "")).strip()


def lines_in(form: Submitted, name: str) -> list[str]:
    return [line.strip() for line in text_in(form, name).splitlines() if line.strip()]


def object_in(form: Submitted, name: str, complaint: str) -> dict[str, Any]:
    try:
        return _OBJECT.validate_json(text_in(form, name) or "{}")
    except ValidationError:
        raise InputError(complaint) from None


def rows_in(form: Submitted, prefix: str, *columns: str) -> list[tuple[str, ...]]:
    """The rows of inputs named `prefix.N.column`, in the page's order."""
    rows: list[tuple[str, ...]] = []
    while f"{prefix}.{len(rows)}.{columns[0]}" in form:
        rows.append(tuple(text_in(form, f"{prefix}.{len(rows)}.{column}") for column in columns))
    return rows


def value_of(text: str) -> Any:
    """A number, true, false, a list or quoted text, as JSON writes them. Anything else is text, such as 007 or 1e5."""
    try:
        value = json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text
    is_code = isinstance(value, float) and "." not in text and repr(value) != text
    return text if value is None or isinstance(value, dict) or is_code else value


def text_of(value: Any) -> str:
    """What `value_of` reads as this value, on one line."""
    is_plain = isinstance(value, str) and value and value.isprintable() and value_of(value.strip()) == value
    return value if is_plain else json.dumps(value, ensure_ascii=False)
