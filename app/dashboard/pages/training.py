"""The training form, which is generated from the chosen method's settings."""

from fastapi import Response

from whyrec.api.confinement import confined
from whyrec.dashboard.access import VisitDep, page_router
from whyrec.dashboard.forms import FormDep, controls, filled
from whyrec.dashboard.pages.jobs import follow
from whyrec.jobs import ownership, queue
from whyrec.methods.registry import METHODS, MethodSettings, Recipe, method_named
from whyrec.store import versions
from whyrec.validation import validated
from whyrec.workflows.trainings import TrainRequest

router = page_router("admin")

# Exclusions belong to the model, and outlast a change of method, so they have inputs of their own.
_NOT_IN_THE_FORM = ("exclude_items",)


@router.get("/dashboard/train")
@confined(dataset="dataset")
def show_form(
    visit: VisitDep,
    model: str | None = None,
    dataset: str | None = None,
    method: str = "",
    preset: str = "recall",
    exclude: str = "",
    activate: bool = True,
) -> Response:
    """It starts from the choices that made the model's active version, or from those in the address."""
    known = {one.name: one for one in visit.models()}
    if model is None:
        on_this_dataset = [one.name for one in known.values() if dataset in (None, one.dataset)]
        model = next(iter(on_this_dataset), dataset if dataset and known else visit.grant.default_model)
    is_served = model in known and known[model].active_version
    last = versions.get(visit.store, model) if is_served and not method else None
    recipe = Recipe(**last.recipe) if last else Recipe(method=method) if method else Recipe()
    chosen = method_named(recipe.method)
    preset = recipe.preset if last else preset if preset in chosen.presets else recipe.preset
    values = recipe.settings | filled(chosen.settings, visit.request.query_params, "set.")
    settings = controls(chosen.settings, values, chosen.presets[preset], _NOT_IN_THE_FORM)
    return visit.page(
        "train.html",
        datasets=[one.name for one in visit.datasets()],
        dataset=dataset or (known[model].dataset if model in known else visit.grant.default_dataset),
        model=model,
        known=known,
        exclude=exclude,
        activate=activate,
        methods=METHODS,
        method=chosen,
        preset=preset,
        settings=sorted(settings, key=lambda control: control.name in MethodSettings.model_fields),  # its own first
    )


@router.post("/dashboard/train")
@confined()
def train(visit: VisitDep, form: FormDep) -> Response:
    settings = filled(method_named(str(form.get("method"))).settings, form, "set.")
    asked = filled(TrainRequest, form) | {"settings": settings, "include_items": form.getlist("include_items")}
    request = validated(TrainRequest, asked | {"activate": "activate" in form})
    return follow(visit, queue.submit(visit.store, "train", ownership.within(visit.store, visit.grant, request)))
