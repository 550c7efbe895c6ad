"""The project's own method: pair rules whose strengths are learned from their statistics.

score(y) = prior(y) + sum over the history's items x of strengths(x -> y) . age_weights(age of x)
"""

from whyrec.methods.blend import miner
from whyrec.methods.blend.settings import Blend
from whyrec.methods.method import Method

BLEND = Method("blend", "The sum of pair rules whose strengths are learned, and of popularity.", Blend, miner)
