"""Settings that all miners share."""

from pydantic import BaseModel, ConfigDict, Field


class Settings(BaseModel):
    """The base of every settings class. Help, forms, docs and a run's account are derived from its fields."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class MiningSettings(Settings):
    min_confidence: float = Field(0.0, ge=0, le=1, description="The lowest confidence that a rule may have.")
    min_antecedent_support: int = Field(
        2,
        ge=1,
        le=2**31 - 1,
        description="The fewest sessions that must hold a rule's antecedent. At 1, a rule can expose one basket.",
    )
    max_rules: int = Field(20_000_000, ge=1, le=2**31 - 1, description="The most rules that a catalog may hold.")
