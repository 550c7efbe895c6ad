"""A stored version as a model."""

from collections.abc import Sequence

from whyrec.model.blocks import Blocks, RuleBlock
from whyrec.model.files import Training
from whyrec.model.inventory import Stock
from whyrec.model.model import Model
from whyrec.rfer.index import Index
from whyrec.store.blocks import Block
from whyrec.store.versions import Version


class ServedModel(Model):
    """A model that knows where it comes from."""

    def __init__(self, version: Version, index: Index, dataset: str, stock: Stock) -> None:
        training = Training.model_validate(version, from_attributes=True)
        super().__init__(index, version.strategy, stock, training, name=version.model, version=version.number)
        self.stored, self.catalog, self.dataset = version, version.catalog, dataset

    def obey(self, blocks: Sequence[Block], earlier: Blocks | None = None) -> None:
        wanted = rule_blocks(blocks)
        if wanted != list(self.blocks.all):
            self.blocks = Blocks(self.index, wanted, earlier or self.blocks)


def rule_blocks(blocks: Sequence[Block]) -> list[RuleBlock]:
    return [RuleBlock(block.id, block.kind, block.antecedent, block.consequent, block.note) for block in blocks]
