from datetime import UTC, datetime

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
