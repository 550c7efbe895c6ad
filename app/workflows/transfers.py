"""Bringing a saved model into an installation, as its next version."""

from pathlib import Path

from whyrec.errors import InputError
from whyrec.library import load
from whyrec.store import blocks, catalogs, datasets, items, models, versions
from whyrec.store.database import Store, current_revision
from whyrec.store.datasets import Revision
from whyrec.store.names import check_name
from whyrec.store.versions import Draft, Version


def import_model(store: Store, path: Path, name: str, dataset: str | None = None, activate: bool = True) -> Version:
    """The file's item details are taken only for items that have none here, so today's stock holds."""
    check_name(name)
    model = load(path)
    if model.training is None:
        raise InputError(f"{path} does not say how it was trained, so it cannot become a version.")
    model.recommend()  # what cannot answer is not stored
    known = models.find(store, name)
    target = check_name(dataset or (known.dataset if known else name))
    index, notes = model.index, [f"Imported from {path.name}."]
    if model.users is not None:
        notes.append("The file's histories were left out. Bring them with: whyrec import FILE")
    with catalogs.staged(store, index) as catalog, store.change() as connection:
        (datasets.require if dataset else datasets.ensure)(connection, target)
        described = items.described(connection, target)
        items.write(
            store, connection, target, (row for row in model.stock.details.values() if row.item not in described)
        )
        training = model.training.model_dump()
        training["settings"] |= model.strategy.model_dump(mode="json") | {"exclude_items": [*model.inventory.excluded]}
        draft = Draft(
            **training,
            model=name,
            dataset=target,
            data_revision=Revision(number=current_revision(connection), imports=[], last_event=0),
            sessions=index.session_count,
            items=len(index.vocabulary),
            rules=index.rule_count,
            seconds={},
            most_recommended=[],
            notes=notes,
            origin="import",
        )
        version = versions.publish(store, connection, draft, catalog, activate=False)
    # It serves only once its blocks hold.
    for block in model.blocks.all:
        blocks.add(store, name, block.kind, block.antecedent, block.consequent, block.note)
    if activate:
        version = versions.activate(store, name, version.number)
    versions.drop_unused(store)
    return version
