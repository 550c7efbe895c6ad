"""What a form shows, it reads back unchanged."""

from html.parser import HTMLParser

import pytest

from whyrec.dashboard.edits import text_of, value_of
from whyrec.store import placements

TEXTS = ["007", "7", "1e5", "true", "null", "NaN", " a", "", "a\nb", '"a"', "[1]", "{}", "2.50"]


@pytest.mark.parametrize("value", [*TEXTS, 7, 2.5, 1e-7, 1e22, False, ["a", 1]])
def test_a_value_keeps_its_type_through_an_input(value):
    read = value_of(text_of(value).strip())
    assert (read, type(read)) == (value, type(value))


class Untouched(HTMLParser):
    """What a browser would send of a page's inputs."""

    def __init__(self, html):
        super().__init__()
        self.sent, self.name, self.in_text = {}, None, False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag in ("select", "textarea"):
            self.name, self.in_text = given["name"], tag == "textarea"
        elif tag == "option" and "selected" in given:
            self.sent[self.name] = given["value"]
        elif tag == "input" and (given.get("type") != "checkbox" or "checked" in given):
            self.sent[given["name"]] = given.get("value", "on")

    def handle_data(self, text):
        if self.in_text:
            self.sent[self.name] = text

    def handle_endtag(self, tag):
        self.in_text = False


@pytest.mark.parametrize(
    "boost", [{"where": {"brand": "7"}}, {"where": {"brand": "a", "price": {"min": 1.0}}, "name": "Dear"}]
)
def test_saving_one_change_keeps_every_other_option_of_a_placement(admin, shop, boost):
    options = {
        "version": 1,
        "fill": False,
        "allow_seen": False,
        "only": [],
        "min_support": 2,
        "where": {
            "price": {"min": 0.0, "max": 9.5},
            "size": ["s", 2],
            "group": {"differs_from": "anchor"},
            "new": True,
        },
        "max_per": {"brand": 1},
        "boosts": [boost | {"factor": 2.0}],
        "pins": [{"item": "007", "rank": 2}],
        "exclude": ["7", "kg/s"],
        "fields": ["price"],
        "wording": {"with": "Passt zu {antecedent}.", "and": " und "},
    }
    placements.put(shop.store, "rich", options)
    form = Untouched(admin.get("/dashboard/placements/rich").text).sent
    admin.submit("/dashboard/placements/rich", **form | {"n": "4"})
    assert placements.get(shop.store, "rich").options == options | {"n": 4}
