"""Bearer keys."""

from pydantic import ConfigDict, Field

from whyrec.api.access import GrantDep, ReplicaDep, scoped_router
from whyrec.api.confinement import confined
from whyrec.api.paging import Page, PagingDep
from whyrec.model.requests import PRINTABLE, Body
from whyrec.serving.requests import Token
from whyrec.store import keys
from whyrec.store.keys import Key, NewKey, Scope
from whyrec.store.names import Name

router = scoped_router("admin", prefix="/admin/keys", tags=["Keys"])


_MOST = 100


class KeyRequest(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"name": "backend", "scopes": ["recommend"]}]})

    name: str = Field(min_length=1, max_length=100, pattern=PRINTABLE, description="Who or what uses the key.")
    scopes: list[Scope] = Field(min_length=1)
    datasets: list[Name] | None = Field(
        None, min_length=1, max_length=_MOST, description="Bind it to these. By default, those of the key that asks."
    )
    placements: list[Name] | None = Field(
        None, min_length=1, max_length=_MOST, description="For a storefront key. By default, all of its datasets."
    )
    origins: list[str] | None = Field(
        None, max_length=_MOST, description="The sites that may use a storefront key, such as https://shop.example."
    )


@router.post("", status_code=201)
@confined()
def create_key(request: KeyRequest, replica: ReplicaDep, grant: GrantDep) -> NewKey:
    datasets = [grant.dataset(name) for name in request.datasets] if request.datasets else grant.datasets
    key = keys.create(replica.store, request.name, request.scopes, datasets, request.placements, request.origins)
    replica.refresh()
    return key


@router.get("")
@confined()
def list_keys(replica: ReplicaDep, grant: GrantDep, paging: PagingDep) -> Page[Key]:
    return paging.slice(keys.listed(replica.store, grant.datasets))


@router.delete("/{id}")
@confined()
def revoke_key(id: Token, replica: ReplicaDep, grant: GrantDep) -> Key:
    """This process refuses the key at once, and others within 2 seconds."""
    key = keys.revoke(replica.store, id, grant.datasets)
    replica.refresh()
    return key
