"""The service behind a proxy that ends TLS and adds a path prefix."""

import re
import ssl
from html import unescape

import httpx
import pytest
from playwright.sync_api import expect

from tests.api.shop import ADMIN_KEY
from tests.dashboard.site import Visitor, dashboard_app, listening, watched_page
from tests.stack.proxy import tls_proxy

PREFIX = "/tools/whyrec"


@pytest.fixture
def url(request, shop, tmp_path):
    """The proxy strips the prefix and names it, or passes it on to a server that has it as a setting."""
    strips = getattr(request, "param", True)
    shop.store.config = shop.store.config.model_copy(update={"path_prefix": "" if strips else f"{PREFIX}/"})
    with listening(dashboard_app(shop.store)) as upstream, tls_proxy(tmp_path, upstream, PREFIX, strips) as address:
        yield address


@pytest.fixture
def client(url, tmp_path):
    trust = ssl.create_default_context(cafile=tmp_path / "proxy.pem")
    with httpx.Client(verify=trust, trust_env=False, timeout=120) as opened:
        yield opened


def test_a_browser_signs_in_asks_changes_and_signs_out_without_leaving_the_prefix(browser, url):
    with watched_page(browser, url, ignore_https_errors=True) as page:
        page.goto(f"{url}/dashboard/rules?item=cups")
        page.get_by_label("Key").fill(ADMIN_KEY)
        page.keyboard.press("Enter")
        page.wait_for_url(f"{url}/dashboard/rules?item=cups")
        [cookie] = page.context.cookies()
        assert (cookie["path"], cookie["secure"]) == (PREFIX, True)
        page.locator("why-chart svg").first.get_by_text("milk").first.click()
        page.wait_for_url(f"{url}/dashboard/rules?item=milk")

        page.get_by_role("link", name="Try it").first.click()
        page.get_by_label("Add an item").fill("cup")
        page.locator(".suggestions").get_by_role("link", name="cups").click()
        expect(page.locator(".ranking b").first).to_have_text("saucers")
        expect(page.get_by_role("main")).to_contain_text(f"curl {url}/recommend")

        page.get_by_role("button", name="Sign out").click()
        page.wait_for_url(f"{url}/dashboard/sign-in")
        assert page.context.cookies() == []


@pytest.mark.parametrize("url", [True, False], indirect=True)
def test_the_api_and_every_page_keep_to_https_and_the_prefix(url, client):
    key, origin = {"Authorization": f"Bearer {ADMIN_KEY}"}, url.removesuffix(PREFIX)
    listed = client.post(f"{url}/recommend/", json={"items": ["cups"]}, headers=key).json()
    assert listed["recommendations"][0]["item"] == "saucers"
    assert client.get(f"{url}/models/", headers=key).json()["items"][0]["name"] == "default"
    job = client.post(f"{url}/admin/jobs", json={"kind": "train"}, headers=key)
    assert client.get(origin + job.headers["location"], headers=key).json()["id"] == job.json()["id"]
    assert client.get(f"{url}/openapi.json").json()["servers"] == [{"url": PREFIX}]
    assert client.get(url).headers["location"] == f"{PREFIX}/dashboard/sign-in"

    token = re.search(r'"X-CSRF-Token": "(\w+)"', client.get(f"{url}/dashboard/sign-in").text)[1]
    client.post(f"{url}/dashboard/sign-in", data={"key": ADMIN_KEY}, headers={"X-CSRF-Token": token})
    waiting, seen = [f"{PREFIX}/?item=cups"], set()
    while waiting:
        address = waiting.pop()
        if (path := address.partition("?")[0]) in seen:
            continue
        seen.add(path)
        page = client.get(origin + address, follow_redirects=True)
        assert page.status_code == 200, address
        if "html" in page.headers["content-type"]:
            assert re.findall(rf"""=["']/(?!{PREFIX[1:]}/)(?:dashboard|docs)[^"']*""", page.text) == [], address
            waiting += map(unescape, re.findall(r'(?:href|src)="(/[^"]*)"', page.text))
    assert {f"{PREFIX}/dashboard/jobs/{job.json()['id']}", f"{PREFIX}/docs/static/swagger-ui.css"} <= seen


@pytest.mark.parametrize("given", ["//shop.example", '/a"b', "shop", "/.."])
def test_a_forwarded_prefix_that_is_no_plain_path_is_ignored(sqlite_store, given):
    with Visitor(dashboard_app(sqlite_store), follow_redirects=False) as visitor:
        assert visitor.get("/", headers={"X-Forwarded-Prefix": given}).headers["location"] == "/dashboard/sign-in"
