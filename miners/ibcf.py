"""Item-based collaborative filtering (Deshpande and Karypis)."""

from pydantic import Field

from miners.settings import MiningSettings, RulesPerItem


class IbcfSettings(MiningSettings):
    min_confidence: float = Field(0.0, ge=0, le=1, description="The lowest cosine that a rule may have.")
    k: RulesPerItem = 200
    normalize: bool = Field(True, description="Scale each antecedent's scores so that they sum to 1.")


F1_PRESET = {"min_confidence": 0.25, "k": 50}
