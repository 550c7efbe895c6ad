"""The training form, which is generated from the chosen method's settings. Its address holds all its values."""

from collections.abc import Mapping
from typing import Any

from fastapi import Response
from starlette.datastructures import QueryParams

from whyrec.api.confinement import confined
from whyrec.dashboard.access import Visit, VisitDep, page_router
from whyrec.dashboard.forms import FormDep, Submitted, controls, filled, input_text, spare
from whyrec.dashboard.rendering import link
from whyrec.jobs import ownership, queue
from whyrec.methods.registry import METHODS, MethodSettings, Recipe, method_named
from whyrec.store import models, versions
from whyrec.store.models import StoredModel
from whyrec.validation import validated
from whyrec.workflows.trainings import TrainRequest

router = page_router("admin")

# Exclusions belong to the model, and outlast a change of method, so they have inputs of their own.
_NOT_IN_THE_FORM = ("exclude_items",)


def training_form(asked: Mapping[str, Any]) -> dict[str, Any]:
    """The form's values for a request to train."""
    values = {name: asked.get(name) for name in TrainRequest.model_fields if name != "settings"}
    values |= {f"set.{name}": value for name, value in asked.get("settings", {}).items()}
    texts = {name: input_text(value) for name, value in values.items()} | {"include_items": asked.get("include_items")}
    return {name: text for name, text in texts.items() if text}


@router.get("/dashboard/train")
@confined(dataset="dataset")
def show_form(visit: VisitDep, is_stale: bool = False) -> Response:
    known = {one.name: one for one in visit.models()}
    form = _completed(visit, visit.request.query_params, known)
    method = method_named(form.get("method") or Recipe().method)
    preset: Any = form["preset"] if form.get("preset") in method.presets else Recipe().preset
    settings = controls(
        method.settings, filled(method.settings, form, "set."), method.presets[preset], _NOT_IN_THE_FORM
    )
    return visit.page(
        "train.html",
        form=form,
        is_stale=is_stale,
        datasets=[one.name for one in visit.datasets()],
        known=known,
        seen=_seen(known.get(form["model"])),
        methods=METHODS,
        method=method,
        preset=preset,
        settings=sorted(settings, key=lambda control: control.name in MethodSettings.model_fields),  # its own first
        spare=spare(form, {f"set.{control.name}" for control in settings}),
    )


@router.post("/dashboard/train")
@confined()
def train(visit: VisitDep, form: FormDep) -> Response:
    settings = filled(method_named(str(form.get("method"))).settings, form, "set.")
    asked = filled(TrainRequest, form) | {"settings": settings, "include_items": form.getlist("include_items")}
    request = ownership.within(visit.store, visit.grant, validated(TrainRequest, {"activate": False} | asked))
    if _is_for_another(form, models.find(visit.store, request.model)):
        return visit.go_to(link("/dashboard/train", {name: form.getlist(name) for name in form}, is_stale="true"))
    return visit.follow(queue.submit(visit.store, "train", request))


def _seen(model: StoredModel | None) -> str:
    """What a form was drawn for."""
    return f"{model.name}:{model.dataset}" if model else "new"


def _is_for_another(form: Submitted, model: StoredModel | None) -> bool:
    """Whether the form names a model that it was not drawn for, or one that has moved to another dataset since."""
    return model is not None and form.get("seen", _seen(model)) != _seen(model)


def _completed(visit: Visit, given: Submitted, known: Mapping[str, StoredModel]) -> QueryParams:
    """A model brings its dataset, and the choices that made its active version, unless the person has made others."""
    values: dict[str, Any] = {name: given.getlist(name) for name in given if given[name]}
    dataset, grant = given.get("dataset"), visit.grant
    on_this_dataset = (one.name for one in known.values() if dataset in (None, one.dataset))
    name = given.get("model", "").strip() or next(
        on_this_dataset, dataset if dataset and known else grant.default_model
    )
    model = known.get(name)
    if _is_for_another(given, model):
        earlier = _recipe(visit, known.get(given["seen"].partition(":")[0]))
        chosen = {key: given[key] for key in values if key in ("method", "preset") or key.startswith("set.")}
        for key in ("dataset", "include_items", *(chosen if chosen == earlier else ())):
            values.pop(key, None)
    defaults = {"dataset": model.dataset if model else grant.default_dataset} | (
        {} if "method" in values else _recipe(visit, model)
    )
    return QueryParams(link("", defaults | values, model=name).removeprefix("?"))


def _recipe(visit: Visit, model: StoredModel | None) -> dict[str, Any]:
    recipe = Recipe(**versions.get(visit.store, model.name).recipe) if model and model.active_version else Recipe()
    return training_form(recipe.model_dump(mode="json"))
