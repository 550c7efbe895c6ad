"""Association rules with a minimum support for each item (Mobasher et al.).

An itemset is frequent when its support reaches max(beta x the support of its rarest item, min_support).
score(X -> y) = support(X, y) / support(X)
"""

from pydantic import Field

from whyrec.miners.catalog import Catalog
from whyrec.miners.itemsets import mine_itemsets
from whyrec.miners.sessions import Sessions
from whyrec.miners.settings import ItemsetSettings, MinSupport
from whyrec.miners.shards import MapShards


class MobSettings(ItemsetSettings):
    min_support: MinSupport = 2
    beta: float = Field(
        0.1, ge=0, le=1, description="The share of its rarest item's sessions in which an itemset must occur."
    )


F1_PRESET = {"min_confidence": 0.25, "min_support": 5}


def mine(sessions: Sessions, settings: MobSettings, map_shards: MapShards) -> Catalog:
    return mine_itemsets(sessions, settings, map_shards, beta=settings.beta)


def restrict(catalog: Catalog, sessions: Sessions, settings: MobSettings) -> Catalog:
    """Exact unless min_support was raised: fewer rules might fit at a lower one."""
    return catalog.confident(settings.min_confidence)
