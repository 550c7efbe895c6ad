"""Association rules with an adaptive support for each consequent (Lin, Alvarez and Ruiz)."""

from typing import Self

from pydantic import Field, model_validator

from miners.settings import HigherOrderSettings


class LinSettings(HigherOrderSettings):
    k_min: int = Field(20, ge=1, le=100_000, description="The number of rules sought for each consequent.")
    k_max: int = Field(200, ge=1, le=100_000, description="The most rules kept for a consequent, ties included.")

    @model_validator(mode="after")
    def _range_is_not_empty(self) -> Self:
        if self.k_min > self.k_max:
            raise ValueError(f"k_min ({self.k_min}) must not exceed k_max ({self.k_max})")
        return self


F1_PRESET = {"min_confidence": 0.25, "k_min": 5, "k_max": 50}
