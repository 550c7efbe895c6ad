from datetime import UTC, datetime

import pyarrow as pa
import pytest

from tests.ingest.tables import as_csv, as_json, as_json_lines, as_parquet, as_workbook
from whyrec.errors import InputError
from whyrec.ingest.details import read_details
from whyrec.items import ItemDetails


@pytest.mark.parametrize("write", [as_csv, as_json, as_json_lines, as_parquet, as_workbook])
def test_details_in_every_format(file, write):
    drinks = "Drinks|Tea, loose" if write in (as_csv, as_workbook) else ["Drinks", "Tea, loose"]
    rows = [
        ["SKU", "Name", "Categories", "In stock", "Available until"],
        ["007", "Thé", drinks, True, datetime(2030, 1, 2)],
        ["7", None, None, False, None],
    ]
    assert read_details(file(write(rows))).items == [
        ItemDetails("007", "Thé", ("Drinks", "Tea, loose"), True, datetime(2030, 1, 2, tzinfo=UTC)),
        ItemDetails("7", available=False),
    ]


def test_a_file_without_a_header_holds_id_title_and_categories(file):
    text = '1::"Quiet" Harbour, The (1991)::Drama|Children\'s\n2::Été: Part 2 (1994)::Comedy\n'
    assert read_details(file(text.encode("latin-1"))).items == [
        ItemDetails("1", '"Quiet" Harbour, The (1991)', ("Drama", "Children's")),
        ItemDetails("2", "Été: Part 2 (1994)", ("Comedy",)),
    ]


@pytest.mark.parametrize(
    ("column", "cell", "categories"),
    [
        ("category", "Home, Garden", ("Home, Garden",)),
        ("tags", "new, sale, new", ("new", "sale")),
        ("category", '["a, b", "c"]', ("a, b", "c")),
        ("category", "['a', 'c']", ("a", "c")),
    ],
)
def test_how_categories_are_split(file, column, cell, categories):
    assert read_details(file(as_csv([["id", column], [1, cell]]))).items[0].categories == categories


def test_availability_in_words_and_counts(file):
    cells = ["Yes", "out of stock", "12", "0", "-1", "perhaps"]
    details = read_details(file(as_csv([["item", "availability"], *enumerate(cells)])))
    assert [each.available for each in details.items] == [True, False, True, False, False]
    assert "1 row with an unreadable availability (line 7)" in details.report.lines()[-1]


@pytest.mark.parametrize("text", ["user,item\n1,2\n", "1,2,3\n4,5,6\n", "ref,price\na,3\n"])
def test_a_file_without_details_is_refused(file, text):
    with pytest.raises(InputError, match="needs a column of items"):
        read_details(file(text))


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        *((name, (0, 3)) for name in ("stock_quantity", "quantity", "Variant Inventory Qty")),
        ("stock_status", ("outofstock", "onbackorder")),
        ("availability", ("https://schema.org/OutOfStock", "in_stock")),
        ("status", ("draft", "active")),
        ("sold_out", ("yes", "no")),
        ("Out of stock", (1, 0)),
    ],
)
def test_stock_columns(file, column, cells):
    details = read_details(file(as_csv([["sku", "title", column], *zip("ab", "AB", cells, strict=True)])))
    assert details.items == [ItemDetails("a", "A", available=False), ItemDetails("b", "B", available=True)]


def test_an_unreadable_cell_costs_nothing_else(file):
    assert read_details(file("sku,title,available\na,Tea,perhaps\n")).items == [ItemDetails("a", "Tea")]


@pytest.mark.parametrize("write", [as_csv, as_workbook, as_json_lines])
def test_other_columns_are_attributes(file, write):
    rows = [["sku", "price", "zip", "vegan", "colour", "status"], ["a", 12.5, "007", True, "red|blue", "used"]]
    if write is as_json_lines:
        rows[1][4] = ["red", "blue"]
    attributes = {"price": 12.5, "zip": "007", "vegan": True, "colour": ("red", "blue"), "status": "used"}
    assert read_details(file(write(rows))).items == [ItemDetails("a", attributes=attributes)]


@pytest.mark.parametrize("prices", [("$1,299", "$4.50"), ("1.299,00 €", "4,5 €"), ("1299", "4.5")])
def test_prices_are_numbers(file, prices):
    details = read_details(file(as_csv([["sku", "price"], *enumerate(prices)])))
    assert [each.attributes["price"] for each in details.items] == [1299, 4.5]


def test_shopify_variants_take_their_products_cells(file):
    text = (
        "Handle,Title,Vendor,Variant SKU,Variant Inventory Qty,Variant Inventory Policy,Status\n"
        "tee,Tee,Acme,T1,0,deny,active\ntee,,,T2,0,continue,\ntee,,,,,,\ncap,Cap,,C1,5,deny,draft\ncap,,,C2,5,deny,\n"
    )
    found = [(e.item, e.title, e.available, e.attributes.get("Vendor")) for e in read_details(file(text)).items]
    assert found[:2] == [("T1", "Tee", False, "Acme"), ("T2", "Tee", True, "Acme")]
    assert found[2:] == [("C1", "Cap", False, None), ("C2", "Cap", False, None)]


def test_the_logs_ids_tell_the_column_of_items(file):
    details = read_details(file("id,sku,title\n1,a,Tea\n"), known=pa.array(["1"]))
    assert details.items == [ItemDetails("1", "Tea", attributes={"sku": "a"})]
