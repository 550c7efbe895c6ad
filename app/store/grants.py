"""What a key may do, and whose data it reaches. A replica holds these in memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from sqlalchemy import Connection, select

from whyrec.errors import Forbidden
from whyrec.store import keys, tables
from whyrec.store.database import Store
from whyrec.store.models import StoredModel
from whyrec.store.names import DEFAULT
from whyrec.store.placements import Placement


@dataclass(frozen=True)
class Storefront:
    """What only a storefront key has."""

    placements: frozenset[str] | None  # None for all that serve its datasets
    origins: frozenset[str]
    signing_secret: str = field(repr=False)


@dataclass(frozen=True)
class Grant:
    """A refusal reads the same whether or not the thing exists, so that it tells nothing about others' data."""

    scopes: frozenset[str] = frozenset()
    datasets: tuple[str, ...] | None = None  # None for all
    # A bound key's models, each with the versions that were mined from its datasets.
    models: Mapping[str, frozenset[int]] = field(default_factory=dict)
    default_model: str = DEFAULT
    default_dataset: str = DEFAULT
    storefront: Storefront | None = None
    digest: str = ""

    @property
    def is_bound(self) -> bool:
        return self.datasets is not None

    def reaches_dataset(self, name: str | None) -> bool:
        """None stands for data of no dataset, or of all."""
        return self.datasets is None or name in self.datasets

    def reaches_model(self, name: str, version: int | None = None) -> bool:
        return self.datasets is None or (name in self.models and (version is None or version in self.models[name]))

    def reaches_placement(self, placement: Placement) -> bool:
        """It must reach every model and version that the placement and its arms name."""
        listed = self.storefront and self.storefront.placements
        return (not listed or placement.name in listed) and all(self.reaches_model(*one) for one in placement.versions)

    def dataset(self, name: str | None = None) -> str:
        """This dataset, or else the key's default one, if the key reaches it."""
        name = name or self.default_dataset
        if not self.reaches_dataset(name):
            raise self.refusal(f"dataset {name!r}")
        return name

    def model(self, name: str | None = None, version: int | None = None) -> str:
        """This model, or else the key's default one, if the key reaches it and the version."""
        name = name or self.default_model
        if not self.reaches_model(name, version):
            raise self.refusal(f"version {version} of model {name!r}" if name in self.models else f"model {name!r}")
        return name

    def placement(self, name: str, found: Placement | None) -> Placement:
        if found is None or not self.reaches_placement(found):
            raise self.refusal(f"placement {name!r}")
        return found

    def refusal(self, thing: str) -> Forbidden:
        if self.storefront:
            return Forbidden(f"This storefront key reaches no {thing}.")
        bound = ", ".join(self.datasets or ()) or "datasets that have been deleted"
        return Forbidden(f"This key is bound to {bound}, and reaches no {thing}.")


def by_digest(store: Store, connection: Connection, models: Mapping[str, StoredModel]) -> dict[str, Grant]:
    """The scope `admin` holds all others."""
    dataset = models[DEFAULT].dataset if DEFAULT in models else DEFAULT
    everything, granted = Grant(frozenset(keys.SCOPES), default_dataset=dataset), {}
    bound: dict[tuple[str, ...], Grant] = {}
    for row in connection.execute(select(tables.keys).filter_by(revoked_at=None)).all():
        grant = everything
        if row.datasets is not None:
            datasets = tuple(row.datasets)
            grant = bound[datasets] = bound.get(datasets) or _bound_to(connection, datasets, models)
        if "admin" not in row.scopes:
            grant = replace(grant, scopes=frozenset(row.scopes))
        if keys.STOREFRONT in row.scopes:
            placements = None if row.placements is None else frozenset(row.placements)
            grant = replace(grant, storefront=Storefront(placements, frozenset(row.origins), row.signing_secret))
        granted[row.digest] = replace(grant, digest=row.digest)
    if store.config.admin_key:
        granted[keys.digest(store.config.admin_key.get_secret_value())] = everything
    return granted


def _bound_to(connection: Connection, datasets: tuple[str, ...], models: Mapping[str, StoredModel]) -> Grant:
    own = [model for model in models.values() if model.dataset in datasets]
    mined = connection.execute(
        select(*tables.versions.c["model", "number"]).where(tables.versions.c.dataset.in_(datasets))
    ).all()
    versions = {model.name: frozenset(number for name, number in mined if name == model.name) for model in own}
    # The oldest, so that a new model never takes over the key's requests.
    first = min(own, key=lambda model: (model.name != DEFAULT, model.created_at), default=None)
    spare = datasets[0] if datasets else DEFAULT
    defaults = (first.name, first.dataset) if first else (spare, spare)
    return Grant(frozenset(keys.SCOPES), datasets, versions, *defaults)
