"""Minimise D_M(ρ‖σ) over the half-space by Newton's method, knowing neither K_inf nor the witness.

Everything is written in the eigenbasis of F, where the half-space is Tr σW ≤ 1 for the diagonal
W of `costs`. The gradient of D_M in σ is −ω, its optimiser, and its Hessian is the inverse of
the one that the solver uses for ω. With ρ + εI in place of ρ the minimiser is positive
definite, so it is followed from ε = 1/d down.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from quantumkinf.base.errors import ConvergenceError
from quantumkinf.base.linear_algebra import Array, dagger, from_spectrum, random_state
from quantumkinf.divergences.measured import measured_bounds
from quantumkinf.solver import newton
from quantumkinf.solver.derivatives import apply_hessian, divided_differences, hessian_at
from quantumkinf.solver.low_rank.compression import (
    SMALL_DIMENSION,
    leading_part,
    subspace_for,
    without_noise,
)

_LAST_SMOOTHING = 1e-12
_SHRINK = 0.1
_MAX_STEPS = 200
_MAX_HALVINGS = 40
#: The weight of ρ that a subspace may miss. The minimiser moves by about the square root of it.
_RESIDUAL = 1e-16


class Minimum(NamedTuple):
    """The least D_M lies between `lower` and `upper`, which is the D_M of `state`."""

    state: Array
    lower: float
    upper: float
    stride: Array  #: how σ moved as ε last fell; less than that is left of the path


class _Rho(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array

    def smoothed(self, smoothing: float) -> _Rho:
        eigenvalues = self.eigenvalues + smoothing
        return _Rho(eigenvalues / eigenvalues.sum(), self.eigenvectors)


class _Point(NamedTuple):
    """σ, with the spectrum of its ω and the bounds on its D_M."""

    sigma: Array
    omega: Array
    basis: Array
    lower: float
    upper: float


def minimise(
    spectrum: Array, eigenvectors: Array, costs: Array, rng: np.random.Generator
) -> Minimum:
    """From a random start, for a ρ outside the half-space, whose minimiser is on the boundary."""
    rho = _Rho(spectrum, eigenvectors)
    axes = _search_space(rho, costs)
    if axes is None:
        sigma, stride, multipliers = _follow_path(rho, costs, rng)
        upper = _evaluate(rho, sigma, None).upper
    else:
        # The basis of the subspace is turned so that W is diagonal in it, with falling costs.
        _, roots, turn = np.linalg.svd(np.sqrt(costs)[:, None] * axes, full_matrices=False)
        axes = axes @ dagger(turn)
        within = _Rho(*np.linalg.eigh(from_spectrum(spectrum, dagger(axes) @ eigenvectors)))
        within = within._replace(eigenvalues=within.eigenvalues.clip(0))
        *found, multipliers = _follow_path(within, roots**2, rng)
        sigma, stride = (axes @ matrix @ dagger(axes) for matrix in found)
        upper = _evaluate(within, found[0], None).upper
    return Minimum(sigma, min(_dual_bound(rho, costs, multipliers), upper), upper, stride)


def _search_space(rho: _Rho, costs: Array) -> Array | None:
    """For a large ρ of low rank, the subspace on which the solver would compress it.

    It depends on ρ and W alone. The dual bound holds in the whole space, so a subspace that missed
    the minimiser would leave the bracket open.
    """
    if len(costs) <= SMALL_DIMENSION:
        return None
    factor = leading_part(rho.eigenvectors * np.sqrt(rho.eigenvalues))[0]
    subspace = subspace_for(factor, without_noise(costs), _RESIDUAL)
    return None if subspace is None else subspace.axes


def _follow_path(rho: _Rho, costs: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """The minimiser, its last stride along the path, and the multipliers of its constraints."""
    sigma, basis = random_boundary_state(rng, costs, 2 * len(costs)), None
    smoothing, earlier = 1 / len(costs), None
    while True:
        smooth = rho.smoothed(smoothing)
        point, multipliers = _descend(smooth, _evaluate(smooth, sigma, basis), costs, smoothing)
        stride = np.zeros_like(sigma) if earlier is None else point.sigma - earlier
        if smoothing <= _LAST_SMOOTHING:
            break
        # The path is nearly straight in ε, so its secant predicts the next minimiser.
        secant = _SHRINK * stride
        sigma = point.sigma + _positive_length(point.sigma, secant, 1.02) * secant
        earlier, basis, smoothing = point.sigma, point.basis, _SHRINK * smoothing
    return _onto_boundary(point.sigma, costs), stride, multipliers


def random_boundary_state(rng: np.random.Generator, costs: Array, rank: int) -> Array:
    """A random state with Tr σW = 1; costly levels are thinned first, so that little must move."""
    thinning = np.maximum(costs, 1) ** -0.5
    return _onto_boundary(random_state(rng, len(costs), rank) * np.outer(thinning, thinning), costs)


def _onto_boundary(matrix: Array, costs: Array) -> Array:
    """Normalise, and mix with F's top or bottom eigenvector until Tr σW = 1."""
    state = matrix / matrix.trace().real
    cost = state.diagonal().real @ costs
    end = -1 if cost > 1 else 0
    state *= (1 - costs[end]) / (cost - costs[end])
    state[end, end] += (cost - 1) / (cost - costs[end])
    return state


