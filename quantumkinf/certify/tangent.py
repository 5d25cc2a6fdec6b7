"""The one bound behind D_M and D_inf: the concave Tr ρ ln X lies under its tangent planes."""

from collections.abc import Sequence

from flint import acb_mat, arb

from quantumkinf.certify import balls
from quantumkinf.certify.hints import Hint


def mean_log_above(rho: acb_mat, point: Hint, weights: Sequence[arb]) -> arb:
    """A bound on Tr ρ ln X over all X ≥ 0 with Tr XB ≤ 1, where B = diag(weights).

    It is Tr ρ ln Y + ln λ_max(B^-1/2 · Dln_Y[ρ] · B^-1/2), at the hint Y in whose eigenbasis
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
