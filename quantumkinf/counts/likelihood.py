"""The search for the state of greatest likelihood. It runs as NumPy code, and numba can compile it.

With ρ = AA† and νⱼ the share of all counts in cell j, the function

    f(A) = Tr AA† − Σ νⱼ ln Tr EⱼAA†

has no constraint, and its minimum is the state sought. L-BFGS minimises it. Any state ρ certifies,
by Jensen's inequality, that no other has a log-likelihood per count greater by more than

    ln λ_max(R),   where R = Σ νⱼEⱼ / Tr Eⱼρ.
"""

import numpy as np

from quantumkinf.base.jit import compiled, jitable
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.settings import BornRule, cell_probabilities, weighted_effects

#: The number of past steps from which L-BFGS estimates the curvature.
_MEMORY = 6
#: A step is accepted once the slope along it has shrunk to this share.
_SLOPE_SHARE = 0.9
#: The most halvings or doublings of one step; more would leave the range of float64's digits.
_MAX_TRIALS = 50
#: Added to each probability, so that a cell with no counts and no probability contributes 0.
_TINY = 1e-300
#: The least eigenvalue of the start, as a share of the noise. A zero column of A would never move.
_LEAST_EIGENVALUE = 0.02


@compiled
def maximise_likelihood(
    rule: BornRule, shares: Array, start: Array, noise: float, tolerance: float, steps: int
) -> tuple[Array, Array, float]:
    """A state, its cells' probabilities and its certified gap per count, after at most `steps`.

    `start` is a Hermitian estimate whose eigenvalues are uncertain by about `noise`. The search
    ends early once the gap is below `tolerance`.
    """
    d = len(start)
    eigenvalues, eigenvectors = np.linalg.eigh(start)
    # Subtracting `level` and clipping at 0 gives the nearest state.
    level, total = -np.inf, 0.0
    for rank in range(1, d + 1):
        total += eigenvalues[d - rank]
        level = max(level, (total - 1) / rank)
    factor = np.empty((d, d), np.complex128)
    # The curvature of f along a column of A is about that column's eigenvalue, plus the noise.
    inverse_curvatures = np.empty((d, 2 * d))
    for column in range(d):
        eigenvalue = max(eigenvalues[column] - level, _LEAST_EIGENVALUE * noise)
        for row in range(d):
            factor[row, column] = eigenvectors[row, column] * eigenvalue**0.5
        inverse_curvatures[:, 2 * column : 2 * column + 2] = 1 / (eigenvalue + noise)
    scales = inverse_curvatures.ravel()

    point = factor.ravel().view(np.float64)
    gradient, state, probabilities, ratios = _evaluate(rule, shares, point)
    moves, changes = np.zeros((_MEMORY, len(point))), np.zeros((_MEMORY, len(point)))
    curvatures, multiples = np.ones(_MEMORY), np.zeros(_MEMORY)
    size, gap = 1.0, np.inf
    for step in range(steps + 1):
        # The certificate costs an eigenproblem, and rarely holds while the gradient is larger.
        if step == steps or np.dot(gradient, gradient) <= tolerance**2:
            gap = np.log(np.linalg.eigh(ratios)[0][-1] * np.dot(point, point))
            if step == steps or gap <= tolerance:
                break

        direction = -gradient
        for past in range(step - 1, max(step - _MEMORY, 0) - 1, -1):
            slot = past % _MEMORY
            multiples[slot] = np.dot(moves[slot], direction) / curvatures[slot]
            direction -= multiples[slot] * changes[slot]
        direction *= size * scales
        for past in range(max(step - _MEMORY, 0), step):
            slot = past % _MEMORY
            excess = multiples[slot] - np.dot(changes[slot], direction) / curvatures[slot]
            direction += excess * moves[slot]

        # Near the optimum, differences of f are lost in round-off, so only slopes are compared.
        slope, old_gradient, origin = np.dot(gradient, direction), gradient, point
        length, too_short, too_long = 1.0, 0.0, np.inf
        for _ in range(_MAX_TRIALS):
            point = origin + length * direction
            gradient, state, probabilities, ratios = _evaluate(rule, shares, point)
            new_slope = np.dot(gradient, direction)
            if abs(new_slope) <= -_SLOPE_SHARE * slope:
                break
            if new_slope < 0:
                too_short = length
            else:
                too_long = length
            length = min(2 * length, 0.5 * (too_short + too_long))

        move, change = point - origin, gradient - old_gradient
        curvature = np.dot(move, change)
        if curvature > 0:
            slot = step % _MEMORY
            moves[slot], changes[slot], curvatures[slot] = move, change, curvature
            size = curvature / np.dot(change, scales * change)
    trace = np.dot(point, point)
    return state * (1 / trace), probabilities / trace, gap


@jitable
def _evaluate(rule: BornRule, shares: Array, point: Array) -> tuple[Array, Array, Array, Array]:
    """Half the gradient of f, AA†, its probabilities and R, at the A whose parts are `point`."""
    factor = point.view(np.complex128).reshape(rule.transform.shape)
    state = np.dot(factor, factor.conj().T)
    probabilities = cell_probabilities(rule, state)
    ratios = weighted_effects(rule, shares / (np.abs(probabilities) + _TINY))
    gradient = point - np.dot(ratios, factor).ravel().view(np.float64)
    return gradient, state, probabilities, ratios
