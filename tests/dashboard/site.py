"""The dashboard as a browser meets it: over plain HTTP, and in Chromium."""

import re
import socket
import threading
from contextlib import contextmanager
from html import unescape

import uvicorn
from pydantic import SecretStr
from starlette.testclient import TestClient

from tests.api.shop import ADMIN_KEY, eventually
from whyrec.api.main import create_app
from whyrec.dashboard import install

PHONE = {"width": 375, "height": 740}


def dashboard_app(store):
    return create_app(store.config.model_copy(update={"admin_key": SecretStr(ADMIN_KEY)}), extend=install)


class Visitor(TestClient):
    """Sends forms as htmx does."""

    def csrf_token(self):
        return re.search(r'"X-CSRF-Token": "(\w+)"', self.get("/dashboard/sign-in").text)[1]

    def post_form(self, path, files=None, **data):
        headers = {"HX-Request": "true", "X-CSRF-Token": self.csrf_token()}
        return self.post(path, data=data, files=files, headers=headers)

    def submit(self, path, files=None, **data):
        """The address that a form leads to."""
        response = self.post_form(path, files, **data)
        assert response.status_code == 200, response.text
        return response.headers.get("HX-Redirect")

    def sign_in(self, key=ADMIN_KEY):
        self.submit("/dashboard/sign-in", key=key)
        return self

    def read(self, path, status=200, **query):
        """A page's words."""
        response = self.get(path, params=query or None)
        assert response.status_code == status, response.text
        return " ".join(unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


@contextmanager
def listening(app):
    """Serves on a loopback port, from a thread of this process."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            eventually(lambda: server.started)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def watched_page(browser, url, **options):
    """A tab that fails its test on a console error, an alert, or a request for anything outside `url`."""
    with browser.new_context(base_url=url, **options) as context:
        page = context.new_page()
        page.faults = faults = []
        page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(f"alert({dialog.message})"), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        page.set_default_timeout(120_000)
        yield page
        assert faults == [], faults


def sign_in(page, key=ADMIN_KEY):
    page.goto("/")
    page.get_by_label("Key").fill(key)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Sign out").wait_for()
    page.wait_for_load_state()
