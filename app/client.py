"""Clients of the HTTP API. Each call is described once, as a `_Call`; the two clients differ only in how they wait.

with whyrec.Client("http://127.0.0.1:8000", key) as client:
    client.add_event("cups", user="ann", type="purchase")
    print(client.recommend(["cups"], n=3).recommendations[0].reason)
"""

import asyncio
import random
import time
from collections.abc import Callable, Coroutine, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from inspect import Parameter, Signature, signature
from itertools import count
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar
from uuid import uuid4

import httpx
from pydantic import ValidationError
from pydantic_core import from_json, to_json

from whyrec.model.answers import Answer, BatchAnswer, Verdict
from whyrec.replies import Intake, Item, Merged, Problem

Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")
Id = str | int

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0  # seconds
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_TOO_MANY = 429
_PASSING = (502, 503, 504)


class ClientError(Exception):
    """A call failed: the server could not be reached, its answer could not be read, or it is a `ProblemError`."""


class ProblemError(ClientError):
    """The server answered with an error. These are the fields of its problem document."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.status, self.title, self.detail = problem.status, problem.title, problem.detail
        self.request_id, self.errors = problem.request_id, problem.errors or []

    def __str__(self) -> str:
        return f"{self.status} {self.title}: {self.detail}"


@dataclass(frozen=True)
class _Call(Generic[Result]):
    method: str
    path: str
    read: Callable[[bytes], Result]
    body: Any = None
    query: Mapping[str, Any] | None = None
    is_repeatable: bool = True  # whether doing it twice has the effect of doing it once

    def request(self, http: httpx.Client | httpx.AsyncClient) -> httpx.Request:
        content = None if self.body is None else to_json(self.body, fallback=_plain)
        query = {name: value for name, value in (self.query or {}).items() if value is not None}
        return http.build_request(self.method, self.path, content=content, params=query or None)

    def pause(self, outcome: httpx.Response | httpx.RequestError, tries: int, retries: int) -> float | None:
        """The seconds to wait before another try, or None if there is to be none."""
        asked = ""
        if isinstance(outcome, httpx.Response):
            status, asked = outcome.status_code, outcome.headers.get("Retry-After", "")
            is_safe = status == _TOO_MANY or (status in _PASSING and self.is_repeatable)
        else:
            is_safe = isinstance(outcome, _NEVER_SENT) or self.is_repeatable
        if not is_safe or tries > retries:
            return None
        if asked.isdecimal():
            return float(asked) if float(asked) <= _LONGEST_PAUSE else None
        return min(_FIRST_PAUSE * 2.0 ** (tries - 1), _LONGEST_PAUSE) * random.uniform(0.5, 1)

    def result(self, outcome: httpx.Response | httpx.RequestError) -> Result:
        if isinstance(outcome, httpx.RequestError):
            cause = str(outcome) or type(outcome).__name__
            raise ClientError(f"{outcome.request.url.netloc.decode()} gave no answer: {cause}") from outcome
        if not outcome.is_success:
            raise ProblemError(_problem(outcome))
        try:
            return self.read(outcome.content)
        except ValueError as error:
            raise ClientError(f"The answer to {self.method} {self.path} is not one of whyrec's.") from error


def _plain(value: Any) -> Any:
    """NumPy's and pandas' numbers and arrays, as Python's."""
    if not hasattr(value, "tolist"):
        raise TypeError(f"A {type(value).__name__} cannot be sent as JSON.")
    return value.tolist()


def _problem(response: httpx.Response) -> Problem:
    """A proxy's own error comes without a problem document."""
    with suppress(ValidationError):
        return Problem.model_validate_json(response.content)
    detail, request_id = "The answer holds no problem document.", response.headers.get("X-Request-ID", "")
    return Problem(title=response.reason_phrase, status=response.status_code, detail=detail, request_id=request_id)


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _recommend(items: Iterable[Id] | None = None, **options: Any) -> _Call[Answer]:
    """A list for a history, oldest item first. The options are those of `POST /recommend`, such as `n` and `user`."""
    body = _given(items=items, **options)
    # A second receipt would count as a second list shown.
    return _Call("POST", "/recommend", Answer.model_validate_json, body, is_repeatable=not body.get("receipt"))


def _recommend_many(requests: Iterable[Iterable[Id] | Mapping[str, Any]], **options: Any) -> _Call[list[Answer]]:
    """A list for each request, which is a history or a mapping of options. `options` are for all of them."""
    calls = [
        _recommend(**options | (dict(each) if isinstance(each, Mapping) else {"items": each})) for each in requests
    ]
    return _Call(
        "POST",
        "/recommend/batch",
        lambda content: BatchAnswer.model_validate_json(content).results,
        {"requests": [call.body for call in calls]},
        is_repeatable=all(call.is_repeatable for call in calls),
    )


def _explain(item: Id, items: Iterable[Id] | None = None, **options: Any) -> _Call[Verdict]:
    """Why an item is in the list for these options, or in that of the receipt `id`, or why it is not."""
    return _Call("POST", "/explain", Verdict.model_validate_json, _given(item=item, items=items, **options))


