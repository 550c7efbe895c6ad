"""What a model answers."""

from operator import not_
from typing import Literal

from pydantic import BaseModel, Field

from whyrec.items import Attribute

Source = Literal["rule", "popular", "trending", "pinned"]
Kind = Literal["with", "again", "attribute", "popular", "live", "boost"]
Status = Literal["recommended", "outranked", "seen", "no_rule", "unknown_item", "filtered"]
Filter = Literal[
    "available",
    "exclude",
    "only",
    "bought",
    "holdout",
    "categories",
    "where",
    "blocked",
    "min_support",
    "min_score",
    "max_per",
    "pins",
    "anchor",
]
Ignored = Literal["weaker", "outside_window", "blocked", "min_support", "seen", "filtered", "placed"]

_REASONS_IN_REPR = 10


class Reason(BaseModel):
    rule: str = Field(description="The rule's id, the same in every version.", examples=["9f2c41d07a6b"])
    kind: Kind = Field(
        description="A rule `with` a condition, the same item `again`, an `attribute`, its `popular`ity, "
        "its `live` count, or a `boost`."
    )
    name: str | None = Field(None, exclude_if=lambda name: name is None, description="Only a boost has one.")
    event: str | None = Field(None, exclude_if=not_, description="The event type that the condition asks for.")
    earlier: bool = Field(
        False, exclude_if=not_, description="The condition lies in an earlier session, and the counts are of people."
    )
    attribute: str | None = Field(None, exclude_if=not_, description="An attribute rule's, or `title` for a word.")
    value: str | None = Field(None, exclude_if=not_, description="That attribute's value, band or word.")
    side: Literal["both", "antecedent", "consequent"] | None = Field(
        None, exclude_if=not_, description="Which has the value: the history's item, the listed item, or both."
    )
    seconds: int | None = Field(
        None, exclude_if=not_, description="For `live`: the counts are of people, in this last stretch of events."
    )
    antecedent: list[str] = Field(
        description="The rule's condition, or the latest item that meets it.", examples=[["cups", "saucers"]]
    )
    support: int = Field(description="Sessions with the antecedent and the item.", examples=[31])
    confidence: float = Field(description="Their share of the sessions with the antecedent.", examples=[0.62])
    contribution: float = Field(description="What the rule adds to the score.", examples=[0.62])


class Recommendation(BaseModel):
    item: str = Field(examples=["teapot"])
    title: str | None = Field(examples=["Teapot"])
    score: float = Field(examples=[0.62])
    source: Source = Field(description="`rule` only when rules with a condition carry the score.")
    reason: str = Field(description="A sentence for a shopper.", examples=["People who chose Cups also chose Teapot."])
    because: list[Reason] = Field(description="The three largest contributions of rules, and those of boosts.")
    attributes: dict[str, Attribute | None] | None = Field(None, description="Those that `fields` asks for.")


class Origin(BaseModel):
    model: str = Field(examples=["default"])
    version: int = Field(examples=[3])
    partial_history: bool = Field(False, description="The database was away, so the user's live events are missing.")
    arm: str | None = Field(None, exclude_if=not_, description="The placement's arm, while an experiment runs.")
    as_of: str | None = Field(
        None, exclude_if=not_, description="Send it back within ten minutes, for the same version and live counts."
    )


class Answer(Origin):
    id: str | None = Field(None, description="The receipt, where one was asked for.")
    unknown_items: list[str] = Field(description="Those of `items` that the version does not know.", examples=[[]])
    recommendations: list[Recommendation]

    def __repr__(self) -> str:
        width = max((len(one.item) for one in self.recommendations), default=0)
        lines = [
            f"{place:>3}  {one.item:<{width}}  {one.score:<8.4g}  {one.reason}"
            for place, one in enumerate(self.recommendations, 1)
        ]
        unknown = [f"Unknown items: {', '.join(self.unknown_items)}"] if self.unknown_items else []
        return "\n".join([*(lines or ["No recommendations."]), *unknown])

    __str__ = __repr__


class BatchAnswer(BaseModel):
    results: list[Answer] = Field(description="In the order of the requests.")


class BlockNote(BaseModel):
    id: str
    note: str


class FullReason(Reason):
    antecedent_support: int = Field(description="Sessions with the antecedent.", examples=[50])
    lift: float = Field(description="Confidence over the item's share of all sessions.", examples=[12.4])
    age: int | None = Field(description="How many items ago the antecedent's oldest item came.", examples=[1])
    times: int | None = Field(None, exclude_if=not_, description="For `again`: how often the history had the item.")
    days: float | None = Field(
        None, exclude_if=lambda days: days is None, description="For `again`: the days since it last did."
    )
    text: str = Field(examples=["Of 50 baskets with Cups and Saucers, 31 also had Teapot."])
    ignored: Ignored | None = Field(None, description="Why a rule that matched did not count.")
    block: BlockNote | None = Field(None, description="The block that stopped the rule.")


class Verdict(Origin):
    """Why an item is in a list, or why it is not."""

    item: str = Field(examples=["teapot"])
    title: str | None = Field(examples=["Teapot"])
    status: Status
    rank: int | None = Field(None, description="From 1, counting the places that `offset` skips.", examples=[1])
    score: float | None = Field(None, examples=[0.62])
    source: Source | None = None
    filter: Filter | None = Field(None, description="What left the item out, when the status is `filtered`.")
    text: str = Field(examples=["Of 50 baskets with Cups and Saucers, 31 also had Teapot."])
    because: list[FullReason] = Field([], description="Every rule that counted. They add up to the score.")
    other_rules: list[FullReason] = Field([], description="The best of the rules that matched but did not count.")

    @property
    def heading(self) -> str:
        place = f", rank {self.rank:,}, score {self.score:.4g}" if self.rank else ""
        return f"{self.item}: {self.status}{place}"

    def __repr__(self) -> str:
        lines = [f"{reason.contribution:+10.4g}  {reason.text}" for reason in self.because[:_REASONS_IN_REPR]]
        more = [f"{'':12}and {len(self.because) - len(lines):,} more"] if len(self.because) > len(lines) else []
        return "\n".join([self.heading, self.text, *lines, *more])

    __str__ = __repr__
