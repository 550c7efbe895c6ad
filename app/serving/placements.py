"""What a placement may hold, and how its options come to lie under a request's own."""

from collections.abc import Mapping
from math import isclose
from typing import Annotated, Any, NamedTuple, Self, TypeVar

from pydantic import ConfigDict, Field, model_validator

from whyrec.errors import InputError, NotFound
from whyrec.model.inventory import Stock
from whyrec.model.requests import MAX_HISTORY, Id, Ids, ListOptions
from whyrec.serving.arms import Roster
from whyrec.serving.requests import RecommendRequest, VersionNumber
from whyrec.serving.templates import TEMPLATES, TemplateName
from whyrec.store import items, models, placements
from whyrec.store.database import Store
from whyrec.store.grants import Grant
from whyrec.store.names import DEFAULT, Name
from whyrec.store.placements import Goal, Options, Placement, arm_options, on_top
from whyrec.store.snapshots import Snapshot

MAX_ARMS = 10
_SMALLEST_SHARE = 0.001
_READ_ONLY = frozenset({"name", "experiment", "updated_at"})

AnyRequest = TypeVar("AnyRequest", bound=RecommendRequest)


class PlacementOptions(ListOptions):
    """Any field of a request that does not tell who asks."""

    items: Ids = Field((), max_length=MAX_HISTORY, description="The history, for requests that give none.")
    anchor: Id | None = Field(None, description="The anchor, for requests that give none.")
    model: Name = DEFAULT
    version: VersionNumber | None = Field(None, description="By default, the active version. It is never pruned.")
    receipt: bool = Field(False, description="Give each answer an `id`, by which its clicks are counted.")


class Arm(PlacementOptions):
    """Its options go on top of the placement's."""

    name: Name
    share: float | None = Field(
        None, ge=_SMALLEST_SHARE, lt=1, description="Its share of people. Arms without one split the rest."
    )
    holdout: bool = Field(False, description="Show nothing.")


class PlacementBody(PlacementOptions):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"n": 4, "arms": [{"name": "a"}, {"name": "b", "max_per": {"brand": 1}}]}]}
    )

    template: TemplateName | None = Field(None, description="A ready placement, under the other fields.")
    arms: Annotated[tuple[Arm, ...], Field(max_length=MAX_ARMS, fail_fast=True)] | None = Field(
        None, description="Run an experiment. Other arms than before begin a new one, and none end it."
    )
    goal: Goal | None = Field(None, description="What arms are compared by. By default, the first that is reported.")

    @model_validator(mode="before")
    @classmethod
    def _takes_its_own_answer(cls, body: Any) -> Any:
        return {name: body[name] for name in body if name not in _READ_ONLY} if isinstance(body, dict) else body

    @model_validator(mode="after")
    def _arms_fit(self) -> Self:
        if not self.arms:
            return self
        if len({arm.name for arm in self.arms}) < max(len(self.arms), 2):
            raise ValueError("An experiment needs two arms or more, with different names")
        if self.goal == "clicks" and any(arm.holdout for arm in self.arms):
            raise ValueError("Nobody can click in a holdout, so the goal must be orders or revenue")
        unshared = [arm for arm in self.arms if arm.share is None]
        rest = 1 - sum(arm.share or 0 for arm in self.arms)
        if rest < _SMALLEST_SHARE * len(unshared) if unshared else not isclose(rest, 0, abs_tol=0.0101):
            raise ValueError("The shares of the arms must add up to 1")
        for arm in unshared:
            arm.share = rest / len(unshared)
        return self


def save(store: Store, name: str, body: PlacementBody, grant: Grant | None = None) -> Placement:
    """A bound key's placement gets that key's default model, and may name none that the key does not reach."""
    if grant and grant.is_bound:
        model = grant.model(body.model if "model" in body.model_fields_set else None, body.version)
        body = body.model_copy(update={"model": model})
        for arm in body.arms or ():
            grant.model(arm.model if "model" in arm.model_fields_set else model, arm.version)
    options = body.model_dump(mode="json", exclude_unset=True, exclude={"template", "arms", "goal"})
    if body.template:
        stock = Stock(items.changed(store, models.dataset_of(store, body.model)))
        options = TEMPLATES[body.template](stock) | options
    arms = [{"name": arm.name} | arm.model_dump(mode="json", exclude_unset=True) for arm in body.arms or ()]
    return placements.put(store, name, options, arms, body.goal)


