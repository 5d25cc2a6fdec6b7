"""The full design matrix V = λI + Σ g gᵀ/m, and the exploration bonus of Eq. 11.

V is held in whichever of two exact forms is smaller. With one hidden layer, the bonus is found
without forming any arm's gradient, as follows.

An active neuron j adds B_j z to g/√m, where B_j stacks its output weight times the identity on
its input weights. So ‖g/√m‖² in V⁻¹ is zᵀQz with Q = Σ a_j a_k M_jk, where M_jk = B_jᵀ V⁻¹_jk B_k
and a marks the active neurons. From one arm to the next Q changes by Σ (a′ − a)_j (a′ + a)_k
M_jk, and between neighbours few neurons j flip. M and Q are packed, as the coefficients of z_a
z_b for b ≤ a.
"""

from collections.abc import Callable

import numpy as np

from bandits.qdn.agents.neural.perceptron import Evaluation, Perceptron, in_blocks
from bandits.qdn.checks import MAX_DESIGN_ENTRIES
from bandits.qdn.routes import Floats
from quantumkinf.base.errors import LimitError
from quantumkinf.base.jit import compiled, jitable

#: Up to this many weights the inverse is the faster form, however short the run.
SMALL_NETWORK = 2048


@jitable
def _pair_terms(weights: Floats, inverse: Floats, j: int, half: Floats, terms: Floats) -> None:
    """Set terms[:, k] = M_jk for every k. `half` is scratch."""
    last, width = len(weights) - 1, weights.shape[1]
    for entry in range(len(terms)):
        for k in range(width):
            terms[entry, k] = 0.0
    for a in range(last):
        outward, inward = weights[last, j], weights[a, j]
        for k in range(width):
            half[k] = outward * inverse[a, j, last, k] + inward * inverse[last, j, last, k]
        for b in range(last):
            entry = max(a, b) * (max(a, b) + 1) // 2 + min(a, b)
            for k in range(width):
                left = outward * inverse[a, j, b, k] + inward * inverse[last, j, b, k]
                terms[entry, k] += left * weights[last, k] + half[k] * weights[b, k]


@jitable
def _changes(weights: Floats, inverse: Floats, active: Floats) -> Floats:
    """(arm, entry): how Q differs from the previous arm's. `active` starts with a row of zeros."""
    arms, width = len(active) - 1, weights.shape[1]
    size = len(weights) * (len(weights) - 1) // 2
    changes, terms, scratch = np.zeros((arms, size)), np.empty((size, width)), np.empty(width)
    for j in range(width):
        known = False
        for arm in range(arms):
            sign = active[arm + 1, j] - active[arm, j]
            if sign == 0:
                continue
            if not known:
                _pair_terms(weights, inverse, j, scratch, terms)
                known = True
            for k in range(width):
                scratch[k] = active[arm + 1, k] + active[arm, k]
            for entry in range(size):
                total = 0.0
                for k in range(width):
                    total += terms[entry, k] * scratch[k]
                changes[arm, entry] += sign * total
    return changes


def _shallow_variances(
    weights: Floats, inverse: Floats, inputs: Floats, active: Floats, variances: Floats
) -> None:
    """Fill in ‖g/√m‖² in V⁻¹ for each input; `inverse` is shaped weights.shape twice."""
    changes = _changes(weights, inverse, active)
    form = np.zeros(changes.shape[1])
    for arm in range(len(inputs)):
        variance, entry = 0.0, 0
        for a in range(inputs.shape[1]):
            for b in range(a + 1):
                form[entry] += changes[arm, entry]
                variance += form[entry] * inputs[arm, a] * inputs[arm, b]
                entry += 1
        variances[arm] = variance


shallow_variances = compiled(_shallow_variances, "shallow_variances", fastmath=True)


def _sherman_morrison(inverse: Floats, vector: Floats) -> None:
    """Turn V⁻¹ into (V + v vᵀ)⁻¹. Inactive neurons make many entries 0, which BLAS would read."""
    size = len(vector)
    solved, denominator = np.zeros(size), 1.0
    for row in range(size):
        if vector[row] != 0:
            entry = vector[row]
            for column in range(size):
                solved[column] += entry * inverse[row, column]
    for row in range(size):
        denominator += vector[row] * solved[row]
    for row in range(size):
        if solved[row] != 0:
            entry = solved[row] / denominator
            for column in range(size):
                inverse[row, column] -= entry * solved[column]


sherman_morrison = compiled(_sherman_morrison, "sherman_morrison", fastmath=True)


