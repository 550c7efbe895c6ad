"""The attribute values that rules may speak of: categories, title words, price bands, and other attributes."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from math import floor, isfinite, log10

import numpy as np

from whyrec.items import ItemDetails, Scalar
from whyrec.miners.attributes import MOST_VALUES, Attributes, Value
from whyrec.miners.shards import running_total

CATEGORY, WORD = "categories", "title"  # the names of the values that an item's own fields give

_LONGEST_TEXT = 80  # longer text is a description
_COMMONEST = 0.9  # a value that a greater share of the items have tells nothing
_UNIQUE, _FEWEST_UNIQUE = 0.95, 20  # an attribute with as many values as items is an id
_LINK = re.compile(r"://|^/|^www\.|\.(jpe?g|png|webp|gif|html?)$", re.IGNORECASE)
# A script without spaces gives each two neighbouring characters as a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORDS, _PAIRS = re.compile(f"[^\\W_{_UNSPACED}]{{2,}}"), re.compile(f"(?=([{_UNSPACED}]{{2}}))")
_PRICES = {"price", "prices", "msrp", "rrp", "preis", "prix", "precio", "prezzo", "prijs"}
# These are a shop's own business, or change by the day.
_PRIVATE = {"cost", "costs", "cogs", "margin", "profit", "markup", "wholesale", "stock", "inventory", "qty", "quantity"}
_PRIVATE |= {"sales", "sold", "revenue", "views", "purchase", "created", "updated", "modified"}


def attributes_of(
    vocabulary: Sequence[str], items: Iterable[ItemDetails], excluded: Collection[str] = ()
) -> Attributes | None:
    """The values of a log's items, or None if they have none. Items outside the log count only towards rarity."""
    given = {details.item: set(_given(details)) for details in items}
    givers = Counter(chain.from_iterable(given.values()))
    banded = {name for name, value in givers if isinstance(value, float) or "price" in _roles(name)}
    spelled = {(name, value): (name, _band(value) if name in banded else str(value)) for name, value in givers}
    held = {item: {spelled[value] for value in values} for item, values in given.items()}
    sizes = Counter(chain.from_iterable(held.values()))
    useless, most = {*excluded, *_identifiers(sizes)}, _COMMONEST * len(held.keys() | vocabulary)
    in_log = set(chain.from_iterable(held.get(item, ()) for item in vocabulary))
    values = sorted(
        (value for value in in_log if value[0] not in useless and sizes[value] <= most),
        key=lambda value: (sizes[value], value),
    )
    if not values:
        return None
    codes = {value: code for code, value in enumerate(values)}
    rows = [sorted(codes[value] for value in held.get(item, ()) if value in codes) for item in vocabulary]
    return Attributes(
        values,
        running_total([len(row) for row in rows]),
        np.fromiter(chain.from_iterable(rows), np.uint32),
        np.array([sizes[value] > 1 for value in values]),
        sorted(held.keys() - vocabulary),
    )


def codes_of(details: ItemDetails, codes: Mapping[Value, int]) -> list[int]:
    """Those of an item's values that a training knew, the rarest first."""
    found = {
        codes.get((name, str(value))) if (name, str(value)) in codes else codes.get((name, _band(value)))
        for name, value in _given(details)
    }
    return sorted(code for code in found if code is not None)[:MOST_VALUES]


def _given(details: ItemDetails) -> Iterator[tuple[str, str | int | float]]:
    """Each value under its attribute's name. Only a fraction is a float."""
    for category in details.categories or ():
        yield CATEGORY, category
    if title := details.title and details.title.lower():
        for word in _WORDS.findall(title) + ([] if title.isascii() else _PAIRS.findall(title)):
            yield WORD, word
    for name, given in (details.attributes or {}).items():
        for value in given if isinstance(given, tuple) else (given,):
            if value is not None and (usable := _usable(name, value)) is not None:
                yield name, usable


@lru_cache(65_536, typed=True)
def _usable(name: str, value: Scalar) -> str | int | float | None:
    if "private" in _roles(name):
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return value if 0 < len(value) <= _LONGEST_TEXT and not _LINK.search(value) else None
    return int(value) if value % 1 == 0 else value


@lru_cache(4_096)
def _roles(name: str) -> set[str]:
    words = set(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))
    return {role for role, known in (("price", _PRICES), ("private", _PRIVATE)) if words & known}


@lru_cache(65_536)
def _band(value: str | float) -> str:
    """Such as "10 to 20", which holds 10 and not 20. Edges run 1, 2, 5, 10. Other text stays as it is."""
    with suppress(ValueError, OverflowError):
        if isfinite(number := float(value)) and number > 0:
            edges = [float(f"{step}e{floor(log10(number))}") for step in (0.5, 1, 2, 5, 10)]
            low = max(place for place in range(4) if edges[place] <= number)
            return f"{edges[low]:.12g} to {edges[low + 1]:.12g}"
        return "0 or less" if number <= 0 else str(value)
    return str(value)


def _identifiers(sizes: Mapping[Value, int]) -> list[str]:
    """The attributes whose values are nearly all different, such as a barcode."""
    distinct, uses = Counter(name for name, _ in sizes), Counter[str]()
    for (name, _), size in sizes.items():
        uses[name] += size
    return [name for name, count in uses.items() if distinct[name] >= max(_UNIQUE * count, _FEWEST_UNIQUE)]
