"""The least measured Rényi divergence from a state to the half-space {σ : Tr σF ≥ μ}.

With g = 1 − 1/α and ω = I − λ(F − μ), the classical value is max over λ of ln(Tr ρω^g)/g. It is
the measured one exactly when the witness is positive. docs/extensions.md has the proof.
"""

from math import inf, log
from typing import NamedTuple

import numpy as np

from quantumkinf.base.errors import CollapseError
from quantumkinf.base.linear_algebra import Array, dagger, flattened, from_spectrum, is_diagonal
from quantumkinf.base.rounding import round_off
from quantumkinf.confusing_sets.halfspace import HalfSpace
from quantumkinf.divergences.renyi import classical_renyi, exponential_mean

#: The search ends where the odds are e^(−α · this). The top level's share is then complete in
#: float64, or it has no population.
_LEAST_ODDS = 800.0
#: The other end of the search, at which ω is I in float64.
_MOST_ODDS = 700.0
#: In float64 this order gives the same results as inf.
_LARGEST_ORDER = 1e20
#: Each pass of the search divides its interval into this many parts.
_PARTS, _PASSES = 64, 12


class RenyiClosest(NamedTuple):
    """The parts of a `KInf`, as a flat stack."""

    lower: Array
    upper: Array
    omega: Array
    witness: Array
    multiplier: Array


def closest_renyi(problem: HalfSpace, alpha: float) -> RenyiClosest:
    """For an order above 0 and other than 1. It raises if the collapse fails for any problem."""
    alpha = min(alpha, _LARGEST_ORDER)
    lower, upper, multiplier = (problem.plain_values() for _ in range(3))
    omega = np.where(problem.inside[:, None], 1.0, np.full_like(problem.values, np.nan))
    factors, witness = problem.factor(), from_spectrum(*problem.plain_witnesses())
    # Below order 1 a population that is round-off would count for much more than it is.
    noise = problem.states.tolerance * ~flattened(
        np.asarray(is_diagonal(problem.states.matrices) & is_diagonal(problem.observable.matrix)),
        *(problem.shape, 0),
    )
    at_the_top = ~(problem.inside | problem.solvable | problem.empty) & (alpha < 1)
    for row in np.flatnonzero(problem.solvable | at_the_top).tolist():
        law = problem.laws[row] * (problem.laws[row] > (noise[row] if alpha < 1 else 0))
        law /= law.sum()
        norms = np.linalg.norm(factors[row], axis=-1, keepdims=True)
        rows = factors[row] / np.where((norms > 0) & (law[:, None] > 0), norms, inf)
        correlations = rows @ dagger(rows)
        if at_the_top[row]:  # σ is the part of ρ in the top eigenspace
            closest = law * (problem.values[row] >= problem.values[row, -1] - problem.errors[row])
            if not closest.any():
                continue
            closest /= closest.sum()
            lower[row] = upper[row] = classical_renyi(law, closest, alpha)
        else:
            lower[row], closest, log_omega, share = _closest_law(law, problem.costs(row), alpha)
            upper[row] = max(classical_renyi(law, closest, alpha), lower[row])
            omega[row], multiplier[row] = np.exp(log_omega), share / problem.room(row)
            correlations = correlations * _coherence_factors(log_omega, law > 0, alpha)
            if alpha < 0.5:
                _require_positive(correlations, law, problem.states.tolerance, lower[row], alpha)
        in_eigenbasis = correlations * np.sqrt(np.outer(closest, closest))
        np.fill_diagonal(in_eigenbasis, closest)
        witness[row] = problem.basis[row] @ in_eigenbasis @ dagger(problem.basis[row])
    return RenyiClosest(lower, upper, omega, witness, multiplier)


def _closest_law(law: Array, costs: Array, alpha: float) -> tuple[float, Array, Array, float]:
    """The classical value, the closest law q ∝ p ω^(−1/α), ln ω, and λ(f_max − μ).

    As in `solve_law`, ω = (u + costs)/(u + 1) for some odds u. At a large order u underflows, so
    the search is in ln u. It finds the u at which the mean cost under q is 1.
    """
    seen = law > 0
    with np.errstate(divide="ignore"):
        log_costs, log_law = np.log(costs), np.log(law[seen])

    def log_omega_at(log_odds: Array) -> Array:
        shares = np.exp(-np.logaddexp(0, log_odds))[..., None]
        shifts = shares * (costs - 1)
        direct = np.logaddexp(log_odds[..., None], log_costs) + np.log(shares)
        return np.where(shifts > -0.5, np.log1p(np.maximum(shifts, -0.5)), direct)

    # The grid is even in asinh(ln u), since ln u may be of the size of 1 or of α.
    low, high = -np.arcsinh(_LEAST_ODDS * max(alpha, 1)), np.arcsinh(_MOST_ODDS)
    for _ in range(_PASSES):
        grid = np.linspace(low, high, _PARTS + 1)
        tilted = log_law - log_omega_at(np.sinh(grid))[:, seen] / alpha
        too_costly = np.exp(tilted - tilted.max(-1, keepdims=True)) @ (costs[seen] - 1) > 0
        first = too_costly.argmax() if too_costly.any() else _PARTS
        low, high = grid[max(first - 1, 0)], grid[first]

    log_odds = np.sinh(high)
    log_omega = log_omega_at(log_odds)
    power = 1 - 1 / alpha
    value = max(exponential_mean(law, log_omega, power), 0.0)
    closest = np.zeros(len(law))
    closest[seen] = np.exp(log_law - log_omega[seen] / alpha - power * value)
    # Tr qω = 1, so this law costs at least 1 and has a total of at most 1. The rest is at the top.
    closest /= np.maximum(closest @ costs, closest.sum())
    closest[-1] += max(1 - closest.sum(), 0)
    return value, closest, log_omega, float(np.exp(-np.logaddexp(0, log_odds)))


def _coherence_factors(log_omega: Array, seen: Array, alpha: float) -> Array:
    """sinh(gδ/2) / (g sinh(δ/2)) for δ = ln ωᵢ − ln ωⱼ. The witness scales correlations by it."""
    power, excess = abs(1 - 1 / alpha), max(-1 / alpha, 1 / alpha - 2)  # |g| and |g| − 1
    distances = np.where(np.outer(seen, seen), abs(log_omega[:, None] - log_omega), 0) + 1e-200
    growth = np.exp(np.minimum(excess * distances / 2, -log(round_off(1))))
    return growth * np.expm1(-power * distances) / (power * np.expm1(-distances))


def _require_positive(
    correlations: Array, law: Array, tolerance: float, value: float, alpha: float
) -> None:
    """Raise unless the witness is positive, to within the round-off in ρ."""
    scaled = correlations * np.sqrt(np.outer(law, law))
    if np.linalg.eigvalsh(scaled)[0] < -2 * tolerance:
        raise CollapseError(
            f"the spectral collapse fails at order {alpha:g}: the least measured Rényi divergence "
            f"is strictly above the classical value {value:.10g}, and there is no formula for it. "
            "The collapse holds at every order from 1/2 on",
            value,
        )
