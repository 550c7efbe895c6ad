"""The project's own method: pair rules whose strengths are learned from their statistics.

score(y) = prior(y) + sum over the history's items x of strengths(x -> y) . age_weights(age of x)
"""

from app.methods.blend import miner
from app.methods.blend.settings import Blend
from app.methods.method import Method

BLEND = Method("blend", "The sum of pair rules whose strengths are learned, and of popularity.", Blend, miner)
