"""Stores a small shop with a released whyrec, on SQLite and on Postgres, and records what that release answers.

python -m tests.upgrade.record PATH_TO_THE_RELEASED_COMMAND FOLDER
"""

import gzip
import json
import os
import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from tests.services import PostgresServer, free_port

ADMIN_KEY = "the-admin-key-of-the-upgrade-test"
ITEMS = ["cups", "saucers", "teapot", "tea", "milk", "sugar", "007", "7", "crème", "kg/s", "wok", "rice"]
DETAILS = "item,title,categories\ncups,Tea cups,Kitchen\nteapot,Brown Betty,Kitchen|Sale\ncrème,Crème fraîche,Food\n"
ORDERS = "order,customer,item,time,event\n"


def write_orders(path, month):
    draw, rows = random.Random(month), []
    for order in range(60):
        first, user = draw.randrange(len(ITEMS)), f"user{draw.randrange(20)}"
        for step in range(draw.randint(2, 4)):
            item, time = ITEMS[(first + step * draw.randint(1, 2)) % len(ITEMS)], f"{1 + order // 3:02} {order % 3:02}"
            rows.append(f"{month}-{order},{user},{item},2020-{month:02}-{time}:{step:02}:00,purchase\n")
    path.write_text(ORDERS + "".join(rows), "utf-8")


@contextmanager
def serving(command, environment):
    port = free_port()
    with (
        subprocess.Popen([command, "serve", "--no-worker", "--port", str(port)], env=environment) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client,
    ):
        try:
            while server.poll() is None:
                with suppress(httpx.TransportError):
                    client.get("/health/live")
                    break
                time.sleep(0.2)
            yield client
        finally:
            server.terminate()


def record(command, folder, **settings):
    """Returns the calls that a later release must answer alike."""
    environment = os.environ | {"WHYREC_HOME": str(folder / "home"), "WHYREC_ADMIN_KEY": ADMIN_KEY} | settings
    calls = []

    def run(words):
        subprocess.run([command, *words.split()], cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)

    def send(method, path, body=None, key=ADMIN_KEY):
        return client.request(method, path, json=body, headers={"Authorization": f"Bearer {key}"})

    def change(method, path, body=None):
        response = send(method, path, body).raise_for_status()
        return response.json() if response.content else None

    def ask(method, path, body=None, key=ADMIN_KEY):
        response = send(method, path, body, key)
        answer = response.json() if response.is_success else None
        calls.append({"call": [method, path, body], "key": key, "status": response.status_code, "answer": answer})

    for month in (1, 2):
        write_orders(folder / f"{month}.csv", month)
    (folder / "items.csv").write_text(DETAILS, "utf-8")
    (folder / "baskets.csv").write_text("basket,item\n" + "".join(f"{n},wok\n{n},{ITEMS[n % 3]}\n" for n in range(12)))
    run("import 1.csv --items items.csv")
    run("import 2.csv --append")
    run("train --method ar")
    run("users erase user3")
    with serving(command, environment) as client:
        receipts = [change("POST", "/recommend", {"user": "user1", "receipt": True, "n": 3})]
        events = [
            {"id": "e1", "user": "user1", "session": "s1", "item": "wok", "time": "2020-03-01T10:00:00"},
            {"id": "e2", "user": "newcomer", "item": "cups", "time": "2020-03-01T11:00:00"},
            {"session": "s2", "item": "tea", "time": "2020-03-01T12:00:00"},
        ]
        clicked = {"item": receipts[0]["recommendations"][0]["item"], "receipt": receipts[0]["id"]}
        change("POST", "/events", {"events": [*events, {"user": "user2", "time": "2020-03-02", **clicked}]})
        run("train --method blend")
        run("train baskets.csv --model baskets --method lin")
        run("evaluate --dataset default --method ar --set min_user_interactions=2")
        stock = [{"item": "milk", "available": False}, {"item": "rice", "available_until": "2021-01-01"}]
        change("PATCH", "/items", {"items": [*stock, {"item": "tea", "available_until": "2999-01-01"}]})
        change("POST", "/admin/models/default/blocks", {"between": ["cups", "saucers"], "note": "Sold as a set"})
        change("POST", "/admin/models/default/blocks", {"antecedent": ["007"], "consequent": "7"})
        receipts += [
            change("POST", "/recommend", {"receipt": True, "n": 3} | body)
            for body in ({"items": ["cups", "007"]}, {"user": "newcomer", "categories": ["Kitchen", "Food"]})
        ]
        keys = [change("POST", "/admin/keys", {"name": name, "scopes": ["recommend"]}) for name in ("shop", "old")]
        change("DELETE", f"/admin/keys/{keys[1]['id']}")
        change("PUT", "/admin/schedules/nightly", {"cron": "30 3 * * *", "job": {"kind": "train"}})
        change("POST", "/admin/jobs", {"kind": "train", "model": "baskets"})

        histories = [{"items": [item]} for item in ("cups", "007", "crème")] + [{"items": ["tea", "wok"]}]
        histories += [{"user": user} for user in ("user1", "user2", "user3", "newcomer")]
        for history in histories:
            for version in (2, 3):
                ask("POST", "/recommend", {"version": version, "n": 4, "allow_seen": False} | history)
        ask("POST", "/recommend", {"items": ["cups"], "version": 1})
        ask("POST", "/recommend", {"items": ["wok"], "model": "baskets"})
        for receipt in receipts:
            ask("POST", "/explain", {"id": receipt["id"], "item": receipt["recommendations"][0]["item"]})
        for key in keys:
            ask("POST", "/recommend", {"items": ["tea"], "n": 1}, key["key"])
        ask("GET", "/admin/keys", key=keys[0]["key"])
        [evaluation] = change("GET", "/evaluations")["items"]
        for path in (
            *("/models", "/models/default/versions", "/models/default/click-through", "/admin/models/default/blocks"),
            *("/admin/keys", "/admin/datasets", "/admin/schedules", "/admin/jobs", f"/evaluations/{evaluation['id']}"),
        ):
            ask("GET", path)
    return calls


def save(target, name, database, calls):
    (target / name).write_bytes(gzip.compress(database, mtime=0))
    lines = ",\n".join(json.dumps(call, ensure_ascii=False) for call in calls)
    (target / f"{name.partition('.')[0]}.json").write_text(f"[\n{lines}\n]\n", "utf-8")


def main(command, target):
    target.mkdir()
    with TemporaryDirectory() as scratch:
        calls = record(command, Path(scratch))
        path = Path(scratch, "home", "whyrec.db")
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        save(target, "sqlite.db.gz", path.read_bytes(), calls)
    with TemporaryDirectory() as scratch, PostgresServer() as server:
        url = server.new_database()
        calls = record(command, Path(scratch), WHYREC_DATABASE_URL=url)
        save(
            target, "postgres.sql.gz", subprocess.check_output([server.programs / "pg_dump", "--no-owner", url]), calls
        )


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