def _descend(rho: _Rho, point: _Point, costs: Array, smoothing: float) -> tuple[_Point, Array]:
    decrement = np.inf
    for _ in range(_MAX_STEPS):
        earlier = decrement
        step, decrement, multipliers = _newton_direction(rho, point, costs)
        length = _positive_length(point.sigma, step, 2)
        # The gradient is no more accurate than the bracket on D_M, so steps stall below its width.
        if decrement < 1e-3 * smoothing or earlier / 2 < decrement < point.upper - point.lower:
            return point._replace(sigma=point.sigma + length * step), multipliers
        for _ in range(_MAX_HALVINGS):
            moved = _evaluate(rho, point.sigma + length * step, point.basis)
            noise = 1e-14 * (1 + point.upper)
            if moved.lower <= point.upper - 0.1 * length * decrement + noise:
                break
            length /= 2
        point = moved
    raise ConvergenceError("the minimisation of D_M over the half-space did not converge")


def _newton_direction(rho: _Rho, point: _Point, costs: Array) -> tuple[Array, float, Array]:
    """The step H(ω − aI − bW) that keeps Tr σ = Tr σW = 1, its decrement, and (a, b)."""
    adjoint = dagger(point.basis)
    turned = from_spectrum(rho.eigenvalues, adjoint @ rho.eigenvectors)
    differences = divided_differences(point.omega, 0.0)
    hessian = partial(apply_hessian, hessian_at(turned, point.omega, differences, 0.0, 0.0))
    # I and W − centre · I are orthogonal under H, where I and W may be parallel to round-off.
    growth = np.vecdot(point.basis, point.basis @ hessian(np.eye(len(costs)))).real
    centre = growth @ costs / growth.sum()
    diagonals = np.stack([np.ones_like(costs), costs - centre])
    normals = from_spectrum(diagonals, adjoint)
    responses = np.array([hessian(normal) for normal in normals])
    gram = np.tensordot(normals.conj(), responses, ([1, 2], [1, 2])).real
    defects = [1, 1 - centre] - diagonals @ point.sigma.diagonal().real
    residual, multipliers = np.diag(point.omega), np.zeros(2)
    for _ in range(2):  # the second pass removes the round-off of the first
        change = np.linalg.solve(gram, np.tensordot(responses.conj(), residual).real - defects)
        residual, multipliers = residual - np.tensordot(change, normals, 1), multipliers + change
    step = hessian(residual)
    multipliers[0] -= centre * multipliers[1]
    return point.basis @ step @ adjoint, np.vdot(residual, step).real, multipliers


def _evaluate(rho: _Rho, sigma: Array, start: Array | None) -> _Point:
    # The singular values of a Cholesky factor keep the digits of σ's small eigenvalues.
    axes, roots, _ = np.linalg.svd(np.linalg.cholesky(sigma))
    factor = dagger(axes) @ (rho.eigenvectors * np.sqrt(rho.eigenvalues))
    problem = newton.Problem(factor[None], rho.eigenvalues[None], roots[None] ** 2)
    nearby = None if start is None else (dagger(axes) @ start)[None]
    solution = newton.solve(problem, nearby, sharp=True)
    lower, upper = measured_bounds(solution)
    return _Point(sigma, solution.eigenvalues[0], axes @ solution.basis[0], lower[0], upper[0])


def _positive_length(sigma: Array, step: Array, margin: float) -> float:
    """The largest length up to 1 at which `margin` times the step keeps σ positive."""
    inverse = np.linalg.inv(np.linalg.cholesky(sigma))
    return 1 / max(1.0, -margin * np.linalg.eigvalsh(inverse @ step @ dagger(inverse))[0])


def _dual_bound(rho: _Rho, costs: Array, multipliers: Array) -> float:
    """Tr ρ ln ω − ln max Tr σω over the half-space, which any ω = aI + bW with a, b ≥ 0 gives."""
    a, b = multipliers.clip(1e-300)
    populations = from_spectrum(*rho).diagonal().real
    return float(populations @ np.log((a + b * costs) / (a + b)))
