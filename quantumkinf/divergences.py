"""The Umegaki and the measured relative entropy."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from quantumkinf import newton
from quantumkinf.arrays import Array, Number, dagger, flattened, shaped, squared_modulus
from quantumkinf.brackets import Certificate, MeasuredBracket, require_narrow
from quantumkinf.inputs import States, as_states, common_shape
from quantumkinf.limits import MAX_SOLVER_DIMENSION

_TINY = 1e-300
_MOST_HIDDEN = 1e-10


@dataclass(frozen=True, repr=False, eq=False)
class MeasuredRelativeEntropy(MeasuredBracket):
    """D_M(ρ‖σ), with an optimal `measurement` and the certificate ω."""


def relative_entropy(rho: Any, sigma: Any) -> Number:
    """D(ρ‖σ) = Tr ρ (ln ρ − ln σ), in nats; inf unless ρ lives inside the support of σ.

    Stacks `(..., d, d)` broadcast, and give an array.
    """
    first = as_states(rho, "rho")
    second = as_states(sigma, "sigma", first.dimension)
    shape = common_shape(first.matrices.shape[-2:], rho=first.shape, sigma=second.shape)
    overlaps = dagger(second.eigenvectors) @ first.eigenvectors
    value = spectral_divergence(first.eigenvalues, second.eigenvalues, overlaps)
    if not second.eigenvalues.all():
        value = np.where(_escapes(first, second), np.inf, value)
    return value if shape else float(value)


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
        nullities[flattened(_escapes(first, second), shape, 0)] = dimension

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


def kl_terms(p: Array, q: Array) -> Array:
    """p ln(p/q) − p + q. No term is negative, so sums of them keep their relative accuracy."""
    p = p + _TINY
    ratio = (q + _TINY) / p
    return p * (ratio - 1 - np.log(ratio))


def spectral_divergence(p: Array, q: Array, overlaps: Array) -> Array:
    """D between states of spectra p and q, on the support of q; overlaps[j, i] is ⟨qⱼ|pᵢ⟩."""
    terms = squared_modulus(overlaps) * kl_terms(p[..., None, :], q[..., :, None])
    return np.vecdot(terms.sum(-1), q > 0)


def _escapes(rho: States, sigma: States) -> Array:
    """Whether ρ has more population outside the support of σ than round-off in σ explains.

    Round-off tilts the kernel towards each eigenvector of σ, the more the smaller its eigenvalue,
    and so moves population in proportion to the coherence of ρ between the two. It also hides
    true eigenvalues, which can carry population at the ratios ρ/σ seen on the support.
    """
    factor = rho.factor_in(sigma.eigenvectors)
    kernel = sigma.eigenvalues == 0
    populations = squared_modulus(factor).sum(-1)
    coherences = abs((factor * kernel[..., None]) @ dagger(factor)).sum(-2)
    blur = sigma.tolerance * sigma.eigenvalues[..., -1:]
    tilts = blur / np.where(kernel, np.inf, sigma.eigenvalues)
    hidden = np.minimum(np.vecdot(populations, tilts), max(sigma.tolerance, _MOST_HIDDEN))
    return np.vecdot(populations, kernel) > rho.tolerance + hidden + np.vecdot(coherences, tilts)
