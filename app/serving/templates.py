"""Ready placements. Each is fitted to the attributes that a shop's items have when it is saved."""

from collections import Counter
from collections.abc import Callable
from math import ceil
from typing import Literal

from whyrec.model.inventory import TITLE_PAIRS, Stock
from whyrec.model.requests import DEFAULT_WORDING
from whyrec.store.placements import Options

TemplateName = Literal["product", "alternatives", "cart", "home", "buy-again", "email"]

GROUP = "group"
_COMMONEST_PAIR = 0.1  # more titles than this share a maker's name or the like, and no kind of product
_FEWEST_ALTERNATIVES = 4


def _sizes(stock: Stock, attribute: str) -> Counter[str]:
    """The number of items with each value."""
    return Counter(value for item in stock.details for value in stock.values(item, attribute))


def _varied(stock: Stock, n: int) -> Options:
    """A list of n in which no kind of product crowds out the others. The cap leaves room to fill it."""
    if (groups := len(_sizes(stock, GROUP))) > 1:
        return {"n": n, "max_per": {GROUP: ceil(2 * n / groups)}}
    pairs = _sizes(stock, TITLE_PAIRS)
    if pairs and max(pairs.values()) <= _COMMONEST_PAIR * len(stock.titles):
        return {"n": n, "max_per": {TITLE_PAIRS: 2}}
    return {"n": n}


def _product(stock: Stock) -> Options:
    others = {"where": {GROUP: {"differs_from": "anchor"}}} if len(_sizes(stock, GROUP)) != 1 else {}
    return _varied(stock, 8) | others | {"receipt": True}


def _alternatives(stock: Stock) -> Options:
    """Items of the anchor's kind, by the first attribute that gives most items enough of them. Its group leads."""
    options: Options = {"n": 8, "receipt": True}
    same_group = {GROUP: {"same_as": "anchor"}} if _sizes(stock, GROUP) else {}
    for attribute in (GROUP, "categories", "category", TITLE_PAIRS):
        sizes = _sizes(stock, attribute)
        served = sum(
            any(sizes[value] >= _FEWEST_ALTERNATIVES for value in stock.values(item, attribute))
            for item in stock.details
        )
        if 2 * served > len(stock.details):
            if same_group and attribute != GROUP:
                options["boosts"] = [{"where": same_group, "factor": 10, "name": "same group"}]
            return options | {"where": {attribute: {"same_as": "anchor"}}}
    return options | ({"where": same_group} if same_group else {})


def _buy_again(stock: Stock) -> Options:
    wording = {name: "You bought {item} before." for name in DEFAULT_WORDING if name != "and"}
    return {"n": 8, "bought": True, "wording": wording, "receipt": True}


TEMPLATES: dict[TemplateName, Callable[[Stock], Options]] = {
    "product": _product,
    "alternatives": _alternatives,
    "cart": lambda stock: _varied(stock, 4) | {"receipt": True},
    "home": lambda stock: _varied(stock, 12) | {"trending": 2, "receipt": True},
    "buy-again": _buy_again,
    "email": lambda stock: _varied(stock, 6),
}
