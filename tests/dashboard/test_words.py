"""How pages word each kind of reason and rule, and the product's messages."""

import re
from html import unescape
from types import SimpleNamespace

import pytest

from whyrec.dashboard.messages import plain, verdict_text
from whyrec.dashboard.pages.trying import TryForm
from whyrec.dashboard.rendering import figure, templates
from whyrec.model.answers import FullReason

MODEL = SimpleNamespace(
    name="shop",
    name_of=lambda item: {"cups": "Cups"}.get(item, item),
    index=SimpleNamespace(
        wording=SimpleNamespace(unit="baskets"),
        codes={"cups": 0, "a=b": 1},
        of_attributes=SimpleNamespace(codes={"cups": 0, "a=b": 1, "brand=Regency": 2}),
    ),
)
COUNTS = {"support": 5, "antecedent_support": 20, "confidence": 0.25, "lift": 3, "contribution": 0.5}
LIFT = "25.0%, which is 3.0 times the usual"


def macro(template, name, *arguments, **keywords):
    macros = templates.get_template(template).make_module({"trial": TryForm(), "scopes": ()})
    return " ".join(unescape(re.sub("<[^>]*>", " ", getattr(macros, name)(*arguments, **keywords))).split())


@pytest.mark.parametrize(
    ("fields", "source", "gist", "remark"),
    [
        ({"kind": "with", "event": "cart"}, "rule", "In 25.0% of baskets with Cups (cart)", LIFT),
        ({"kind": "with", "earlier": True}, "rule", "Later for 25.0% of people who had Cups", LIFT),
        ({"kind": "again", "support": 0}, "rule", "They have had it before", "again"),
        (
            {"kind": "attribute", "attribute": "brand", "value": "Regency"},
            "rule",
            "Goes with Cups, by the brand “Regency”",
            f"attribute {LIFT}",
        ),
        ({"kind": "live", "antecedent": []}, "popular", "Taken by 5 people lately", "live"),
        ({"kind": "boost", "antecedent": [], "support": 0}, "popular", "Popular", "boost"),
    ],
)
def test_each_kind_of_reason_shows_only_the_figures_that_it_has(fields, source, gist, remark):
    reason = FullReason(**COUNTS | {"rule": "0", "antecedent": ["cups"], "age": 0, "text": "Why."} | fields)
    assert macro("reasons.html", "gist", SimpleNamespace(source=source, because=[reason]), MODEL) == gist
    assert macro("reasons.html", "reason", reason, 1, MODEL) == f"Why. {remark} +0.5000"


def test_a_rule_names_its_values_its_event_type_and_a_repeat():
    assert macro("rule_parts.html", "rule", MODEL, ["brand=Regency"], "a=b") == "brand: Regency → a=b"
    typed = SimpleNamespace(qualifier=" (cart)")
    assert macro("rule_parts.html", "rule", MODEL, ["cups"], "cups", nature=typed) == "Cups (cart) → the same again"


def test_messages_use_the_words_of_the_page_and_leave_the_shops_own_text_alone():
    assert plain("It has '--sheet'. Use --item-column.") == "It has '--sheet'. Use “Item column”."
    name = "Tales of the history"
    assert verdict_text(f"{name} is already in the history.", name, True) == f"{name} is already in the basket."
    assert verdict_text(f"No rule leads from this history to {name}.", name, True).endswith(f"this basket to {name}.")
    assert verdict_text("Tea is already in the history.", "Tea", False) == "Tea is already in the history."


def test_a_huge_score_stays_short():
    assert (figure(9.3e13), figure(2_000_000_000), figure(1234.5)) == ("9.3e+13", "2,000,000,000", "1,234")
