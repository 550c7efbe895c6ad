"""Association rules ranked by adjusted confidence, with default rules (Rudin et al.)."""

from pydantic import Field

from miners.settings import ItemsetSettings, MinSupport


class RudinSettings(ItemsetSettings):
    min_support: MinSupport = 10
    damping: float = Field(
        0.001, ge=0, le=1e9, description="Added to the antecedent's support, so that rare antecedents score lower."
    )


F1_PRESET = {"min_confidence": 0.25}
