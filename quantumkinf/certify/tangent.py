"""The bound behind both D_M and D_inf: the concave Tr ρ ln X lies below its tangent planes.

The point of tangency comes from the float64 solver. The bound holds at any point, so a poor one
makes the enclosure wide, but never false.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from flint import acb_mat, arb

from quantumkinf.base.errors import ConvergenceError
from quantumkinf.certify import balls
from quantumkinf.certify.balls import adjoint, rounded, unitary_near
from quantumkinf.certify.exact import Hermitian
from quantumkinf.solver import newton

#: The scale is rounded down by a few bits, since 1 − scale may be tiny and must not be understated.
_ROUND_DOWN = 1 - 2.0**-50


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
    return TangentPoint(
        [arb(x) for x in eigenvalues.tolist()], unitary, arb(float(scale.clip(0, 1)) * _ROUND_DOWN)
    )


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
