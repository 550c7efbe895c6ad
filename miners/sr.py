"""Sequential rules (Kamehkhosh, Jannach and Ludewig).

score(i -> j) = the sum of 1 / gap over the sessions with i before j, / support(i)
"""

import numpy as np
from pydantic import Field

from whyrec.miners.catalog import Catalog
from whyrec.miners.errors import InputError
from whyrec.miners.inverted import ALL_LATER
from whyrec.miners.pairs import mine_pairs
from whyrec.miners.sessions import Sessions
from whyrec.miners.settings import MAX_COUNT, PairSettings
from whyrec.miners.shapes import SEQUENCE
from whyrec.miners.shards import MapShards


class SrSettings(PairSettings):
    min_confidence: float = Field(0.0, ge=0, le=1, description="The lowest score that a rule may have.")
    max_gap: int | None = Field(
        None, ge=1, le=MAX_COUNT, description="The furthest that a consequent may follow; neighbours have a gap of 1."
    )


F1_PRESET = {"min_confidence": 0.25}


def mine(sessions: Sessions, settings: SrSettings, map_shards: MapShards) -> Catalog:
    if not sessions.ordered:
        raise InputError(
            "sr learns which item follows which, and this data is unordered: its sessions are baskets, carry a single "
            "time each, or are sorted by id. Choose another method, or import with --order if the order is real."
        )
    return mine_pairs(sessions, settings, map_shards, SEQUENCE, settings.max_gap or ALL_LATER)


def restrict(catalog: Catalog, sessions: Sessions, settings: SrSettings) -> Catalog:
    return catalog.take(catalog.strengths[:, 0] >= np.float32(settings.min_confidence))
