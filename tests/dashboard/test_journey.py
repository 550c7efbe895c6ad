"""From an empty installation to an evaluation, in a browser, against the real server and its worker."""

import json
import re

from playwright.sync_api import expect
from pyarrow import compute, csv

from tests.dashboard.site import sign_in, watched_page
from tests.stack.processes import ADMIN_KEY, Api
from whyrec.cli import shop
from whyrec.methods.registry import DEFAULT_METHOD


def test_a_new_user_uploads_trains_sees_why_and_evaluates(browser, tmp_path):
    views = shop.event_table().filter(compute.field("event") == "view")
    orders = views.select(["session", "item", "time"]).slice(0, 8_000)
    csv.write_csv(orders, tmp_path / "orders.csv")
    csv.write_csv(shop.item_table(), tmp_path / "items.csv")
    rows = orders.to_pylist()
    with_cups, with_saucers = ({row["session"] for row in rows if row["item"] == item} for item in ("cups", "saucers"))
    server = Api(tmp_path, ["serve", "--port", 0], WHYREC_ADMIN_KEY=ADMIN_KEY)
    try:
        with watched_page(browser, server.url) as page:
            sign_in(page, ADMIN_KEY)
            page.get_by_role("link", name="Start with a file").click()

            page.get_by_label("Interactions").set_input_files(tmp_path / "orders.csv")
            page.get_by_label("Item details").set_input_files(tmp_path / "items.csv")
            page.get_by_role("button", name="Read the file").click()
            expect(page.get_by_role("main")).to_contain_text("Read 8,000 interactions")
            assert server.call("GET", "/admin/datasets")["items"] == []
            page.get_by_role("button", name="Import into default").click()
            page.get_by_role("link", name="Train a model").click()

            page.get_by_role("radio", name=re.compile("^ibcf")).check()
            expect(page.get_by_role("heading", name="Settings of ibcf")).to_be_visible()
            page.get_by_label("K", exact=True).fill("30")
            page.get_by_role("button", name="Train").click()
            page.get_by_role("link", name="Try this version").click()
            assert server.call("GET", "/models/default/versions/1")["settings"]["k"] == 30

            page.get_by_label("Add an item").fill("sauc")
            page.locator(".suggestions").get_by_role("link", name="Saucers").click()
            expect(page.locator(".basket")).to_contain_text("Saucers")
            served = server.call("POST", "/recommend", json={"items": ["saucers"]})["recommendations"]
            expect(page.locator(".ranking b")).to_have_text([place["title"] for place in served])
            page.locator(".what", has=page.get_by_text("Cups", exact=True)).click()
            sentence = f"Of {len(with_saucers)} sessions with Saucers, {len(with_cups & with_saucers)} also had Cups."
            expect(page.locator(".reasons")).to_contain_text(sentence)

            page.get_by_role("link", name="Evaluations").click()
            page.get_by_role("link", name="New evaluation").click()
            page.get_by_role("checkbox", name=DEFAULT_METHOD).uncheck()
            page.get_by_role("checkbox", name="ibcf").check()
            page.get_by_label("Also trace precision").check()
            page.get_by_role("button", name="Evaluate").click()
            page.get_by_role("link", name="See the results").click()
            expect(page.locator("why-chart[kind=sankey] svg").first).to_contain_text("not relevant")
            expect(page.locator("why-chart[kind=curves] svg")).to_contain_text("ibcf")
            with page.expect_download() as download:
                page.get_by_role("link", name="Download the manifest").click()
            runs = json.loads(download.value.path().read_text())["runs"]
            assert [run["method"] for run in runs] == ["ibcf", "popular"]
            for run in runs:
                expect(page.get_by_role("row", name="NDCG").first).to_contain_text(f"{run['metrics']['ndcg']:.4f}")
    finally:
        server.kill()
