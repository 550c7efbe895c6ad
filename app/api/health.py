"""Probes, which need no key."""

from typing import Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from whyrec.api.access import ReplicaDep
from whyrec.api.problems import documented
from whyrec.errors import Unavailable
from whyrec.serving.follower import Follower

router = APIRouter(prefix="/health", tags=["Health"])


class Alive(BaseModel):
    status: Literal["alive"] = "alive"


class Ready(BaseModel):
    status: Literal["ready"] = "ready"
    database: Literal["reachable", "away"] = Field(description="While it is away, lists come from the last snapshot.")
    redis: Literal["reachable", "away"] | None = Field(None, description="Absent where no Redis is set.")
    failing: list[str] | None = Field(
        None, description="Chores whose last turn failed, if any. The log has the causes."
    )


@router.get("/live")
async def live() -> Alive:
    """The process answers."""
    return Alive()


@router.get("/ready", responses=documented(503), response_model_exclude_none=True)
async def ready(replica: ReplicaDep, request: Request) -> Ready:
    """The process can recommend: it has loaded and warmed a model, and takes up changes."""
    if not replica.serving():
        raise Unavailable("No model is loaded. Either none has been trained yet, or it is still loading.")
    follower: Follower = request.app.state.follower
    if follower.is_blind:
        raise Unavailable("This process fails to take up changes, such as revoked keys. Its log has the cause.")
    redis = replica.store.redis
    return Ready(
        database="away" if replica.store.away else "reachable",
        redis=None if not redis.configured else "away" if redis.away else "reachable",
        failing=[chore.name for chore in follower.chores if chore.failure] or None,
    )
