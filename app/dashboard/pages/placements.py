"""Placements: adding a ready one, and editing it beside a preview of its list."""

import json
from itertools import islice
from typing import Any

from fastapi import Response

from whyrec.api.confinement import confined
from whyrec.dashboard.access import Visit, VisitDep, page_router
from whyrec.dashboard.edits import Edit, stamp, text_in
from whyrec.dashboard.forms import FormDep, Submitted
from whyrec.dashboard.pages.choices import any_customer, menu
from whyrec.dashboard.placement_form import LABELS, TESTS, canonical, checked, inputs_of, options_in
from whyrec.dashboard.rendering import link
from whyrec.errors import Conflict, InputError
from whyrec.model.inventory import TITLE_PAIRS
from whyrec.model.requests import DEFAULT_WORDING
from whyrec.serving.model import ServedModel
from whyrec.serving.placements import PlacementBody, PlacementOptions, save
from whyrec.serving.recommending import recommend
from whyrec.serving.requests import RecommendRequest
from whyrec.serving.users import Visitor
from whyrec.store import placements
from whyrec.store.names import DEFAULT, Name, check_name
from whyrec.store.placements import Options, Placement, arm_options, on_top

router = page_router("read")
admin = page_router("admin")

HERE = "/dashboard/placements"
_PREVIEWED = 50
_MATCHES = 8
_EXAMPLES: dict[str, Options] = {"anchor": {"anchor": "ITEM"}, "items": {"items": ["ITEM"]}, "": {"user": "USER"}}
_SAMPLED_ITEMS = 2_000  # for the names of attributes


@router.get(HERE)
@confined()
def list_placements(visit: VisitDep) -> Response:
    models = [name for name in menu(visit) if ":" not in name]
    if not models:
        return visit.page("untrained.html", section="placements", title="Placements")
    return visit.page("placements.html", placements=reached(visit), models=models)


@admin.post(HERE)
@confined()
def add(visit: VisitDep, form: FormDep) -> Response:
    template = text_in(form, "template")
    name = check_name(text_in(form, "name") or template or "list")
    if any(one.name == name for one in placements.listed(visit.store)):
        raise Conflict(f"There is a placement {name!r} already. Open that one, or choose another name.")
    start: Options = {"template": template} if template else {"receipt": True}
    store_placement(visit, name, start | {"model": text_in(form, "model")})
    return visit.go_to(f"{HERE}/{name}")


@admin.get(HERE + "/{name}")
@confined(placement="name")
def show(visit: VisitDep, name: Name, saved: bool = False) -> Response:
    placement = placements.get(visit.store, name)
    options = canonical(placement.options)
    inputs, models = inputs_of(options), menu(visit)
    served = visit.replica.at_hand(options.get("model", DEFAULT), None)
    role = "anchor" if _needs_anchor(options) else "" if options.keys() & {"bought", "trending"} else "items"
    return visit.page(
        "placement.html",
        placement=placement,
        seen=options,
        stamp=_stamp(placement),
        inputs=inputs,
        menu=models | {inputs["model"]: models.get(inputs["model"], inputs["model"])},
        labels=LABELS,
        tests=TESTS,
        phrases=DEFAULT_WORDING,
        attributes=_attributes(served) if served else [],
        role=role,
        example=json.dumps({"placement": name} | _EXAMPLES[role]),
        saved=saved,
    )


@admin.post(HERE + "/{name}")
@confined(placement="name")
def save_options(visit: VisitDep, name: Name, form: FormDep) -> Response:
    """An experiment that runs goes on."""
    placement = placements.get(visit.store, name)
    edit = Edit(form, options_in(form), canonical(placement.options))
    if question := edit.question(visit, LABELS):
        return question
    if edit.changes:
        store_placement(visit, name, edit.result | {"arms": placement.arms, "goal": placement.goal})
    return visit.go_to(link(f"{HERE}/{name}", saved="true"))