def document(placement: Placement) -> Options:
    """A placement as it is shown. It can be sent back as a `PlacementBody`."""
    shown = {"name": placement.name, **placement.options}
    if placement.experiment:
        shown |= {"arms": placement.arms, "goal": placement.goal, "experiment": placement.experiment.number}
    return shown | {"updated_at": placement.updated_at}


def options_of(options: Options, arm: Options) -> Options:
    """A placement's options, with those of one of its arms on top."""
    return on_top(options, arm_options(arm))


class _Variant(NamedTuple):
    """A placement's options with those of one arm, ready to be copied into requests."""

    fields: dict[str, Any]
    holdout: bool

    @classmethod
    def of(cls, options: Options, arm: Options) -> "_Variant":
        parsed = PlacementOptions.model_validate(options_of(options, arm))
        return cls({name: getattr(parsed, name) for name in parsed.model_fields_set}, arm.get("holdout", False))


class Placements:
    """A replica's placements. It is safe to share between threads."""

    def __init__(self, store: Store) -> None:
        self.roster, self._embedded = Roster(store), store.embedded
        self._variants: dict[str, tuple[Placement, Mapping[str | None, _Variant]]] = {}

    def is_at_hand(self, snapshot: Snapshot, request: RecommendRequest) -> bool:
        """Whether `applied` needs no waiting."""
        placement = snapshot.placements.get(request.placement or "")
        if not (placement and placement.experiment and request.is_personal):
            return placement is not None
        return self._embedded or bool(self.roster.at_hand(placement.experiment, request.user, request.session))

    def applied(self, snapshot: Snapshot, request: AnyRequest, counted: bool = False) -> AnyRequest:
        """The request with its placement's options and its `arm`. A `counted` one makes its person a participant."""
        if (placement := snapshot.placements.get(request.placement or "")) is None:
            raise placements.missing(request.placement or "")
        variants, experiment, arm = self._variants_of(placement), placement.experiment, request.arm
        if arm is not None:
            if arm not in variants:
                raise NotFound(f"Placement {placement.name!r} has no arm {arm!r}.")
            return _with(request, variants[arm], arm)
        if experiment is None or not request.is_personal:
            # Without a person to keep it for, there is no drawing of an arm.
            arm = next((name for name, variant in variants.items() if not variant.holdout), next(iter(variants)))
            return _with(request, variants[arm], arm)
        model = snapshot.models.get(placement.options.get("model", DEFAULT)) or snapshot.models.get(
            next(iter(variants.values())).fields.get("model", DEFAULT)
        )
        person = model.dataset if model else DEFAULT, request.user, request.session
        arm = self.roster.arm(experiment, *person)
        placed = _with(request, variants[arm], arm)
        if counted:
            self.roster.count(experiment, *person, arm)
        return placed

    def is_holdout(self, snapshot: Snapshot, placed: RecommendRequest) -> bool:
        placement = snapshot.placements.get(placed.placement or "")
        return any(arm["name"] == placed.arm and arm.get("holdout") for arm in (placement.arms if placement else ()))

    def _variants_of(self, placement: Placement) -> Mapping[str | None, _Variant]:
        kept = self._variants.get(placement.name)
        if kept is None or kept[0] is not placement:
            variants = {arm.get("name"): _Variant.of(placement.options, arm) for arm in placement.arms or [{}]}
            kept = self._variants[placement.name] = placement, variants
        return kept[1]


def _with(request: AnyRequest, variant: _Variant, arm: str | None) -> AnyRequest:
    fields = on_top(variant.fields, {name: getattr(request, name) for name in request.model_fields_set})
    fields["arm"] = arm
    if variant.holdout:
        fields["only"] = ()
    placed = request.model_copy(update=fields)
    if placed.lacks_anchor_for():  # the attribute stays unnamed, as a storefront key may read this
        raise InputError(f"Placement {request.placement!r} needs an `anchor`, as a filter or a boost refers to it.")
    return placed
