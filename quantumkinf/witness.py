"""K_inf, and the analytic witness σ* = Dln_ω[ρ] that holds every measurement down to it."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from quantumkinf.arrays import Array, Number, dagger, diagonal, from_spectrum, shaped
from quantumkinf.brackets import Certificate, MeasuredBracket
from quantumkinf.halfspace import half_space
from quantumkinf.law import LEAST_ODDS, solve_laws
from quantumkinf.matrix_log import log_differences
from quantumkinf.umegaki import kl_terms


@dataclass(frozen=True, repr=False, eq=False)
class KInf(MeasuredBracket):
    """K_inf, with the saddle point (`measurement`, `witness`) and the certificate ω."""

    witness: Array
    multiplier: Number

    columns: ClassVar[tuple[str, ...]] = ("value", "lower", "upper", "multiplier")


def k_inf(rho: Any, effect: Any, threshold: Any) -> KInf:
    """The least KL divergence, in nats, from the spectral law of ρ to a law of mean ≥ threshold.

    By the spectral collapse this is also the least D_M(ρ‖σ) over states with Tr σF ≥ μ.
    `lower` is Tr ρ ln ω for ω = I − λ(F − μ), and `upper` the divergence from the witness's
    spectral law. Stacks `(..., d, d)` and arrays of thresholds broadcast.
    """
    problem = half_space(rho, effect, threshold)
    lower, upper, multiplier = (problem.plain_values() for _ in range(3))
    witness = from_spectrum(*problem.plain_witnesses())
    omega = np.where(problem.inside[:, None], 1.0, np.full_like(problem.values, np.nan))

    rows = np.flatnonzero(problem.solvable)
    laws, values = problem.populations()[rows], problem.values[rows]
    lower[rows], upper[rows], omega[rows], closest, multiplier[rows] = tilt(
        laws, values, problem.thresholds[rows]
    )
    factor, basis = problem.factor[rows], problem.basis[rows]
    in_eigenbasis = (factor @ dagger(factor)) * log_differences(omega[rows])
    diagonal(in_eigenbasis)[...] = closest
    witness[rows] = basis @ in_eigenbasis @ dagger(basis)

    parts = lower, lower.copy(), upper, omega, problem.basis, witness, multiplier
    value, low, high, eigenvalues, vectors, sigma, slope = (shaped(p, problem.shape) for p in parts)
    return KInf(value, low, high, Certificate(eigenvalues, vectors, slope), sigma, slope)


def tilt(laws: Array, values: Array, thresholds: Array) -> tuple[Array, Array, Array, Array, Array]:
    """Both bounds, ω, the closest law and the multiplier, where mean < threshold < max(values)."""
    tops = values.max(-1)
    lower, odds = solve_laws(laws, values, thresholds, tops)
    room = tops - thresholds
    share = 1 / (1 + odds)
    costs = (tops[:, None] - values) / room[:, None]
    omega = 1 / (1 + 1 / odds[:, None]) + share[:, None] * costs
    closest = laws / omega
    # With no population at the top, the multiplier may stop at the end of its range. The mass
    # that is then missing belongs at the top.
    stopped = odds <= LEAST_ODDS
    missing = (1 - closest.sum(-1)).clip(0) * stopped
    closest[np.arange(len(laws)), values.argmax(-1)] += missing
    upper = np.maximum(kl_terms(laws, closest).sum(-1), lower)
    return lower, upper, omega, closest, share / room
