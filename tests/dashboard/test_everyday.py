"""Everyday jobs in Chromium, done as people do them: with double clicks, Back, a second tab and a slow server."""

import csv
import re
import subprocess
from contextlib import contextmanager
from itertools import count
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.api.shop import ADMIN_KEY, BASKETS, Shop, eventually
from tests.dashboard.site import PHONE, dashboard_app, listening, watched_page
from tests.jobs.inline import run_queued
from whyrec.config import Config
from whyrec.dashboard.rendering import link
from whyrec.items import ItemDetails
from whyrec.jobs import queue
from whyrec.store import datasets, items, jobs, keys, models, versions
from whyrec.store.database import Store
from whyrec.workflows.evaluations import EvaluateRequest
from whyrec.workflows.trainings import TrainRequest

TITLES = {"cups": "Cups", "saucers": "Saucers", "hub": "DOTCOM POSTAGE", "POST": "POSTAGE", "urn": "Tea urn"}
_numbers = count()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("everyday")
    with Store.open(Config(home=folder / "home")) as store:
        shop = Shop(store, folder).load().load(BASKETS[:13], dataset="outlet")
        items.merge(store, "default", [ItemDetails(item, title) for item, title in TITLES.items()])
        shop.train()
        shop.train("ar", "outlet", "outlet", k=7)
        app = dashboard_app(store)

        def train(model=None, **settings):
            """A test that changes a model has its own."""
            shop.train(model=(model := model or f"shop{next(_numbers)}"), **settings)
            app.state.replica.refresh()
            return model

        with listening(app) as url:
            yield SimpleNamespace(url=url, store=store, shop=shop, train=train, replica=app.state.replica)


@pytest.fixture
def page(browser, site):
    with watched_page(browser, site.url) as opened:
        opened.context.add_cookies([{"name": f"whyrec{site.url.split(':')[-1]}", "value": ADMIN_KEY, "url": site.url}])
        yield opened
    for job in jobs.unfinished_ids(site.store):
        jobs.cancel(site.store, job)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def second_tab(page):
    tab = page.context.new_page()
    tab.goto(page.url)
    return tab


def finish(page, site):
    """Runs the one job that the page has led to, and shows its result."""
    page.wait_for_url("**/dashboard/jobs/*")
    [job] = run_queued(site.store)
    expect(page.locator(f".heading .badge.{job.status}")).to_be_visible()
    page.wait_for_load_state()
    return job


@contextmanager
def slow(page, pattern):
    """Matching requests get their answers only after the block."""
    held = []
    page.route(pattern, lambda route: held.append(route))
    yield
    eventually(lambda: page.evaluate("1") and held)
    for route in held:
        route.continue_()
    page.unroute(pattern)


def test_a_rollback_serves_the_version_named_after_a_double_click_or_from_a_stale_tab(page, site):
    name = site.train(site.train(site.train()))
    page.goto("/dashboard/models")
    stale, card = second_tab(page), page.locator("section", has=page.get_by_role("heading", name=name))
    button(card, "Roll back to v2").dblclick()
    expect(card).to_contain_text("Automatic retraining is paused")
    # A slow double click ends on the button that has taken the first one's place.
    button(card, "Return to v3").dispatch_event("click", {"detail": 2})
    button(card, "Turn it on").click()
    expect(card).to_contain_text("Automatic retraining is on")
    assert models.get(site.store, name).active_version == 2

    site.train(name)
    button(stale.locator("section", has=stale.get_by_role("heading", name=name)), "Roll back to v2").click()
    expect(stale.get_by_role("alert")).to_contain_text("4")
    assert models.get(site.store, name).active_version == 4


def test_an_export_holds_the_rules_on_the_page_in_their_order_and_with_titles(page, site):
    name = site.train()
    page.goto(link("/dashboard/rules", model=name, item="cups", side="antecedent", conditions="one", ascending=True))
    page.get_by_label("Min. confidence, %").fill("40")
    expect(page.locator("#table [data-label=support]")).to_have_text(["6", "8"])
    site.train(name, min_confidence=0.6)
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert [(row["consequent_title"], row["support"]) for row in rows] == [("teapot", "6"), ("Saucers", "8")]
    assert rows[0]["antecedent_titles"] == '["Cups"]'


