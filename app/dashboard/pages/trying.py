"""Try it: a basket, its lists, and the reasons. The address holds the whole state, so it can be shared."""

import json
import shlex
from typing import Annotated, Any, Literal, NamedTuple

from fastapi import Query, Response
from pydantic import BaseModel, Field

from whyrec.api.confinement import confined
from whyrec.dashboard.access import Visit, VisitDep, page_router
from whyrec.dashboard.forms import state_of
from whyrec.dashboard.pages.choosing import Choice, chosen, menu
from whyrec.dashboard.rendering import link
from whyrec.model.answers import Answer, Verdict
from whyrec.serving.model import ServedModel
from whyrec.serving.recommending import explain, recommend
from whyrec.serving.requests import ExplainRequest, Id, RecommendRequest

router = page_router("recommend")

_MAX_BASKET = 100
_SUGGESTIONS = 8

Slot = Literal["item", "why"]
Words = Annotated[str, Query(max_length=200)]


class Trial(BaseModel):
    model: Choice | None = None
    against: Choice | None = None
    item: list[Id] = Field([], max_length=_MAX_BASKET)
    n: int = Field(10, ge=1, le=100)
    why: Id | None = None

    def address(self, slot: Slot, item: str) -> str:
        """With this item added to the basket, or asked about."""
        if slot == "why":
            return link("/", self, why=item)
        return link("/", self, item=[*(other for other in self.item if other != item), item], why=None)


class Column(NamedTuple):
    """One model's answer."""

    model: ServedModel
    answer: Answer
    verdict: Verdict | None


@router.get("/")
@confined()
def try_it(visit: VisitDep) -> Response:
    trial = state_of(Trial, visit.request.query_params)
    model = chosen(visit, trial.model)
    if model is None:
        return visit.page("untrained.html", section="try", title="Try it")
    models = [model, rival] if trial.against and (rival := chosen(visit, trial.against)) else [model]
    return visit.page(
        "try.html",
        trial=trial,
        model=model,
        menu=menu(visit) if "read" in visit.scopes else {},
        columns=[_column(visit, trial, one) for one in models],
        curl=_curl(visit, trial, model),
    )


@router.get("/dashboard/suggestions")
@confined()
def suggest(visit: VisitDep, slot: Slot, words: Words = "") -> Response:
    trial, model, items = _search(visit, words, _SUGGESTIONS)
    return visit.page("suggestions.html", trial=trial, model=model, items=items, slot=slot, words=words)


@router.get("/dashboard/pick")
@confined()
def pick(visit: VisitDep, slot: Slot, words: Words = "") -> Response:
    """Enter in a search box takes the best match. Words that match nothing stand as an id."""
    trial, _, items = _search(visit, words, 1)
    address = trial.address(slot, items[0] if items else words) if words.strip() else link("/", trial)
    return Response(status_code=303, headers={"Location": address})


def _search(visit: Visit, words: str, limit: int) -> tuple[Trial, ServedModel | None, list[str]]:
    trial = state_of(Trial, visit.request.query_params)
    model = chosen(visit, trial.model)
    return trial, model, model.named.search(words, limit) if model and words.strip() else []


def _column(visit: Visit, trial: Trial, model: ServedModel) -> Column:
    asked: dict[str, Any] = {"items": trial.item, "n": trial.n, "model": model.name, "version": model.version}
    verdict = explain(visit.replica, ExplainRequest(item=trial.why, **asked)) if trial.why else None
    return Column(model, recommend(visit.replica, RecommendRequest(**asked)), verdict)


def _curl(visit: Visit, trial: Trial, model: ServedModel) -> str:
    body: dict[str, Any] = {"items": trial.item, "n": trial.n, "model": model.name}
    if ":" in (trial.model or next(iter(menu(visit)))):
        body["version"] = model.version
    return " \\\n  ".join(
        [
            f"curl {shlex.quote(f'{visit.origin}{visit.prefix}/recommend')}",
            '-H "Authorization: Bearer $WHYREC_KEY"',
            f"-d {shlex.quote(json.dumps(body))}",
        ]
    )
