"""A tiny log is mined by the kernels' plain Python, which must give what their machine code gives."""

import random
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

from whyrec.interactions import Interactions, Labels
from whyrec.items import ItemDetails
from whyrec.methods import training
from whyrec.methods.registry import Recipe
from whyrec.miners.shards import MapShards

ITEMS = [f"i{number}" for number in range(25)]
DETAILS = [
    ItemDetails(item, f"{'red' if place % 2 else 'blue'} cup {place % 5}", attributes={"brand": f"b{place % 4}"})
    for place, item in enumerate(ITEMS)
]


def shop(seed, order):
    """Returning customers, with views, purchases and repeats."""
    draw = random.Random(seed)
    rows = [
        (f"s{session}", f"u{session % 30}", draw.choice(ITEMS[: 8 + session % 18]), draw.choice(["view", "purchase"]))
        for session in range(80)
        for _ in range(draw.randint(1, 7))
    ]
    session, user, item, event = map(Labels.encode, zip(*rows, strict=True))
    return Interactions(session, item, order, user, np.arange(len(rows)) * 10**9, event=event)


@pytest.mark.parametrize(("seed", "order"), [(0, "time"), (1, "file"), (2, "none")])
def test_interpreted_and_compiled_kernels_agree(seed, order, monkeypatch):
    def trained():
        return training.train("blend", Recipe().resolve(), shop(seed, order), MapShards(2), DETAILS)

    plain = trained()
    monkeypatch.setattr(training, "_MOST_INTERPRETED_PAIRS", 0)
    compiled = trained()
    assert (plain.is_tiny, compiled.is_tiny) == (True, False)
    for name, array in compiled.index.arrays().items():
        check = partial(np.testing.assert_allclose, atol=1e-5) if array.dtype.kind == "f" else np.testing.assert_equal
        check(plain.index.arrays()[name], array, err_msg=name)
    assert training.most_recommended(plain) == training.most_recommended(compiled)


def test_a_first_try_on_a_small_file_loads_no_compiler(tmp_path):
    (tmp_path / "log.csv").write_text("order,item\n1,cups\n1,saucers\n2,cups\n2,saucers\n3,tea\n")
    for words in ["train", "log.csv"], ["recommend", "cups"], ["explain", "saucers", "--history", "cups"]:
        command = [sys.executable, "-X", "importtime", "-m", "whyrec", *words]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        assert "saucers" in result.stdout
        assert "numba" not in result.stderr