@admin.post(HERE + "/{name}/delete")
@confined(placement="name")
def delete(visit: VisitDep, name: Name, seen: str = "") -> Response:
    if placement := next((one for one in reached(visit) if one.name == name), None):
        if _stamp(placement) != seen:
            raise Conflict(f"The placement {name!r} has changed since you opened this page. Reload it to see how.")
        placements.remove(visit.store, name)
        visit.replica.refresh()
    return visit.go_to(HERE)


@admin.post(HERE + "/{name}/preview")
@confined(placement="name")
def preview(visit: VisitDep, name: Name, form: FormDep) -> Response:
    """The list that the form would give. A form is often half typed, so its faults show in the list's place."""
    arm = next((one for one in placements.get(visit.store, name).arms if one["name"] == form.get("preview.arm")), {})
    try:
        shown = _preview(visit, on_top(options_in(form), arm_options(arm)), form)
    except InputError as error:
        return visit.page("preview.html", fault=str(error))
    return visit.page("preview.html", fault="This arm shows nothing." if arm.get("holdout") else None, **shown)


@admin.get(HERE + "/{name}/customer")
@confined(placement="name")
def pick_a_customer(visit: VisitDep, name: Name) -> Response:
    """The preview's input, filled in. The event has the preview follow, as if the id had been typed."""
    model = visit.replica.model(placements.get(visit.store, name).options.get("model", DEFAULT))
    response = visit.page("preview_customer.html", user=any_customer(visit, model))
    response.headers["HX-Trigger"] = "input"
    return response


def reached(visit: Visit) -> list[Placement]:
    return list(filter(visit.grant.reaches_placement, placements.listed(visit.store)))


def store_placement(visit: Visit, name: str, values: Options) -> None:
    save(visit.store, name, checked(PlacementBody, values), visit.grant)
    visit.replica.refresh()


def _needs_anchor(options: Options) -> bool:
    request = RecommendRequest.model_construct(**dict(checked(PlacementOptions, options)))
    return request.lacks_anchor_for() is not None


def _stamp(placement: Placement) -> str:
    return stamp([placement.options, placement.arms])


def _attributes(model: ServedModel) -> list[str]:
    sample = list(islice(model.stock.details.values(), _SAMPLED_ITEMS))
    names = {name for details in sample for name in details.attributes or ()}
    return [*sorted(names), *["categories"] * any(details.categories for details in sample), TITLE_PAIRS]


def _preview(visit: Visit, options: Options, form: Submitted) -> dict[str, Any]:
    version = options.get("version")
    model = visit.replica.model(visit.grant.model(options.get("model", DEFAULT), version), version)
    role, words, user = (text_in(form, f"preview.{name}") for name in ("role", "product", "user"))
    popular = [model.index.vocabulary[code] for code in model.index.fill[:_MATCHES]]
    matches = [] if not role else model.named.search(words[:200], _MATCHES) if words else popular
    if role and not matches:
        raise InputError("No item has these words in its title or id.")
    asked = options | {"user": user or None, "receipt": False, "n": min(options.get("n", 10), _PREVIEWED)}
    if role:
        asked |= {"anchor": matches[0]} if role == "anchor" else {"items": matches[:1]}
    if _needs_anchor(options) and role != "anchor":
        raise InputError("A filter or a boost refers to the viewed product, so this needs a product's page.")
    request = checked(RecommendRequest, asked)
    named = [*request.exclude, *(pin.item for pin in request.pins)]
    used = [*(name for where in request.wheres for name in where), *(request.max_per or ()), *request.fields]
    return {
        "model": model,
        "matches": matches,
        "user": user,
        "history": len(visit.replica.pasts(model.dataset, [Visitor(user)])[0].history.items) if user else 0,
        "answer": recommend(visit.replica, request),
        "wanted": request.n,
        "strangers": [item for item in named if item not in model.inventory.codes],
        "unheld": [name for name in dict.fromkeys(used) if not _is_held(model, name)],
    }


def _is_held(model: ServedModel, attribute: str) -> bool:
    return any(model.stock.values(item, attribute) for item in list(model.stock.details))
