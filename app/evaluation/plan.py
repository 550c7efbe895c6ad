"""What a user asks to have evaluated, and what that comes to once every name and setting is checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Annotated, Any

from pydantic import Field, field_validator

from whyrec.errors import InputError, TooLarge
from whyrec.evaluation.choice import choose_protocol
from whyrec.evaluation.contenders import CONTENDERS, OWN, Contender, contender
from whyrec.evaluation.ratings.predictors import PREDICTORS
from whyrec.evaluation.run import ProtocolName, Refusal
from whyrec.evaluation.settings import PROTOCOLS, ProtocolSettings, RatingsSettings, RepeatSettings, TimeSettings
from whyrec.interactions import Interactions
from whyrec.methods.registry import DEFAULT_METHOD, METHODS, Preset
from whyrec.metrics.definitions import DEFINITIONS
from whyrec.miners.settings import Settings
from whyrec.validation import unknown, validated

MAX_TRIALS = 1_000


@dataclass(frozen=True)
class Entry:
    """One method. With a grid, `trials` pairs each point with the method at that point."""

    contender: Contender
    trials: list[tuple[dict[str, Any], Contender]]


@dataclass(frozen=True)
class Plan:
    protocol: ProtocolName
    settings: ProtocolSettings
    entries: list[Entry]
    refused: list[Refusal]
    metric: str | None
    curve: bool
    reason: str | None  # why the protocol was chosen, if it was not named


class Study(Settings):
    method: list[str] = Field(
        [], max_length=20, description=f"Any of {', '.join(CONTENDERS)}. By default, {DEFAULT_METHOD} and baselines."
    )
    preset: Preset = Field("recall", description="The preset of the rule methods.")
    protocol: ProtocolName | None = Field(None, description="By default, the one that fits the data.")
    n: int | None = Field(None, description="The length of the lists. By default 20, or 10 for ratings.")
    seed: int | None = Field(None, description="The seed of the split. By default 0.")
    settings: dict[str, Any] = Field(
        {}, description="Settings of the protocol and the methods. METHOD.KEY is for one method alone."
    )
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(
        {}, description="Values of the methods' settings to choose from, on a validation split."
    )
    metric: str | None = Field(None, description="What the grid is judged by. By default ndcg, or mae for predictors.")
    curve: bool = Field(False, description="Also trace precision and recall over min_confidence.")

    @field_validator("method", mode="before")
    @classmethod
    def _one_name_is_a_list(cls, method: Any) -> Any:
        return [method] if isinstance(method, str) else [] if method is None else method

    def plan(self, log: Interactions | None = None, subject: str | None = None, with_defaults: bool = True) -> Plan:
        """Refuses unknown names and bad settings. That needs no `log`, but choosing the protocol does.

        With no method named, `subject` or else the default method is set beside the protocol's baselines.
        """
        protocol, reason = self._protocol(log)
        names = list(dict.fromkeys(self.method or (_default_methods(protocol, subject) if with_defaults else [])))
        for name in names:
            if name not in CONTENDERS:
                raise unknown("method", name, CONTENDERS)
        if self.metric is not None and self.metric not in DEFINITIONS:
            raise unknown("metric", self.metric, DEFINITIONS)
        own = PROTOCOLS[protocol].model_fields
        if fixed := [key for key in self.grid if key in own]:
            raise InputError(f"{fixed[0]} changes the test, so its values cannot be compared on one validation split.")
        settings = self._protocol_settings(protocol)
        chosen = _by_method({key: value for key, value in self.settings.items() if key not in own}, names, protocol)
        grids = _by_method(self.grid, names, protocol)
        entries, refused = [], []
        for name in names:
            if name in METHODS and self.preset not in METHODS[name].presets:
                refused.append(Refusal(method=name, reason=f"{name} has no preset {self.preset}."))
            else:
                entries.append(
                    self._entry(name, _protocol_defaults(name, settings, protocol) | chosen[name], grids[name])
                )
        return Plan(protocol, settings, entries, refused, self.metric, self.curve, reason)

    def _protocol(self, log: Interactions | None) -> tuple[ProtocolName, str | None]:
        if self.protocol:
            return self.protocol, None
        if self.method and set(self.method) <= set(PREDICTORS):
            return "ratings", "the methods predict ratings"
        fields = {name: set(settings.model_fields) for name, settings in PROTOCOLS.items() if name != "ratings"}
        given = self.settings.keys() & set().union(*fields.values())
        among = [name for name, own in fields.items() if given <= own] or list(fields)
        return (among[0], None) if log is None else choose_protocol(log, among)

    def _protocol_settings(self, protocol: ProtocolName) -> ProtocolSettings:
        values = {key: value for key, value in self.settings.items() if key in PROTOCOLS[protocol].model_fields}
        values |= self.model_dump(include={"n", "seed"}, exclude_none=True)
        if not (self.grid and protocol == "ratings"):
            return validated(PROTOCOLS[protocol], values)
        settings = validated(RatingsSettings, {"folds": 1} | values)
        if settings.folds > 1:
            raise InputError("Tuning needs folds = 1: with more, every rating is a test rating, and none may choose.")
        return settings

    def _entry(self, name: str, values: dict[str, Any], grid: dict[str, list[Any]]) -> Entry:
        if (count := prod(map(len, grid.values()))) > MAX_TRIALS:
            raise TooLarge(f"The grid of {name} has {count:,} points, and the limit is {MAX_TRIALS:,}.")
        points = [dict(zip(grid, point, strict=True)) for point in product(*grid.values())]
        try:
            found = [contender(name, self.preset, values | point) for point in points]
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        trials = [(each.settings.model_dump(mode="json", include=set(grid)), each) for each in found]
        return Entry(found[0], trials if grid else [])


def _default_methods(protocol: ProtocolName, subject: str | None) -> list[str]:
    if protocol == "ratings" and not subject:
        return list(PREDICTORS)
    baselines = ["popular", OWN] if issubclass(PROTOCOLS[protocol], RepeatSettings) else ["popular"]
    return [subject or DEFAULT_METHOD, *baselines]


def _protocol_defaults(name: str, settings: ProtocolSettings, protocol: ProtocolName) -> dict[str, Any]:
    """Where a protocol departs from a method's defaults. The user's settings win over these."""
    if isinstance(settings, TimeSettings):
        return {"window": settings.horizon} if name == "trending" else {}
    if isinstance(settings, RepeatSettings):
        return {}
    # Tests come from the whole period of the log, so its last stretch deserves no favour.
    values = {"fade": False} | ({"min_antecedent_support": 1} if protocol == "paper" else {})
    return {key: value for key, value in values.items() if key in CONTENDERS[name].model_fields}


def _by_method(values: Mapping[str, Any], names: list[str], protocol: ProtocolName) -> dict[str, dict[str, Any]]:
    """A bare key goes to each method that has it, and METHOD.KEY overrides that."""
    shared: dict[str, dict[str, Any]] = {name: {} for name in names}
    for word in sorted(values, key=lambda word: "." in word):
        method, dot, key = word.rpartition(".")
        if dot and method not in names:
            raise InputError(f"The setting {word} is for {method!r}, which is not among the methods to evaluate.")
        asked = [method] if dot else names
        takers = [name for name in asked if key in CONTENDERS[name].model_fields]
        if not takers:
            classes = [CONTENDERS[name] for name in asked] + ([] if dot else [PROTOCOLS[protocol]])
            kind = f"{method} setting" if dot else f"setting of the protocol {protocol} or of these methods named"
            raise unknown(kind, key, {known for settings in classes for known in settings.model_fields})
        for name in takers:
            shared[name][key] = values[word]
    return shared
