"""All that `blend` learns, and the gradient of its loss."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from whyrec.miners.arrays import Float32s, Float64s, Int64s
from whyrec.miners.blend.folds import Examples
from whyrec.miners.blend.network import LOG_LIMIT, Network
from whyrec.miners.blend.pairs import AFFINITY, ITEM_SUPPORT, Evidence

STRENGTHS = 3

_RULE_UNITS, _PRIOR_UNITS = 32, 8
_SAMPLED_ANTECEDENTS = 300
_KNOTS = np.log1p([0, 1, 2, 4, 8, 16, 32, 64, 128, 256])  # ages; log weights are linear between them
_FIRST_SLOPES = np.array([2.5, 1.0, 0.3])  # of log weight on log age, one for each strength
_FIRST_LEVELS = np.array([0.0, -0.5, -1.5])
_AGE_GAIN = 2.0


@dataclass(frozen=True)
class Scorer:
    rules: Network
    prior: Network
    age_basis: Float64s  # [ages, knots]
    age_knots: Float64s  # [knots, STRENGTHS]

    @classmethod
    def untrained(cls, evidence: Evidence, ages: int, random: np.random.Generator) -> Self:
        """It starts as a plain formula, which is all that a tiny log gets."""
        from whyrec.miners.blend.kernels import loss as kernels

        shares = evidence.item_supports * (np.diff(evidence.starts) > 0)
        sample = random.choice(len(shares), _SAMPLED_ANTECEDENTS, p=shares / shares.sum())
        rules, items = kernels.rule_inputs(evidence, np.unique(sample)), _item_inputs(evidence)
        rule_guess, prior_guess = np.zeros(rules.shape[1], np.float32), np.zeros(items.shape[1], np.float32)
        of_antecedent = evidence.rule_logs.shape[1]
        rule_guess[AFFINITY], rule_guess[of_antecedent + ITEM_SUPPORT] = 0.6, -0.4
        prior_guess[ITEM_SUPPORT], prior_guess[-1] = 0.3, np.log(0.02) - 0.3 * items[:, ITEM_SUPPORT].max()
        return cls(
            Network.untrained(rules, rule_guess, _RULE_UNITS, STRENGTHS, random),
            Network.untrained(items[evidence.item_supports > 0], prior_guess, _PRIOR_UNITS, 1, random),
            np.column_stack([np.interp(np.log1p(np.arange(ages)), _KNOTS, knot) for knot in np.eye(len(_KNOTS))]),
            (_FIRST_LEVELS - np.outer(_KNOTS, _FIRST_SLOPES)) / _AGE_GAIN,
        )

    @property
    def parameters(self) -> list[np.ndarray]:
        return [*self.rules.parameters, *self.prior.parameters, self.age_knots]

    def age_weights(self) -> Float64s:
        """[ages, STRENGTHS]"""
        return np.exp(np.clip(_AGE_GAIN * self.age_basis @ self.age_knots, -LOG_LIMIT, LOG_LIMIT))

    def strengths(self, evidence: Evidence, antecedents: Int64s) -> Float32s:
        from whyrec.miners.blend.kernels import loss as kernels

        return self.rules(kernels.rule_inputs(evidence, antecedents))

    def priors(self, evidence: Evidence) -> Float32s:
        """An item that was not mined cannot be recommended, and has 0."""
        return self.prior(_item_inputs(evidence))[:, 0] * (evidence.item_supports > 0)

    def loss(self, evidence: Evidence, examples: Examples, thinning: float) -> tuple[float, list[np.ndarray]]:
        """The sum over the examples, and its gradients for `parameters`.

        Few rules matter to a gradient, so it is estimated from one in `thinning` of them. At 0, it is exact.
        """
        from whyrec.miners.blend.kernels import loss as kernels

        antecedents, rule_starts = kernels.antecedents_of(evidence.starts, examples)
        inputs, weights = kernels.rule_inputs(evidence, antecedents), self.age_weights()
        scoring = kernels.Terms(self.rules(inputs), weights, self.priors(evidence))
        gradients = kernels.Terms(*map(np.zeros_like, scoring))
        loss = kernels.score_examples(evidence, examples, rule_starts, scoring, gradients)
        rules, by_strength = kernels.thin(scoring.strengths * gradients.strengths, thinning)
        items, by_prior = kernels.thin((scoring.priors * gradients.priors)[:, None], thinning)
        return loss, [
            *self.rules.gradients(inputs[rules], by_strength),
            *self.prior.gradients(_item_inputs(evidence, items), by_prior),
            _AGE_GAIN * self.age_basis.T @ (weights * gradients.age_weights),
        ]


def _item_inputs(evidence: Evidence, items: Int64s | slice = slice(None)) -> Float32s:
    logs = evidence.item_logs[items]
    return np.hstack([logs, np.ones((len(logs), 1), np.float32)])
