"""A small shop whose counts can be worked out by hand, served by in-process replicas."""

import csv
import time
from contextlib import ExitStack

from pydantic import SecretStr
from starlette.testclient import TestClient

from whyrec.api.main import create_app
from whyrec.workflows.imports import ImportRequest, run_import
from whyrec.workflows.trainings import TrainRequest, run_training

ADMIN_KEY = "the-admin-key-of-the-tests"
ODD_IDS = ["007", "7", "NA", "kg/s", "é", "1234567890123456789", 'a "b" \\ &c=+']
# hub leads to g00 in 41 baskets, to g01 in 40, and so on.
GOODS = [f"g{number:02}" for number in range(40)]
BASKETS = [
    *[["cups", "saucers", "teapot"]] * 6,
    *[["cups", "saucers"]] * 2,
    *[["cups", "milk"]] * 3,
    *[["saucers", "sugar"]] * 2,
    *[["hub", good] for number, good in enumerate(GOODS) for _ in range(41 - number)],
    *[["odd", odd] for odd in ODD_IDS for _ in range(2)],
]
# With ada's, 12 baskets hold cups: 8 with saucers, 6 with teapot and 3 with milk.
ADA = ["cups"]


class Shop:
    """`here` and `there` are two replicas with homes of their own on Postgres, and one and the same on SQLite."""

    def __init__(self, store, folder):
        self.store, self.folder, self._running = store, folder, ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._running.close()

    def start(self):
        self.here = self.replica()
        self.there = self.replica("there") if self.store.config.database_url else self.here
        return self

    def replica(self, home=None):
        changes = {"admin_key": SecretStr(ADMIN_KEY)}
        if home and self.store.config.database_url:
            changes["home"] = self.folder / home
        app = create_app(self.store.config.model_copy(update=changes))
        return self._running.enter_context(Client(app, headers={"Authorization": f"Bearer {ADMIN_KEY}"}))

    def load(self, baskets=BASKETS, mode="new", dataset="default"):
        rows = [(f"b{place}", f"u{place}", item) for place, basket in enumerate(baskets) for item in basket]
        path = self.folder / "log.csv"
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("session", "user", "item"), *rows, *(("a", "ada", item) for item in ADA)])
        run_import(self.store, ImportRequest(dataset=dataset, mode=mode), path)
        return self

    def train(self, method="lin", model="default", dataset="default", activate=True, **settings):
        """With `lin`, an item's score is the confidence of its best rule."""
        request = TrainRequest(model=model, dataset=dataset, method=method, settings=settings, activate=activate)
        return run_training(self.store, request).version

    def await_version(self, version):
        for replica in (self.here, self.there):
            eventually(lambda replica=replica: replica.recommend()["version"] == version)


class Answered(dict):
    """Equal answers may differ in `as_of`, which moves on a moment after any event."""

    def __eq__(self, other):
        return isinstance(other, dict) and {**self, "as_of": None} == {**other, "as_of": None}

    def __ne__(self, other):
        return not self == other


class Client(TestClient):
    def ok(self, method, path, body=None, status=200):
        response = self.request(method, path, json=body)
        assert response.status_code == status, response.text
        return response.json() if response.content else None

    def refused(self, method, path, body=None, status=422, **options):
        """The problem's detail."""
        response = self.request(method, path, json=body, **options)
        assert response.status_code == status, response.text
        assert response.headers["content-type"] == "application/problem+json"
        problem = response.json()
        assert (problem["status"], problem["request_id"]) == (status, response.headers["x-request-id"])
        return problem["detail"]

    def recommend(self, *items, **options):
        return Answered(self.ok("POST", "/recommend", {"items": items, **options}))

    def listed(self, *items, **options):
        return [place["item"] for place in self.recommend(*items, **options)["recommendations"]]

    def explain(self, item, *items, **options):
        return self.ok("POST", "/explain", {"item": item, "items": items, **options})

    def change(self, *items):
        return self.ok("PATCH", "/items", {"items": items})

    def tell(self, *events):
        return self.ok("POST", "/events", {"events": events})

    def key(self, *scopes):
        secret = self.ok("POST", "/admin/keys", {"name": "test", "scopes": scopes}, 201)["key"]
        return {"Authorization": f"Bearer {secret}"}


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "It never came true."
        time.sleep(0.02)
