"""Placements and the results of their experiments."""

from typing import Annotated, Any

from fastapi import Query

from whyrec.api.access import GrantDep, ReplicaDep, scoped_router
from whyrec.api.confinement import confined
from whyrec.api.paging import Page, PagingDep
from whyrec.model.requests import MAX_INTEGER
from whyrec.serving.placements import PlacementBody, document, save
from whyrec.store import placements
from whyrec.store.names import Name
from whyrec.workflows import experiments
from whyrec.workflows.experiments import Results

admin_router = scoped_router("admin", prefix="/admin/placements", tags=["Placements"])
router = scoped_router("read", prefix="/placements", tags=["Placements"])


@admin_router.put("/{name}")
@confined(placement="name")
def put_placement(name: Name, body: PlacementBody, replica: ReplicaDep, grant: GrantDep) -> dict[str, Any]:
    """Save request options under a name, in place of all that it held."""
    placement = save(replica.store, name, body, grant)
    replica.refresh()
    return document(placement)


@admin_router.get("")
@confined()
def list_placements(replica: ReplicaDep, grant: GrantDep, paging: PagingDep) -> Page[dict[str, Any]]:
    return paging.slice([*map(document, filter(grant.reaches_placement, placements.listed(replica.store)))])


@admin_router.get("/{name}")
@confined(placement="name")
def get_placement(name: Name, replica: ReplicaDep) -> dict[str, Any]:
    """The fields that were saved, with `name`, `updated_at`, and the number of the `experiment` that runs."""
    return document(placements.get(replica.store, name))


@admin_router.delete("/{name}", status_code=204)
@confined(placement="name")
def delete_placement(name: Name, replica: ReplicaDep) -> None:
    """Its experiment ends, and the results stay readable."""
    placements.remove(replica.store, name)
    replica.refresh()


@router.get("/{name}/results")
@confined(placement="name")
def get_results(
    name: Name,
    replica: ReplicaDep,
    grant: GrantDep,
    experiment: Annotated[int | None, Query(ge=1, le=MAX_INTEGER, description="By default, the latest.")] = None,
) -> Results:
    """Each arm's figures, which is ahead, and whether that is settled. Look as often as you like."""
    replica.flush()
    return experiments.results(replica.store, name, experiment, grant)
