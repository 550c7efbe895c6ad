from tests.api.shop import eventually


def test_a_key_is_needed(api):
    for header in ("", "Basic abc", "Bearer wrong"):
        response = api.post("/recommend", json={}, headers={"Authorization": header})
        assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")


def test_naming_a_user_or_a_receipt_needs_the_scope_users(api):
    plain, trusted = api.key("recommend"), api.key("recommend", "users")
    receipt = api.post("/recommend", json={"receipt": True}, headers=plain).json()["id"]
    for method, path, body in [
        ("POST", "/recommend", {"user": "ada"}),
        ("GET", "/recommend?user=ada", None),
        ("POST", "/recommend/batch", {"requests": [{}, {"user": "ada"}]}),
        ("POST", "/explain", {"user": "ada", "item": "cups"}),
        ("POST", "/explain", {"id": receipt, "item": "cups"}),
    ]:
        assert "'users'" in api.refused(method, path, body, 403, headers=plain)
        assert api.request(method, path, json=body, headers=trusted).status_code == 200


def test_a_revoked_key_stops_here_at_once_and_there_soon(shop):
    made = shop.here.ok("POST", "/admin/keys", {"name": "till", "scopes": ["recommend"]}, 201)
    headers = {"Authorization": f"Bearer {made['key']}"}
    assert shop.here.get("/recommend", headers=headers).status_code == 200
    eventually(lambda: shop.there.get("/recommend", headers=headers).status_code == 200)
    listing = shop.here.get("/admin/keys").text
    assert made["id"] in listing and made["key"] not in listing

    assert shop.here.ok("DELETE", f"/admin/keys/{made['id']}")["revoked_at"]
    assert "revoked" in shop.here.refused("GET", "/recommend", status=401, headers=headers)
    eventually(lambda: shop.there.get("/recommend", headers=headers).status_code == 401)
