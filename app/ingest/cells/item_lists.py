"""Text cells that list several items: `tea, figs`, `['tea', 'figs']`, `{tea,figs}`, or records as in `sku:K1|qty:2`."""

import ast
import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from whyrec.errors import InputError
from whyrec.ingest.vocabulary import LOG, plain

_SEPARATORS = ("|", ";", "\n", ",", " + ", " > ", " ")
_ALSO_IN_TITLES = ("/", " & ", " - ", " and ")  # they separate items only where no session would have two without
_BRACKETS = re.compile(r"(?:(?:frozenset|set|array|list)\(([\[{].*[\]}])\)|c?(\(.*\))|([\[{<].*[\]}>]))", re.DOTALL)
_ELEMENT = re.compile(r"""\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^,]+))""")
_PAIRS = re.compile(r"\w+[:=][^|]*(\|[^|]*)+")
_COUNTED = re.compile(r"[0-9]+ ?[x\xd7] (.+)|(.+) [x\xd7] ?[0-9]+")
_KEYS = {"item": ["sku", *LOG["item"], "id", "name"], "quantity": LOG["quantity"], "title": [*LOG["title"], "name"]}


@dataclass(frozen=True)
class ItemLists:
    separator: str = ""  # none, if the lists stand in brackets
    counted: bool = False  # whether each entry has a count, as in "2 x Tea"
    keys: dict[str, str] = field(default_factory=dict)  # role -> key, if the entries are records

    def split(self, cells: pa.Array) -> dict[str, pa.Array]:
        """For each role that the cells give, a list for each of them."""
        if self.separator and not self.counted:
            return {"item": pc.split_pattern(cells, self.separator)}
        texts, kind = cells.fill_null("").to_pylist(), pa.list_(pa.string())
        if self.keys:
            rows = [_records(text) for text in texts]
            return {
                role: pa.array([[record.get(key) for record in records] for records in rows], kind)
                for role, key in self.keys.items()
            }
        if self.counted:
            return {"item": pa.array([[*map(_uncounted, text.split(self.separator))] for text in texts], kind)}
        return {"item": pa.array([_elements(text) for text in texts], kind)}


def item_lists(cells: list[str], expected: bool, one_row_each: bool | None) -> ItemLists | None:
    """How a column's first cells list their items, if they do.

    Lists are `expected` under a plural name. `one_row_each` says whether each session has one row, if there are any.
    Titles hold commas too, but "red" in "Shirt, red" never comes first in a cell, while an item of a list does.
    """
    if keys := _keys(cells):
        return ItemLists(keys=keys)
    distinct = set(cells)
    several = [cell for cell in distinct if len(_elements(cell)) > 1]
    bare = [cell for cell in distinct if "," in cell and not _BRACKETS.fullmatch(cell)]
    if len(several) > (1 if expected else 3) * len(bare) and (
        expected or len(several) > 1 or 2 * len(several) >= len(distinct) > 1
    ):
        return ItemLists()
    if distinct and all(re.fullmatch(r"\[(['\"]).+\1\]", cell) for cell in distinct):
        return ItemLists()
    doubtful = None
    separators = (*_SEPARATORS, *_ALSO_IN_TITLES) if one_row_each else _SEPARATORS
    for separator in (each for each in separators if any(each in cell for cell in distinct)):
        lists = [[entry.strip() for entry in cell.split(separator)] for cell in distinct]
        counted = all(_COUNTED.fullmatch(entry) for entries in lists for entry in entries)
        lists = [[_uncounted(entry) if counted else entry for entry in entries if entry] for entries in lists]
        longer = [entries for entries in lists if len(entries) > 1]
        later = [entry for entries in longer for entry in entries[1:]]
        if not later or (separator == " " and not all(re.search("[0-9]", e) for each in longer for e in each)):
            continue
        first = {entries[0] for entries in lists if entries}
        mobile = sum(entry in first for entry in later) / len(later)
        is_common = len(longer) >= 3 and len(longer) >= 0.3 * len(lists)
        if (
            (expected and one_row_each is not False and separator in "|;,")
            or (mobile >= 0.3 and len(longer) >= 2 and one_row_each)
            or (mobile >= 0.5 and is_common)
            or (counted and len(longer) >= 2)
        ):
            return ItemLists(separator, counted)
        if is_common and one_row_each and separator in _SEPARATORS and len({*map(len, lists)}) > 1:
            doubtful = doubtful or separator
    if doubtful:
        raise InputError(
            f"Each session has one row, and many of the items' cells hold {doubtful!r}. If they list several items, "
            f"add --item-separator {doubtful!r}. If each is one item, add --item-separator none."
        )
    return None


def _uncounted(entry: str) -> str:
    found = _COUNTED.fullmatch(entry.strip())
    return found[1] or found[2] if found else entry


def _elements(cell: str) -> list[str]:
    """The elements of a list as Python, JSON, R or Postgres writes it. A cell without brackets is one item."""
    if not (found := _BRACKETS.fullmatch(cell.strip())):
        return [cell]
    inside = (found[1] or found[2] or found[3])[1:-1]
    if re.fullmatch(r"[0-9\s]+", inside):
        return inside.split()  # NumPy writes no commas
    elements = [double or single or bare for double, single, bare in _ELEMENT.findall(inside)]
    return [_unescaped(element) if "\\" in element else element for element in elements]


def _unescaped(text: str) -> str:
    try:
        return str(json.loads('"' + text.replace("\\'", "'") + '"')).encode(errors="replace").decode()
    except ValueError:
        return text


def _records(cell: str) -> list[dict[str, str]]:
    if _PAIRS.fullmatch(cell):
        pairs = (re.split("[:=]", pair, maxsplit=1) for pair in cell.split("|"))
        return [{pair[0]: pair[-1] for pair in reversed(list(pairs))}]
    parsed: Any = None
    if re.match(r"""\[?\s*\{\s*['"][^'"]*['"]\s*:""", cell):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError):
                parsed = parsed or parse(cell)
    records = [each for each in (parsed if isinstance(parsed, list) else [parsed]) if isinstance(each, dict)]
    return [{str(key): str(value) for key, value in record.items() if value is not None} for record in records]


def _keys(cells: list[str]) -> dict[str, str]:
    """Each role's key. That of the items is the first usual one that nearly all records fill."""
    rows = [_records(cell) for cell in cells]
    records = [record for row in rows for record in row]
    if 2 * sum(map(bool, rows)) <= len(cells):
        return {}
    spelled = {plain(key): key for key in {key for record in records for key in record}}
    keys: dict[str, str] = {}
    for role, names in _KEYS.items():
        for key in (spelled[name] for name in names if name in spelled and spelled[name] not in keys.values()):
            if role != "item" or sum(bool(record.get(key)) for record in records) >= 0.98 * len(records):
                keys.setdefault(role, key)
    return keys if "item" in keys else {}
