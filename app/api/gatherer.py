"""Users' histories for the requests under way, fetched together: a round trip costs more than a recommendation."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from whyrec.serving.replica import Replica
from whyrec.serving.users import Past, Visitor


class Gatherer:
    """A request never joins a query that has begun, so it sees every event that was acknowledged before it."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._waiting: dict[str, list[tuple[Visitor, asyncio.Future[Past]]]] = defaultdict(list)
        self._fetching: asyncio.Task[None] | None = None

    def past(self, dataset: str, visitor: Visitor) -> asyncio.Future[Past]:
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Past] = loop.create_future()
        self._waiting[dataset].append((visitor, future))
        if self._fetching is None or self._fetching.done():
            self._fetching = loop.create_task(self._fetch_waiting())
        return future

    async def _fetch(self, dataset: str, visitors: Sequence[Visitor]) -> list[Past]:
        replica = self._replica
        if replica.users.are_at_hand(replica.snapshot.datasets.get(dataset)):
            return replica.pasts(dataset, visitors)
        return await asyncio.to_thread(replica.pasts, dataset, visitors)

    async def _fetch_waiting(self) -> None:
        while self._waiting:
            dataset = next(iter(self._waiting))
            visitors, futures = zip(*self._waiting.pop(dataset), strict=True)
            try:
                pasts = await self._fetch(dataset, visitors)
            except Exception as error:
                for future in futures:
                    if not future.cancelled():
                        future.set_exception(error)
                continue
            for future, past in zip(futures, pasts, strict=True):
                if not future.cancelled():
                    future.set_result(past)
