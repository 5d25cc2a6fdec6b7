"""The best rank-one measurement against a finite pool of states, by sequential quadratic steps.

A measurement is an isometry V, one row v for each outcome, whose effect is v†v. The divergence
against one state is a sum over rows, so its exact Hessian is block diagonal before it is
restricted to the isometries.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from quantumkinf.arrays import Array, dagger, squared_modulus
from quantumkinf.blocks.laws import divergence
from quantumkinf.blocks.tensors import hermitian_basis

_LEAST_PROBABILITY = 1e-60


class Ascent(NamedTuple):
    """Where the climb against a pool stands."""

    isometry: Array
    weights: Array  #: the mixture of the pool's states that holds the measurement in place
    damping: float = 1.0


class Pool:
    """Divergences from one block state to several others, each given as A for the state AA†."""

    def __init__(self, reference: Array, others: Array) -> None:
        self.factors = np.concatenate([reference[None], others])
        self.states = self.factors @ dagger(self.factors)

    def laws(self, isometry: Array) -> Array:
        return squared_modulus(isometry @ self.factors).sum(-1) + _LEAST_PROBABILITY

    def values(self, isometry: Array) -> Array:
        laws = self.laws(isometry)
        return divergence(laws[0], laws[1:])

    def derivatives(self, isometry: Array, weights: Array) -> tuple[Array, Array, Array]:
        """A basis of tangents; in it, each value's gradient and the Hessian of their mixture."""
        laws = self.laws(isometry)
        pushed = isometry @ self.factors @ dagger(self.factors)
        ratios = laws[0] / laws[1:]
        logs = np.log(ratios)
        pulls = 2 * (logs[..., None] * pushed[0] - ratios[..., None] * pushed[1:])

        multiplier = dagger(isometry) @ np.tensordot(weights, pulls, 1)
        mixture = np.vstack([weights @ logs, -weights[:, None] * ratios])
        forms = 2 * np.tensordot(mixture.T, self.states, 1) - (multiplier + dagger(multiplier)) / 2
        scores = 2 * pushed / laws[..., None]
        spreads = _real(np.sqrt(weights[:, None] * laws[0])[..., None] * (scores[0] - scores[1:]))
        spreads = spreads.transpose(1, 0, 2)

        tangents = _tangents(isometry)
        by_row = tangents.swapaxes(0, 1)
        bent = _real(by_row @ forms) + _real(by_row) @ (spreads.swapaxes(1, 2) @ spreads)
        flat = _real(tangents).reshape(len(tangents), -1)
        hessian = flat @ bent.swapaxes(0, 1).reshape(flat.shape).T
        return tangents, _real(pulls).reshape(len(pulls), -1) @ flat.T, hessian


def ascend(
    pool: Pool, start: Ascent, tolerance: float, max_steps: int
) -> tuple[Ascent, Array, bool]:
    """Raise the least of the pool's values until a step promises less than `tolerance`.

    Also returns those values, and whether that happened before the steps ran out.
    """
    isometry, weights, damping = start
    values = pool.values(isometry)
    for _ in range(max_steps):
        tangents, gradients, hessian = pool.derivatives(isometry, weights)
        curvatures, axes = np.linalg.eigh(hessian)
        gradients = gradients @ axes
        scale = values.min() + 1e-30
        while True:
            whitening = (abs(curvatures) + damping * scale) ** -0.5
            slopes = gradients * whitening
            step, mixture = _max_min_step(values, slopes)
            promised = (values + slopes @ step).min() - values.min() - 0.5 * step @ step
            if promised <= tolerance:
                return Ascent(isometry, mixture, min(damping, 1.0)), values, True
            trial = _moved(isometry, tangents, axes @ (whitening * step))
            reached = pool.values(trial)
            if reached.min() - values.min() < 0.75 * promised:
                # The states bend differently, which spoils a good step unless it is corrected.
                step = _max_min_step(reached - slopes @ step, slopes)[0]
                corrected = _moved(isometry, tangents, axes @ (whitening * step))
                if (second := pool.values(corrected)).min() > reached.min():
                    trial, reached = corrected, second
            ratio = (reached.min() - values.min()) / promised
            damping = max(damping * (0.25 if ratio > 0.75 else 1 if ratio > 0.25 else 4), 1e-9)
            if ratio > 0.01:
                isometry, values, weights = trial, reached, mixture
                break
    return Ascent(isometry, weights, damping), values, False


def nearest_isometry(matrix: Array) -> Array:
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


def _moved(isometry: Array, tangents: Array, step: Array) -> Array:
    return nearest_isometry(
        isometry + (step @ tangents.reshape(len(step), -1)).reshape(isometry.shape)
    )


def _max_min_step(values: Array, slopes: Array) -> tuple[Array, Array]:
    """The d that maximises min(values + slopes·d) − ‖d‖²/2, and the multipliers of the minimum.

    With a slight curvature in the level as well, this is a least-distance problem, which
    non-negative least squares solves exactly (Lawson and Hanson).
    """
    above = values - values.min()
    unit = np.sqrt(20 * (above + 0.5 * (slopes**2).sum(1)).min()) + 1e-100
    system = np.vstack([slopes.T / unit, np.ones(len(values)), 1 - above / unit**2])
    sizes = np.linalg.norm(system, axis=0)
    target = np.zeros(len(system))
    target[-1] = 1
    solution = nnls(system / sizes, target, maxiter=30 * len(values))[0] / sizes
    step = solution @ slopes / (1 - system[-1] @ solution)
    return step, solution / solution.sum()


def _tangents(isometry: Array) -> Array:
    """An orthonormal basis `(directions, outcomes, D)` of the moves that keep V†V = I."""
    outcomes, dimension = isometry.shape
    completion = np.linalg.qr(isometry, mode="complete")[0][:, dimension:]
    return np.hstack([isometry, completion]) @ _generators(outcomes, dimension)


@cache
def _generators(outcomes: int, dimension: int) -> Array:
    """The tangents at the first columns of the identity."""
    rotations = np.pad(1j * hermitian_basis(dimension), [(0, 0), (0, outcomes - dimension), (0, 0)])
    leaks = np.eye(outcomes * dimension)[dimension**2 :].reshape(-1, outcomes, dimension)
    return np.concatenate([rotations, leaks, 1j * leaks])


def _real(entries: Array) -> Array:
    return np.ascontiguousarray(entries, complex).view(float)
