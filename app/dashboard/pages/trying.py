"""Try it: a basket or a customer, their lists, and the reasons. The address holds the whole state, to be shared."""

import json
import shlex
from datetime import UTC, datetime
from itertools import groupby, islice
from typing import Annotated, Any, Literal, NamedTuple

from fastapi import Query, Response
from pydantic import BaseModel, Field, StringConstraints

from whyrec.api.confinement import confined
from whyrec.dashboard.access import Visit, VisitDep, page_router
from whyrec.dashboard.forms import state_of
from whyrec.dashboard.pages.choices import Choice, any_customer, chosen, found_items, is_named, menu
from whyrec.dashboard.rendering import link
from whyrec.durations import MICROSECONDS
from whyrec.errors import NotFound
from whyrec.model.answers import Answer, Verdict
from whyrec.model.history import History
from whyrec.model.requests import Id
from whyrec.serving.model import ServedModel
from whyrec.serving.recommending import context_of, explain, recommend
from whyrec.serving.requests import ExplainRequest, RecommendRequest
from whyrec.store import imports, keys

router = page_router("recommend")
admin = page_router("admin")

_MAX_BASKET = 100
_SUGGESTIONS = 8
_SESSIONS = 20
# Without a key, the shell stops with this message, and sends nothing.
_KEY_FROM_THE_SHELL = "${WHYREC_KEY:?first run: export WHYREC_KEY=your-key}"

Slot = Literal["item", "why"]
Words = Annotated[str, StringConstraints(max_length=200, strip_whitespace=True)]
Searches = Annotated[list[Words], Query(default_factory=list, max_length=_MAX_BASKET)]


class TryForm(BaseModel):
    model: Choice | None = None
    against: Choice | None = None
    user: Id | None = None
    session: Id | None = None
    item: list[Id] = Field([], max_length=_MAX_BASKET)
    n: int = Field(10, ge=1, le=100)
    why: Id | None = None

    @property
    def is_personal(self) -> bool:
        return bool(self.user or self.session)

    def having(self, slot: Slot, item: str) -> "TryForm":
        """With this item added to the basket, or asked about."""
        if slot == "why":
            return self.model_copy(update={"why": item})
        return self.model_copy(update={"item": [*(other for other in self.item if other != item), item], "why": None})

    def body(self, model: ServedModel) -> dict[str, Any]:
        whose = self.model_dump(include={"user", "session"}, exclude_none=True)
        return {**whose, "items": self.item, "n": self.n, "model": model.name, "version": model.version}


class Column(NamedTuple):
    """One model's answer."""

    model: ServedModel
    answer: Answer
    verdict: Verdict | None


class PastSession(NamedTuple):
    time: datetime | None
    events: list[tuple[str, str | None]]  # each item, and its event type


@router.get("/")
@confined()
def try_it(visit: VisitDep, slot: Slot | None = None, words: Words = "") -> Response:
    """`words` are a search that has not led to one item."""
    trial, models = _tried(visit)
    if not models:
        return visit.page("untrained.html", section="try", title="Try it")
    history = context_of(visit.replica, RecommendRequest(**trial.body(models[0]))).past.history
    return visit.page(
        "try.html",
        trial=trial,
        models=models,
        menu=menu(visit) if "read" in visit.scopes else {},
        columns=[_column(visit, trial, one) for one in models],
        event_count=len(history.items),
        sessions=_latest_sessions(history),
        curl=_curl(visit, trial, models[0], _KEY_FROM_THE_SHELL),
        open_slot=slot,
        words=words,
        items=found_items(models, words, _SUGGESTIONS),
    )


@router.get("/dashboard/suggestions")
@confined()
def suggest(visit: VisitDep, slot: Slot, words: Searches) -> Response:
    (trial, models), latest = _tried(visit), "".join(words[-1:])
    items = found_items(models, latest, _SUGGESTIONS)
    return visit.page("suggestions.html", trial=trial, models=models, items=items, slot=slot, words=latest)


