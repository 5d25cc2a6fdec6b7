"""The bound behind both D_M and D_inf: the concave Tr ρ ln X lies below its tangent planes.

The point of tangency comes from the float64 solver, and is refined if more digits are asked for.
The bound holds at any point, so a poor one makes the enclosure wide, but never false.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from flint import acb_mat, arb

from quantumkinf.base.errors import ConvergenceError
from quantumkinf.base.linear_algebra import Array, from_coordinates, to_coordinates
from quantumkinf.certify import balls
from quantumkinf.certify.balls import adjoint, rounded, unitary_near
from quantumkinf.certify.exact import Hermitian
from quantumkinf.solver import newton
from quantumkinf.solver.derivatives import apply_hessian, divided_differences, hessian_at

#: The scale is rounded down by a few bits, since 1 − scale may be tiny and must not be understated.
_ROUND_DOWN = 1 - 2.0**-50
#: A refined point is accurate to this many bits more than the digits that were asked for.
_GOAL_BITS = 80
#: The relative accuracy of each step of the refinement, and the Hessian products that it may take.
_STEP_ACCURACY, _MOST_PRODUCTS = 1e-12, 3000


class TangentPoint(NamedTuple):
    """A positive definite X that should have Dln_X[ρ] ≤ (1 − scale) · I + scale · W."""

    eigenvalues: list[arb]  #: exact and positive
    basis: acb_mat  #: contains an exactly unitary matrix, in the frame where W is diagonal
    scale: arb  #: exact, at least 0 and less than 1


def optimiser(
    rho: Hermitian, frame: acb_mat, weights: Sequence[arb], unit_trace: bool
) -> TangentPoint | None:
    """Approximately maximise Tr ρ ln X, for the W that has the eigenvalues `weights` in `frame`.

    The problem is rounded to float64 only after the change of basis, so that small eigenvalues keep
    their relative accuracy. The result is None if the solver fails.
    """
    values, basis = rho.spectrum
    spectrum = np.array([float(value) if value > 0 else 0.0 for value in values])
    overlaps = rounded(adjoint(frame) * basis)
    costs = np.array([float(weight) if weight > 0 else 0.0 for weight in weights])
    pose = newton.half_space_problem if unit_trace else newton.Problem
    problem = pose((overlaps * np.sqrt(spectrum))[None], spectrum[None], costs[None])
    try:
        solution = newton.solve(problem, sharp=True)
    except ConvergenceError:
        return None
    eigenvalues, vectors = solution.eigenvalues[0], solution.basis[0]
    scale = solution.multipliers[0, 0] if unit_trace else np.float64(1)
    finite = all(np.isfinite(part).all() for part in (eigenvalues, vectors, scale))
    if not (finite and eigenvalues.min() > 0):
        return None
    unitary = unitary_near(acb_mat(vectors.tolist()))
    point = TangentPoint(
        [arb(x) for x in eigenvalues.tolist()], unitary, arb(float(scale.clip(0, 1)) * _ROUND_DOWN)
    )
    if balls.extra_bits() and spectrum.all():
        return _refined(point, balls.in_basis(rho.balls(), frame), weights, unit_trace) or point
    return point


def _refined(
    point: TangentPoint, rho: acb_mat, weights: Sequence[arb], unit_trace: bool
) -> TangentPoint | None:
    """Newton's method with residuals at the working precision; None if it does not converge.

    It solves Dln_X[ρ] = W or, with `unit_trace`, Dln_X[ρ] = I − scale · B and Tr XB = 0, where
    B = I − W. The steps are found in float64, so each gains about ten digits.
    """
    costs = balls.diagonal_matrix(weights)
    goal, previous = 2.0 ** -(_GOAL_BITS + balls.extra_bits() // 2), np.inf
    while True:
        x, scale = point.eigenvalues, point.scale
        turned, priced = (balls.in_basis(matrix, point.basis) for matrix in (rho, costs))
        prices = priced * scale + (1 - scale) if unit_trace else priced
        residual = rounded(_log_derivative(x, turned) - prices)
        floats = np.array([float(value) for value in x])
        solve = _newton_equation(rounded(turned), floats)
        step, change = solve(residual), 0.0
        if unit_trace:
            normal = rounded(1 - priced)
            slack, response = float(balls.dot(x, balls.diagonal(1 - priced))), solve(normal)
            change = -(slack + np.vdot(normal, step).real) / np.vdot(normal, response).real
            step = step + change * response
        size = abs(step / np.sqrt(np.outer(floats, floats))).max() + abs(change)
        if size < goal:
            return point
        if not size < min(previous, 1 / len(x)) / 2:  # a smaller step also keeps X positive
            return None
        moved = balls.diagonalise(balls.diagonal_matrix(x) + acb_mat(step.tolist()))
        basis, previous = unitary_near((point.basis * moved.basis).mid()), size
        point = TangentPoint([value.mid() for value in moved.values], basis, (scale + change).mid())
        if not (all(value > 0 for value in point.eigenvalues) and 0 <= point.scale < 1):
            return None


def _newton_equation(rho: Array, eigenvalues: Array) -> Callable[[Array], Array]:
    """R ↦ the Y with H[Y] = R, by conjugate gradients on the Hessian scaled to a unit diagonal."""
    from scipy.sparse.linalg import LinearOperator, cg

    hessian = hessian_at(rho, eigenvalues, divided_differences(eigenvalues, 0.0), 0.0, 0.0)
    scaling = (hessian.half_diagonal + hessian.half_diagonal.T) ** -0.5

    def product(vector: Array) -> Array:
        return to_coordinates(scaling * apply_hessian(hessian, scaling * from_coordinates(vector)))

    def solve(residual: Array) -> Array:
        right = to_coordinates(scaling * residual)
        size = abs(right).max() or 1.0  # its square may be too small for float64
        operator = LinearOperator((len(right),) * 2, product, dtype=float)
        found = cg(operator, right / size, rtol=_STEP_ACCURACY, maxiter=_MOST_PRODUCTS)[0]
        return size * scaling * from_coordinates(found)

    return solve


def mean_log_above(rho: acb_mat, point: TangentPoint, weights: Sequence[arb]) -> arb:
    """A bound on Tr ρ ln X over all X ≥ 0 with Tr XB ≤ 1, where B = diag(weights).

    It is Tr ρ ln Y + ln λ_max(B^-1/2 · Dln_Y[ρ] · B^-1/2), at the point Y in whose eigenbasis
    `rho` is written. It is not finite unless every weight is positive.
    """
    if not all(weight > 0 for weight in weights):
        return arb.pos_inf()
    whitening = balls.adjoint(point.basis) * balls.diagonal_matrix([w.rsqrt() for w in weights])
    slope = balls.in_basis(_log_derivative(point.eigenvalues, rho), whitening)
    # Near the optimum the largest eigenvalue is 1; taking that out keeps the digits of the rest.
    width = balls.top_eigenvalue_above(slope - 1).log1p()
    return balls.dot(balls.diagonal(rho), [y.log() for y in point.eigenvalues]) + width


def _log_derivative(eigenvalues: Sequence[arb], direction: acb_mat) -> acb_mat:
    """Dln_Y[direction], for the diagonal Y with these exact, positive eigenvalues."""
    pairs = [(x, x.log()) for x in eigenvalues]
    slopes = [1 / x if x == y else (u - v) / (x - y) for x, u in pairs for y, v in pairs]
    entries = [slope * entry for slope, entry in zip(slopes, direction.entries(), strict=True)]
    return acb_mat(len(pairs), len(pairs), entries)
