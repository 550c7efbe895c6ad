"""Blocks on rules. They name items, so they outlast retraining."""

from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from whyrec.api.access import ReplicaDep, scoped_router
from whyrec.api.confinement import confined
from whyrec.api.paging import Page, PagingDep
from whyrec.errors import NotFound
from whyrec.model.requests import PRINTABLE, Body, Id
from whyrec.rfer import rules
from whyrec.serving.model import ServedModel
from whyrec.serving.requests import Token
from whyrec.store import blocks
from whyrec.store.blocks import Block
from whyrec.store.names import Name

MAX_NOTE_LENGTH = 1_000

router = scoped_router("admin", prefix="/admin/models/{name}/blocks", tags=["Blocks"])


class BlockRequest(Body):
    """Give `rule`, or `antecedent` and `consequent`, or `between`."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"between": ["cups", "teapot"], "note": "Recalled"}]})

    rule: Annotated[str, Field(pattern="^[0-9a-f]{12}$")] | None = Field(
        None, description="The id of a rule of the active version."
    )
    antecedent: list[Id] | None = Field(None, max_length=4)
    consequent: Id | None = None
    between: tuple[Id, Id] | None = Field(None, description="Block every rule from either item to the other.")
    note: str = Field("", max_length=MAX_NOTE_LENGTH, pattern=PRINTABLE, description="Shown in 'why not'.")

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        given = set(self.model_dump(exclude={"note"}, exclude_none=True))
        if given not in ({"rule"}, {"antecedent", "consequent"}, {"between"}):
            raise ValueError("Give rule, or antecedent and consequent, or between")
        return self


@router.post("", status_code=201)
@confined(model="name")
def add_block(name: Name, request: BlockRequest, replica: ReplicaDep) -> Block:
    """The rules stop counting in every version of the model."""
    if request.between:
        block = blocks.add(replica.store, name, "pair", request.between[:1], request.between[1], request.note)
    elif request.rule:
        block = blocks.add(replica.store, name, "rule", *_items_of(replica.model(name), request.rule), request.note)
    else:
        block = blocks.add(
            replica.store, name, "rule", request.antecedent or [], request.consequent or "", request.note
        )
    replica.refresh()
    return block


@router.get("")
@confined(model="name")
def list_blocks(name: Name, replica: ReplicaDep, paging: PagingDep) -> Page[Block]:
    return paging.slice(blocks.listed(replica.store, name))


@router.delete("/{id}", status_code=204)
@confined(model="name")
def remove_block(name: Name, id: Token, replica: ReplicaDep) -> None:
    blocks.remove(replica.store, name, id)
    replica.refresh()


def _items_of(model: ServedModel, rule: str) -> tuple[list[str], str]:
    number = rules.find_rule_by_id(model.index, rule)
    if number is None:
        raise NotFound(f"Version {model.version} of model {model.name!r} has no rule {rule}.")
    facts = rules.describe(model.index, [number])
    return rules.antecedent_ids(model.index, facts.antecedents[0]), model.index.labels[facts.consequents[0]]
