"""Items' attributes reach training and lists, so that new items can be scored."""

import random

from pytest import approx

from tests.evaluation.logs import START, read, write
from whyrec import fit


def test_new_items_are_evaluated_as_their_attributes_get_them_served(whyrec, tmp_path):
    """A session keeps to one brand. The last ones end on that brand's new item, and one more item is never sold."""
    draw, rows = random.Random(0), []
    for session in range(900):
        brand = draw.randrange(20)
        numbers = [*draw.sample(range(8), 3), *[8] * (session >= 830)]
        rows += [(f"s{session}", f"b{brand}-{n}", START + 60 * session + at) for at, n in enumerate(numbers)]
    log = write(tmp_path / "log.csv", rows, ("session", "item", "timestamp"))
    brands = [(f"b{brand}-{number}", f"Brand {brand}") for brand in range(20) for number in range(10)]
    items = write(tmp_path / "items.csv", brands, ("item", "brand"))
    split, lists, manifest = tmp_path / "split", tmp_path / "lists.csv", tmp_path / "run.json"
    asked = ("evaluate", log, "--protocol", "next-item", "--method", "blend", "--set", "fit_steps=20", "--json")
    (blind,) = whyrec(*asked).json["runs"]
    outputs = ("--export-split", split, "--export-lists", lists, "--manifest", manifest)
    (run,) = whyrec(*asked, "--items", items, *outputs).json["runs"]
    assert blind["metrics"]["new_item_recall"] == 0 and run["metrics"]["new_item_recall"] > 0.9
    assert any(flow["target"] == "attribute rules" for flow in run["flows"])

    model, evaluated = fit(split / "train.csv", items, fit_steps=20), read(lists)
    assert any(row["item"].endswith("-9") and "brand=" in row["antecedent"] for row in evaluated)
    for session in "s850", "s899":
        history = [row["item"] for row in read(split / "histories.csv") if row["session"] == session]
        served = model.recommend(history, n=20, allow_seen=True).recommendations
        ours = [row for row in evaluated if row["session"] == session]
        assert [row["item"] for row in ours] == [each.item for each in served]
        assert [float(row["score"]) for row in ours] == approx([each.score for each in served], rel=1e-4)

    write(items, [(item, "One brand") for item, _ in brands], ("item", "brand"))
    assert "other titles or attributes" in whyrec("replay", manifest, log, "--items", items, code=1).out
