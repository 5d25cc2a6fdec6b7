"""The library's answers as estimates: its own brackets, widened by what round-off can explain.

A check builds its matrices in float64, so each is known only to `noise` times its norm. Every
error bar here is that noise times a bound on the quantity's derivative.
"""

import warnings
from math import inf, isinf
from typing import Any

import numpy as np
from scipy.special import entr

import quantumkinf as qk
from proofs_check.cases import Case
from proofs_check.estimates import Estimate, around
from quantumkinf.base.linear_algebra import Array, dagger
from quantumkinf.base.observables import outcome_law
from quantumkinf.base.rounding import round_off
from quantumkinf.divergences.umegaki import kl_terms

__all__ = ["d_inf", "k_inf", "measured_relative_entropy", "outcome_divergence", "relative_entropy"]

#: Bounds |ln ρ − ln σ|, a divergence's derivative in ρ, for eigenvalues above round-off.
LOG_RANGE = 72.0


def noise(dimension: int) -> float:
    """The error of a matrix that a check builds: four times round-off, for a few products."""
    return 4 * round_off(dimension)


def relative_entropy(rho: Array, sigma: Array) -> Estimate:
    """D(ρ‖σ) as an estimate.

    Parameters
    ----------
    rho, sigma : ndarray
        Two states `(d, d)`.

    Returns
    -------
    Estimate
        The value in nats, with an interval that covers round-off in the states.

    Examples
    --------
    >>> import numpy as np
    >>> from proofs_check import quantities
    >>> rho, sigma = np.eye(2) / 2, np.diag([0.9, 0.1])
    >>> round(quantities.relative_entropy(rho, sigma).value, 6)  # ln(5/3)
    0.510826
    """
    return _between_states(around(qk.relative_entropy(rho, sigma)), rho, sigma)


def is_undetermined(rho: Array, sigma: Array) -> bool:
    """Whether the library says that the digits of σ do not determine D(ρ‖σ)."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        qk.relative_entropy(rho, sigma)
    return any(warning.category is qk.UndeterminedWarning for warning in caught)


def measured_relative_entropy(rho: Array, sigma: Array) -> Estimate:
    """D_M(ρ‖σ) as an estimate.

    Parameters
    ----------
    rho, sigma : ndarray
        Two states `(d, d)`.

    Returns
    -------
    Estimate
        The value in nats, with an interval that covers the solver's bracket and round-off in the
        input.

    Examples
    --------
    >>> import numpy as np
    >>> from proofs_check import quantities
    >>> rho, sigma = np.eye(2) / 2, np.diag([0.9, 0.1])
    >>> round(quantities.measured_relative_entropy(rho, sigma).value, 6)  # ln(5/3)
    0.510826
    """
    return _between_states(_bracket(qk.measured_relative_entropy(rho, sigma)), rho, sigma)


def outcome_divergence(povm: Array, rho: Array, sigma: Array) -> Estimate:
    """KL(M(ρ)‖M(σ)), the divergence between a measurement's outcomes, as an estimate.

    Parameters
    ----------
    povm : ndarray
        The effects of M, `(outcomes, d, d)`.
    rho, sigma : ndarray
        Two states `(d, d)`.

    Returns
    -------
    Estimate
        The value in nats, with an interval that covers round-off in the probabilities.

    Examples
    --------
    >>> import numpy as np
    >>> from proofs_check import quantities
    >>> rho, sigma = np.eye(2) / 2, np.diag([0.9, 0.1])
    >>> povm = np.array([np.diag([1, 0]), np.diag([0, 1])])
    >>> round(quantities.outcome_divergence(povm, rho, sigma).value, 6)  # ln(5/3)
    0.510826
    """
    law, other = outcome_law(povm, np.stack([rho, sigma]))
    return law_divergence(law, other, noise(len(rho)))


def law_divergence(law: Array, other: Array, tolerance: float) -> Estimate:
    """KL between laws whose probabilities are each known to ± `tolerance`."""
    value = kl_terms(law, np.maximum(other, tolerance**2)).sum()
    return _between_laws(around(value), law, other, tolerance).widened(len(law) * tolerance)


def k_inf(case: Case) -> Estimate:
    """K_inf of a case's ρ, effect and threshold, as an estimate.

    Parameters
    ----------
    case : Case
        The instance.

    Returns
    -------
    Estimate
        The value in nats, with an interval that covers the solver's bracket and round-off in the
        input.

    Examples
    --------
    >>> import numpy as np
    >>> from proofs_check import Case, quantities
    >>> case = Case(np.array([np.eye(2) / 2, np.diag([0.9, 0.1])]), np.diag([1.0, 0.0]), 0.9)
    >>> round(quantities.k_inf(case).value, 6)  # ln(5/3)
    0.510826
    """
    return from_half_space(qk.k_inf(*case.problem), case)


def d_inf(case: Case) -> Estimate:
    """D_inf of a case's ρ, effect and threshold, as an estimate.

    Parameters
    ----------
    case : Case
        The instance.

    Returns
    -------
    Estimate
        The value in nats, with an interval that covers the solver's bracket and round-off in the
        input.

    Examples
    --------
    >>> import numpy as np
    >>> from proofs_check import Case, quantities
    >>> case = Case(np.array([np.eye(2) / 2, np.diag([0.9, 0.1])]), np.diag([1.0, 0.0]), 0.9)
    >>> round(quantities.d_inf(case).value, 6)  # ln(5/3)
    0.510826
    """
    return from_half_space(qk.d_inf(*case.problem), case)


def from_half_space(result: Any, case: Case) -> Estimate:
    """A result's bracket, for a divergence from the half-space of `case`."""
    if is_at_top_eigenvalue(case):
        return Estimate(float(result.value), 0.0, inf)
    return _bracket(result).widened(half_space_error(case))


