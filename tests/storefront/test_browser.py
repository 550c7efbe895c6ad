import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect

from tests.api.shop import eventually
from tests.dashboard.site import dashboard_app, listening, watched_page
from tests.storefront.shoppers import storefront_key, user_token
from whyrec.api.storefront import tokens
from whyrec.cli import shop_page

TITLE = "<img src=x onerror=alert(1)> & Saucers"


@contextmanager
def shop_site():
    """The shop's own origin, which has one page at every address."""

    class Page(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(site.html.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Page) as site:
        threading.Thread(target=site.serve_forever).start()
        try:
            yield site, f"http://127.0.0.1:{site.server_port}"
        finally:
            site.shutdown()


def test_a_click_on_another_origin_and_the_backends_purchase_count_in_the_arm_that_was_shown(small_shop, browser):
    api = small_shop.here
    api.change({"item": "saucers", "title": TITLE, "attributes": {"image": "javascript:alert(1)"}})
    arms = [{"name": "short", "n": 1}, {"name": "long", "n": 3}]
    api.ok("PUT", "/admin/placements/product", {"fields": ["image"], "arms": arms})

    def results():
        found = api.ok("GET", "/placements/product/results")["arms"]
        return {arm["name"]: [arm[name] for name in ("people", "clicks", "orders", "revenue")] for arm in found}

    with shop_site() as (site, origin):
        key = storefront_key(api, origins=[origin])["key"]
        with listening(dashboard_app(small_shop.store)) as url, browser.new_context() as context:
            site.html = f"""<script defer src="{url}/storefront/whyrec.js" data-key="{key}"></script>
                <div data-whyrec="product" data-anchor="cups" data-link="/products/{{item}}"></div>"""
            # A session that is no longer valid is replaced.
            context.add_cookies([{"name": "whyrec_session", "value": "stale", "url": origin}])
            page = context.new_page()
            page.goto(origin)
            cards = page.locator(".whyrec-item")
            expect(cards.first).to_have_text(f"{TITLE} People who chose cups also chose {TITLE}.")
            assert page.locator("img").count() == 0
            shown, other = {1: ("short", "long"), 3: ("long", "short")}[cards.count()]
            cards.first.click()
            page.wait_for_url(f"{origin}/products/saucers")
            eventually(lambda: results()[shown][1] == 1)
            [cookie] = context.cookies(origin)
    api.tell({"item": "saucers", "type": "purchase", "value": 19.5, "user": "zoe", "session": cookie["value"]})
    assert results() == {shown: [1, 1, 1, 19.5], other: [0, 0, 0, 0]}


def test_the_script_follows_consent_signing_in_and_out_and_a_sessions_end(small_shop, browser, monkeypatch):
    api = small_shop.here
    api.ok("PUT", "/admin/placements/home", {"n": 1, "live": False})
    with shop_site() as (site, origin):
        key = storefront_key(api, origins=[origin])
        token, expired = (user_token(key["signing_secret"], sub="ada", **claims) for claims in ({}, {"exp": 1}))
        with listening(dashboard_app(small_shop.store)) as url, browser.new_context() as context:
            page = context.new_page()

            def visit(attributes="", body=""):
                """The item that is shown, and the session."""
                site.html = f"""<script defer src="{url}/storefront/whyrec.js" data-key="{key["key"]}" {attributes}>
                    </script><div data-whyrec="home"></div>{body}"""
                page.goto(origin)
                shown = page.locator(".whyrec-item strong").inner_text()
                return shown, next((cookie["value"] for cookie in context.cookies(origin)), None)

            assert visit("data-anonymous", '<p data-whyrec-view="cups">') == ("hub", None)
            assert page.evaluate("localStorage.length") == api.ok("GET", "/admin/datasets")["items"][0]["events"] == 0
            _, session = visit()
            assert visit(f'data-user-token="{token}"') == ("saucers", session)
            assert visit(f'data-user-token="{expired}"') == ("hub", session)
            shown, after_signing_out = visit()
            assert shown == "hub" and after_signing_out not in (None, session)

            # The page stays open until its session is refused, by when the cookie has gone.
            context.clear_cookies()
            check, ended = tokens.check_session, after_signing_out
            monkeypatch.setattr(tokens, "check_session", lambda id, secret: check(id, "" if id == ended else secret))
            assert page.evaluate("whyrec.recommend({placement: 'home'})")["id"]
            assert page.evaluate("whyrec.session()") != ended


def test_the_demos_shop_page_shows_a_placement(small_shop, browser):
    key = shop_page.prepare(small_shop.store)
    small_shop.here.ok("PUT", "/admin/placements/product", {"n": 2})
    app = dashboard_app(small_shop.store)
    shop_page.install(key, app)
    with listening(app) as url, watched_page(browser, url) as page:
        page.goto("/shop?item=cups")
        expect(page.locator(".reason").first).to_have_text("People who chose cups also chose saucers.")
        page.get_by_role("link", name="also chose teapot").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("Teapot")
