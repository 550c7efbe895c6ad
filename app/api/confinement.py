"""How routes and pages obey keys that are bound to datasets. One that is not `confined` refuses all such keys."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from starlette.requests import Request

from whyrec.api.lanes import READS
from whyrec.errors import Forbidden
from whyrec.serving.replica import Replica
from whyrec.store import evaluations, jobs
from whyrec.store.grants import Grant

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])
Parameters = str | tuple[str, ...]


@dataclass(frozen=True)
class _Confinement:
    parameters: dict[str, Parameters]

    def check(self, replica: Replica, grant: Grant, request: Request) -> None:
        def given(kind: str) -> list[str]:
            names = self.parameters[kind]
            return [
                value
                for name in ([names] if isinstance(names, str) else names)
                for value in (
                    [request.path_params[name]] if name in request.path_params else request.query_params.getlist(name)
                )
                if value
            ]

        for dataset in given("dataset"):
            grant.dataset(dataset)
        for model in given("model"):
            grant.model(model)
            for version in given("version"):
                if version not in map(str, grant.models[model]):
                    raise grant.refusal(f"version {version} of model {model!r}")
        for name in given("placement"):
            if name in replica.snapshot.placements:  # a free name may be taken
                grant.placement(name, replica.snapshot.placements[name])
        for job in given("job"):
            if not jobs.is_reached(replica.store, job, grant):
                raise grant.refusal(f"job {job!r}")
        for run in given("evaluation"):
            if not grant.reaches_dataset(evaluations.dataset_of(replica.store, run)):
                raise grant.refusal(f"evaluation run {run!r}")


def confined(
    *,
    dataset: Parameters = (),
    model: Parameters = (),
    version: Parameters = (),
    placement: Parameters = (),
    job: Parameters = (),
    evaluation: Parameters = (),
) -> Callable[[Endpoint], Endpoint]:
    """Open a route or a page to bound keys. It goes below the router's decorator.

    Each keyword names the path or query parameters that hold such a thing, and those are checked before the body is
    read. For whatever else the function touches or lists, it asks the request's `Grant` itself.
    """
    parameters = {
        "dataset": dataset,
        "model": model,
        "version": version,
        "placement": placement,
        "job": job,
        "evaluation": evaluation,
    }

    def mark(endpoint: Endpoint) -> Endpoint:
        vars(endpoint)["confinement"] = _Confinement(parameters)
        return endpoint

    return mark


async def admit(request: Request, endpoint: Callable[..., Any], grant: Grant, scope: str) -> Grant:
    """The grant under which the endpoint may run."""
    if not grant.is_bound:
        return grant
    confinement: _Confinement | None = getattr(endpoint, "confinement", None)
    if confinement is None:
        raise Forbidden("This concerns the whole installation, so it needs a key that is bound to no dataset.")
    if scope not in ("read", "admin") and not any(confinement.parameters.values()):
        return grant
    replica: Replica = request.app.state.replica

    def checked() -> Grant:
        latest = replica.renewed(grant)  # a job that has just ended may have made what is asked for
        confinement.check(replica, latest, request)
        return latest

    return await READS.run(checked)
