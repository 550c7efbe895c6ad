"""A bound key's jobs and schedules: each names its dataset or its model, and so tells whose it is."""

from typing import TypeVar

from whyrec.store import jobs, models
from whyrec.store.database import Store
from whyrec.store.grants import Grant
from whyrec.workflows.evaluations import EvaluateRequest
from whyrec.workflows.trainings import TrainRequest

Request = TypeVar("Request", bound=TrainRequest | EvaluateRequest)


def within(store: Store, grant: Grant, request: Request) -> Request:
    """The request with the key's defaults, unless it touches what the key does not reach.

    A dataset is filled in only where no model names one, so that a schedule follows its model.
    """
    if not grant.is_bound:
        return request
    model = request.model if "model" in request.model_fields_set else None
    dataset = request.dataset and grant.dataset(request.dataset)
    defaults = {}
    if isinstance(request, TrainRequest):
        defaults["model"] = model = model or grant.default_model
        if models.find(store, model) or jobs.others_will_train(store, model, grant):
            grant.model(model)
        else:
            defaults["dataset"] = grant.dataset(dataset)
    elif model:
        grant.model(model)
    elif not dataset:
        defaults["dataset"] = grant.dataset()
    return request.model_copy(update=defaults)  # type: ignore[return-value]


def own_key(grant: Grant, idempotency_key: str | None) -> str | None:
    """Keys of different datasets may choose the same idempotency key. A caller's own holds no space."""
    return f"{grant.datasets[0]} {idempotency_key}" if grant.datasets and idempotency_key else idempotency_key
