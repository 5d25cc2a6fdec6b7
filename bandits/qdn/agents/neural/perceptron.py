"""The ReLU network of Eq. 6, with the paper's initialisation, and its training.

The weights are one matrix with a column for each neuron. It has a row for each input, then
`width` rows for each further hidden layer, and last the row of the output layer.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bandits.qdn.routes import Floats
from quantumkinf.base.conversion import as_count
from quantumkinf.base.errors import InputError, LimitError
from quantumkinf.base.jit import compiled, jitable

MOMENTUM, SMOOTHING, EPSILON = 0.9, 0.999, 1e-8  # Adam's usual constants.
MAX_PARAMETERS = 2**22
#: Many inputs are taken in blocks that need about this many numbers.
BLOCK_ENTRIES = 2**22


@jitable
def forward(weights: Floats, inputs: Floats, arm: int, hidden: Floats) -> float:
    """Eq. 6 at `inputs[arm]`. Leaves each hidden layer's activations in a row of `hidden`."""
    width, row = weights.shape[1], 0
    for layer in range(len(hidden)):
        for neuron in range(width):
            hidden[layer, neuron] = 0.0
        for source in range(width if layer else inputs.shape[1]):
            signal = hidden[layer - 1, source] if layer else inputs[arm, source]
            for neuron in range(width):
                hidden[layer, neuron] += signal * weights[row, neuron]
            row += 1
        for neuron in range(width):
            hidden[layer, neuron] = max(hidden[layer, neuron], 0.0)
    top, total = len(hidden) - 1, 0.0
    for neuron in range(width):
        total += hidden[top, neuron] * weights[row, neuron]
    return math.sqrt(width) * total


@jitable
def backward(weights: Floats, hidden: Floats, slopes: Floats) -> None:
    """Fill `slopes` with the derivative of the output by each neuron's input."""
    width, row, top = weights.shape[1], len(weights) - 1, len(hidden) - 1
    scale = math.sqrt(width)
    for neuron in range(width):
        slopes[top, neuron] = scale * weights[row, neuron] * (hidden[top, neuron] > 0)
    for layer in range(top - 1, -1, -1):
        row -= width
        for source in range(width):
            total = 0.0
            if hidden[layer, source] > 0:
                for neuron in range(width):
                    total += weights[row + source, neuron] * slopes[layer + 1, neuron]
            slopes[layer, source] = total


@jitable
def add_gradient(
    inputs: Floats, arm: int, hidden: Floats, slopes: Floats, times: float, total: Floats
) -> None:
    """Add `times` the gradient of the output to `total`, which is shaped like the weights."""
    width, row, top = total.shape[1], 0, len(hidden) - 1
    for layer in range(len(hidden)):
        for source in range(width if layer else inputs.shape[1]):
            signal = times * (hidden[layer - 1, source] if layer else inputs[arm, source])
            for neuron in range(width):
                total[row, neuron] += signal * slopes[layer, neuron]
            row += 1
    scale = times * math.sqrt(width)
    for neuron in range(width):
        total[row, neuron] += scale * hidden[top, neuron]


def _evaluate(
    weights: Floats,
    inputs: Floats,
    outputs: Floats,
    hidden: Floats,
    slopes: Floats,
    gradients: Floats,
) -> None:
    """Fill the arrays for every row of `inputs`; `gradients` may be empty if not wanted."""
    for arm in range(len(inputs)):
        outputs[arm] = forward(weights, inputs, arm, hidden[arm])
        backward(weights, hidden[arm], slopes[arm])
        if len(gradients):
            add_gradient(inputs, arm, hidden[arm], slopes[arm], 1.0, gradients[arm])


def _train(
    weights: Floats,
    start: Floats,
    moments: Floats,
    inputs: Floats,
    tallies: Floats,
    penalty: float,
    step_size: float,
    steps: tuple[int, int],
) -> None:
    """Adam's steps `range(*steps)` on Eq. 7; `tallies` has each input's trials and wins."""
    rows, width = weights.shape
    layers = (rows - 1 - inputs.shape[1]) // width + 1
    hidden, slopes = np.empty((layers, width)), np.empty((layers, width))
    gradient = np.empty((rows, width))
    for step in range(steps[0], steps[1]):
        for row in range(rows):
            for neuron in range(width):
                gradient[row, neuron] = penalty * (weights[row, neuron] - start[row, neuron])
        for arm in range(len(inputs)):
            residual = tallies[arm, 0] * forward(weights, inputs, arm, hidden) - tallies[arm, 1]
            backward(weights, hidden, slopes)
            add_gradient(inputs, arm, hidden, slopes, residual, gradient)
        _adam_step(weights, gradient, moments, inputs.shape[1], step_size, step + 1.0)


