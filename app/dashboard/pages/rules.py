"""Rules: the table, its two charts, export and blocks."""

from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import Form, Query, Response
from pydantic import Field

from whyrec.api.confinement import confined
from whyrec.api.rules import Format, rules_file
from whyrec.dashboard import charts
from whyrec.dashboard.access import Visit, VisitDep, page_router
from whyrec.dashboard.forms import state_of
from whyrec.dashboard.messages import side_name
from whyrec.dashboard.pages.choices import Choice, chosen, menu
from whyrec.dashboard.rendering import link
from whyrec.errors import NotFound
from whyrec.model.browsing.neighbourhood import neighbourhood
from whyrec.model.browsing.pages import page, sample
from whyrec.model.browsing.query import Conditions, Kind, RuleQuery
from whyrec.model.browsing.rows import export_as_shown
from whyrec.model.requests import Id
from whyrec.serving.model import ServedModel
from whyrec.store import blocks
from whyrec.store.names import Name

router = page_router("read")
admin = page_router("admin")

_ROWS = 25
_DOTS = 1_000
_NEIGHBOURS = 7


class View(RuleQuery):
    model: Choice | None = None
    kind: Kind = "with"  # or rules about common title words would fill the first pages
    conditions: Conditions = "some"
    min_percent: float | None = Field(None, ge=0, le=100, exclude=True)  # `min_confidence`, as the form asks for it


@router.get("/dashboard/rules")
@confined()
def browse(visit: VisitDep, edge: int | None = None, backwards: bool = False) -> Response:
    view = _view(visit)
    model = chosen(visit, view.model)
    if model is None:
        return visit.page("untrained.html", section="rules", title="Rules")
    found = page(model.named, view, _ROWS, edge, backwards)
    return visit.page(
        "rules.html",
        view=view,
        model=model,
        menu=menu(visit),
        page=found,
        blocked=[model.blocks.on(number) for number in found.numbers],
        centre=view.item or next((rule.consequent for rule in found.rules), None),
    )


@router.get("/dashboard/rules/charts")
@confined()
def draw(
    visit: VisitDep, centre: str, total: Annotated[int, Query(ge=1, le=2**31)], shown: Choice | None = None
) -> Response:
    """Fetched after the table, which then never waits for these passes."""
    view, model = _viewed(visit, shown)
    named, name = model.named, partial(side_name, model=model)
    around = neighbourhood(named, centre, view, _NEIGHBOURS, model.blocks.rules)
    return visit.page(
        "rule_charts.html",
        centre=name(centre),
        graph=charts.graph(
            around, name, lambda item: link(f"{visit.prefix}/dashboard/rules", view, item=item, search=None)
        ),
        cloud=charts.cloud(sample(named, view, total, _DOTS), name),
        total=total,
    )


@router.get("/dashboard/rules/export")
@confined()
def export(visit: VisitDep, format: Format = "csv") -> Response:
    view, model = _viewed(visit)
    return rules_file(model, export_as_shown(model.named, view), format)


@admin.get("/dashboard/rules/block")
@confined()
def ask_to_block(
    visit: VisitDep, model: Choice, consequent: Id, antecedent: Annotated[list[Id] | None, Query()] = None
) -> Response:
    return visit.page("block.html", model=chosen(visit, model), antecedent=antecedent or [], consequent=consequent)


@admin.post("/dashboard/models/{name}/blocks")
@confined(model="name")
def block(
    visit: VisitDep,
    name: Name,
    consequent: Id,
    kind: Annotated[Literal["rule", "pair"], Form()] = "rule",
    antecedent: Annotated[list[Id] | None, Query()] = None,
    note: Annotated[str, Form()] = "",
) -> Response:
    blocks.add(visit.store, name, kind, antecedent or [], consequent, note)
    return visit.show_change()


@admin.post("/dashboard/models/{name}/blocks/{id}/remove")
@confined(model="name")
def unblock(visit: VisitDep, name: Name, id: str) -> Response:
    with suppress(NotFound):  # another tab has lifted it
        blocks.remove(visit.store, name, id)
    return visit.show_change()


def _view(visit: Visit) -> View:
    view = state_of(View, visit.request.query_params)
    changes: dict[str, Any] = {} if view.min_percent is None else {"min_confidence": view.min_percent / 100}
    # Only default rules have no condition.
    return view.model_copy(update=changes | ({"kind": "any"} if view.conditions == "none" else {}))


def _viewed(visit: Visit, shown: str | None = None) -> tuple[View, ServedModel]:
    """`shown` is the version in the table, which a retraining may have replaced since."""
    view = _view(visit)
    if model := chosen(visit, shown or view.model):
        return view, model
    raise NotFound("No model has been trained yet.")
