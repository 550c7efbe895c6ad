"""Running a shop in Chromium, with double clicks, Back and a second tab. The tests share one server."""

import pytest
from playwright.sync_api import expect

from tests.api.shop import ADMIN_KEY, Client, Shop
from tests.dashboard.site import dashboard_app, listening, watched_page
from tests.jobs.inline import run_queued
from whyrec.config import Config
from whyrec.dashboard.rendering import link
from whyrec.store import jobs, keys, schedules
from whyrec.store.database import Store

MARKUP = "\"'><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    with Store.open(Config(home=folder / "home")) as store:
        shop = Shop(store, folder).load()
        shop.train()
        app = dashboard_app(store)
        with listening(app) as shop.url:
            shop.api = Client(app, headers={"Authorization": f"Bearer {ADMIN_KEY}"})
            yield shop


@pytest.fixture
def page(browser, site):
    with watched_page(browser, site.url) as page:
        page.context.add_cookies(
            [{"name": f"whyrec{site.url.rpartition(':')[2]}", "value": ADMIN_KEY, "url": site.url}]
        )
        yield page
        page.faults[:] = [fault for fault in page.faults if "409" not in fault and "422" not in fault]


def second_tab(page):
    tab = page.context.new_page()
    tab.goto(page.url)
    return tab


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def submit(page, name):
    """With a double click, and on to the page that it leads to."""
    with page.expect_navigation():
        button(page, name).dblclick()


def notice(page):
    return expect(page.locator("#notice"))


def details(site, item):
    return site.api.ok("GET", link("/items", item=item))["items"][0]


def test_an_item_is_found_exactly_and_what_is_typed_keeps_its_type(page, site):
    site.api.change(
        {"item": "hub", "title": "Big milk jug"}, {"item": "milk", "attributes": {"note": "a\nb", "ean": "12"}}
    )
    page.goto("/dashboard/items")
    page.get_by_label("Search").press_sequentially("milk")
    expect(page.locator("#found tbody a")).to_have_text(["milk", "Big milk jug"])
    page.get_by_role("link", name="milk", exact=True).click()

    page.get_by_label("Title").fill(MARKUP)
    page.get_by_label("Available", exact=True).uncheck()
    for row, (name, value) in enumerate([("price", "2.5"), ("code", "007"), (MARKUP, '["a", "b"]')], 2):
        page.get_by_label("Name").nth(row).fill(name)
        page.get_by_label("Value").nth(row).fill(value)
    page.get_by_role("link", name="Its rules").click()
    page.go_back()
    expect(page.get_by_label("Title")).to_have_value(MARKUP)
    submit(page, "Save")

    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    assert details(site, "milk")["attributes"] == {
        "note": "a\nb",
        "ean": "12",
        "price": 2.5,
        "code": "007",
        MARKUP: ["a", "b"],
    }
    assert "milk" not in site.api.listed("cups")
    page.goto("/dashboard/items?unavailable=True")
    expect(page.locator("#found tbody a")).to_have_text([MARKUP])


def test_a_stale_item_saves_only_its_own_changes_and_asks_where_both_changed(page, site):
    page.goto(link("/dashboard/item", model="default", item="sugar"))
    stale, staler = second_tab(page), second_tab(page)
    page.get_by_label("Title").fill("Cane sugar")
    submit(page, "Save")
    stale.get_by_label("Categories").fill("pantry")
    submit(stale, "Save")
    assert (details(site, "sugar")["title"], details(site, "sugar")["categories"]) == ("Cane sugar", ["pantry"])

    staler.get_by_label("Title").fill("Beet sugar")
    button(staler, "Save").dblclick()
    notice(staler).to_contain_text("Title is now Cane sugar")
    assert details(site, "sugar")["title"] == "Cane sugar"
    with staler.expect_navigation():
        button(staler, "Save mine instead").click()
    assert (details(site, "sugar")["title"], details(site, "sugar")["categories"]) == ("Beet sugar", ["pantry"])


def test_a_schedule_is_added_once_and_a_stale_tab_neither_replaces_nor_deletes_it(page, site):
    page.goto("/dashboard/schedules")
    rival = second_tab(page)
    page.get_by_label("Name", exact=True).fill("weekly")
    page.get_by_label("When").select_option("At other times")
    page.get_by_label("as cron").fill("soon")
    button(page, "Add the schedule").click()
    notice(page).to_contain_text("names no time")
    page.get_by_label("When").select_option("Every Monday")
    submit(page, "Add the schedule")
    expect(page.locator("main")).to_contain_text("Every Monday at 03:30 UTC")

    rival.get_by_label("Name", exact=True).fill("weekly")
    button(rival, "Add the schedule").click()
    notice(rival).to_contain_text("already")
    stale = second_tab(page)
    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Time, in UTC").fill("05:00")
    submit(page, "Save")
    button(stale, "Delete").dblclick()
    button(stale, "Yes, delete").click()
    notice(stale).to_contain_text("has changed")
    assert [(one.name, one.cron) for one in schedules.listed(site.store)] == [("weekly", "0 5 * * 1")]

    button(page, "Delete").click()
    submit(page, "Yes, delete")
    assert schedules.listed(site.store) == []