def test_a_blocked_rule_is_not_drawn_and_is_unblocked_where_it_stands_from_either_tab(page, site):
    page.goto(link("/dashboard/rules", model=site.train(), item="sugar", side="antecedent"))
    graph = page.locator("why-chart[kind=neighbourhood]")
    expect(graph.get_by_text("Saucers")).to_have_count(2)
    button(page, "Block").dblclick()
    button(page.locator("dialog"), "Block").dblclick()
    expect(page.locator("#table .blocked")).to_have_count(1)
    expect(graph.get_by_text("Saucers")).to_have_count(1)
    for tab in (second_tab(page), page):
        button(tab.locator("#table"), "Unblock").click()
        expect(button(tab, "Block")).to_be_visible()


def test_another_model_brings_its_own_dataset_even_if_train_is_pressed_before_the_form_has_followed(page, site):
    page.goto("/dashboard/train")
    with slow(page, re.compile(r"/dashboard/train\?(?!.*is_stale)")):
        page.get_by_label("Model").fill("outlet")
        page.get_by_label("Model").blur()
        page.get_by_label("Leave out items").fill("milk ")
    expect(page.get_by_label("Dataset")).to_have_value("outlet")
    expect(page.get_by_label("K", exact=True)).to_have_value("7")
    assert page.get_by_label("Leave out items").input_value() == "milk "

    page.get_by_label("Model").evaluate("input => { input.value = 'default'; input.form.requestSubmit() }")
    expect(page.get_by_role("status")).to_contain_text("Nothing was trained")
    expect(page.get_by_label("Dataset")).to_have_value("default")
    assert jobs.unfinished_ids(site.store) == []

    page.get_by_label("Serve it as soon").uncheck()
    button(page, "Train").dblclick()
    assert finish(page, site).request["exclude_items"] == ["milk"]
    expect(page.locator(".facts")).to_contain_text("Datasetdefault")


def test_the_training_form_keeps_what_was_typed_over_methods_back_and_a_failure(page, site):
    page.goto(link("/dashboard/train", model=site.train()))
    page.get_by_label("K max").fill("77")
    page.get_by_label("Min antecedent support").fill("99999")
    for method in ("ar", "lin"):
        page.get_by_role("radio", name=re.compile(rf"^{method}\b")).check()
        expect(page.get_by_role("heading", name=f"Settings of {method}")).to_be_visible()
        expect(page.get_by_label("Min antecedent support")).to_have_value("99999")
    button(page, "Train").click()
    assert finish(page, site).status == "failed"
    job = page.url
    page.go_back()
    expect(page.get_by_label("K max")).to_have_value("77")
    page.goto(job)
    page.get_by_role("link", name="Back to the form").click()
    expect(page.get_by_label("K max")).to_have_value("77")

    page.get_by_label("Model").fill("my shop")
    page.get_by_label("Model").blur()
    expect(page.get_by_text("A new model")).to_be_visible()
    button(page, "Train").click()
    expect(page.get_by_role("alert")).to_contain_text("model: use up to 64 letters")
    assert "422" in page.faults.pop()


def test_the_evaluation_form_is_whole_after_a_change_of_protocol_back_and_a_failure(page, site):
    page.goto("/dashboard/evaluations/new")
    expect(page.get_by_role("radio", name="automatic")).to_be_checked()
    page.get_by_role("checkbox", name="blend").uncheck()
    page.get_by_role("checkbox", name="ibcf").check()
    page.get_by_text("Settings of any protocol").click()
    page.get_by_label("Seed", exact=True).last.fill("4")
    page.get_by_role("radio", name=re.compile("^time")).check()
    page.get_by_label("Cuts").fill("3")
    button(page, "Evaluate").dblclick()
    job = finish(page, site)
    assert (job.request["method"], job.request["settings"]) == (["ibcf", "popular"], {"seed": "4", "cuts": "3"})
    expect(page.locator(".note.bad")).to_contain_text("Name them with “Time column”")
    tab = second_tab(page)
    tab.get_by_role("link", name="Back to the form").click()
    page.go_back()
    for form in (page, tab):
        expect(form.get_by_role("radio", name=re.compile("^time"))).to_be_checked()
        expect(form.get_by_label("Cuts")).to_have_value("3")
        expect(form.get_by_role("checkbox", name="ibcf")).to_be_checked()


