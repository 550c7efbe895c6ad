"""Settings that all miners share."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

MAX_COUNT = 2**31 - 1


def _count_of_sessions(value: Any) -> Any:
    """Other miners take a support as a share of the sessions, so users bring values such as 0.01."""
    number = float(value) if isinstance(value, str) else value
    if isinstance(number, int | float) and not (number >= 1 and number % 1 == 0):
        raise ValueError("a support is a count of sessions, a whole number from 1 up, and not a share")
    return value


Support = Annotated[int, Field(ge=1, le=MAX_COUNT), BeforeValidator(_count_of_sessions)]
MinConfidence = Annotated[float, Field(ge=0, le=1, description="The lowest confidence that a rule may have.")]
MinSupport = Annotated[Support, Field(description="The fewest sessions that must hold all of a rule's items.")]
RulesPerItem = Annotated[int, Field(ge=1, le=100_000, description="The most rules kept for each antecedent.")]
History = Annotated[
    Literal["all", "rule"] | Annotated[int, Field(ge=1, le=100_000)],
    Field(
        description="How many of a history's latest items rules may match: a number, `all`, "
        "or `rule` for as many as the longest antecedent may have."
    ),
]


class Settings(BaseModel):
    """The base of every settings class. Help, forms, docs and a run's account are derived from its fields."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class MiningSettings(Settings):
    min_confidence: MinConfidence = 0.0
    min_antecedent_support: Support = Field(
        2,
        description="The fewest people who must have had a rule's antecedent. At 1, a rule can expose one person.",
    )
    max_rules: int = Field(20_000_000, ge=1, le=MAX_COUNT, description="The most rules that a catalog may hold.")


class PairSettings(MiningSettings):
    """For miners whose rules have one condition."""

    k: RulesPerItem = 20


class HigherOrderSettings(MiningSettings):
    """For miners whose rules may have several conditions."""

    min_confidence: MinConfidence = 0.001
    max_size: int = Field(3, ge=2, le=5, description="The most items in a rule, its consequent included.")


class ItemsetSettings(HigherOrderSettings):
    """For miners that make rules of all frequent itemsets."""

    min_support: MinSupport
    raise_min_support: bool = Field(
        True, description="Raise min_support until the rules fit max_rules. When off, such a run is refused."
    )
