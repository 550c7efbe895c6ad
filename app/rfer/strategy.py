"""How matching rules become a list."""

from typing import Annotated, Literal

from pydantic import Field

from whyrec.miners.settings import History, Settings

Ranking = Annotated[
    Literal["best", "longest", "sum"],
    Field(description="What ranks an item: its `best` rule, the best of its `longest` rules, or the `sum` of all."),
]
DefaultRules = Annotated[
    Literal["off", "complete", "add"],
    Field(
        description="What rules with an empty antecedent do: nothing (`off`), `complete` a short list, "
        "or `add` to every score."
    ),
]


class Strategy(Settings):
    history: History = "all"
    ranking: Ranking = "best"
    default_rules: DefaultRules = "off"
