"""What a release stored opens, and answers as that release did. `record.py` made each folder here."""

import gzip
import json
import subprocess
from itertools import product
from pathlib import Path

import pytest

from tests.api.shop import Client
from tests.jobs.inline import run_queued
from tests.upgrade.record import ADMIN_KEY
from whyrec.api.main import create_app
from whyrec.config import Config
from whyrec.store import erasures, interactions, versions
from whyrec.store.database import Store
from whyrec.workflows.erasures import erase_now

RELEASES = sorted(Path(__file__).parent.glob("schema-*"))
# Wording, and the label that sums up an item's reasons, may improve.
FREE_TO_CHANGE = {"text", "source"}
FOR_EVER = "99999d"


@pytest.fixture(params=[*product(RELEASES, ["sqlite", "postgres"])], ids=lambda pair: f"{pair[0].name}-{pair[1]}")
def restored(request, home):
    """The store's settings, and the recorded calls."""
    (release, database), url = request.param, None
    if database == "sqlite":
        home.mkdir()
        (home / "whyrec.db").write_bytes(gzip.decompress((release / "sqlite.db.gz").read_bytes()))
    else:
        url, psql = (
            request.getfixturevalue("postgres_url"),
            request.getfixturevalue("postgres_server").programs / "psql",
        )
        dump = gzip.decompress((release / "postgres.sql.gz").read_bytes())
        subprocess.run([psql, "--quiet", "--set=ON_ERROR_STOP=1", url], input=dump, check=True, capture_output=True)
    config = Config(
        home=home, database_url=url, admin_key=ADMIN_KEY, receipt_retention=FOR_EVER, event_retention=FOR_EVER
    )
    return config, json.loads((release / f"{database}.json").read_text("utf-8"))


def assert_holds(answer, recorded, where):
    """An answer may gain fields."""
    if isinstance(recorded, dict):
        for name in recorded.keys() - FREE_TO_CHANGE:
            assert name in answer, f"{where}.{name}"
            assert_holds(answer[name], recorded[name], f"{where}.{name}")
    elif isinstance(recorded, list):
        assert len(answer) == len(recorded), where
        for place, pair in enumerate(zip(answer, recorded, strict=True)):
            assert_holds(*pair, f"{where}[{place}]")
    else:
        assert answer == (pytest.approx(recorded, 1e-4, 1e-6) if isinstance(recorded, float) else recorded), where


def test_a_released_store_answers_as_it_did_and_works_on(restored):
    config, calls = restored
    with Client(create_app(config)) as client:
        for recorded in calls:
            method, path, body = recorded["call"]
            response = client.request(method, path, json=body, headers={"Authorization": f"Bearer {recorded['key']}"})
            assert response.status_code == recorded["status"], (recorded["call"], response.text)
            if response.is_success:
                assert_holds(response.json(), recorded["answer"], recorded["call"])

    with Store.open(config) as store:
        assert interactions.load(store, "default").interactions.digest() == versions.get(store, "default").data_hash
        [(erasure,)] = store.fetch("SELECT id FROM erasures")
        assert erasures.get(store, erasure).finished_at
        assert [job.status for job in run_queued(store)] == ["succeeded"]
        assert versions.get(store, "baskets").number == 2
        assert erase_now(store, "newcomer").retrained == {"default": 4}
