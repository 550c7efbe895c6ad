"""The settings of `blend`. None needs tuning."""

from pydantic import Field

from whyrec.miners.settings import MAX_COUNT, History, PairSettings, RulesPerItem


class BlendSettings(PairSettings):
    k: RulesPerItem = 200
    history: History = 50
    goal: str | None = Field(
        None,
        description="The event type to foresee, such as purchase. The other types are then conditions only. "
        "By default, every sign of interest is a goal.",
    )
    attribute_rules: bool = Field(
        True, description="Where items have details, learn rules about their categories, attributes and title words."
    )
    exclude_attributes: tuple[str, ...] = Field(
        (), max_length=1_000, description="Attributes that no rule may use or show. `title` and `categories` are two."
    )
    fade: bool = Field(True, description="Where the data has times, learn how fast old counts and popularity fade.")
    fit_steps: int = Field(
        300, ge=0, le=100_000, description="The most steps of learning. A small log takes fewer, and 0 learns nothing."
    )
    fit_seed: int = Field(0, ge=0, le=MAX_COUNT, description="The seed of the histories that strengths are learned on.")
