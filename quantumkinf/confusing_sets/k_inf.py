"""K_inf of a state or of a classical law, and the state σ* = Dln_ω[ρ] that attains it."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from quantumkinf.base.brackets import Certificate, MeasuredBracket
from quantumkinf.base.conversion import as_reals, common_shape
from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import (
    Array,
    Number,
    dagger,
    diagonal,
    flattened,
    from_spectrum,
    log_differences,
    shaped,
)
from quantumkinf.base.results import Result
from quantumkinf.base.rounding import DRIFT, round_off
from quantumkinf.confusing_sets.halfspace import half_space, regimes
from quantumkinf.divergences.umegaki import kl_terms
from quantumkinf.solver.classical import LEAST_ODDS, solve_laws

# K_inf, and the analytic witness σ* = Dln_ω[ρ] that holds every measurement down to it.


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


# Classical K_inf of a law on finitely many values.


@dataclass(frozen=True, repr=False, eq=False)
class ClassicalKInf(Result):
    """K_inf in nats between its bounds; the `witness` is the closest law."""

    value: Number
    lower: Number
    upper: Number
    witness: Array
    multiplier: Number

    columns: ClassVar[tuple[str, ...]] = ("value", "lower", "upper", "multiplier")

    def __float__(self) -> float:
        return float(self.value)


def classical_k_inf(law: Any, values: Any, threshold: Any) -> ClassicalKInf:
    """The least KL(law‖q), in nats, over laws q on `values` whose mean is at least `threshold`.

    A value of probability zero counts: q may put mass on it. Stacks `(..., atoms)` and arrays of
    thresholds broadcast.
    """
    atoms, atom_precision = as_reals(values, "values")
    laws, tolerance = _as_laws(law, atoms.shape[-1:])
    thresholds, precision = as_reals(threshold, "threshold")
    shape = common_shape(
        atoms.shape[-1:], law=laws.shape[:-1], values=atoms.shape[:-1], threshold=thresholds.shape
    )
    laws, atoms = flattened(laws, shape, 1), flattened(atoms, shape, 1)
    thresholds = flattened(thresholds, shape, 0)
    blur = round_off(1, max(precision, atom_precision)) * abs(atoms).max(-1)
    inside, solvable, empty = regimes(
        np.vecdot(laws, atoms), atoms.max(-1), thresholds, blur, tolerance * np.ptp(atoms, -1)
    )
    lower, upper, multiplier = (np.where(inside, 0.0, np.inf) for _ in range(3))
    top = np.arange(atoms.shape[-1]) == atoms.argmax(-1)[:, None]
    witness = np.where(inside[:, None], laws, top)
    witness[empty] = np.nan
    lower[solvable], upper[solvable], _, witness[solvable], multiplier[solvable] = tilt(
        laws[solvable], atoms[solvable], thresholds[solvable]
    )
    parts = lower.copy(), lower, upper, witness, multiplier
    return ClassicalKInf(*(shaped(part, shape) for part in parts))


def _as_laws(given: Any, atoms: tuple[int, ...]) -> tuple[Array, float]:
    laws, precision = as_reals(given, "law")
    if not atoms or laws.shape[-1:] != atoms:
        raise InputError(f"law has shape {laws.shape}; it needs a probability for each of values")
    tolerance = round_off(atoms[0], precision)
    allowed = max(tolerance, DRIFT)
    if laws.min() < -allowed:
        raise InputError(f"law has the negative probability {laws.min():.6g}")
    totals = laws.sum(-1)
    if abs(totals - 1).max() > allowed:
        raise InputError(f"law sums to {totals.flat[abs(totals - 1).argmax()]:.13g}, not 1")
    laws = laws.clip(0)
    return laws / laws.sum(-1, keepdims=True), tolerance
