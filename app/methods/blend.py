"""The default method: the `blend` miner, with the strategy that its strengths are learned for."""

from whyrec.methods.method import Method, MethodSettings
from whyrec.miners.blend import miner
from whyrec.miners.blend.settings import BlendSettings
from whyrec.rfer.strategy import DefaultRules, Ranking


class Blend(BlendSettings, MethodSettings):
    ranking: Ranking = "sum"
    default_rules: DefaultRules = "add"


BLEND = Method("blend", "The sum of pair rules whose strengths are learned, and of popularity.", Blend, miner)