def test_an_evaluation_leads_with_its_conclusion_and_tells_its_runs_and_curves_apart(page, site):
    site.shop.load([[f"{kind}{n}" for n in range(6)] for kind in "abc" for _ in range(30)], dataset="kinds")
    asked = {"dataset": "kinds", "protocol": "paper", "n": 1, "curve": True}
    queue.submit(site.store, "evaluate", EvaluateRequest(**asked, method=["ibcf", "popular"], settings={"k": 5}))
    queue.submit(site.store, "evaluate", EvaluateRequest(**asked, method=["ibcf"], grid={"k": [8, 9]}))
    run_queued(site.store)
    page.goto("/dashboard/evaluations")
    expect(page.get_by_role("rowheader", name="ibcf")).to_contain_text(["tuned, k 8", "k 5"])
    button(page, "Show side by side").click()
    expect(page.locator("main > section").first).to_contain_text(
        re.compile("Use ibcf #1 k 5.*no clear lead", re.DOTALL)
    )
    test, validation = page.locator("why-chart[kind=curves]").all()
    expect(test.get_by_text("ibcf")).to_have_text(["ibcf #1"])
    expect(validation.get_by_text("ibcf")).to_have_text(["ibcf #3"])
    assert "validation" in validation.get_attribute("aria-label")
    expect(page.get_by_text("No curve of precision against recall for popular")).to_be_visible()


def test_corrections_on_the_preview_are_imported_once_and_the_import_can_be_removed(page, site):
    file = {"name": "log.csv", "mimeType": "text/csv", "buffer": b"session,item,sku\na,1,x\na,2,y\nb,1,z\n"}
    page.goto("/dashboard/data")
    page.get_by_label("Interactions").set_input_files(file)
    page.get_by_label("Dataset").fill("corrected")
    button(page, "Read the file").dblclick()
    finish(page, site)
    expect(page.locator(".sample tbody tr")).to_have_text(["a1x", "a2y", "b1z"])
    page.get_by_label("Item column").select_option("sku")
    button(page, "Import into corrected").dblclick()
    expect(page.get_by_role("heading", name="Importing")).to_be_visible()
    assert finish(page, site).result["items"] == 3
    page.go_back()
    expect(page.get_by_text("This preview is over")).to_be_visible()

    page.goto("/dashboard/data?dataset=corrected")
    page.get_by_label("Interactions").set_input_files(file)
    button(page, "Read the file").click()
    finish(page, site)
    expect(page.locator(".facts")).to_contain_text("Already in corrected3")

    page.goto("/dashboard/data")
    row = page.locator("#imports tr", has_text="corrected")
    button(row, "Remove").click()
    button(row, "Yes, remove").click()
    expect(row).to_have_count(0)
    assert datasets.get(site.store, "corrected").imported == 0


def test_titles_are_uploaded_without_a_log_and_only_after_their_preview(page, site):
    page.goto("/dashboard/data?dataset=outlet")
    for title in ("Mlik", "Milk"):
        text = f"item,title\nmilk,{title}\ncream,Cream\n".encode()
        page.get_by_label("Item details").set_input_files({"name": "a.csv", "mimeType": "text/csv", "buffer": text})
        button(page, "Read the file" if title == "Mlik" else "Import the details into outlet").click()
        expect(page.locator(".sample")).to_contain_text(title)
        assert items.titles(site.store, "outlet") == {}
    expect(page.get_by_text("The log of outlet has 1 of these 2 items")).to_be_visible()
    button(page, "Import the details into outlet").click()
    expect(page.get_by_role("status")).to_contain_text("2 items are now in outlet")
    assert items.titles(site.store, "outlet") == {"milk": "Milk", "cream": "Cream"}


def test_charges_are_left_out_in_one_step_and_a_version_that_was_held_back_can_be_forced(page, site):
    site.shop.load(dataset="posted")
    items.merge(site.store, "posted", [ItemDetails("hub", "POSTAGE")])
    page.goto("/dashboard/train?model=posted&dataset=posted&method=lin")
    button(page, "Train").click()
    first = finish(page, site)
    assert not re.search("--|became", page.get_by_role("main").text_content())
    button(page, "Leave them out and train again").dblclick()
    page.wait_for_url(lambda url: first.id not in url)
    finish(page, site)
    assert models.get(site.store, "posted").excluded_items == ["hub"]

    site.shop.load(BASKETS[:13], "replace", "posted")
    page.goto(f"/dashboard/jobs/{queue.submit(site.store, 'train', TrainRequest(model='posted')).id}")
    expect(page.locator(".note.warn")).to_contain_text(finish(page, site).result["held_back"])
    button(page, "Serve it anyway").click()
    page.wait_for_url("**/dashboard/models")
    assert versions.get(site.store, "posted").number == 3


