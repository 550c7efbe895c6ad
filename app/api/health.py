"""Probes, which need no key."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from whyrec.api.access import ReplicaDep
from whyrec.api.problems import documented
from whyrec.errors import Unavailable

router = APIRouter(prefix="/health", tags=["Health"])


class Alive(BaseModel):
    status: Literal["alive"] = "alive"


class Ready(BaseModel):
    status: Literal["ready"] = "ready"
    database: Literal["reachable", "away"] = Field(description="While it is away, lists come from the last snapshot.")


@router.get("/live")
async def live() -> Alive:
    """The process answers."""
    return Alive()


@router.get("/ready", responses=documented(503))
async def ready(replica: ReplicaDep) -> Ready:
    """The process can recommend: it has loaded and warmed a model."""
    if not replica.serving():
        raise Unavailable("No model is loaded. Either none has been trained yet, or it is still loading.")
    return Ready(database="away" if replica.database_away else "reachable")
