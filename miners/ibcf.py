"""Item-based collaborative filtering (Deshpande and Karypis).

score(i -> j) = support(i, j) / sqrt(support(i) support(j))
"""

from dataclasses import replace

import numpy as np
from pydantic import Field

from whyrec.miners.catalog import Catalog
from whyrec.miners.kernels import pairs
from whyrec.miners.pairs import mine_pairs
from whyrec.miners.sessions import Sessions
from whyrec.miners.settings import PairSettings, RulesPerItem
from whyrec.miners.shapes import COSINE
from whyrec.miners.shards import MapShards


class IbcfSettings(PairSettings):
    min_confidence: float = Field(0.0, ge=0, le=1, description="The lowest cosine that a rule may have.")
    k: RulesPerItem = 200
    normalize: bool = Field(True, description="Scale each antecedent's scores so that they sum to 1.")


F1_PRESET = {"min_confidence": 0.25, "k": 50}


def mine(sessions: Sessions, settings: IbcfSettings, map_shards: MapShards) -> Catalog:
    return mine_pairs(sessions, settings, map_shards, COSINE, normalize=settings.normalize)


def restrict(catalog: Catalog, sessions: Sessions, settings: IbcfSettings) -> Catalog:
    """The threshold tests the raw cosine, which the counts give back."""
    products = catalog.antecedent_supports.astype(np.float64) * catalog.item_supports[catalog.consequents]
    cosines = (catalog.supports / np.sqrt(products)).astype(np.float32)
    kept = replace(catalog, strengths=cosines.reshape(-1, 1)).take(cosines >= np.float32(settings.min_confidence))
    if settings.normalize:
        pairs.normalize(np.bincount(kept.antecedents[:, 0]), kept.strengths.reshape(-1))
    return kept
