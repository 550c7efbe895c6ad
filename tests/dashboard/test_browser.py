"""Every page in Chromium, over a shop whose titles, ids, notes and file names all try to be markup."""

import csv
import random
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.dashboard.site import PHONE, dashboard_app, listening, sign_in, watched_page
from tests.jobs.inline import run_queued
from whyrec.config import Config
from whyrec.dashboard.rendering import link
from whyrec.dashboard.report import write_report
from whyrec.evaluation.run import Refusal, Run
from whyrec.jobs import queue
from whyrec.store import blocks, evaluations
from whyrec.store.database import Store
from whyrec.workflows.evaluations import EvaluateRequest
from whyrec.workflows.imports import ImportRequest
from whyrec.workflows.trainings import TrainRequest

MARKUP = "<img src=x onerror=alert(1)>"
ITEMS = [f"\"'></script>{MARKUP}{{a}}{number}" for number in range(12)]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, chance = tmp_path_factory.mktemp("site"), random.Random(0)
    with (folder / "log.csv").open("w", newline="") as file:
        rows = [(session, item, MARKUP, MARKUP) for session in range(80) for item in chance.sample(ITEMS, 6)]
        csv.writer(file).writerows([("session", "item", "title", "event"), *rows])
    with Store.open(Config(home=folder / "home")) as store:
        for dry_run in (True, False):
            with (folder / "log.csv").open("rb") as file:
                queue.submit_import(store, ImportRequest(), queue.Upload(f"{MARKUP}.csv", file), dry_run=dry_run)
        jobs = run_queued(store)
        for method in ("lin", "ibcf"):
            queue.submit(store, "train", TrainRequest(method=method, exclude_items=[MARKUP]))
        asked = EvaluateRequest(method=["ibcf", "lin"], curve=True, settings={"lin.exclude_items": [MARKUP]})
        queue.submit(store, "evaluate", asked)
        jobs += run_queued(store)
        assert [job.error for job in jobs] == [None] * 5
        blocks.add(store, "default", "pair", ITEMS[:1], ITEMS[1], MARKUP)
        runs = [Run.model_validate(run) for run in jobs[-1].result["runs"]]
        with_text = [
            link("/", item=ITEMS[2:4], why=ITEMS[4], against="default:1"),
            link("/", item=ITEMS[0], why=ITEMS[1]),
            link("/dashboard/rules", item=ITEMS[0], search=MARKUP),
            "/dashboard/train",
            "/dashboard/models/default/diff?old=1&new=2",
            f"/dashboard/jobs/{jobs[0].id}",
            f"/dashboard/jobs/{jobs[2].id}",
            link("/dashboard/evaluations/runs", run=[run.id for run in runs]),
        ]
        others = [f"/dashboard/{name}" for name in ("data", "models", "jobs", "evaluations", "evaluations/new")]
        results = [evaluations.result(store, run.id) for run in runs]
        with listening(dashboard_app(store)) as url:
            yield SimpleNamespace(url=url, results=results, with_text=with_text, pages=with_text + others)


@pytest.fixture
def page(browser, site):
    with watched_page(browser, site.url) as opened:
        sign_in(opened)
        yield opened


def settle(page):
    expect(page.locator(".waiting, why-chart:not(:has(svg))")).to_have_count(0)


def test_every_page_keeps_users_text_as_text_fits_a_phone_and_labels_its_inputs(page, site):
    page.set_viewport_size(PHONE)
    unlabelled = """[...document.querySelectorAll('input:not([type=hidden]), select, textarea')]
        .filter(input => !input.labels.length && !input.ariaLabel).map(input => input.name)"""
    for address in site.pages:
        assert page.goto(address).ok
        settle(page)
        assert (MARKUP in page.get_by_role("main").text_content()) == (address in site.with_text), address
        assert page.locator("img").count() == 0, address
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], address
        assert page.evaluate(unlabelled) == [], address


def test_users_text_stays_text_in_chart_labels_tooltips_suggestions_and_messages(page):
    page.set_viewport_size({"width": 1400, "height": 900})
    page.goto("/dashboard/rules")
    graph = page.locator("why-chart[kind=neighbourhood]")
    graph.get_by_text(MARKUP).first.hover(force=True)
    expect(graph.locator(".tip")).to_contain_text(f"{MARKUP} → {MARKUP}")
    cloud = page.locator("why-chart[kind=cloud]")
    cloud.locator("path[transform^=matrix]").last.hover(force=True)
    expect(cloud.locator(".tip")).to_contain_text(f"{MARKUP} → {MARKUP}")
    assert page.locator("img").count() == 0

    page.goto("/")
    page.get_by_label("Add an item").fill("img")
    expect(page.locator(".suggestions a").first).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0

    page.goto("/dashboard/train")
    page.get_by_label("Window").fill(MARKUP)
    page.get_by_label("Model").fill("kept")
    page.get_by_role("button", name="Train").click()
    expect(page.get_by_role("alert")).to_contain_text("window: write a whole number")
    expect(page.get_by_label("Model")).to_have_value("kept")
    assert "422" in page.faults.pop()


