"""The product's messages, which are written for the command line and the API, in the words of the pages."""

import re
from typing import TYPE_CHECKING

from whyrec.ingest.options import reworded

if TYPE_CHECKING:
    from whyrec.model.model import Model

_PATTERN = re.compile(r"String should match pattern '(.*?\$)'")
_NAME_RULE = "use up to 64 letters, digits, '_', '.' and '-', a letter or digit first"
_PHRASES = {
    "Add to them with --append, or import in their place with --replace.": "Choose whether to add or to replace.",
    "Run: whyrec train FILE": "Upload a file under Data.",
}
_OF_VERDICTS = {"by the setting exclude_items": "by “Leave out items” on the Train page"}
_OF_BASKETS = {"the history": "the basket", "this history": "this basket"}


def words(name: str) -> str:
    """A field's label."""
    return name.replace("_", " ").capitalize()


def plain(message: str) -> str:
    """With the forms' labels for flags, and words for regular expressions."""
    message = _PATTERN.sub(
        lambda found: _NAME_RULE if found[1].startswith("^[A-Za-z0-9]") else "this cannot be written that way", message
    )
    return reworded(_replaced(message, _PHRASES), lambda field: f"“{words(field)}”")


def verdict_text(text: str, name: str, is_basket: bool) -> str:
    """The item's `name` is the shop's own text, and stays as it is."""
    phrases = _OF_VERDICTS | (_OF_BASKETS if is_basket else {})
    if _replaced(name, phrases) == name:
        return _replaced(text, phrases)
    return name.join(_replaced(part, phrases) for part in text.split(name))


def side_name(item: str, model: "Model") -> str:
    """One side of a rule: an item's title, or a value such as "brand: Regency"."""
    values = model.index.of_attributes
    if item in model.index.codes or values is None or item not in values.codes:
        return model.name_of(item)
    attribute, _, value = item.partition("=")
    return f"{'title word' if attribute == 'title' else attribute}: {value}"


def _replaced(text: str, phrases: dict[str, str]) -> str:
    for phrase, better in phrases.items():
        text = text.replace(phrase, better)
    return text
