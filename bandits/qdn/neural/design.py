"""The full design matrix V = λI + Σ g gᵀ/m, held in whichever of two exact forms is smaller."""

from collections.abc import Callable

import numpy as np

from bandits.experiments.compiling import compiled
from bandits.qdn.limits import MAX_DESIGN_ENTRIES
from bandits.qdn.neural.flips import shallow_scores
from bandits.qdn.neural.perceptron import Evaluation, Perceptron
from bandits.qdn.routes import Floats
from quantumkinf.errors import LimitError

#: Up to this many weights the inverse is the faster form, however short the run.
SMALL_NETWORK = 2048
#: Dense algebra takes the arms in blocks of about this many numbers.
BLOCK_ENTRIES = 2**22

Scores = tuple[Floats, Floats]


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
        self.network = network
        self.inverse = np.zeros((network.weights.size,) * 2)
        np.fill_diagonal(self.inverse, 1 / regularisation)

    def add(self, point: Floats) -> None:
        """Line 12 of Algorithm 1, with the gradient at the present weights."""
        sherman_morrison(self.inverse, self._features(self.network.evaluate(point[None], True))[0])

    def scores(self, inputs: Floats) -> Scores:
        """f and ‖g/√m‖² in V⁻¹, for each row of `inputs`."""
        weights = self.network.weights
        if self.network.depth > 2:
            return _in_blocks(self._dense_scores, inputs, weights.size)
        outputs, variances = np.empty((2, len(inputs)))
        shallow_scores(weights, self.inverse.reshape(weights.shape * 2), inputs, outputs, variances)
        return outputs, variances

    def _dense_scores(self, inputs: Floats) -> Scores:
        evaluation = self.network.evaluate(inputs, gradients=True)
        features = self._features(evaluation)
        return evaluation.outputs, np.einsum("ij,ij->i", features @ self.inverse, features)

    def _features(self, evaluation: Evaluation) -> Floats:
        return evaluation.gradients.reshape(len(evaluation.inputs), -1) / self.network.width**0.5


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

    def scores(self, inputs: Floats) -> Scores:
        per_arm = len(self.seen.inputs) + self.network.depth * self.network.width
        return _in_blocks(self._block_scores, inputs, per_arm)

    def _block_scores(self, inputs: Floats) -> Scores:
        evaluation = self.network.evaluate(inputs)
        return evaluation.outputs, self._project(evaluation)[1]

    def _project(self, new: Evaluation) -> tuple[Floats, Floats]:
        count = len(self.seen.inputs)
        whitened = _kernel(new, self.seen, np.inner) @ self.whitener[:count, :count].T
        unexplained = _kernel(new, new, np.vecdot) - np.vecdot(whitened, whitened)
        return whitened, unexplained / self.regularisation


def _kernel(one: Evaluation, other: Evaluation, dot: Callable[..., Floats]) -> Floats:
    """g·g′/m, between all pairs or row by row as `dot` does."""
    total, signals = 0.0, dot(one.inputs, other.inputs)
    for layer in range(one.hidden.shape[1]):
        total = total + signals * dot(one.slopes[:, layer], other.slopes[:, layer])
        signals = dot(one.hidden[:, layer], other.hidden[:, layer])
    return signals + total / one.hidden.shape[2]


def _in_blocks(scores: Callable[[Floats], Scores], inputs: Floats, per_arm: int) -> Scores:
    step = max(1, BLOCK_ENTRIES // per_arm)
    blocks = [scores(inputs[start : start + step]) for start in range(0, len(inputs), step)]
    outputs, variances = map(np.concatenate, zip(*blocks, strict=True))
    return outputs, variances


def new_design(
    network: Perceptron, regularisation: float, horizon: int, path_count: int
) -> InverseDesign | KernelDesign:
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
