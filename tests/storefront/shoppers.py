"""Browsers with a storefront key, and a backend's tokens, which are made here without a library."""

import base64
import hmac
import json
import time

from tests.api.shop import Client

ORIGIN = "https://shop.example"


def storefront_key(api, **bounds):
    return api.ok(
        "POST", "/admin/keys", {"name": "pages", "scopes": ["storefront"], "origins": [ORIGIN], **bounds}, 201
    )


def user_token(secret, algorithm="HS256", **claims):
    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    claims = {name: value for name, value in ({"exp": int(time.time()) + 600} | claims).items() if value is not None}
    signed = b".".join(encoded(json.dumps(part).encode()) for part in ({"alg": algorithm, "typ": "JWT"}, claims))
    signature = hmac.digest(secret.encode(), signed, "sha256") if algorithm == "HS256" else b""
    return (signed + b"." + encoded(signature)).decode()


class Shopper(Client):
    """It calls a running replica in this process. The address is only what the request is labelled with."""

    def __init__(self, api, key, address="192.0.2.1"):
        headers = {"Authorization": f"Bearer {key['key']}", "Origin": ORIGIN}
        super().__init__(api.app, headers=headers, client=(address, 50_000))
        self.portal = api.portal

    def session(self):
        return self.ok("POST", "/storefront/sessions", status=201)["session"]

    def ask(self, placement="cart", **fields):
        return self.ok("POST", "/recommend", {"placement": placement, **fields})

    def shown(self, **fields):
        return [one["item"] for one in self.ask(**fields)["recommendations"]]

    def view(self, session, *items):
        return self.tell(*({"item": item, "type": "view", "session": session} for item in items))
