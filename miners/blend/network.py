"""The function from statistics to strengths."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from whyrec.miners.arrays import Float32s

_ROWS_IN_CACHE = 2_048
LOG_LIMIT = 20
# They slow the output's parameters, so that one learning rate serves all.
_DIRECT_GAIN, _HIDDEN_GAIN = 0.3, 0.5


@dataclass(frozen=True)
class Network:
    """exp(a linear term + one layer of ReLUs). The inputs are logarithms and a last column of ones.

    Counts move together, which would stall gradient descent, so the weights are learned on whitened inputs.
    """

    whitening: Float32s  # [inputs, inputs]
    guess: Float32s  # [inputs, 1 or outputs], the linear term before any learning
    direct: Float32s  # [inputs, outputs]
    inner: Float32s  # [inputs, units]
    outer: Float32s  # [units, outputs]

    @classmethod
    def untrained(
        cls, sample: Float32s, guess: Float32s, units: int, outputs: int, random: np.random.Generator
    ) -> Self:
        inputs, values = sample.shape[1], sample[:, :-1].astype(np.float64)
        means, spreads = values.mean(axis=0), values.std(axis=0) + 0.1
        standard = (values - means) / spreads
        variances, axes = np.linalg.eigh(standard.T @ standard / len(sample))
        whitening = np.eye(inputs, dtype=np.float32)
        whitening[:-1, :-1] = axes / np.sqrt(variances + 0.01) @ axes.T / spreads[:, None]
        whitening[-1, :-1] = -means @ whitening[:-1, :-1]
        inner = random.standard_normal((inputs, units), np.float32) / inputs**0.5
        zeros = (np.zeros((rows, outputs), np.float32) for rows in (inputs, units))
        return cls(whitening, guess.reshape(inputs, -1), next(zeros), inner, next(zeros))

    @property
    def parameters(self) -> list[Float32s]:
        return [self.direct, self.inner, self.outer]

    def weights(self) -> tuple[Float32s, Float32s, Float32s]:
        """For the inputs as they come: those of the hidden layer, of its outputs, and of the linear term."""
        direct = self.guess + self.whitening @ self.direct * _DIRECT_GAIN
        return self.whitening @ self.inner, self.outer * _HIDDEN_GAIN, direct

    def __call__(self, inputs: Float32s) -> Float32s:
        inner, outer, direct = self.weights()
        logs = np.empty((len(inputs), outer.shape[1]), outer.dtype)
        for first in range(0, len(inputs), _ROWS_IN_CACHE):
            rows = inputs[first : first + _ROWS_IN_CACHE]
            hidden = rows @ inner
            np.add(np.maximum(hidden, 0, out=hidden) @ outer, rows @ direct, out=logs[first : first + len(rows)])
        return np.exp(logs.clip(-LOG_LIMIT, LOG_LIMIT, out=logs), out=logs)

    def gradients(self, inputs: Float32s, by_log_output: Float32s) -> list[np.ndarray]:
        """For `parameters`, given those for the logarithms of the outputs."""
        hidden = np.maximum(inputs @ (self.whitening @ self.inner), 0)
        by_hidden = by_log_output @ (self.outer.T * _HIDDEN_GAIN) * (hidden > 0)
        return [
            self.whitening.T @ (inputs.T @ by_log_output) * _DIRECT_GAIN,
            self.whitening.T @ (inputs.T @ by_hidden),
            hidden.T @ by_log_output * _HIDDEN_GAIN,
        ]