@jitable
def _adam_step(
    weights: Floats, gradient: Floats, moments: Floats, folded: int, size: float, number: float
) -> None:
    """Each of the first `folded` rows stands for two equal ones, so it moves √2 times as far."""
    mean_scale, square_scale = 1 / (1 - MOMENTUM**number), 1 / (1 - SMOOTHING**number)
    for row in range(len(weights)):
        fold = math.sqrt(2) if row < folded else 1.0
        for neuron in range(weights.shape[1]):
            slope = gradient[row, neuron] / fold
            mean = MOMENTUM * moments[0, row, neuron] + (1 - MOMENTUM) * slope
            square = SMOOTHING * moments[1, row, neuron] + (1 - SMOOTHING) * slope * slope
            moments[0, row, neuron], moments[1, row, neuron] = mean, square
            move = mean * mean_scale / (math.sqrt(square * square_scale) + EPSILON)
            weights[row, neuron] -= fold * size * move


evaluate = compiled(_evaluate, "evaluate", fastmath=True)
train = compiled(_train, "train", fastmath=True)


class Evaluation(NamedTuple):
    """A network at some inputs. Each array has a row for each input."""

    inputs: Floats
    outputs: Floats
    hidden: Floats
    slopes: Floats
    gradients: Floats


class Perceptron:
    """f(z) = √m Z_L σ(... σ(Z_1 x)) at x = (z, z)/√2, which is 0 everywhere at the start.

    As the two halves of x are equal, Z_1 = (A, B) acts through (A + B)/√2 alone, and `weights`
    holds that. The change is orthogonal: outputs, and inner products of gradients, are the paper's.
    `weights` has a column for each neuron, and the layers stacked from the first to the last.

    Parameters
    ----------
    dimension : int
        Of the input z.
    width : int
        m, the neurons in a hidden layer, which must be even.
    depth : int
        L, the number of layers.
    rng : numpy.random.Generator or int
        For the initial weights.

    Examples
    --------
    >>> from bandits import qdn
    >>> network = qdn.Perceptron(dimension=3, width=8)
    >>> network.gradient([0.6, 0.8, 0.0]).shape
    (32,)
    """

    def __init__(
        self,
        dimension: int,
        width: int = 128,
        depth: int = 2,
        rng: np.random.Generator | int | None = 0,
    ) -> None:
        self.dimension = as_count(dimension, "dimension")
        self.width = width = as_count(width, "width", 2)
        self.depth = depth = as_count(depth, "depth", 2)
        if width % 2:
            raise InputError(
                f"width must be even, as each layer starts in two halves; found {width}"
            )
        size = width * (self.dimension + 1 + (depth - 2) * width)
        if size > MAX_PARAMETERS:
            raise LimitError(f"the network has {size:,} weights; the limit is {MAX_PARAMETERS:,}")
        normal, half = np.random.default_rng(rng).normal, width // 2
        first = normal(0, np.sqrt(4 / width), (self.dimension, half)) / np.sqrt(2)
        inner = [normal(0, np.sqrt(4 / width), (half, half)) for _ in range(depth - 2)]
        last = normal(0, np.sqrt(2 / width), half)
        self.weights = np.vstack(
            [np.tile(first, 2), *(np.kron(np.eye(2), z) for z in inner), np.append(last, -last)]
        )

    def output(self, inputs: ArrayLike) -> Floats:
        """f at each of `inputs` (..., dimension)."""
        rows, per_row = self._rows(inputs), self.depth * self.width
        outputs = in_blocks(lambda block: self.evaluate(block).outputs, rows, per_row)
        return outputs.reshape(np.shape(inputs)[:-1])

    def gradient(self, inputs: ArrayLike) -> Floats:
        """The gradient of f by `weights.ravel()`, at each of `inputs` (..., dimension)."""
        gradients = self.evaluate(self._rows(inputs), gradients=True).gradients
        return gradients.reshape(*np.shape(inputs)[:-1], self.weights.size)

    def evaluate(self, inputs: Floats, gradients: bool = False) -> Evaluation:
        count = len(inputs)
        hidden, slopes = np.empty((2, count, self.depth - 1, self.width))
        wanted = np.zeros((count if gradients else 0, *self.weights.shape))
        result = Evaluation(inputs, np.empty(count), hidden, slopes, wanted)
        evaluate(self.weights, *result)
        return result

    def _rows(self, inputs: ArrayLike) -> Floats:
        rows = np.array(inputs, dtype=float, order="C")
        if rows.shape[-1:] != (self.dimension,) or not np.isfinite(rows).all():
            raise InputError(f"inputs must be finite, of shape (..., {self.dimension})")
        return rows.reshape(-1, self.dimension)


def in_blocks(function: Callable[[Floats], Floats], inputs: Floats, per_row: int) -> Floats:
    """`function(inputs)` in bounded memory, if it needs `per_row` numbers for each row."""
    step = max(1, BLOCK_ENTRIES // per_row)
    if len(inputs) <= step:
        return function(inputs)
    return np.concatenate([function(inputs[at : at + step]) for at in range(0, len(inputs), step)])
