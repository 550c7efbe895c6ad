"""Evaluations: the stored runs, some of them side by side, and the form for more."""

from collections.abc import Mapping
from contextlib import suppress
from operator import attrgetter
from typing import Annotated, Any, Literal

from fastapi import Form, Query, Response

from whyrec.api.confinement import confined
from whyrec.dashboard.access import Visit, VisitDep, page_router
from whyrec.dashboard.comparison import distinctions, side_by_side
from whyrec.dashboard.forms import FormDep, controls, filled, input_text, spare
from whyrec.dashboard.rendering import link
from whyrec.errors import InputError, NotFound
from whyrec.evaluation.contenders import CONTENDERS
from whyrec.evaluation.plan import Study
from whyrec.evaluation.ratings.predictors import PREDICTORS
from whyrec.evaluation.run import Manifest, ProtocolName, Refusal, Run
from whyrec.evaluation.settings import PROTOCOLS, ProtocolSettings
from whyrec.jobs import ownership, queue
from whyrec.store import evaluations, jobs
from whyrec.validation import validated
from whyrec.workflows.evaluations import EvaluateRequest

router = page_router("read")
admin = page_router("admin")

_ROWS = 25
_SETTINGS: dict[str, type[ProtocolSettings]] = {"automatic": ProtocolSettings, **PROTOCOLS}  # type: ignore[dict-item]

Protocol = Literal["automatic", ProtocolName]
RunIds = Annotated[list[str], Query(alias="run", default_factory=list, max_length=_ROWS)]


@router.get("/dashboard/evaluations")
@confined()
def list_runs(visit: VisitDep, offset: Annotated[int, Query(ge=0, lt=2**31)] = 0) -> Response:
    found = evaluations.latest(visit.store, _ROWS + 1, offset, visit.grant.datasets)
    runs = found[:_ROWS]
    return visit.page(
        "evaluations.html",
        runs=runs,
        distinctions=distinctions(runs),
        offset=offset,
        step=_ROWS,
        has_more=len(found) > _ROWS,
    )


@router.get("/dashboard/evaluations/runs")
@confined(evaluation="run", job="job")
def show_runs(visit: VisitDep, ids: RunIds, job: str | None = None) -> Response:
    """The `job` that made the runs knows which methods were refused, for as long as it is kept."""
    refused = []
    with suppress(NotFound):
        if job and "admin" in visit.scopes:
            refused = [Refusal(**one) for one in (jobs.get(visit.store, job).result or {}).get("refused", ())]
    results = [evaluations.result(visit.store, run.id) for run in _runs(visit, ids)]
    manifest = link("/dashboard/evaluations/manifest", run=ids)
    return visit.page("evaluation.html", **side_by_side(results, refused), manifest=manifest)


@router.get("/dashboard/evaluations/manifest")
@confined(evaluation="run")
def download_manifest(visit: VisitDep, ids: RunIds) -> Response:
    as_file = {"Content-Disposition": 'attachment; filename="manifest.json"'}
    return Response(Manifest(runs=_runs(visit, ids)).model_dump_json(indent=2), 200, as_file, "application/json")


def evaluation_form(asked: Mapping[str, Any]) -> dict[str, Any]:
    """The form's values for a request to evaluate."""
    own = asked.get("settings", {}) | {name: asked[name] for name in ("n", "seed") if name in asked}
    settings = {name if "." in name else f"set.{name}": input_text(value) for name, value in own.items()}
    return {name: asked.get(name) or None for name in ("dataset", "protocol", "method", "curve")} | settings


@admin.get("/dashboard/evaluations/new")
@confined()
def show_form(visit: VisitDep, protocol: Protocol = "automatic", seen: Protocol | None = None) -> Response:
    """Its address holds all its values. `seen` is the protocol that the methods were ticked under."""
    form = visit.request.query_params
    names = [name for name in CONTENDERS if protocol == "ratings" or name not in PREDICTORS]
    # A protocol changes some of the methods' defaults, and a plan knows which. This one changes none.
    plan = Study(protocol="next-item" if protocol == "automatic" else protocol, method=names).plan()
    methods = [
        (one, controls(type(one.settings), filled(type(one.settings), form, f"{one.name}."), dict(one.settings)))
        for one in (entry.contender for entry in plan.entries)
    ]
    settings = controls(_SETTINGS[protocol], filled(_SETTINGS[protocol], form, "set."))
    shown = [f"{one.name}.{control.name}" for one, own in methods for control in own]
    ticked = form.getlist("method")
    return visit.page(
        "evaluate.html",
        form=form,
        datasets=[one.name for one in visit.datasets()],
        dataset=form.get("dataset") or visit.grant.default_dataset,
        protocols=_SETTINGS,
        protocol=protocol,
        methods=methods,
        ticked=_usual(protocol) if not ticked or (seen and set(ticked) == _usual(seen)) else ticked,
        settings=settings,
        spare=spare(form, {*shown, *(f"set.{control.name}" for control in settings)}),
    )


@admin.post("/dashboard/evaluations/new")
@confined()
def evaluate(visit: VisitDep, form: FormDep, protocol: Annotated[Protocol, Form()] = "automatic") -> Response:
    asked = {"method": form.getlist("method"), "protocol": None if protocol == "automatic" else protocol}
    request = validated(EvaluateRequest, filled(EvaluateRequest, form) | asked)
    if not request.method:
        raise InputError("Tick at least one method.")
    request.plan()  # refuses an unknown method
    settings = filled(_SETTINGS[protocol], form, "set.")
    for name in request.method:
        settings |= {f"{name}.{key}": value for key, value in filled(CONTENDERS[name], form, f"{name}.").items()}
    # Left unnamed, the usual methods are joined by the baselines of whichever protocol is chosen.
    is_usual = protocol == "automatic" and set(request.method) == _usual(protocol)
    request = request.model_copy(update={"settings": settings, "method": [] if is_usual else request.method})
    return visit.follow(queue.submit(visit.store, "evaluate", ownership.within(visit.store, visit.grant, request)))


def _usual(protocol: Protocol) -> set[str]:
    plan = Study(protocol=None if protocol == "automatic" else protocol).plan()
    return {entry.contender.name for entry in plan.entries}


def _runs(visit: Visit, ids: list[str]) -> list[Run]:
    if not ids:
        raise InputError("Tick the runs that you want to see side by side.")
    return sorted((evaluations.get(visit.store, run_id) for run_id in set(ids)), key=attrgetter("created_at", "id"))
