"""The settings of the protocols."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from whyrec.durations import Duration
from whyrec.evaluation.ratings.fuzzy import FilterSettings
from whyrec.evaluation.run import ProtocolName
from whyrec.miners.settings import MAX_COUNT

MAX_N = 1_000
# The values of min_confidence on a precision-recall curve.
THRESHOLDS = (0.001, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.7, 0.9)

ListLength = Annotated[int, Field(ge=1, le=MAX_N, description="The length of the lists that are scored.")]
Minimum = Annotated[int, Field(ge=1, le=MAX_COUNT)]
Share = Annotated[float, Field(gt=0, lt=1)]
AllowSeen = Annotated[
    bool | None, Field(description="The request option: whether a list may hold the history's items.")
]


class ProtocolSettings(FilterSettings):
    n: ListLength = 20
    seed: int = Field(0, ge=0, le=2**32 - 1, description="The seed of the split, and of funksvd's starting values.")


class PaperSettings(ProtocolSettings):
    """Feremans and Goethals: unseen users, whose last items are hidden."""

    min_user_interactions: int = Field(5, ge=2, le=MAX_COUNT, description="The fewest items that a user must have.")
    min_item_interactions: Minimum = Field(5, description="The fewest users that an item must have.")
    repeat_minimums: bool = Field(False, description="Apply both minimums until nothing more drops, instead of once.")
    test_share: Share = Field(0.2, description="The share of the users who are tested.")
    hidden_share: Share = Field(0.2, description="The share of a test user's items that is hidden, rounded down.")


class TimeSettings(ProtocolSettings):
    """As in service: trained on the past, and tested on what came next."""

    cuts: int = Field(5, ge=1, le=100, description="The number of cut-offs, spread over the last fifth of the log.")
    horizon: Duration = Field("1d", description="How long after a cut-off the test lasts.")
    steps: int = Field(
        12, ge=1, le=1_000, description="The steps in which a horizon's events reach the live counts. With 1, none do."
    )


class RepeatSettings(ProtocolSettings):
    """For protocols under which a hidden item may be one that the history holds."""

    test_share: Share = Field(0.1, description="The share of the log that is tested: its end, if it has times.")
    allow_seen: AllowSeen = None


class NextOrderSettings(RepeatSettings):
    """Returning customers, whose first order after a cut-off is hidden."""


class NextItemSettings(RepeatSettings):
    """Unseen sessions, whose last event is hidden."""

    allow_seen: AllowSeen = True


class RatingsSettings(ProtocolSettings):
    """Polatidis et al.: some of each user's ratings are hidden and predicted."""

    n: ListLength = 10
    min_user_ratings: int = Field(5, ge=2, le=MAX_COUNT, description="The fewest ratings that a user must have.")
    min_item_ratings: Minimum = Field(1, description="The fewest ratings that an item must have.")
    sample_users: Minimum | None = Field(None, description="Use this many users, drawn by the seed. By default, all.")
    lowest_rating: float | None = Field(None, description="The bottom of the scale. By default, the data's.")
    highest_rating: float | None = Field(None, description="The top of the scale. By default, the data's.")
    folds: int = Field(5, ge=1, le=20, description="The folds of each user's ratings. With 1, test_share is hidden.")
    test_share: Share = Field(0.2, description="The share of each user's ratings that is hidden when folds is 1.")
    relevant_rating: float | None = Field(
        None, description="The lowest rating of a relevant item. By default, the mean of the user's test ratings."
    )
    candidates: Literal["test", "all"] = Field(
        "test", description="What a list is chosen from: the user's `test` items, or `all` outside their history."
    )

    @model_validator(mode="after")
    def _scale_is_not_empty(self) -> Self:
        if None not in (scale := (self.lowest_rating, self.highest_rating)) and scale[0] >= scale[1]:  # type: ignore[operator]
            raise ValueError("lowest_rating must be below highest_rating")
        return self


PROTOCOLS: dict[ProtocolName, type[ProtocolSettings]] = {
    "paper": PaperSettings,
    "time": TimeSettings,
    "next-order": NextOrderSettings,
    "next-item": NextItemSettings,
    "ratings": RatingsSettings,
}
