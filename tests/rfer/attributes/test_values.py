import pytest

from whyrec.items import ItemDetails
from whyrec.miners.attributes import MOST_VALUES
from whyrec.rfer.attributes.values import attributes_of, codes_of

OTHERS = [ItemDetails(f"other{number}") for number in range(30)]


def found(items, excluded=()):
    attributes = attributes_of(sorted(details.item for details in [*items, *OTHERS]), items, excluded)
    return set(attributes.values) if attributes else set()


def with_column(name, cells):
    return [ItemDetails(str(number), attributes={name: cell}) for number, cell in enumerate(cells)]


def test_titles_give_words_and_lists_give_each_value():
    teapot = ItemDetails(
        "a", "Teapot, BLUE & 2 cups", ("Kitchen",), attributes={"colours": ("blue", "gold"), "new": True}
    )
    assert found([teapot, ItemDetails("b", "绿茶杯")]) == {
        *[("title", word) for word in ("teapot", "blue", "cups", "绿茶", "茶杯")],
        *[("categories", "Kitchen"), ("colours", "blue"), ("colours", "gold"), ("new", "true")],
    }


@pytest.mark.parametrize(
    ("name", "cells", "texts"),
    [
        ("price", [10, 19, 20, 1000, 0], {"10 to 20", "20 to 50", "1000 to 2000", "0 or less"}),
        ("Variant Price", ["0.3", "12.50", "ask"], {"0.2 to 0.5", "10 to 20", "ask"}),
        ("weight", [2, 2.5, 7], {"2 to 5", "5 to 10"}),
        ("brand", [69, 69.0, "69", 70], {"69", "70"}),
        ("image", ["https://shop.test/none.png", "https://shop.test/none.png", "a.jpg"], set()),
        ("description", ["Fine china. " * 10] * 2, set()),
        ("barcode", [f"50{number}" for number in range(25)], set()),
        ("unitCost", [3.5, 3.5], set()),
        ("stock_level", [4, 4], set()),
    ],
)
def test_a_column_gives_labels_or_bands_or_nothing(name, cells, texts):
    assert found(with_column(name, cells)) == {(name, text) for text in texts}


def test_a_value_that_all_items_have_and_an_excluded_attribute_are_left_out():
    items = [ItemDetails(str(n), "mug", attributes={"currency": "EUR", "brand": n % 2}) for n in range(400)]
    assert found(items, ["title"]) == {("brand", "0"), ("brand", "1")}


def test_a_later_item_gets_the_values_that_training_knew():
    items = [ItemDetails("a", "Blue mug", attributes={"price": 12.5, "brand": 7}), ItemDetails("b", "Red jug")]
    values = attributes_of(["a", "b"], items).values
    later = ItemDetails("c", "Green MUG", attributes={"price": 15, "brand": "7", "size": "XL"})
    codes = codes_of(later, {value: code for code, value in enumerate(values)})
    assert {values[code] for code in codes} == {("title", "mug"), ("price", "10 to 20"), ("brand", "7")}


def test_an_item_keeps_its_rarest_values():
    common = tuple(f"c{number}" for number in range(50))
    items = [ItemDetails("a", "rare", common), ItemDetails("b", None, common), ItemDetails("c")]
    attributes = attributes_of(["a", "b", "c"], items).rarest()
    assert attributes.starts.tolist() == [0, MOST_VALUES, 2 * MOST_VALUES, 2 * MOST_VALUES]
    assert attributes.values[attributes.codes[0]] == ("title", "rare")