def _add_events(events: Iterable[Mapping[str, Any]], *, dataset: str | None = None) -> _Call[Intake]:
    """Store events. One without an `id` gets a random one, so that a retry never stores it twice."""
    rows = [{**event, "id": uuid4().hex} if event.get("id") is None else dict(event) for event in events]
    return _Call("POST", "/events", Intake.model_validate_json, _given(events=rows, dataset=dataset))


def _add_event(item: Id, *, dataset: str | None = None, **fields: Any) -> _Call[Intake]:
    """Store one event, with the fields of `POST /events`, such as `user`, `session` and `type`."""
    return _add_events([{"item": item, **fields}], dataset=dataset)


def _update_items(items: Iterable[Mapping[str, Any]], *, dataset: str | None = None) -> _Call[Merged]:
    """Merge titles, categories, availability and attributes, as `PATCH /items` does."""
    return _Call("PATCH", "/items", Merged.model_validate_json, _given(items=[*map(dict, items)], dataset=dataset))


def _item(item: Id, *, dataset: str | None = None) -> _Call[Item | None]:
    """An item's details, or None if it has none."""

    def read(content: bytes) -> Item | None:
        return next(map(Item.model_validate, from_json(content)["items"]), None)

    return _Call("GET", "/items", read, query={"item": item, "dataset": dataset})


def _request(method: str, path: str, body: Any = None, **query: Any) -> _Call[Any]:
    """Any other route, by its path. The answer is its JSON, or None if it is empty."""
    if not httpx.URL(path).is_relative_url:
        raise ValueError("Give a path such as /models, not an address: the key goes to this client's server alone.")
    is_read = method.upper() == "GET"
    return _Call(method, path, lambda content: from_json(content) if content else None, body, query, is_read)


def _http_options(url: str, key: str, timeout: float | None, options: Mapping[str, Any]) -> dict[str, Any]:
    key = key.strip()
    if httpx.URL(url).scheme not in ("http", "https"):
        raise ValueError("The address must begin with http:// or https://.")
    # httpx would refuse it later, with the key in its message.
    if not (key and key.isascii() and key.isprintable()):
        raise ValueError("The key is empty, or holds characters that no key has.")
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json", **options.get("headers", {})}
    return {**options, "base_url": url, "headers": headers, "timeout": timeout}


def _blocking(describe: Callable[Arguments, _Call[Result]]) -> Callable[Concatenate["Client", Arguments], Result]:
    @_method_for(describe)
    def method(client: "Client", /, *arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        call = describe(*arguments, **options)
        request, tries = call.request(client._http), count(1)
        while True:
            try:
                outcome: httpx.Response | httpx.RequestError = client._http.send(request)
            except httpx.RequestError as error:
                outcome = error
            if (pause := call.pause(outcome, next(tries), client.retries)) is None:
                return call.result(outcome)
            time.sleep(pause)

    return method


def _awaitable(
    describe: Callable[Arguments, _Call[Result]],
) -> Callable[Concatenate["AsyncClient", Arguments], Coroutine[Any, Any, Result]]:
    @_method_for(describe)
    async def method(client: "AsyncClient", /, *arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        call = describe(*arguments, **options)
        request, tries = call.request(client._http), count(1)
        while True:
            try:
                outcome: httpx.Response | httpx.RequestError = await client._http.send(request)
            except httpx.RequestError as error:
                outcome = error
            if (pause := call.pause(outcome, next(tries), client.retries)) is None:
                return call.result(outcome)
            await asyncio.sleep(pause)

    return method


def _method_for(describe: Callable[..., Any]) -> Callable[[Result], Result]:
    """Gives a method the call's name, docstring and parameters, for `help` and for notebooks."""

    def dress(method: Any) -> Any:
        own = Parameter("self", Parameter.POSITIONAL_ONLY)
        method.__name__ = method.__qualname__ = describe.__name__.lstrip("_")
        method.__doc__, method.__signature__ = (
            describe.__doc__,
            Signature([own, *signature(describe).parameters.values()]),
        )
        return method

    return dress


class Client:
    """Threads may share one. `timeout` is in seconds, for each try; `options` go to `httpx.Client`."""

    def __init__(self, url: str, key: str, *, timeout: float | None = 10, retries: int = 2, **options: Any) -> None:
        self._http, self.retries = httpx.Client(**_http_options(url, key, timeout, options)), retries

    recommend = _blocking(_recommend)
    recommend_many = _blocking(_recommend_many)
    explain = _blocking(_explain)
    add_event = _blocking(_add_event)
    add_events = _blocking(_add_events)
    update_items = _blocking(_update_items)
    item = _blocking(_item)
    request = _blocking(_request)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient:
    """`Client`, for asyncio."""

    def __init__(self, url: str, key: str, *, timeout: float | None = 10, retries: int = 2, **options: Any) -> None:
        self._http, self.retries = httpx.AsyncClient(**_http_options(url, key, timeout, options)), retries

    recommend = _awaitable(_recommend)
    recommend_many = _awaitable(_recommend_many)
    explain = _awaitable(_explain)
    add_event = _awaitable(_add_event)
    add_events = _awaitable(_add_events)
    update_items = _awaitable(_update_items)
    item = _awaitable(_item)
    request = _awaitable(_request)

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
