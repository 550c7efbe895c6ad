from datetime import timedelta

import pytest

from whyrec.config import Config
from whyrec.errors import InputError
from whyrec.store import keys, snapshots
from whyrec.store.database import Store


def scopes_of(store, secret):
    grant = snapshots.take(store).keys.get(keys.digest(secret))
    return grant and grant.scopes


def test_a_key_has_its_scopes_until_it_is_revoked_and_its_secret_is_not_stored(store):
    key = keys.create(store, "shop", ["users", "recommend"])
    secret = key.key
    assert scopes_of(store, secret) == {"recommend", "users"}
    assert secret not in str(store.fetch("SELECT * FROM keys"))
    revoked = keys.revoke(store, key.id)
    assert scopes_of(store, secret) is None
    assert keys.revoke(store, key.id) == revoked == keys.listed(store)[0]


@pytest.mark.parametrize(("scopes", "cause"), [(["reed"], "Did you mean read"), ([], "at least one scope")])
def test_scopes_are_checked(sqlite_store, scopes, cause):
    with pytest.raises(InputError, match=cause):
        keys.create(sqlite_store, "shop", scopes)


def test_the_first_admin_key_is_made_once_even_if_lesser_keys_came_before(store):
    keys.create(store, "shop", ["recommend"])
    assert scopes_of(store, keys.create_first(store)) == {"recommend", "users", "read", "write", "admin"}
    assert keys.create_first(store) is None


def test_the_configured_admin_key_works_without_being_stored():
    with Store.open(Config(admin_key="a long and secret phrase")) as store:
        assert "admin" in scopes_of(store, "a long and secret phrase")
        assert keys.listed(store) == []


def test_a_ticket_is_no_key_and_buys_one_once_while_it_lasts(store, monkeypatch):
    ticket = keys.create_ticket(store)
    assert scopes_of(store, ticket) is None
    assert "admin" in scopes_of(store, keys.redeem_ticket(store, ticket))
    assert keys.redeem_ticket(store, ticket) is None
    monkeypatch.setattr(keys, "TICKET_LIFE", timedelta(0))
    assert keys.redeem_ticket(store, keys.create_ticket(store)) is None
