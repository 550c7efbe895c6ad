import pytest

from tests.api.shop import Shop
from whyrec.config import Config
from whyrec.store.database import Store


@pytest.fixture
def shop(store, tmp_path):
    """Trained and serving, on SQLite alone and then on Postgres with Redis and two replicas."""
    with Shop(store, tmp_path) as opened:
        opened.load().train()
        yield opened.start()


@pytest.fixture
def small_shop(sqlite_store, tmp_path):
    """For behaviour that does not depend on the database."""
    with Shop(sqlite_store, tmp_path) as opened:
        opened.load().train()
        yield opened.start()


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """One replica for a whole module, whose tests leave its lists as they are."""
    folder = tmp_path_factory.mktemp("shop")
    with Store.open(Config(home=folder / "home")) as store, Shop(store, folder) as opened:
        opened.load().train()
        client = opened.start().here
        client.shop = opened
        yield client
