"""The arm that maximises Eq. 11, found by computing the bonus of only those that could.

V only grows, so an arm's bonus is at most its bonus when last computed, plus the distance that its
gradient has moved since, over √λ. With one hidden layer that distance is cheap to bound: the jumps
of the neurons that have flipped, plus the length of the path that the weights have travelled.
"""

import math

import numpy as np

from bandits.experiments.compiling import compiled
from bandits.qdn.neural.design import Design
from bandits.qdn.routes import Floats

#: Arms this close below the previous maximum are computed too, which mostly saves a second pass.
MARGIN = 0.01


def _outputs_and_jumps(
    weights: Floats, inputs: Floats, was_active: np.ndarray, outputs: Floats, jumps: Floats
) -> None:
    last, width = len(weights) - 1, weights.shape[1]
    signals = np.dot(inputs, weights[:last])
    for arm in range(len(inputs)):
        output = jump = 0.0
        for neuron in range(width):
            signal, outward = signals[arm, neuron], weights[last, neuron]
            output += max(signal, 0.0) * outward
            flipped = (signal > 0) != was_active[arm, neuron]
            jump += signal * signal + outward * outward if flipped else 0.0
        outputs[arm], jumps[arm] = math.sqrt(width) * output, math.sqrt(jump)


outputs_and_jumps = compiled(_outputs_and_jumps, "outputs_and_jumps", fastmath=True)


class Screen:
    """The arms of one path in one state, as `inputs` of unit norm."""

    def __init__(self, design: Design, inputs: Floats, alpha: float) -> None:
        self.design, self.inputs, self.alpha = design, inputs, alpha
        self.drift_weight = alpha / math.sqrt(design.regularisation)
        self.was_active = np.zeros((len(inputs), design.network.width), dtype=bool)
        self.reserves = np.full(len(inputs), np.inf)  # Each bonus, less the drift up to then.
        self.best = -np.inf

    def upper_bounds(self, travelled: float) -> Floats:
        """Eq. 11 for every arm that could be the best; for the others, a bound below the best."""
        network = self.design.network
        if network.depth > 2:
            return network.output(self.inputs) + self._bonuses(self.inputs)
        outputs, jumps = np.empty((2, len(self.inputs)))
        outputs_and_jumps(network.weights, self.inputs, self.was_active, outputs, jumps)
        bounds = outputs + self.reserves + self.drift_weight * (jumps + travelled)
        cut = min(self.best - MARGIN, bounds.max())
        doubtful, self.best = np.flatnonzero(bounds >= cut), -np.inf
        while len(doubtful):
            inputs = self.inputs[doubtful]
            bonuses = self._bonuses(inputs)
            self.was_active[doubtful] = inputs @ network.weights[:-1] > 0
            self.reserves[doubtful] = bonuses - self.drift_weight * travelled
            exact = outputs[doubtful] + bonuses
            self.best = max(self.best, exact.max())
            bounds[doubtful] = exact
            doubtful = np.flatnonzero(bounds > self.best)
        return bounds

    def _bonuses(self, inputs: Floats) -> Floats:
        return self.alpha * np.sqrt(np.maximum(self.design.variances(inputs), 0))
