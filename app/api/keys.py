"""Bearer keys."""

from pydantic import ConfigDict, Field

from whyrec.api.access import ReplicaDep, scoped_router
from whyrec.api.paging import Page, PagingDep
from whyrec.serving.requests import PRINTABLE, Body, Token
from whyrec.store import keys
from whyrec.store.keys import Key, Scope

router = scoped_router("admin", prefix="/admin/keys", tags=["Keys"])


class KeyRequest(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"name": "storefront", "scopes": ["recommend"]}]})

    name: str = Field(min_length=1, max_length=100, pattern=PRINTABLE, description="Who or what uses the key.")
    scopes: list[Scope] = Field(min_length=1)


class NewKey(Key):
    key: str = Field(description="The secret. Only its hash is stored, so it is shown this once.")


@router.post("", status_code=201)
def create_key(request: KeyRequest, replica: ReplicaDep) -> NewKey:
    key, secret = keys.create(replica.store, request.name, request.scopes)
    replica.refresh()
    return NewKey(**key.model_dump(), key=secret)


@router.get("")
def list_keys(replica: ReplicaDep, paging: PagingDep) -> Page[Key]:
    return paging.slice(keys.listed(replica.store))


@router.delete("/{id}")
def revoke_key(id: Token, replica: ReplicaDep) -> Key:
    """This process refuses the key at once, and others within 2 seconds."""
    key = keys.revoke(replica.store, id)
    replica.refresh()
    return key
