import pytest

from tests.rfer.twin import Rule, catalog_of
from whyrec.items import ItemDetails
from whyrec.model.inventory import Stock
from whyrec.model.model import Model
from whyrec.rfer.index import Wording, build_index
from whyrec.rfer.strategy import Strategy

RULES = [Rule(("a", "b"), "c", (0.75,), 9), Rule(("b",), "d", (0.5,), 5)]
TITLES = {"a": "Cups", "b": "Saucers", "c": "Teapot", "d": "Spoons"}


@pytest.mark.parametrize(
    ("item", "strategy", "filters", "text"),
    [
        ("c", {}, {}, "Of 12 baskets with Cups and Saucers, 9 also had Teapot."),
        (
            "d",
            {},
            {},
            "Spoons comes at rank 2, past the end of the list. Of 11 baskets with Saucers, 5 also had Spoons.",
        ),
        ("a", {}, {}, "Cups is already in the history."),
        ("e", {}, {}, "No rule leads from this history to e."),
        ("z", {}, {}, "z was not in the data that this version was trained on."),
        ("c", {"history": 1}, {}, "Rules lead to Teapot only from items earlier in the history than this model looks."),
        ("c", {}, {"min_support": 10}, "Teapot would come by a rule with less support than min_support."),
        ("c", {}, {"min_score": 0.8}, "Teapot scores less than min_score."),
    ],
)
def test_why_and_why_not_in_words(item, strategy, filters, text):
    index = build_index(catalog_of(RULES, "abcde", 2), wording=Wording("baskets"))
    model = Model(index, Strategy(**strategy), Stock(ItemDetails(*pair) for pair in TITLES.items()))
    assert model.explain(item, ["a", "b"], n=1, fill=False, **filters).text == text
