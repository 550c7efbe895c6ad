"""Association rules ranked by adjusted confidence, with default rules (Rudin et al.).

score(X -> y) = support(X, y) / (support(X) + damping)
"""

from pydantic import Field

from whyrec.miners.catalog import Catalog
from whyrec.miners.itemsets import mine_itemsets
from whyrec.miners.sessions import Sessions
from whyrec.miners.settings import ItemsetSettings, MinSupport
from whyrec.miners.shards import MapShards


class RudinSettings(ItemsetSettings):
    min_support: MinSupport = 10
    damping: float = Field(
        0.001, ge=0, le=1e9, description="Added to the antecedent's support, so that rare antecedents score lower."
    )


F1_PRESET = {"min_confidence": 0.25}


def mine(sessions: Sessions, settings: RudinSettings, map_shards: MapShards) -> Catalog:
    return mine_itemsets(sessions, settings, map_shards, damping=settings.damping, default_rules=True)


def restrict(catalog: Catalog, sessions: Sessions, settings: RudinSettings) -> Catalog:
    """Exact unless min_support was raised: fewer rules might fit at a lower one."""
    return catalog.confident(settings.min_confidence)
