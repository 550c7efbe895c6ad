"""Choosing a model or one of its versions, as `shop` or `shop:3`, and an item by its words."""

import random
from collections.abc import Sequence
from typing import Annotated

from pydantic import StringConstraints

from whyrec.dashboard.access import Visit
from whyrec.errors import NotFound
from whyrec.serving.model import ServedModel

Choice = Annotated[str, StringConstraints(pattern=r"^[^:]{1,64}(:[1-9][0-9]{0,8})?$")]


def menu(visit: Visit) -> dict[str, str]:
    """Each version that can be served, with its label. A model's active one comes first, under the bare name."""
    snapshot, grant, labels = visit.replica.snapshot, visit.grant, {}
    for name in sorted(snapshot.models, key=lambda name: (name != grant.default_model, name)):
        active = snapshot.models[name].active_version
        versions = {n: one for n, one in snapshot.versions.get(name, {}).items() if grant.reaches_model(name, n)}
        for number in sorted(versions, key=lambda number: (number != active, -number)):
            label = f"{name} v{number} · {versions[number].method} on {versions[number].dataset}"
            labels[name if number == active else f"{name}:{number}"] = label + " · active" * (number == active)
    return labels


def chosen(visit: Visit, choice: str | None) -> ServedModel | None:
    """Without a choice, the menu's first model, if one has been trained."""
    name, _, version = (choice or next(iter(menu(visit)), "")).partition(":")
    number = int(version) if version else None
    return visit.replica.model(visit.grant.model(name, number), number) if name else None


def found_items(models: Sequence[ServedModel], words: str, limit: int) -> list[str]:
    """Among all that any of the models knows of: the item with that id, those with that title, and then others."""
    if not (words := words.strip()):
        return []
    is_id = any(words in known for model in models for known in (model.inventory.codes, model.inventory.excluded))
    matches = [(model, item) for model in models for item in model.named.search(words, limit)]
    matches.sort(key=lambda match: not is_named(match[0], match[1], words))
    return list(dict.fromkeys([words] * is_id + [item for _, item in matches]))[:limit]


def any_customer(visit: Visit, model: ServedModel | None) -> str:
    users = visit.replica.users.everyone(visit.replica.snapshot.datasets[model.dataset]) if model else []
    if not users:
        raise NotFound("This model's dataset names no customers.")
    return random.choice(users)


def is_named(model: ServedModel, item: str, words: str) -> bool:
    return words.casefold() in (item.casefold(), model.name_of(item).strip().casefold())
