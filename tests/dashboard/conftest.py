import pytest
from playwright.sync_api import expect, sync_playwright

from tests.api.shop import Shop
from tests.dashboard.site import Visitor, dashboard_app
from tests.services import installed

expect.set_options(timeout=300_000)  # a job may have to compile its kernels first


@pytest.fixture(scope="package")
def browser():
    """For this package only, as Playwright occupies the thread's event loop."""
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
    program = installed("chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=quiet) as chromium:
        yield chromium


@pytest.fixture
def stranger(sqlite_store):
    """Not signed in, at an empty installation."""
    with Visitor(dashboard_app(sqlite_store)) as visitor:
        yield visitor


@pytest.fixture
def shop(sqlite_store, tmp_path):
    trained = Shop(sqlite_store, tmp_path).load()
    trained.train()
    return trained


@pytest.fixture
def admin(shop, stranger):
    """Signed in, with one model trained."""
    return stranger.sign_in()