def test_a_person_is_erased_once_after_a_look_at_what_is_held(page, site):
    page.goto("/dashboard/erasures")
    page.get_by_label("Id", exact=True).fill(MARKUP)
    button(page, "Look up").click()
    expect(page.locator("#question")).to_contain_text("No dataset has a history")
    stale = second_tab(page)
    for tab in (page, stale):
        tab.get_by_label("Id", exact=True).fill("ada ")
        button(tab, "Look up").dblclick()
        expect(tab.locator("#question")).to_contain_text("has 1 interaction. The latest: cups.")
    assert jobs.recent(site.store, kind="erase") == []

    submit(page, "Erase for good")
    expect(page.locator("#erasures")).to_contain_text("Hidden from every list")
    run_queued(site.store)
    expect(page.locator("#erasures")).to_contain_text("Removed 1 interaction and 0 receipts. Retrained default as v2.")
    submit(stale, "Erase for good")
    assert len(jobs.recent(site.store, kind="erase")) == 1
    assert "ada" not in page.url + page.locator("main").inner_text()


def previewed(page):
    return expect(page.locator("#previewed .what b"))


def add_placement(page, name):
    page.goto("/dashboard/placements")
    page.get_by_label("Plain list").check()
    page.get_by_label("Name", exact=True).fill(name)
    submit(page, "Add")


def test_a_placement_is_previewed_before_it_is_saved_and_a_stale_tab_undoes_nothing(page, site):
    site.api.change({"item": "g03", "title": MARKUP, "attributes": {"price": 9}})
    add_placement(page, "strip")
    stale = second_tab(page)
    page.get_by_label("Product", exact=True).fill("hub")
    page.get_by_label("Items in the list").fill("2")
    previewed(page).to_have_text(["g00", "g01"])
    for column, text in (("attribute", "price"), ("value", "9"), ("factor", "much")):
        page.locator(f"[name='boosts.0.{column}']").fill(text)
    expect(page.locator("#previewed")).to_contain_text("Boosts: ")
    page.locator("[name='boosts.0.factor']").fill("3")
    previewed(page).to_have_text([MARKUP, "g00"])
    assert len(site.api.listed("hub", placement="strip")) == 10

    page.get_by_role("link", name="Experiments").click()
    page.go_back()
    previewed(page).to_have_text([MARKUP, "g00"])
    submit(page, "Save")
    stale.get_by_label("Never show", exact=True).fill("g00")
    submit(stale, "Save")
    assert site.api.listed("hub", placement="strip") == ["g03", "g01"]

    button(page, "Delete").click()
    button(page, "Yes, delete").click()
    notice(page).to_contain_text("has changed")
    page.get_by_label("Shown").select_option("With no product")
    button(page, "Pick one").click()
    expect(page.locator("#previewed")).to_contain_text("The customer has")
    page.get_by_label("Customer", exact=True).fill("u0")
    expect(page.locator("#previewed")).to_contain_text("The customer has 3 interactions.")


def test_an_experiment_is_started_once_read_and_ended_with_the_arm_that_was_chosen(page, site):
    add_placement(page, "tested")
    rival = second_tab(page)
    for tab, length in ((page, "3"), (rival, "5")):
        tab.get_by_label("Items in the list").fill(length)
    submit(page, "Start an experiment")
    button(rival, "Start an experiment").click()
    notice(rival).to_contain_text("running here already")
    expect(rival.get_by_label("Items in the list")).to_have_value("5")

    answers = {f"p{number}": site.api.recommend("hub", placement="tested", user=f"p{number}") for number in range(40)}
    changed = [user for user, answer in answers.items() if len(answer["recommendations"]) == 3]
    site.api.tell(*({"user": user, "item": "g00", "type": "purchase", "value": 12} for user in changed))
    page.reload()
    expect(page.locator("#verdict")).to_contain_text("variant is ahead of control in revenue a person: 12.00 against 0")
    expect(page.locator(".arms [data-label=people]")).to_have_text([str(40 - len(changed)), str(len(changed))])

    stale = second_tab(page)
    button(page, "End and keep this").last.dblclick()
    submit(page, "Yes, end and keep this")
    button(stale, "End and keep this").first.click()
    button(stale, "Yes, end and keep this").click()
    notice(stale).to_contain_text("has ended already")
    assert len(site.api.listed("hub", placement="tested", user="p0")) == 3
    page.get_by_role("link", name="Home").click()
    expect(page.locator("#quality tr", has_text="tested").locator("[data-label=lists]")).to_have_text("41")


def test_a_key_is_made_once_shown_once_and_revoked(page, site):
    site.api.ok("PUT", "/admin/placements/shown", {})
    page.goto("/dashboard/keys")
    rival = second_tab(page)
    for tab in (page, rival):
        tab.get_by_label("Name", exact=True).fill(MARKUP)
        tab.get_by_role("radio", name="A storefront").check()
        tab.get_by_label("Sites that may use it").fill("https://shop.example/")
        tab.get_by_label("shown", exact=True).check()
    button(page, "Make the key").dblclick()
    secret = page.locator("#secret").inner_text()
    expect(page.locator("#signing-secret")).not_to_be_empty()
    button(rival, "Make the key").click()
    notice(rival).to_contain_text("already")
    [key] = keys.listed(site.store)
    assert (key.id, key.name) == (keys.id_of(site.store, secret), MARKUP)
    assert (key.datasets, key.placements, key.origins) == (["default"], ["shown"], ["https://shop.example"])

    page.get_by_role("link", name="Erasure").click()
    page.go_back()
    expect(page.locator("tbody")).to_contain_text(MARKUP)
    assert secret not in page.content()
    button(page, "Revoke").dblclick()
    submit(page, "Yes, revoke")
    assert keys.listed(site.store)[0].revoked_at
