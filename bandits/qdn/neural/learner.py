"""NeuralUCB on one path: Eqs. 7, 8 and 11."""

import numpy as np

from bandits.qdn.checks import as_real
from bandits.qdn.neural import layers
from bandits.qdn.neural.design import new_design
from bandits.qdn.neural.perceptron import Perceptron
from bandits.qdn.neural.screening import Screen
from bandits.qdn.routes import Floats, Integers, Routes
from quantumkinf.inputs import as_count


class NeuralUCB:
    """Fits the 0/1 outcomes with `steps` of Adam after each, continuing from the last weights.

    The defaults are the paper's: m = 128, L = 2, λ = 1, J = 8, ζ = 1e-4, and α = ν = 1.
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
        self.step_size = as_real(step_size, "step_size", most=1)
        self.alpha = as_real(alpha, "alpha")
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
        layers.train(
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
