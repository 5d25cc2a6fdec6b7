"""An optimistic mean reward from the outcomes of any measurements on one arm.

    index = max {Tr σF : ℓ(σ) ≥ max ℓ − g},   ℓ(σ) = Σ counts · ln Tr σE + ½ ln det σ

The determinant acts as half a count on each eigenvalue would, and keeps σ positive definite. On
spectral outcomes this is the KL-UCB index of the counts plus one half.

Newton steps are taken in X, with σ = R(I + X)R†, where the problem is well conditioned however
nearly pure σ is. A Hermitian X is held as the real vector Re X + Im X, which is an isometry.
"""

import numpy as np

from quantumkinf.base.errors import ConvergenceError
from quantumkinf.base.jit import compiled, jitable
from quantumkinf.base.linear_algebra import Array

#: The weight of ln det σ.
HEDGE = 0.5
#: A mean loss below this counts as none.
_NO_LOSS = 1e-9
#: The search ends at a step whose norm, and whose squared length in the curvature of ℓ, are below
#: these. The result is corrected to second order, which leaves an error of about 1e-6 in the loss.
_LAST_STEP, _LAST_DECREMENT = 1e-3, 1e-2
_MAX_STEPS = 500


class Likelihood:
    """What is known of one arm. `loss` is (f_max − F)/(f_max − f_min), with spectrum in [0, 1]."""

    def __init__(self, loss: Array) -> None:
        dimension = len(loss)
        #: As rows: the identity, the loss, and then the effect of each outcome that has been seen.
        self.operators = np.array([np.eye(dimension), loss], dtype=complex).reshape(2, -1)
        self.counts = np.zeros(0)
        self.pulls = 0
        self.measurements = 0  #: how often outcomes have been added
        #: Factors R of the likeliest state and of the optimistic one, RR†.
        self.likeliest = self.optimistic = np.eye(dimension, dtype=complex) / np.sqrt(dimension)
        self._peak = 0.0
        self._places: dict[bytes, int] = {}

    def add(self, effects: Array, counts: Array) -> None:
        """Learn how often each of `effects` `(outcomes, d, d)` occurred."""
        for outcome in counts.nonzero()[0]:
            place = self._places.setdefault(effects[outcome].tobytes(), len(self.counts))
            if place == len(self.counts):
                self.operators = np.concatenate([self.operators, effects[outcome].reshape(1, -1)])
                self.counts = np.concatenate([self.counts, [0.0]])
            self.counts[place] += counts[outcome]
        self.pulls += int(counts.sum())
        self.measurements += 1
        self.likeliest, self._peak, _ = _climb(self.operators, self.counts, self.likeliest, np.nan)

    def shortfall(self, threshold: float) -> float:
        """The least mean loss among states whose likelihood is within `threshold` of the best."""
        floor = self._peak - threshold
        self.optimistic, _, loss = _climb(self.operators, self.counts, self.optimistic, floor)
        return loss


@compiled
def _climb(
    operators: Array, counts: Array, factor: Array, floor: float
) -> tuple[Array, float, float]:
    """Minimise the loss subject to ℓ ≥ `floor` or, if that is NaN, maximise ℓ.

    Returns R, ℓ and the loss. It is written with loops, which numba compiles far sooner.
    """
    dimension, size, pulls = len(factor), factor.size, counts.sum()
    for _ in range(_MAX_STEPS):
        rows = _in_local_coordinates(operators, factor)
        means = np.zeros(len(rows))
        for row in range(len(rows)):
            for diagonal in range(0, size, dimension + 1):
                means[row] += rows[row, diagonal]
        value = 2 * HEDGE * np.linalg.slogdet(factor)[1]
        # The columns are the gradients of Tr σ, of ℓ and of the loss. Less its part along the
        # trace, which is held fixed, that of ℓ is small.
        forces, scores = np.empty((size, 3)), np.empty((len(counts), size))
        for entry in range(size):
            gradient = HEDGE * (entry % (dimension + 1) == 0)
            gradient -= (pulls + HEDGE * dimension) * rows[0, entry]
            for seen in range(len(counts)):
                score = rows[2 + seen, entry] / means[2 + seen]
                gradient += counts[seen] * score
                scores[seen, entry] = np.sqrt(counts[seen]) * score
            forces[entry, 0], forces[entry, 2] = rows[0, entry], rows[1, entry]
            forces[entry, 1] = gradient
        for seen in range(len(counts)):
            value += counts[seen] * np.log(means[2 + seen])
        if means[1] < _NO_LOSS and value >= floor:
            return factor, value, 0.0
        curvature = scores.T @ scores
        for entry in range(size):
            curvature[entry, entry] += HEDGE

        # Newton steps for the three forces; those for ℓ and the loss are made to keep the trace.
        steps = np.linalg.solve(curvature, forces)
        products = forces.T @ steps
        for force in (1, 2):
            along = products[0, force] / products[0, 0]
            for entry in range(size):
                steps[entry, force] -= along * steps[entry, 0]
        products = forces.T @ steps
        gain, reach = products[1, 1] / 2, 0.0
        if not np.isnan(floor):
            reach = np.sqrt(2 * max(value + gain - floor, 0.0) / max(products[2, 2], 1e-100))
        step = np.empty(size)
        for entry in range(size):
            step[entry] = steps[entry, 1] - reach * steps[entry, 2]
        decrement = products[1, 1] - 2 * reach * products[1, 2] + reach**2 * products[2, 2]
        factor, norm = _moved(factor, step)
        if norm < _LAST_STEP and decrement < _LAST_DECREMENT:
            return factor, value + gain, means[1] + products[2, 1] - reach * products[2, 2]
    raise ConvergenceError("the search for an optimistic state did not converge")


@jitable
def _in_local_coordinates(operators: Array, factor: Array) -> Array:
    """Re + Im of R†ER, for each row E of `operators`."""
    dimension = len(factor)
    rows, half = np.empty(operators.shape), np.empty(dimension, dtype=np.complex128)
    for row in range(len(rows)):
        for right in range(dimension):
            for inner in range(dimension):
                total = 0j
                for place in range(dimension):
                    total += operators[row, inner * dimension + place] * factor[place, right]
                half[inner] = total
            for left in range(dimension):
                total = 0j
                for inner in range(dimension):
                    total += factor[inner, left].conjugate() * half[inner]
                rows[row, left * dimension + right] = total.real + total.imag
    return rows


@jitable
def _moved(factor: Array, step: Array) -> tuple[Array, float]:
    """The factor after a step that is shortened to keep σ positive, and the step's full norm."""
    dimension = len(factor)
    change, moved = np.empty_like(factor), np.zeros_like(factor)
    for row in range(dimension):
        for column in range(dimension):
            entry, mirror = step[row * dimension + column], step[column * dimension + row]
            change[row, column] = complex(entry + mirror, entry - mirror) / 2
    changes, directions = np.linalg.eigh(change)
    norm, trace = max(-changes[0], changes[-1]), 0.0
    for column in range(dimension):
        scale = np.sqrt(1 + changes[column] / max(1.0, 0.5 + norm))
        for row in range(dimension):
            for inner in range(dimension):
                moved[row, column] += factor[row, inner] * directions[inner, column] * scale
            trace += abs(moved[row, column]) ** 2
    return moved / np.sqrt(trace), norm
