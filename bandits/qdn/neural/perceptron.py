"""The network of Eq. 6, with the paper's initialisation."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bandits.qdn.neural import layers
from bandits.qdn.routes import Floats
from quantumkinf.errors import InputError, LimitError
from quantumkinf.inputs import as_count

MAX_PARAMETERS = 2**22
#: Many inputs are taken in blocks that need about this many numbers.
BLOCK_ENTRIES = 2**22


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
        layers.evaluate(self.weights, *result)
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
