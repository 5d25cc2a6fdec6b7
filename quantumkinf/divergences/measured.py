"""The measured relative entropy."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from quantumkinf.base.brackets import Certificate, MeasuredBracket, require_narrow
from quantumkinf.base.conversion import common_shape
from quantumkinf.base.limits import MAX_SOLVER_DIMENSION
from quantumkinf.base.linear_algebra import Array, flattened, shaped
from quantumkinf.base.states import as_states
from quantumkinf.divergences.umegaki import escapes, kl_terms
from quantumkinf.solver import newton


@dataclass(frozen=True, repr=False, eq=False)
class MeasuredRelativeEntropy(MeasuredBracket):
    """D_M(ρ‖σ), with an optimal `measurement` and the certificate ω."""


def measured_relative_entropy(rho: Any, sigma: Any) -> MeasuredRelativeEntropy:
    """D_M(ρ‖σ), the largest KL divergence between the outcomes of one measurement, in nats.

    `value` and `lower` are the divergence that the returned measurement attains; `upper` is
    Tr ρ ln ω + ln λ_max(σ^-1/2 · Dln_ω[ρ] · σ^-1/2). Stacks `(..., d, d)` broadcast.
    """
    first = as_states(rho, "rho", limit=MAX_SOLVER_DIMENSION)
    second = as_states(sigma, "sigma", first.dimension)
    dimension = first.dimension
    shape = common_shape((dimension, dimension), rho=first.shape, sigma=second.shape)
    factor = flattened(first.factor_in(second.eigenvectors), shape, 2)
    spectrum = flattened(first.eigenvalues, shape, 1)
    weights = flattened(second.eigenvalues, shape, 1)
    basis = flattened(second.eigenvectors, shape, 2).astype(factor.dtype)
    nullities = (weights == 0).sum(-1)
    if nullities.any():
        nullities[flattened(escapes(first, second), shape, 0)] = dimension

    # Where ρ escapes the support of σ, ω grows without bound outside it.
    lower, upper = np.full((2, len(factor)), np.inf)
    omega = np.where(weights > 0, 1.0, np.inf)
    for nullity in set(nullities.tolist()) - {dimension}:
        rows, support = np.flatnonzero(nullities == nullity), slice(nullity, None)
        problem = newton.Problem(
            factor[rows, support], spectrum[rows, support], weights[rows, support]
        )
        solution = newton.solve(problem)
        conditions = problem.weights[:, -1] / problem.weights[:, 0]
        require_narrow(solution.width, conditions, "the measured relative entropy")
        lower[rows], upper[rows] = measured_bounds(problem, solution)
        omega[rows, :nullity], omega[rows, support] = 0, solution.eigenvalues
        basis[rows, :, support] = basis[rows, :, support] @ solution.basis
    value = shaped(lower, shape)
    certificate = Certificate(shaped(omega, shape), shaped(basis, shape))
    return MeasuredRelativeEntropy(
        value, shaped(lower.copy(), shape), shaped(upper, shape), certificate
    )


def measured_bounds(problem: newton.Problem, solution: newton.Solution) -> tuple[Array, Array]:
    """Lower and upper bounds on D_M between unit-trace ρ and W, from the solver's ω."""
    law, other = problem.diagonals(solution.basis)
    lower = kl_terms(law, other).sum(-1)
    upper = np.vecdot(law, np.log(solution.eigenvalues)) + solution.width
    return lower, np.maximum(upper, lower)
