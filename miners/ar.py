"""Simple association rules (Ludewig and Jannach).

score(i -> j) = support(i, j) / the sum of length - 1 over the sessions with i
"""

from whyrec.miners.catalog import Catalog
from whyrec.miners.pairs import mine_pairs
from whyrec.miners.sessions import Sessions
from whyrec.miners.settings import PairSettings
from whyrec.miners.shapes import SHARE
from whyrec.miners.shards import MapShards


class ArSettings(PairSettings):
    pass


F1_PRESET = {"min_confidence": 0.25}


def mine(sessions: Sessions, settings: ArSettings, map_shards: MapShards) -> Catalog:
    return mine_pairs(sessions, settings, map_shards, SHARE)


def restrict(catalog: Catalog, sessions: Sessions, settings: ArSettings) -> Catalog:
    """An antecedent's scores rise with confidence, so a higher threshold lets no other rule into its best `k`."""
    return catalog.confident(settings.min_confidence)
