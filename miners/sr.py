"""Sequential rules (Kamehkhosh, Jannach and Ludewig)."""

from pydantic import Field

from miners.settings import MAX_COUNT, MiningSettings, RulesPerItem


class SrSettings(MiningSettings):
    min_confidence: float = Field(0.0, ge=0, le=1, description="The lowest score that a rule may have.")
    k: RulesPerItem = 20
    max_gap: int | None = Field(
        None, ge=1, le=MAX_COUNT, description="The furthest that a consequent may follow; neighbours have a gap of 1."
    )


F1_PRESET = {"min_confidence": 0.25}
