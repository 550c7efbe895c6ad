"""Models, their versions, and the choice of the one that serves."""

from pydantic import Field

from whyrec.api.access import GrantDep, ReplicaDep, scoped_router
from whyrec.api.confinement import confined
from whyrec.api.paging import Page, PagingDep
from whyrec.model.requests import Body
from whyrec.serving.requests import VersionNumber
from whyrec.store import datasets, models, receipts, retraining, versions
from whyrec.store.datasets import Dataset
from whyrec.store.models import StoredModel
from whyrec.store.names import Name
from whyrec.store.receipts import ClickThrough
from whyrec.store.retraining import Retraining
from whyrec.store.versions import Version

router = scoped_router("read", prefix="/models", tags=["Models"])
admin_router = scoped_router("admin", prefix="/admin", tags=["Models"])


class Replacement(Body):
    replacing: VersionNumber | None = Field(
        None, description="The version that you saw serving. If another serves by now, the answer is 409."
    )


class Activation(Replacement):
    version: VersionNumber = Field(examples=[2])


class Rollback(Replacement):
    version: VersionNumber | None = Field(
        None, description="The version that you mean to return to. With it, the request is safe to repeat."
    )


class AutoRetrainChoice(Body):
    enabled: bool = Field(description="True also ends a pause.")


@router.get("")
@confined()
def list_models(replica: ReplicaDep, grant: GrantDep, paging: PagingDep) -> Page[StoredModel]:
    return paging.slice([model for model in models.listed(replica.store) if grant.reaches_model(model.name)])


@router.get("/{name}")
@confined(model="name")
def get_model(name: Name, replica: ReplicaDep) -> StoredModel:
    return models.get(replica.store, name)


@router.get("/{name}/versions")
@confined(model="name")
def list_versions(name: Name, replica: ReplicaDep, grant: GrantDep, paging: PagingDep) -> Page[Version]:
    """Newest first."""
    return paging.page(versions.listed(replica.store, name, paging.limit + 1, paging.offset, grant.datasets))


@router.get("/{name}/versions/{number}")
@confined(model="name", version="number")
def get_version(name: Name, number: VersionNumber, replica: ReplicaDep) -> Version:
    return versions.get(replica.store, name, number)


@router.get("/{name}/click-through")
@confined(model="name")
def click_through(name: Name, replica: ReplicaDep, grant: GrantDep, paging: PagingDep) -> Page[ClickThrough]:
    """For each version, the share of its kept receipts that an event has named."""
    replica.receipts.flush()
    counted = receipts.click_through(replica.store, name)
    return paging.slice([one for one in counted if grant.reaches_model(name, one.version)])


@admin_router.post("/models/{name}/activate")
@confined(model="name")
def activate(name: Name, activation: Activation, replica: ReplicaDep, grant: GrantDep) -> Version:
    """This process serves the version when the answer comes, and others once they have warmed it. A damaged catalog
    gets 409, and changes nothing."""
    return replica.activate(grant.model(name, activation.version), activation.version, activation.replacing)


@admin_router.post("/models/{name}/rollback")
@confined(model="name")
def roll_back(name: Name, replica: ReplicaDep, grant: GrantDep, rollback: Rollback | None = None) -> Version:
    """Activate the version that was active before this one."""
    rollback = rollback or Rollback()
    grant.model(name, models.get(replica.store, name).previous_version)
    grant.model(name, rollback.version)
    return replica.roll_back(name, rollback.version, rollback.replacing)


@router.get("/{name}/auto-retrain")
@confined(model="name")
def get_auto_retrain(name: Name, replica: ReplicaDep) -> Retraining:
    return retraining.status(replica.store, name)


@admin_router.put("/models/{name}/auto-retrain")
@confined(model="name")
def set_auto_retrain(name: Name, choice: AutoRetrainChoice, replica: ReplicaDep) -> Retraining:
    return retraining.turn(replica.store, name, on=choice.enabled)


@admin_router.get("/datasets")
@confined()
def list_datasets(replica: ReplicaDep, grant: GrantDep, paging: PagingDep) -> Page[Dataset]:
    return paging.slice([one for one in datasets.listed(replica.store) if grant.reaches_dataset(one.name)])
