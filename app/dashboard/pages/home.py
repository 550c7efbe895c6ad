"""Home: what serves, how it is used, and what needs attention."""

from contextlib import suppress

from fastapi import Response

from whyrec.api.confinement import confined
from whyrec.dashboard import attention
from whyrec.dashboard.access import Visit, VisitDep, page_router
from whyrec.dashboard.pages.placements import reached
from whyrec.errors import InputError
from whyrec.serving.model import ServedModel
from whyrec.store import jobs, traffic
from whyrec.workflows import experiments

router = page_router("read")

_HOURS = 24


@router.get("/dashboard")
@confined()
def show_home(visit: VisitDep) -> Response:
    visit.replica.refresh()
    visit.replica.flush()
    models, placements = visit.models(), reached(visit)
    served = {model.name: _served(visit, model.name) for model in models}
    used = [one for one in traffic.summary(visit.store, _HOURS) if one.model in served]
    running = [experiments.results(visit.store, one.name, grant=visit.grant) for one in placements if one.experiment]
    concerns = [
        *attention.of_server(visit),
        *(concern for model in models for concern in attention.of_model(visit, model, served[model.name])),
        *attention.of_experiments(running),
        *attention.of_traffic(used),
    ]
    return visit.page(
        "home.html",
        concerns=sorted(concerns, key=lambda concern: not concern.is_urgent),
        served={name: model for name, model in served.items() if model},
        has_models=bool(models),
        datasets=[] if models else [one.name for one in visit.datasets() if one.imported or one.events],
        working=jobs.recent(visit.store, limit=1, status="running", grant=visit.grant),
        placements=[one.name for one in placements],
        traffic=used,
        hourly=[sum(hour) for hour in zip(*(one.hourly for one in used), strict=True)],
        experiments=running,
    )


def _served(visit: Visit, name: str) -> ServedModel | None:
    with suppress(InputError):
        return visit.replica.model(name)
    return None
