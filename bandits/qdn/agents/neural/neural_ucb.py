"""NeuralUCB on one path: Eqs. 7, 8 and 11.

To find the arm that maximises Eq. 11, the bonus is computed only for those that could.
V only grows, so an arm's bonus is at most its bonus when last computed, plus the distance that
its gradient has moved since, over √λ. With one hidden layer that distance is cheap to bound: the
jumps of the neurons that have flipped, plus the length of the path that the weights have
travelled.
"""

import math

import numpy as np

from bandits.qdn.agents.neural import perceptron
from bandits.qdn.agents.neural.design import Design, new_design
from bandits.qdn.agents.neural.perceptron import Perceptron
from bandits.qdn.routes import Floats, Integers, Routes
from quantumkinf.base.conversion import as_count, as_real
from quantumkinf.base.jit import compiled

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


class NeuralUCB:
    """The paper's allocation learner: a ReLU network f, with a bonus from its gradient g.

    The upper bound is f + α √(gᵀ V⁻¹ g / m), with V = λI + Σ g gᵀ/m over the slots so far. After
    each outcome, Adam continues from the last weights. The defaults are the paper's.

    Parameters
    ----------
    routes, path, horizon, rng
        As for every `Learner`.
    width, depth : int
        m, the neurons in a hidden layer, and L, the number of layers.
    regularisation : float
        λ.
    steps : int
        J, the steps of Adam after each outcome.
    step_size : float
        ζ.
    alpha : float
        α.

    Raises
    ------
    LimitError
        If V would take more than a gigabyte.

    Examples
    --------
    >>> from functools import partial
    >>> from bandits import qdn
    >>> narrow = qdn.Composed(qdn.Exp3, partial(qdn.NeuralUCB, width=32))
    """

    def __init__(
        self,
        routes: Routes,
        path: int,
        horizon: int,
        rng: np.random.Generator,
        width: int = 128,
        depth: int = 2,
        regularisation: float = 1.0,
        steps: int = 8,
        step_size: float = 1e-4,
        alpha: float = 1.0,
    ) -> None:
        self.network = Perceptron(routes.hops[path] + 1, width, depth, rng)
        self.regularisation = as_real(regularisation, "regularisation", 1e-6)
        self.steps = as_count(steps, "steps", 0)
        self.step_size = as_real(step_size, "step_size", 0, 1)
        self.alpha = as_real(alpha, "alpha", 0)
        self.design = new_design(self.network, self.regularisation, horizon, routes.path_count)
        self._unit = routes.qubits.max() / 2
        self._start = self.network.weights.copy()
        self._moments = np.zeros((2, *self._start.shape))
        self._steps_taken = 0
        self._travelled = 0.0
        self._screens: dict[int, Screen] = {}
        # The loss over all history is a loss over distinct arms, weighted by their tallies.
        self._rows: dict[bytes, int] = {}
        self._inputs = np.empty((0, self.network.dimension))
        self._tallies = np.empty((0, 2))

    def encode(self, allocations: Integers) -> Floats:
        """The network's inputs: (q/u, 1) at unit norm, where u is half the largest capacity."""
        inputs = np.ones((len(allocations), self.network.dimension))
        inputs[:, :-1] = allocations / self._unit
        return inputs / np.sqrt(np.einsum("ij,ij->i", inputs, inputs))[:, None]

    def upper_bounds(self, state: int, allocations: Integers) -> Floats:
        if state not in self._screens:
            self._screens[state] = Screen(self.design, self.encode(allocations), self.alpha)
        return self._screens[state].upper_bounds(self._travelled)

    def learn(self, allocation: Integers, success: bool) -> None:
        row = self._rows.setdefault(allocation.tobytes(), len(self._rows))
        if row == len(self._inputs):
            self._inputs = np.vstack([self._inputs, self.encode(allocation[None])])
            self._tallies = np.vstack([self._tallies, [0, 0]])
        self._tallies[row] += 1, success
        self.design.add(self._inputs[row])
        # Until the first success the gradient is exactly 0, and Adam would blow up its round-off.
        if self._tallies[:, 1].any():
            self._train()
        self._steps_taken += self.steps

    def _train(self) -> None:
        before = self.network.weights.copy()
        perceptron.train(
            self.network.weights,
            self._start,
            self._moments,
            self._inputs,
            self._tallies,
            self.network.width * self.regularisation,
            self.step_size,
            (self._steps_taken, self._steps_taken + self.steps),
        )
        self._travelled += float(np.linalg.norm(self.network.weights - before))
