"""What a method is made of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from pydantic import Field

from whyrec.durations import Duration
from whyrec.miners.catalog import Catalog
from whyrec.miners.sessions import Sessions
from whyrec.miners.settings import MAX_COUNT, MiningSettings, Settings
from whyrec.miners.shards import MapShards
from whyrec.rfer.strategy import Strategy


class DataSettings(Settings):
    window: Duration | None = Field(
        None, description="Train only on this last stretch of the log, such as 48h or 90d. By default, on all of it."
    )
    max_session_length: int | None = Field(
        None,
        ge=2,
        le=MAX_COUNT,
        description="Train only on this many of each session's last items. By default, on all.",
    )
    exclude_items: tuple[str, ...] = Field(
        (), max_length=10_000, description="Items left out of training, such as a postage line."
    )


class MethodSettings(DataSettings, Strategy, MiningSettings):
    """Every setting of one method, flat: its miner's, its strategy's, and those that choose the data."""


class Miner(Protocol):
    """A module. It may also have `F1_PRESET` and `restrict`, which Method describes."""

    def mine(self, sessions: Sessions, settings: Any, map_shards: MapShards, /) -> Catalog: ...


@dataclass(frozen=True)
class Method:
    name: str
    summary: str
    settings: type[MethodSettings]
    miner: Miner
    counts_later_items: bool = False  # a rule's support counts only consequents that follow the antecedent

    @property
    def presets(self) -> dict[str, Mapping[str, Any]]:
        """What each preset changes in the defaults."""
        return {"recall": {}} | ({"f1": self.miner.F1_PRESET} if hasattr(self.miner, "F1_PRESET") else {})

    @property
    def restrict(self) -> Callable[[Catalog, Sessions, Any], Catalog] | None:
        """Gives the catalog for a higher min_confidence without mining again."""
        return getattr(self.miner, "restrict", None)
