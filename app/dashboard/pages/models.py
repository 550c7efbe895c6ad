"""Models and their versions: activating, rolling back and comparing."""

from typing import Annotated

from fastapi import Query, Response

from whyrec.api.confinement import confined
from whyrec.api.models import Activation, Rollback
from whyrec.dashboard.access import VisitDep, page_router
from whyrec.evaluation.diff import changes
from whyrec.model.browsing.comparison import compare
from whyrec.serving.requests import VersionNumber
from whyrec.store import models, retraining, versions
from whyrec.store.names import Name

router = page_router("read")
admin = page_router("admin")

_VERSIONS = 20
_RULES = 10


@router.get("/dashboard/models")
@confined()
def list_models(visit: VisitDep) -> Response:
    reached = visit.grant.datasets
    listed = [(model, versions.listed(visit.store, model.name, _VERSIONS, 0, reached)) for model in visit.models()]
    for model, latest in listed:
        if model.active_version and not any(version.active for version in latest):
            latest.append(versions.get(visit.store, model.name))
    waiting = {model.name: retraining.status(visit.store, model.name).waiting for model, _ in listed}
    return visit.page("models.html", models=listed, waiting=waiting)


@router.get("/dashboard/models/{name}/diff")
@confined(model="name", version=("old", "new"))
def compare_versions(
    visit: VisitDep, name: Name, old: Annotated[VersionNumber, Query()], new: Annotated[VersionNumber, Query()]
) -> Response:
    before, after = visit.replica.model(name, old), visit.replica.model(name, new)
    first, second = (
        version.model_dump(include={"method", "dataset", "interactions", "sessions", "items"}) | version.settings
        for version in (versions.get(visit.store, name, old), versions.get(visit.store, name, new))
    )
    return visit.page(
        "versions.html",
        old=before,
        new=after,
        numbers=sorted(visit.replica.snapshot.versions[name]),
        comparison=compare(before.index, after.index, _RULES),
        differences=changes(first, second),
    )


@admin.post("/dashboard/models/{name}/activate")
@confined(model="name", version="version")
def activate(visit: VisitDep, name: Name, activation: Annotated[Activation, Query()]) -> Response:
    visit.replica.activate(name, activation.version, activation.replacing)
    return visit.go_to("/dashboard/models")


@admin.post("/dashboard/models/{name}/rollback")
@confined(model="name", version="version")
def roll_back(visit: VisitDep, name: Name, rollback: Annotated[Rollback, Query()]) -> Response:
    visit.grant.model(name, models.get(visit.store, name).previous_version)
    visit.replica.roll_back(name, rollback.version, rollback.replacing)
    return visit.go_to("/dashboard/models")


@admin.post("/dashboard/models/{name}/auto-retrain")
@confined(model="name")
def set_auto_retrain(visit: VisitDep, name: Name, enabled: bool) -> Response:
    retraining.turn(visit.store, name, on=enabled)
    return visit.show_change()
