"""Lines of an order that are no products: postage, fees and discounts. They go with everything, so rules love them."""

import re
import shlex
from collections.abc import Iterable, Mapping

import numpy as np

from whyrec.interactions import Labels

CANDIDATES = 900  # a rarer item is seldom recommended
_SHOWN = 20
_ADVICE = " To leave them out, run: "
_CHARGE = re.compile(
    r"postage|shipping|delivery|carriage|freight|handling|fees?|(sur)?charges?|discounts?|coupons?|commission|tax|vat"
    r"|gratuity|adjustment|rounding|versand(kosten)?|porto|rabatt|gebühr|pfand|livraison|remise|envío|descuento"
)
# A name must consist of such words alone: a "shipping box" or a "postage stamp album" is a product.
_QUALIFIER = re.compile(
    r"[0-9]+|and|of|for|on|de|frais|gastos|standard|express|free|flat|rate|next|day|local|home|international|uk|us|eu"
    r"|dotcom|amazon|paypal|bank|card|payment|service|sales|order|cart|staff|costs?|code|packing|packaging|protection"
    r"|insurance|dhl|ups|fedex|ground|priority|manual|cod|small|cruk"
)


def commonest(items: Labels) -> list[str]:
    """The items that are worth a look."""
    counts = np.bincount(items.codes, minlength=len(items.ids))
    ids: list[str] = items.ids.take(np.argsort(-counts, kind="stable")[:CANDIDATES]).to_pylist()
    return ids


def is_charge(name: str) -> bool:
    words = [word for word in re.findall(r"[^\W_]+", name.lower()) if not _QUALIFIER.fullmatch(word)]
    return all(map(_CHARGE.fullmatch, words)) and (bool(words) or name.strip().lower() == "manual")


def notes_on_charges(items: Iterable[str], titles: Mapping[str, str], model: str) -> list[str]:
    """A note that names the charges among these items, with the command that leaves them out."""
    found = [item for item in items if is_charge(titles.get(item) or item)][:_SHOWN]
    if not found:
        return []
    names = ", ".join(f"{item} ({titles[item]})" if titles.get(item) else item for item in found)
    words = [
        "whyrec",
        "train",
        *["--model", model] * (model != "default"),
        *(f"--exclude-item={item}" for item in found),
    ]
    return [f"These look like postage, fees or discounts: {names}.{_ADVICE}{shlex.join(words)}"]


def charges_in(note: str) -> tuple[str, list[str]]:
    """Any note of a version without its command, and the items that the command would leave out."""
    text, _, command = note.partition(_ADVICE)
    return text, [word.partition("=")[2] for word in shlex.split(command) if word.startswith("--exclude-item=")]