def test_why_not_takes_the_exact_item_of_any_model_shown_asks_when_unsure_and_shows_its_answer(page):
    page.set_viewport_size(PHONE)
    page.goto("/?item=cups&item=milk&item=odd&item=sugar&model=outlet&against=default")
    box, verdict = page.get_by_label("Ask about an item"), page.locator("#list-1 .verdict")
    for words, answer in [
        ("postage ", "Why not POST?"),
        ("tea urn", "Why not urn?"),
        ("CUPS", "already in the basket"),
    ]:
        box.fill(words)
        box.press("Enter")
        expect(verdict).to_contain_text(answer)
        expect(verdict).to_be_in_viewport(ratio=0.95)
    for words, answer in [("tea", "Which one do you mean?"), ("teapott", "No item has “teapott”")]:
        box.fill(words)
        box.press("Enter")
        expect(page.locator(".suggestions.open")).to_contain_text(answer)
        expect(verdict).to_have_count(0)
        page.wait_for_url(lambda url, words=words: words in re.split("[=&]", url))
    page.go_back()
    expect(box).to_have_value("tea")


def test_nothing_typed_is_lost_while_a_search_answers_and_a_double_click_adds_one_item(page):
    page.goto("/")
    with slow(page, "**/dashboard/pick?*"):
        page.get_by_label("Add an item").focus()
        page.keyboard.type("cups\nmilk\nsug")
    expect(page.locator(".basket li")).to_contain_text(["Cups", "milk"])
    expect(page.get_by_label("Add an item")).to_have_value("sug")
    expect(page.locator(".suggestions a")).to_have_text(["sugar"])
    page.locator("#add-1-1").click()
    expect(page.locator(".basket li")).to_have_count(3)
    page.locator("#add-1-1").dispatch_event("click", {"detail": 2})
    page.locator("#remove-1").click()
    expect(page.locator(".basket li")).to_contain_text(["milk", "Saucers"])
    expect(page.locator(".basket li")).to_have_count(2)


def test_a_customer_gets_the_list_of_their_history_and_the_curl_line_runs_as_pasted(page):
    page.goto("/")
    page.get_by_label("Customer id").fill("ada ")
    page.keyboard.press("Enter")
    expect(page.locator(".past")).to_contain_text("Cups")
    expect(page.locator(".ranking b").first).to_have_text("Saucers")

    def pasted():
        line = page.locator("#curl").text_content()
        return subprocess.run(["/bin/sh", "-c", line], capture_output=True, text=True, env={"PATH": "/usr/bin:/bin"})

    assert "export WHYREC_KEY" in pasted().stderr
    button(page, "Put a new key in it").click()
    expect(page.get_by_text("It runs as it is")).to_be_visible()
    assert '"recommendations":[{"item":"saucers"' in pasted().stdout

    page.get_by_label("Customer id").fill("nobody")
    page.keyboard.press("Enter")
    expect(page.locator("#customer")).to_contain_text("no history under this id")


def test_signing_in_returns_to_the_place_after_a_download_a_click_or_a_key_that_was_too_narrow(page, site):
    place = "/dashboard/rules?item=cups"
    page.goto(place)
    clicker, leaver = second_tab(page), second_tab(page)
    button(leaver, "Sign out").click()
    leaver.wait_for_url("**/sign-in")
    clicker.get_by_role("link", name="Lift").click()
    clicker.wait_for_url(f"**{link('/dashboard/sign-in', then=place)}")
    page.get_by_role("link", name="CSV").click()
    page.get_by_label("Key").fill(keys.create(site.store, "reader", ["read"]).key)
    site.replica.refresh()
    page.keyboard.press("Enter")
    page.wait_for_url(f"**{place}*")

    page.goto("/?item=cups")
    expect(page.get_by_role("main")).to_contain_text("needs a key with the scope 'recommend'")
    assert "403" in page.faults.pop()
    page.get_by_role("link", name="Sign in with another key").click()
    page.get_by_label("Key").fill(ADMIN_KEY)
    page.keyboard.press("Enter")
    expect(page.locator(".basket")).to_contain_text("Cups")
