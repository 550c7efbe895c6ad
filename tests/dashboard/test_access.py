from urllib.parse import parse_qs, urlsplit

import pytest

from tests.api.shop import ADMIN_KEY
from whyrec.dashboard import sign_in_link
from whyrec.dashboard.pages import ROUTERS
from whyrec.store import blocks, keys

ROUTES = [(method, route.path) for router in ROUTERS for route in router.routes for method in route.methods]
OPEN = {"/dashboard/sign-in", "/dashboard/sign-out", "/dashboard/enter", "/dashboard/{rest:path}"}
TRYING = {"/", "/dashboard/suggestions", "/dashboard/pick", "/dashboard/any-customer"}
WRITING = {"/dashboard/item/save"}
READING = {
    *("/dashboard", "/dashboard/placements", "/dashboard/placements/{name}/results"),
    *("/dashboard/items", "/dashboard/item"),
    *("/dashboard/rules", "/dashboard/rules/charts", "/dashboard/rules/export"),
    *("/dashboard/models", "/dashboard/models/{name}/diff"),
    *("/dashboard/evaluations", "/dashboard/evaluations/runs", "/dashboard/evaluations/manifest"),
}


def new_key(visitor, *scopes):
    replica = visitor.app.state.replica
    made = keys.create(replica.store, "test", scopes)
    replica.refresh()
    return made, made.key


def test_without_a_key_every_page_leads_to_signing_in(stranger):
    for method, path in ROUTES:
        if path not in OPEN:
            response = stranger.get(path, follow_redirects=False) if method == "GET" else stranger.post_form(path)
            address = response.headers.get("Location") or response.headers["HX-Redirect"]
            assert urlsplit(address).path == "/dashboard/sign-in", path


@pytest.mark.parametrize(
    ("scopes", "allowed"), [(["recommend", "users", "write"], TRYING | WRITING), (["read"], READING | {"/"})]
)
def test_a_key_opens_only_the_pages_of_its_scopes(shop, stranger, scopes, allowed):
    stranger.sign_in(new_key(stranger, *scopes)[1])
    for method, path in ROUTES:
        if path not in OPEN:
            response = stranger.get(path) if method == "GET" else stranger.post_form(path)
            assert (response.status_code != 403) == (path in allowed and (method == "GET" or path in WRITING)), path
    home = stranger.read("/")
    assert ("Try it" in home, "Evaluations" in home) == ("recommend" in scopes, "read" in scopes)
    assert "Block" not in home


def test_the_notes_of_blocks_are_for_admins_as_they_are_in_the_api(shop, stranger):
    blocks.add(shop.store, "default", "rule", ["cups"], "saucers", "Supplier in dispute")
    words = stranger.sign_in(new_key(stranger, "read")[1]).read("/dashboard/rules", item="cups")
    assert "blocked" in words and "Supplier in dispute" not in words
    assert "Supplier in dispute" in stranger.sign_in().read("/dashboard/rules")


def test_no_form_is_taken_without_the_token_of_this_sign_in(stranger, shop):
    earlier = stranger.csrf_token()
    assert stranger.post("/dashboard/sign-in", data={"key": ADMIN_KEY}).status_code == 403
    stranger.sign_in()
    for path in [path for method, path in ROUTES if method == "POST"] + ["/dashboard/models/default/blocks"]:
        for headers in ({}, {"X-CSRF-Token": earlier}):
            assert stranger.post(path, params={"consequent": "cups"}, headers=headers).status_code == 403
    assert blocks.listed(shop.store, "default") == []


def test_the_cookie_is_hidden_from_scripts_and_other_sites_and_opens_no_api_route(stranger):
    cookie = stranger.post_form("/dashboard/sign-in", key=ADMIN_KEY).headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and "Secure" not in cookie
    assert stranger.get("/models").status_code == 401

    page = stranger.get("/")
    assert ADMIN_KEY not in page.text and page.headers["Cache-Control"] == "no-store"
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy

    stranger.submit("/dashboard/sign-out")
    assert stranger.get("/").url.path == "/dashboard/sign-in"
    stranger.headers["X-Forwarded-Proto"] = "https"
    assert "Secure" in stranger.post_form("/dashboard/sign-in", key=ADMIN_KEY).headers["Set-Cookie"]


def test_a_wrong_key_is_told_so_and_a_revoked_one_signs_out(stranger):
    assert "unknown" in stranger.post_form("/dashboard/sign-in", key="guess").text
    assert "opens no page" in stranger.post_form("/dashboard/sign-in", key=new_key(stranger, "write")[1]).text
    assert not stranger.cookies

    key, secret = new_key(stranger, "admin")
    assert stranger.sign_in(secret).get("/").url.path == "/"
    stranger.delete(f"/admin/keys/{key.id}", headers={"Authorization": f"Bearer {ADMIN_KEY}"}).raise_for_status()
    assert stranger.get("/").url.path == "/dashboard/sign-in"


def test_signing_in_goes_on_to_the_page_asked_for_but_never_to_another_site(stranger):
    wanted = "/dashboard/rules?search=caf%C3%A9"
    [then] = parse_qs(stranger.get(wanted).url.query.decode())["then"]
    assert stranger.submit("/dashboard/sign-in", key=ADMIN_KEY, then=then) == wanted
    for elsewhere in ("//example.org", "https://example.org", "/\\example.org", "/\t/example.org", "javascript:x"):
        assert stranger.submit("/dashboard/sign-in", key=ADMIN_KEY, then=elsewhere) == "/"


def test_a_link_signs_in_once(stranger, sqlite_store):
    link = sign_in_link(sqlite_store, "http://testserver", "/dashboard/data")
    assert "Upload your first file" in stranger.read(link)
    assert "Upload your first file" in stranger.read(link), "whoever it signed in may use it again"

    stranger.cookies.clear()
    assert "has been used" in stranger.read(link)
    assert not stranger.cookies
