"""An optimistic mean reward from the outcomes of any measurements on one arm.

    index = max {Tr σF : ℓ(σ) ≥ max ℓ − g},   ℓ(σ) = Σ counts · ln Tr σE + ½ ln det σ

The determinant acts as half a count on each eigenvalue would, and keeps σ positive definite. On
spectral outcomes this is the KL-UCB index of the counts plus one half.

Newton steps are taken in X, with σ = R(I + X)R†, where the problem is well conditioned however
nearly pure σ is. A Hermitian X is held as the real vector Re X + Im X, which is an isometry.
"""

import numpy as np

from quantumkinf.base.errors import ConvergenceError
from quantumkinf.base.linear_algebra import Array, dagger

#: The weight of ln det σ.
HEDGE = 0.5
#: A mean loss below this counts as none.
_NO_LOSS = 1e-9
_MAX_STEPS = 500


class Likelihood:
    """What is known of one arm. `loss` is the reward observable, turned and scaled to [0, 1]."""

    def __init__(self, loss: Array) -> None:
        dimension = len(loss)
        self.loss = loss
        self.effects = np.zeros((0, dimension, dimension), dtype=complex)
        self.counts = np.zeros(0)
        #: Factors R of the likeliest state and of the optimistic one, RR†.
        self.likeliest = self.optimistic = np.eye(dimension, dtype=complex) / np.sqrt(dimension)
        self._peak = 0.0

    def add(self, effects: Array, counts: Array) -> None:
        if np.array_equal(self.effects[-len(effects) :], effects):
            self.counts[-len(effects) :] += counts
        else:
            self.effects = np.concatenate([self.effects, effects])
            self.counts = np.append(self.counts, counts)
        self.likeliest, self._peak, _ = self._climb(self.likeliest, None)

    def shortfall(self, threshold: float) -> float:
        """The least mean loss among states whose likelihood is within `threshold` of the best."""
        self.optimistic, _, loss = self._climb(self.optimistic, self._peak - threshold)
        return loss

    def _climb(self, factor: Array, floor: float | None) -> tuple[Array, float, float]:
        """Maximise ℓ, or minimise the loss subject to ℓ ≥ `floor`. Returns R, ℓ and the loss."""
        seen, dimension = self.counts > 0, len(factor)
        counts, identity = self.counts[seen], np.eye(dimension).ravel()
        operators = np.concatenate([[np.eye(dimension), self.loss], self.effects[seen]])
        hedge = HEDGE * np.eye(dimension**2)
        for _ in range(_MAX_STEPS):
            local = dagger(factor) @ operators @ factor
            rows = (local.real + local.imag).reshape(len(local), -1)
            means = rows @ identity
            value = counts @ np.log(means[2:]) + 2 * HEDGE * np.linalg.slogdet(factor)[1]
            if floor is not None and means[1] < _NO_LOSS and value >= floor:
                return factor, value, 0.0
            scores = rows[2:] / means[2:, None]
            # Less its part along the trace, which is held fixed, the gradient is small.
            gradient = counts @ scores + HEDGE * identity
            gradient -= (counts.sum() + HEDGE * dimension) * rows[0]
            curvature = scores.T @ (counts[:, None] * scores) + hedge
            step, towards_loss = _solve_at_fixed_trace(curvature, rows[0], gradient, rows[1])
            gain = gradient @ step / 2
            if floor is not None:
                spare = max(value + gain - floor, 0.0)
                step -= np.sqrt(2 * spare / max(rows[1] @ towards_loss, 1e-100)) * towards_loss
            factor, size = _moved(factor, step)
            if size < 1e-3 and step @ curvature @ step < 1e-2:
                return factor, value + gain, means[1] + rows[1] @ step
        raise ConvergenceError("the search for an optimistic state did not converge")


def _solve_at_fixed_trace(curvature: Array, trace: Array, *forces: Array) -> Array:
    """The Newton step for each of `forces`, among steps orthogonal to `trace`."""
    solutions = np.linalg.solve(curvature, np.array([trace, *forces]).T).T
    along = solutions @ trace
    return solutions[1:] - (along[1:] / along[0])[:, None] * solutions[0]


def _moved(factor: Array, step: Array) -> tuple[Array, float]:
    """The factor after a step that is shortened to keep σ positive, and the step's full size."""
    square = step.reshape(factor.shape)
    changes, directions = np.linalg.eigh((square + square.T) / 2 + 0.5j * (square - square.T))
    size = max(-changes[0], changes[-1])
    moved = factor @ (directions * np.sqrt(1 + changes / max(1.0, 0.5 + size)))
    return moved / np.linalg.norm(moved), size
