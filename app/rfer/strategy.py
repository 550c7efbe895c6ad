"""How matching rules become a list."""

from typing import Annotated, Literal

from pydantic import Field

from miners.settings import Settings


class Strategy(Settings):
    history: Literal["all", "rule"] | Annotated[int, Field(ge=1, le=100_000)] = Field(
        "all",
        description="How many of a history's latest items rules may match: a number, `all`, "
        "or `rule` for as many as the longest antecedent may have.",
    )
    ranking: Literal["best", "longest", "sum"] = Field(
        "best",
        description="What ranks an item: its `best` rule, the best of its `longest` rules, or the `sum` of them all.",
    )
    default_rules: Literal["off", "complete", "add"] = Field(
        "off",
        description="What rules with an empty antecedent do: nothing (`off`), `complete` a short list, "
        "or `add` to every score.",
    )