@router.get("/dashboard/pick")
@confined()
def pick(visit: VisitDep, slot: Slot | Literal["user"], words: Searches) -> Response:
    """Enter in a search box. There are several `words` when it was pressed again before the answer came."""
    trial, models = _tried(visit)
    unsettled = {}
    for search in filter(None, words):
        if slot == "user":
            trial = trial.model_copy(update={"user": search, "session": None, "why": None})
        elif item := _meant(visit, models, slot, search):
            trial = trial.having(slot, item)
        else:
            trial, unsettled = trial.model_copy(update={"why": None}), {"slot": slot, "words": search}
    return _see_other(link("/", trial, **unsettled))


@router.get("/dashboard/any-customer")
@confined()
def pick_a_customer(visit: VisitDep) -> Response:
    visit.require("users")
    trial, models = _tried(visit)
    user = any_customer(visit, models[0] if models else None)
    return _see_other(link("/", trial, user=user, session=None, why=None))


@admin.post("/dashboard/curl")
@confined()
def make_a_key(visit: VisitDep) -> Response:
    """The curl line with a key of its own, as the key that signed in never leaves its cookie."""
    trial, models = _tried(visit)
    if not models:
        raise NotFound("No model has been trained yet.")
    scopes = ["recommend", "users"] if trial.is_personal else ["recommend"]
    key = keys.create(visit.store, "curl from Try it", scopes, visit.grant.datasets)
    visit.replica.refresh()
    return visit.page("curl.html", curl=_curl(visit, trial, models[0], key.key), key=key)


def _see_other(address: str) -> Response:
    return Response(status_code=303, headers={"Location": address})


def _tried(visit: Visit) -> tuple[TryForm, list[ServedModel]]:
    trial = state_of(TryForm, visit.request.query_params)
    if trial.is_personal:
        visit.require("users")
    models = [chosen(visit, trial.model), chosen(visit, trial.against) if trial.against else None]
    return trial, [model for model in models if model is not None]


def _meant(visit: Visit, models: list[ServedModel], slot: Slot, words: str) -> str | None:
    """A basket takes the best match. A question is answered only for an item that the words single out."""
    found = found_items(models, words, 2)
    if found and any(is_named(model, found[0], words) for model in models):
        return found[0]
    if slot == "why" and any(words in imports.item_ids(visit.store, model.dataset) for model in models):
        return words
    return found[0] if found and (slot == "item" or len(found) == 1) else None


def _column(visit: Visit, trial: TryForm, model: ServedModel) -> Column:
    verdict = explain(visit.replica, ExplainRequest(item=trial.why, **trial.body(model))) if trial.why else None
    return Column(model, recommend(visit.replica, RecommendRequest(**trial.body(model))), verdict)


def _latest_sessions(history: History) -> list[PastSession]:
    """The newest first."""
    history, found = history.plain(), []
    places = reversed(range(len(history.items)))
    runs = groupby(places, lambda place: None if history.sessions is None else history.sessions[place])
    for _, run in islice(runs, _SESSIONS):
        rows = list(run)
        time = None if history.times is None else datetime.fromtimestamp(history.times[rows[0]] / MICROSECONDS, UTC)
        events = ((history.items[row], history.types[row] if history.types else None) for row in rows)
        found.append(PastSession(time, list(dict.fromkeys(events))))
    return found


def _curl(visit: Visit, trial: TryForm, model: ServedModel, key: str) -> str:
    body = trial.body(model)
    if ":" not in (trial.model or next(iter(menu(visit)))):
        del body["version"]
    return " \\\n  ".join(
        [
            f"curl {shlex.quote(f'{visit.origin}{visit.prefix}/recommend')}",
            f'-H "Authorization: Bearer {key}"',
            f"-d {shlex.quote(json.dumps(body))}",
        ]
    )
