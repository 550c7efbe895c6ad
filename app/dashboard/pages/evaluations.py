"""Evaluations: the stored runs, some of them side by side, and the form for more."""

from operator import attrgetter
from typing import Annotated

from fastapi import Query, Response

from whyrec.api.confinement import confined
from whyrec.dashboard.access import Visit, VisitDep, page_router
from whyrec.dashboard.comparison import side_by_side
from whyrec.dashboard.forms import FormDep, controls, filled
from whyrec.dashboard.pages.jobs import follow
from whyrec.dashboard.rendering import link
from whyrec.errors import InputError
from whyrec.evaluation.contenders import CONTENDERS
from whyrec.evaluation.plan import Experiment
from whyrec.evaluation.ratings.predictors import PREDICTORS
from whyrec.evaluation.run import Manifest, ProtocolName, Run
from whyrec.evaluation.settings import PROTOCOLS
from whyrec.jobs import ownership, queue
from whyrec.store import evaluations
from whyrec.validation import validated
from whyrec.workflows.evaluations import EvaluateRequest

router = page_router("read")
admin = page_router("admin")

_ROWS = 25

RunIds = Annotated[list[str], Query(alias="run", default_factory=list, max_length=_ROWS)]


@router.get("/dashboard/evaluations")
@confined()
def list_runs(visit: VisitDep, offset: Annotated[int, Query(ge=0, lt=2**31)] = 0) -> Response:
    found = evaluations.latest(visit.store, _ROWS + 1, offset, visit.grant.datasets)
    return visit.page("evaluations.html", runs=found[:_ROWS], offset=offset, step=_ROWS, has_more=len(found) > _ROWS)


@router.get("/dashboard/evaluations/runs")
@confined(evaluation="run")
def show_runs(visit: VisitDep, ids: RunIds) -> Response:
    results = [evaluations.result(visit.store, run.id) for run in _runs(visit, ids)]
    manifest = link("/dashboard/evaluations/manifest", run=ids)
    return visit.page("evaluation.html", **side_by_side(results), manifest=manifest)


@router.get("/dashboard/evaluations/manifest")
@confined(evaluation="run")
def download_manifest(visit: VisitDep, ids: RunIds) -> Response:
    return Response(Manifest(runs=_runs(visit, ids)).model_dump_json(indent=2), media_type="application/json")


@admin.get("/dashboard/evaluations/new")
@confined()
def show_form(visit: VisitDep, dataset: str = "", protocol: ProtocolName = "paper") -> Response:
    names = [name for name in CONTENDERS if protocol == "ratings" or name not in PREDICTORS]
    # A protocol changes some of the methods' defaults, and a plan knows which.
    offered, usual = (
        [entry.contender for entry in Experiment(protocol=protocol, method=method).plan().entries]
        for method in (names, [])
    )
    return visit.page(
        "evaluate.html",
        datasets=[one.name for one in visit.datasets()],
        dataset=dataset,
        protocols=PROTOCOLS,
        protocol=protocol,
        methods=[(one, controls(type(one.settings), defaults=dict(one.settings))) for one in offered],
        ticked=[one.name for one in usual],
        settings=controls(PROTOCOLS[protocol]),
    )


@admin.post("/dashboard/evaluations/new")
@confined()
def evaluate(visit: VisitDep, form: FormDep) -> Response:
    request = validated(EvaluateRequest, filled(EvaluateRequest, form) | {"method": form.getlist("method")})
    request = ownership.within(visit.store, visit.grant, request)
    if not request.method:
        raise InputError("Tick at least one method.")
    settings = filled(PROTOCOLS[request.plan().protocol], form, "set.")
    for name in request.method:
        settings |= {f"{name}.{key}": value for key, value in filled(CONTENDERS[name], form, f"{name}.").items()}
    return follow(visit, queue.submit(visit.store, "evaluate", request.model_copy(update={"settings": settings})))


def _runs(visit: Visit, ids: list[str]) -> list[Run]:
    if not ids:
        raise InputError("Tick the runs that you want to see side by side.")
    return sorted((evaluations.get(visit.store, run_id) for run_id in set(ids)), key=attrgetter("created_at", "id"))