def half_space_error(case: Case) -> float:
    """The derivative in μ, and so in F, is the multiplier, which is at most 1/(f_max − μ)."""
    return noise(case.dimension) * (LOG_RANGE + 2 * case.scale / abs(case.room))


def is_at_top_eigenvalue(case: Case) -> bool:
    """Whether round-off could put μ on either side of f_max, where divergences jump to inf."""
    return abs(case.room) <= 2 * noise(case.dimension) * case.scale


def is_finite(case: Case) -> bool:
    """Whether μ is clearly below f_max."""
    return case.room > 0 and not is_at_top_eigenvalue(case)


def populations(state: Array, basis: Array) -> Array:
    return np.diag(dagger(basis) @ state @ basis).real


def coherence(rho: Array, observable: Array) -> Estimate:
    """The entropy that ρ gains when the observable is measured: zero exactly if they commute."""
    values, basis = np.linalg.eigh(observable)
    tolerance = noise(len(rho))
    levels = np.cumsum(np.diff(values, prepend=values[0]) > round_off(len(rho)) * abs(values).max())
    pinched = (dagger(basis) @ rho @ basis) * (levels[:, None] == levels)
    after, before = entr(np.linalg.eigvalsh(np.stack([pinched, rho])).clip(0)).sum(-1)
    return around(after - before, tolerance * LOG_RANGE)


def commutator_size(rho: Array, observable: Array) -> float:
    """‖[ρ, A]‖ / ‖A‖."""
    commutator = rho @ observable - observable @ rho
    return float(np.linalg.norm(commutator, 2) / (np.linalg.norm(observable, 2) or 1))


def _bracket(result: Any) -> Estimate:
    return Estimate(float(result.value), float(result.lower), float(result.upper))


def _between_states(bracket: Estimate, rho: Array, sigma: Array) -> Estimate:
    """σ ± δI changes D exactly as it changes the KL divergence in the eigenbasis of σ."""
    spectrum, basis = np.linalg.eigh(sigma)
    return _between_laws(bracket, populations(rho, basis), spectrum, noise(len(rho)))


def _between_laws(bracket: Estimate, law: Array, other: Array, tolerance: float) -> Estimate:
    """Moves `other` by ± `tolerance`. If it could vanish where `law` does not, no upper end."""
    if isinf(bracket.value):  # Any weight where `other` vanishes gives inf, however small.
        return Estimate(inf, 0.0, inf) if (other <= tolerance).any() else bracket
    seen = law > tolerance / 8
    law, ratios = law[seen], tolerance / np.maximum(other[seen], tolerance**2)
    could_vanish = (ratios >= 1).any()
    fall = float(law @ np.log1p(ratios))
    rise = inf if could_vanish else -float(law @ np.log1p(-ratios))
    return (bracket + Estimate(0.0, -fall, rise)).widened(tolerance * LOG_RANGE)
