"""Association rules with a minimum support for each item (Mobasher et al.)."""

from pydantic import Field

from miners.settings import ItemsetSettings, MinSupport


class MobSettings(ItemsetSettings):
    min_support: MinSupport = 2
    beta: float = Field(
        0.1, ge=0, le=1, description="The share of its rarest item's sessions in which an itemset must occur."
    )


F1_PRESET = {"min_confidence": 0.25, "min_support": 5}
