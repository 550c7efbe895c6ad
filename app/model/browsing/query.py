"""Which rules to show, and in what order. The API's parameters and the command's options derive from this."""

from typing import Literal

from pydantic import Field

from whyrec.miners.settings import MAX_COUNT, Settings

Side = Literal["either", "antecedent", "consequent"]
Conditions = Literal["any", "none", "some", "one", "several"]
Kind = Literal["any", "with", "again", "attribute", "popular"]
Measure = Literal["score", "support", "confidence", "lift"]


class RuleFilter(Settings):
    item: str | None = Field(None, description="Only the rules that hold the item with this id.")
    search: str = Field(
        "", max_length=200, description="Only the rules that hold an item with all these words in its title or id."
    )
    side: Side = Field("either", description="The side of the rule on which the item, and the search, must match.")
    kind: Kind = Field("any", description="Only the rules of this kind.")
    event: str | None = Field(None, description="Only the rules whose condition asks for this event type.")
    conditions: Conditions = Field("any", description="How many items the antecedent has. Default rules have none.")
    min_support: int = Field(0, ge=0, le=MAX_COUNT, description="The lowest support, a count of sessions.")
    min_confidence: float = Field(0.0, ge=0, le=1, description="The lowest confidence.")
    min_lift: float = Field(0.0, ge=0, description="The lowest lift.")


class RuleQuery(RuleFilter):
    sort: Measure = Field("support", description="What a page is sorted by. Ties are in the catalog's order.")
    ascending: bool = Field(False, description="Put the lowest values first.")
