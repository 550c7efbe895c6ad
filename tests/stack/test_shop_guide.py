"""The commands of docs/shop.md, run by a shell on the start of the demo's shop."""

import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from pyarrow.csv import write_csv

from tests.stack.processes import PATIENCE, ROOT, Api
from whyrec.cli.shop import event_table, item_table

# A reader takes longer between two commands than a server does to hear of a change.
AT_A_READERS_PACE = """
whyrec() {
    command whyrec "$@"
    if [ "${2-}" = start ]; then until api /recommend '{"placement": "cart"}' | grep -q '"arm"'; do sleep 0.1; done; fi
}
"""


def test_the_guide_leads_from_an_export_to_an_experiment(tmp_path, home, whyrec):
    def run(script):
        variables = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "no_proxy": "*"}
        command = ["bash", "-euo", "pipefail", "-c", script]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True, timeout=3 * PATIENCE
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    events = event_table()
    write_csv(events[:1_500], tmp_path / "orders.csv")
    write_csv(events[1_000:1_800], tmp_path / "latest-orders.csv")
    write_csv(item_table(), tmp_path / "products.csv")
    guide = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "shop.md").read_text(), re.DOTALL))
    before, after = guide.split("whyrec serve &\n")

    key = run(before + 'echo "$KEY"').split()[-1]
    server = Api(tmp_path, ["serve", "--port", 0, "--no-worker"], WHYREC_HOME=str(home))
    try:
        output = run(f"KEY={key}{AT_A_READERS_PACE}{after.replace('http://127.0.0.1:8000', server.url)}")
    finally:
        server.stop()

    product, cart, front = (
        json.JSONDecoder().raw_decode('{"model"' + part)[0] for part in output.split('{"model"')[1:4]
    )
    assert [len(answer["recommendations"]) for answer in (product, cart, front)] == [8, 4, 12]
    assert all(one["attributes"]["price"] and "teapot" not in one["item"] for one in product["recommendations"])
    mailing = list(csv.DictReader((tmp_path / "mailing.csv").read_text().splitlines()))
    assert len(mailing) == 6 * len({*events["customer"][:1_500].to_pylist(), "customer-7"})
    assert all(row["title"] in row["reason"] and row["price"] for row in mailing)
    assert "Version 2 of model default is active" in output
    found = whyrec("placements", "results", "cart", "--json").json
    assert [sum(arm[name] for arm in found["arms"]) for name in ("people", "orders", "revenue")] == [1, 1, 12]
    assert found["ended_at"]