class InverseDesign:
    """V⁻¹ itself, with a row and a column for each weight."""

    def __init__(self, network: Perceptron, regularisation: float) -> None:
        self.network, self.regularisation = network, regularisation
        self.inverse = np.zeros((network.weights.size,) * 2)
        np.fill_diagonal(self.inverse, 1 / regularisation)

    def add(self, point: Floats) -> None:
        """Line 12 of Algorithm 1, with the gradient at the present weights."""
        sherman_morrison(self.inverse, self._features(point[None])[0])

    def variances(self, inputs: Floats) -> Floats:
        """‖g/√m‖² in V⁻¹, for each row of `inputs`."""
        network = self.network
        if network.depth > 2:
            return in_blocks(self._dense_variances, inputs, network.weights.size)
        return in_blocks(self._shallow_variances, inputs, network.width)

    def _shallow_variances(self, inputs: Floats) -> Floats:
        weights, variances = self.network.weights, np.empty(len(inputs))
        active = np.zeros((len(inputs) + 1, self.network.width))
        active[1:] = inputs @ weights[:-1] > 0
        inverse = self.inverse.reshape(weights.shape * 2)
        shallow_variances(weights, inverse, inputs, active, variances)
        return variances

    def _dense_variances(self, inputs: Floats) -> Floats:
        features = self._features(inputs)
        return np.vecdot(features @ self.inverse, features)

    def _features(self, inputs: Floats) -> Floats:
        gradients = self.network.evaluate(inputs, gradients=True).gradients
        return gradients.reshape(len(inputs), -1) / self.network.width**0.5


class KernelDesign:
    """V⁻¹ by Woodbury's identity, with a row and a column for each observation.

    A layer's gradient is the outer product of its input and its slopes, so only those are kept.
    """

    def __init__(self, network: Perceptron, regularisation: float) -> None:
        self.network, self.regularisation = network, regularisation
        self.seen = network.evaluate(np.empty((0, network.dimension)))
        self.whitener = np.zeros((0, 0))  # The inverse of the Cholesky factor of λI + the kernel.

    def add(self, point: Floats) -> None:
        new, count = self.network.evaluate(point[None]), len(self.seen.inputs)
        whitened, variance = self._project(new)
        if count == len(self.whitener):
            self.whitener = np.pad(self.whitener, (0, count // 4 + 16))
        row = np.append(-whitened[0] @ self.whitener[:count, :count], 1.0)
        self.whitener[count, : count + 1] = row / np.sqrt(self.regularisation * (1 + variance[0]))
        self.seen = Evaluation(*map(np.concatenate, zip(self.seen, new, strict=True)))

    def variances(self, inputs: Floats) -> Floats:
        network = self.network
        per_arm = len(self.seen.inputs) + network.depth * network.width
        return in_blocks(lambda block: self._project(network.evaluate(block))[1], inputs, per_arm)

    def _project(self, new: Evaluation) -> tuple[Floats, Floats]:
        count = len(self.seen.inputs)
        whitened = _kernel(new, self.seen, np.inner) @ self.whitener[:count, :count].T
        unexplained = _kernel(new, new, np.vecdot) - np.vecdot(whitened, whitened)
        return whitened, unexplained / self.regularisation


def _kernel(one: Evaluation, other: Evaluation, dot: Callable[..., Floats]) -> Floats:
    """g·g′/m, between all pairs or row by row as `dot` does."""
    signals = dot(one.inputs, other.inputs)
    total = np.zeros_like(signals)
    for layer in range(one.hidden.shape[1]):
        total += signals * dot(one.slopes[:, layer], other.slopes[:, layer])
        signals = dot(one.hidden[:, layer], other.hidden[:, layer])
    return signals + total / one.hidden.shape[2]


Design = InverseDesign | KernelDesign


def new_design(network: Perceptron, regularisation: float, horizon: int, path_count: int) -> Design:
    """The cheaper form for one of `path_count` networks that share `horizon` observations."""
    size = network.weights.size
    as_inverse = path_count * size**2
    as_kernel = horizon * (horizon + 2 * network.depth * network.width)
    if min(as_inverse, as_kernel) > MAX_DESIGN_ENTRIES:
        raise LimitError(
            f"V for {path_count} networks of {size:,} weights over {horizon:,} slots would hold "
            f"{min(as_inverse, as_kernel):,} numbers, and the limit is {MAX_DESIGN_ENTRIES:,}: "
            "use a smaller network, a shorter horizon or the agent 'link-model'"
        )
    if as_inverse <= MAX_DESIGN_ENTRIES and size <= max(SMALL_NETWORK, horizon):
        return InverseDesign(network, regularisation)
    return KernelDesign(network, regularisation)
