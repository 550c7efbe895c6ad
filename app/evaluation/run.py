"""A finished run, as it is stored, served and written to a manifest. It holds no user or session id.

Format 2 only adds fields and protocols to format 1.
"""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

ProtocolName = Literal["paper", "time", "next-order", "next-item", "ratings"]


class RunRecord(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Source(RunRecord):
    """The data as it was read, before any filter."""

    kind: Literal["file", "dataset"]
    name: str = Field(description="The dataset's name, or the file's name without its folder.")
    digest: str = Field(description="SHA-256 of the rows.")
    interactions: int
    sessions: int
    users: int
    items: int
    order: Literal["time", "file", "none"]
    categories_digest: str | None = Field(None, description="SHA-256 of the items' categories, if there are any.")
    details_digest: str | None = Field(None, description="SHA-256 of their titles, categories and attributes.")
    file_options: dict[str, Any] = Field({}, description="The file options that were given.")


class SplitSummary(RunRecord):
    """The data after the filters, and its parts. Counts of parts are summed over folds."""

    digest: str = Field(description="Runs with the same digest were scored on the same hidden items.")
    interactions: int
    users: int
    items: int
    folds: int
    training_interactions: int
    test_users: int
    hidden_items: int
    unseen_share: float = Field(description="The share of hidden items that training never saw.")
    repeat_share: float | None = Field(None, description="The share that the history held, where that can be.")
    cuts: list[datetime] = []


class Raters(RunRecord):
    """What a group of users rated."""

    users: int
    items: int
    ratings_per_user: float
    average_popularity: float
    long_tail_share: float
    diversity: float | None


class FilterEffect(RunRecord):
    """The users that the fuzzy filter considered, and those that it kept."""

    low: float = Field(description="F: the degree up to which High is 0.")
    high: float = Field(description="G: the degree from which High is 1.")
    before: Raters
    after: Raters


class PairedTest(RunRecord):
    """This run's figure minus that of another run on the same split."""

    metric: str
    against: str = Field(description="The other run's method.")
    difference: float
    interval: tuple[float, float]
    p_value: float

    def __str__(self) -> str:
        low, high = self.interval
        chance = "p < 0.0001" if self.p_value < 0.0001 else f"p = {self.p_value:.2g}"
        return f"{self.difference:+.4f} ({low:+.4f} to {high:+.4f}), paired {chance}"


class Flow(RunRecord):
    """One link of the Sankey diagram."""

    source: str
    target: str
    count: int


class CurvePoint(RunRecord):
    min_confidence: float
    precision: float
    list_precision: float | None
    recall: float
    user_coverage: float
    rules: float


class Trial(RunRecord):
    """One point of a grid, scored on the validation split."""

    settings: dict[str, Any]
    metrics: dict[str, float | None] = {}
    refused: str | None = None


class Tuning(RunRecord):
    metric: str
    best: dict[str, Any]
    trials: list[Trial]


class Run(RunRecord):
    format: Literal[1, 2] = 2
    id: str
    created_at: datetime
    method: str
    protocol: ProtocolName
    protocol_reason: str | None = Field(None, description="Why the protocol was chosen, if it was not named.")
    settings: dict[str, Any] = Field(description="Every setting of the protocol, the filter and the method, as used.")
    asked_settings: dict[str, Any] = Field({}, description="The first values of settings that training adjusted.")
    lists_digest: str | None = Field(None, description="SHA-256 of the lists, if they came from the user's file.")
    data: Source
    split: SplitSummary
    filter: FilterEffect | None = None
    metrics: dict[str, float | None] = Field(description="Null where a figure is undefined.")
    intervals: dict[str, tuple[float, float]] = Field(description="95% intervals of the means over users.")
    paired_tests: list[PairedTest] = []
    flows: list[Flow] = []
    curve: list[CurvePoint] = Field([], description="On the validation split if the run was tuned.")
    tuning: Tuning | None = None
    seconds: dict[str, float] = Field(description="Wall time of `train` and `recommend`, summed over folds.")
    versions: dict[str, str]
    explanations: list[str] = Field([], description="The account: sentences that begin with their number.")


class Refusal(RunRecord):
    method: str
    reason: str


class Conclusion(RunRecord):
    """Which of several runs is best, and whether its lead over the second is real."""

    metric: str
    best: str
    second: str
    use: str | None = Field(description="The best of the methods that can be served, if there is one.")
    lead: PairedTest | None = Field(description="The best minus the second. A manifest's runs have no test.")
    is_real: bool | None = Field(description="Whether the lead's 95% interval leaves out 0.")
    text: str


class Evaluation(RunRecord):
    """Several methods on one split."""

    conclusion: Conclusion | None = Field(None, description="A single run has none.")
    runs: list[Run]
    refused: list[Refusal] = []


class Manifest(RunRecord):
    """With the data, all that is needed to repeat these runs."""

    format: Literal[1, 2] = 2
    runs: list[Run] = Field(min_length=1, max_length=100)
