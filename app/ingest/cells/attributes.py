"""The values of items' attributes and categories."""

import json
import math
import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

import pyarrow as pa

from whyrec.ingest.cells import texts
from whyrec.ingest.cells.numbers import read_numbers
from whyrec.ingest.vocabulary import plain
from whyrec.items import MAX_ATTRIBUTE_TEXT_LENGTH, MAX_ATTRIBUTE_VALUES, Attribute, Scalar

_CURRENCY = re.compile(r"^(?:[$€£¥₹]|USD|EUR|GBP|CHF) ?| ?(?:[$€£¥₹]|USD|EUR|GBP|CHF|CAD|AUD|SEK|NOK|DKK|PLN|kr|zł)$")
# Leading zeros, and more digits than a price has, mark a code.
_AMOUNT = re.compile(r"-?(?!0[0-9])(?![0-9]{12})[0-9][0-9.,' \xa0\u202f]{0,24}")
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_LISTING_NAMES = ("tags", "labels", "keywords", "colours", "colors", "sizes", "genres", "materials", "collections")


def as_values(cells: pa.Array, typed: bool) -> list[Any]:
    """Each cell with the type that its format gives it, and None where it is empty."""
    if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
        distinct = texts.tidy(cells, typed).dictionary_encode(null_encoding="encode")
        values = [_scalar(text) for text in distinct.dictionary.to_pylist()]
        return [values[code] for code in distinct.indices.to_pylist()]
    if pa.types.is_temporal(cells.type) or cells.type == pa.float32():
        as_text = cells.cast(pa.string())
        cells = as_text.cast(pa.float64()) if cells.type == pa.float32() else as_text
    return [_listed(cell) if isinstance(cell, list) else _scalar(cell) for cell in cells.to_pylist()]


def from_text(cells: list[str | None], column: str) -> list[Attribute | None]:
    """A column holds numbers, truth values or lists only if all its cells agree."""
    filled = [cell for cell in set(cells) if cell]
    amounts = {cell: _CURRENCY.sub("", cell) for cell in filled if cell.lower() not in ("-", "n/a", "na", "none")}
    values: dict[str, Attribute | None] = {cell: cell for cell in filled}
    if amounts and all(map(_AMOUNT.fullmatch, amounts.values())):
        numbers = read_numbers(pa.array(_without_thousands(list(amounts.values())))).tolist()
        if all(map(math.isfinite, numbers)):
            values = {cell: int(n) if n.is_integer() else n for cell, n in zip(amounts, numbers, strict=True)}
    elif all(cell.lower() in ("true", "false") for cell in filled):
        values = {cell: cell.lower() == "true" for cell in filled}
    elif (
        all(cell[0] + cell[-1] == "[]" for cell in filled)
        or any(re.search(r"\S\|\S", cell) for cell in filled)
        or plain(column) in _LISTING_NAMES
    ):
        values = {cell: split_names(cell, column)[:MAX_ATTRIBUTE_VALUES] or None for cell in filled}
    return [values.get(cell or "") for cell in cells]


def split_names(text: str, column: str) -> tuple[str, ...]:
    """A comma separates "genres" or "tags", but may be part of the name of one "category"."""
    if text.startswith("[") and text.endswith("]"):
        with suppress(ValueError, RecursionError):
            return distinct_names(json.loads(text))
        return distinct_names([name.strip("' ") for name in text[1:-1].split(",")])
    separators = r"\|" if "|" in text else "[;,]" if plain(column).endswith("s") else ";"
    return distinct_names(re.split(separators, text))


def distinct_names(names: list[Any]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (texts.title(str(name)) for name in names if name is not None))))


def _without_thousands(amounts: list[str]) -> list[str]:
    """1,299 is a whole number where other cells show that the decimal mark is the point, and the other way round."""
    decimal = {mark[1] for amount in amounts if (mark := re.search(r"([.,])[0-9]{1,2}$", amount))} or {"."}
    return [
        amount.replace(found[1], "") if (found := _THOUSANDS.fullmatch(amount)) and found[1] not in decimal else amount
        for amount in amounts
    ]


def _listed(values: list[Any]) -> tuple[Scalar, ...] | None:
    return tuple(value for value in map(_scalar, values[:MAX_ATTRIBUTE_VALUES]) if value is not None) or None


def _scalar(value: Any) -> Scalar | None:
    if isinstance(value, str):
        return texts.title(value, MAX_ATTRIBUTE_TEXT_LENGTH) or None
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    return value if isinstance(value, int) else None