def test_a_basket_is_built_and_explained_by_keyboard_alone(page):
    page.get_by_label("Add an item").focus()
    page.keyboard.type("{a}11")
    expect(page.locator(".suggestions a")).to_have_count(1)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator(".basket li")).to_have_count(1)
    expect(page.get_by_label("Add an item")).to_be_focused()
    page.keyboard.type("{a}10\n")
    expect(page.locator(".basket li")).to_have_count(2)
    assert page.locator("#curl").text_content().index("{a}11") < page.locator("#curl").text_content().index("{a}10")

    first = page.locator(".what").first
    for _ in range(12):
        if first.evaluate("link => link !== document.activeElement"):
            page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".reasons .bar")).to_have_count(2)
    expect(first).to_be_focused()
    page.go_back()
    expect(page.locator(".reasons")).to_have_count(0)


def test_rules_are_paged_sorted_filtered_and_blocked(page):
    page.goto("/dashboard/rules")
    pages, supports = page.get_by_role("navigation", name="Pages"), page.locator("#table [data-label=support]")
    page.get_by_role("link", name="Next").click()
    expect(pages).to_contain_text("26 to 50 of 132")
    page.get_by_role("link", name="Previous").click()
    expect(pages).to_contain_text("1 to 25 of 132")
    for measure, direction in (("Lift", "descending"), ("Support", "descending"), ("Support", "ascending")):
        page.get_by_role("link", name=measure).click()
        expect(page.locator(f"[aria-sort={direction}]")).to_have_text(measure)

    page.get_by_label("Side").select_option("consequent")
    page.get_by_label("Search").fill("{a}7")
    expect(pages).to_contain_text("1 to 11 of 11")
    shown = [int(support) for support in supports.all_text_contents()]
    assert shown == sorted(shown) and shown[0] < shown[-1]

    page.get_by_role("button", name="Block", exact=True).first.click()
    page.get_by_label("Note").fill("Out of season")
    page.keyboard.press("Enter")
    expect(page.locator("#table .blocked")).to_have_count(1)
    page.get_by_role("row", name="Out of season").get_by_role("button", name="Unblock").click()
    expect(page.locator("#table .blocked")).to_have_count(0)
    expect(pages).to_contain_text("1 to 11 of 11")

    page.get_by_label("Search").fill("{a}8")
    page.wait_for_url("**/*search=%7Ba%7D8*")
    page.get_by_label("Model").select_option("default:1")
    page.wait_for_url("**/*model=default%3A1*")
    expect(page.locator("[aria-sort=ascending]")).to_have_text("Support")
    expect(page.get_by_label("Search")).to_have_value("{a}8")


def test_another_preset_changes_the_defaults_and_keeps_what_was_typed(page):
    page.goto("/dashboard/train")
    page.get_by_label("Window").fill("90d")
    page.get_by_label("Preset").select_option("f1")
    expect(page.get_by_label("K", exact=True)).to_have_attribute("placeholder", "50")
    assert page.get_by_label("Window").input_value() == "90d"


def test_the_report_is_one_file_that_draws_what_the_page_does(browser, page, site, tmp_path):
    write_report(site.results, tmp_path / "report.html", [Refusal(method="sr", reason="It needs an order.")])
    page.goto(site.with_text[-1])
    with watched_page(browser, (tmp_path / "report.html").as_uri()) as report:
        report.goto((tmp_path / "report.html").as_uri())
        settle(report)
        assert report.locator(".figures").all_text_contents() == page.locator(".figures").all_text_contents() != []
        assert report.locator("why-chart").count() == page.locator("why-chart").count() == 5
        expect(report.locator("why-chart[kind=points] svg").first).to_contain_text("lin")
        assert MARKUP in report.get_by_role("main").text_content() and report.locator("img").count() == 0
        expect(report.get_by_text("sr was left out. It needs an order.")).to_be_visible()
        with report.expect_download() as download:
            report.get_by_role("link", name="Download the manifest").click()
        assert (
            download.value.path().read_text()
            == page.request.get(page.get_by_text("Download the").get_attribute("href")).text()
        )
