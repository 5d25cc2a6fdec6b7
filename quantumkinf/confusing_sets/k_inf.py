"""K_inf of a state or of a classical law, and the state σ* = Dln_ω[ρ] that attains it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from quantumkinf.base.brackets import Certificate, MeasuredBracket
from quantumkinf.base.conversion import as_order, as_reals, common_shape
from quantumkinf.base.errors import InputError
from quantumkinf.base.limits import MAX_SPARSE_DIMENSION
from quantumkinf.base.linear_algebra import (
    Array,
    Number,
    dagger,
    diagonal,
    flattened,
    from_spectrum,
    shaped,
    squared_modulus,
)
from quantumkinf.base.results import Result
from quantumkinf.base.rounding import allowed_defect, relative_error, round_off
from quantumkinf.base.states import Spectrum, as_states
from quantumkinf.base.types import ConstraintsLike, EffectLike, RealLike, StateLike
from quantumkinf.confusing_sets.constraints import (
    ConstraintMultipliers,
    Constraints,
    as_constraints,
    closest_measured,
    notes_on,
)
from quantumkinf.confusing_sets.halfspace import (
    HalfSpace,
    HalfSpaceGradients,
    half_space,
    regimes,
    threshold_error,
)
from quantumkinf.confusing_sets.large import Factored, large_observable
from quantumkinf.divergences.umegaki import kl_terms
from quantumkinf.solver.classical import LEAST_ODDS, solve_laws
from quantumkinf.solver.derivatives import log_differences, log_on_support
from quantumkinf.solver.small_gaps import SMALL_VALUE, k_inf_value


@dataclass(frozen=True, repr=False, eq=False)
class KInf(MeasuredBracket):
    """K_inf in nats, with the saddle point of the game between measurements and states.

    Attributes
    ----------
    value, lower, upper : float or ndarray
        K_inf and its bounds.
    witness : ndarray, shape (..., d, d)
        The state σ* = Dln_ω[ρ] of the half-space, from which no measurement tells ρ by more than
        K_inf; NaN where no state reaches the threshold. It is not an entanglement witness.
    witness_spectrum : Spectrum
        The same state, in the form to pass as σ. Its eigenvalues are raised by their round-off,
        about 1e-15, so that those which `witness` cannot hold stay positive.
    basis, measurement : ndarray
        The eigenvectors of F, and their projectors: an optimal measurement. Under further
        constraints they are those of ω = I − Σ λⱼ(Fⱼ − μⱼ).
    multiplier : float or ndarray
        The Lagrange multiplier λ, which is also dK_inf/dμ.
    certificate : Certificate
        The spectrum of ω = I − λ(F − μ), with the multiplier.
    gradients : HalfSpaceGradients
        In the state, ln ω; in the effect, −λσ*; in the threshold, λ. At an order α other than 1,
        the first is ω^g / (g Tr ρω^g), with g = 1 − 1/α.
    alpha : float
        The Rényi order.
    constraint_multipliers : ConstraintMultipliers or None
        The derivatives in the values of the further constraints, if there are any.
    notes : tuple of str
        Where the constraints do not commute, that the value holds for single copies only.

    Examples
    --------
    >>> import quantumkinf as qk
    >>> round(qk.k_inf([[0.5, 0], [0, 0.5]], "Z", 0.6).multiplier, 6)
    0.9375
    """

    witness: Array
    multiplier: Number
    alpha: float = 1.0
    constraint_multipliers: ConstraintMultipliers | None = None
    notes: tuple[str, ...] = ()

    columns: ClassVar[tuple[str, ...]] = ("value", "lower", "upper", "multiplier")

    @cached_property
    def gradients(self) -> HalfSpaceGradients:
        omega, power = self.certificate.eigenvalues, 1 - 1 / self.alpha
        if power:
            scaled = omega * np.exp(-np.asarray(self.value))[..., None]
            in_rho = from_spectrum(scaled**power / power, self.basis)
        else:
            in_rho = log_on_support(omega, self.basis)
        return HalfSpaceGradients.of(in_rho, self.witness, self.multiplier)

    def heading(self) -> str:
        return "KInf" if self.alpha == 1 else f"KInf of order {self.alpha:g}"

    def footnotes(self) -> tuple[str, ...]:
        return self.notes

    @property
    def witness_spectrum(self) -> Spectrum:
        eigenvalues, eigenvectors = np.linalg.eigh(self.witness)
        eigenvalues = eigenvalues.clip(0) + round_off(eigenvalues.shape[-1]) * eigenvalues[..., -1:]
        return Spectrum(eigenvalues / eigenvalues.sum(-1, keepdims=True), eigenvectors)


class FactoredKInf(Factored, KInf):
    """A `KInf` under a large sparse effect, whose matrices are built when first asked for."""

    @property
    def basis(self) -> Array:
        return self._dense.basis


def k_inf(
    rho: StateLike,
    effect: EffectLike,
    threshold: RealLike,
    *,
    fixed: ConstraintsLike = (),
    at_least: ConstraintsLike = (),
    at_most: ConstraintsLike = (),
    alpha: float = 1,
) -> KInf:
    """The least KL divergence from the spectral law of ρ to a law of mean at least μ, in nats.

    The spectral law is that of the outcomes when F is measured. By the spectral collapse,

        K_inf = max over λ of Tr ρ ln(I − λ(F − μ)) = min of D_M(ρ‖σ) over states with Tr σF ≥ μ

    The lower bound is the first expression at the λ found. The upper bound is the divergence from
    the spectral law of the witness. Past d = 1024, a ket or a `Spectrum` under a Pauli sum or a
    sparse effect is never made dense; see docs/low-rank.md.

    Under further constraints the result is the least D_M over the smaller set. At another order α
    it is the least measured Rényi divergence. See docs/extensions.md for both.

    Parameters
    ----------
    rho : StateLike, shape (..., d, d)
        The state of an arm, or a stack of states.
    effect : EffectLike, shape (..., d, d)
        The reward observable F.
    threshold : float or array_like
        The mean reward μ to be reached, in the units of F. The three arguments broadcast.
    fixed, at_least, at_most : ConstraintsLike, optional
        Further constraints on σ, as lists of pairs (G, g): Tr σG = g, ≥ g and ≤ g. They need not
        commute with F or with each other.
    alpha : float
        The Rényi order, above 0 and up to inf. It must be 1 if there are further constraints.

    Returns
    -------
    KInf
        With `value`, `lower`, `upper`, `witness`, `measurement`, `multiplier`, `certificate` and
        `gradients`. The value is 0 if Tr ρF ≥ μ, and otherwise inf if μ is at or above the largest
        eigenvalue (for α < 1, above it). If no state meets the constraints, it is inf with a NaN
        witness.

    Raises
    ------
    InputError
        If `rho` is no state, `effect` is not Hermitian, or the arguments do not match.
    CollapseError
        If α < ½ and the least measured divergence is not the classical one.
    ConvergenceError
        If further constraints together leave a set without interior, or nearly so.

    Examples
    --------
    >>> import quantumkinf as qk
    >>> found = qk.k_inf([[0.5, 0.45], [0.45, 0.5]], "(I + Z)/2", 0.95)
    >>> round(found.value, 9)
    0.830365603
    >>> found.witness.round(4)
    array([[0.95  , 0.1399],
           [0.1399, 0.05  ]])
    >>> instance = [[0.5, 0.45], [0.45, 0.5]], "(I + Z)/2", 0.95
    >>> print(f"{qk.k_inf(*instance, at_most=[('X', 0.1)]):.6f} {qk.k_inf(*instance, alpha=2):.6f}")
    0.936618 1.660731
    """
    states = as_states(rho, "rho", limit=MAX_SPARSE_DIMENSION)
    alpha, further = as_order(alpha), as_constraints(fixed, at_least, at_most, states)
    if alpha != 1:
        if alpha == 0 or further is not None:
            raise InputError("alpha must be above 0, and 1 if there are further constraints")
        return _solve_of_order(half_space(states, effect, threshold), alpha)
    if further is not None:
        return solve_constrained_k_inf(half_space(states, effect, threshold), further)
    if (sparse := large_observable(states, effect)) is not None:
        return FactoredKInf.solve(solve_k_inf, states, sparse, threshold)
    return solve_k_inf(half_space(states, effect, threshold))


def _solve_of_order(problem: HalfSpace, alpha: float) -> KInf:
    from quantumkinf.confusing_sets.renyi_k_inf import closest_renyi

    found = closest_renyi(problem, alpha)
    parts = found.lower.copy(), *found, problem.basis
    value, low, high, omega, sigma, slope, basis = (shaped(p, problem.shape) for p in parts)
    result = KInf(value, low, high, Certificate(omega, basis, slope), sigma, slope, alpha)
    return result.with_subsystems(problem.subsystems)


def solve_constrained_k_inf(problem: HalfSpace, further: Constraints) -> KInf:
    """`k_inf` for checked arguments, under further constraints."""
    found = closest_measured(problem, further)
    slopes = found.further_multipliers(further, problem.shape)
    result = KInf(*found.fields(problem.shape), 1.0, slopes, notes_on(problem, further))
    return result.with_subsystems(problem.subsystems)


def solve_k_inf(problem: HalfSpace) -> KInf:
    """`k_inf` for checked arguments."""
    lower, upper, multiplier = (problem.plain_values() for _ in range(3))
    witness = from_spectrum(*problem.plain_witnesses())
    omega = np.where(problem.inside[:, None], 1.0, np.full_like(problem.values, np.nan))

    rows = np.flatnonzero(problem.solvable)
    laws, values = problem.laws[rows], problem.values[rows]
    lower[rows], upper[rows], omega[rows], closest, multiplier[rows] = _closest_laws(
        laws, values, problem.thresholds[rows]
    )
    value = lower.copy()
    if len(small := rows[lower[rows] < SMALL_VALUE]):
        distances = problem.thresholds[small, None] - problem.values[small]
        value[small] = k_inf_value(
            problem.laws[small], distances, problem.gaps[small], multiplier[small]
        )
        # The two sums differ by λ times the round-off in the gap, and λ is large near the top.
        lower, upper = np.minimum(lower, value), np.maximum(upper, value)
    factor, basis = problem.factor()[rows], problem.basis[rows]
    # Clipping the negative eigenvalues of ρ raised its populations. Scaling them back to the laws
    # keeps the witness positive.
    raised = squared_modulus(factor).sum(-1)
    factor *= np.sqrt(np.divide(laws, raised, out=np.ones_like(laws), where=raised > laws))[
        ..., None
    ]
    in_eigenbasis = (factor @ dagger(factor)) * log_differences(omega[rows])
    diagonal(in_eigenbasis)[...] = closest
    witness[rows] = basis @ in_eigenbasis @ dagger(basis)

    parts = value, lower, upper, omega, problem.basis, witness, multiplier
    value, low, high, eigenvalues, vectors, sigma, slope = (shaped(p, problem.shape) for p in parts)
    certificate = Certificate(eigenvalues, vectors, slope)
    return KInf(value, low, high, certificate, sigma, slope).with_subsystems(problem.subsystems)


def _closest_laws(
    laws: Array, values: Array, thresholds: Array
) -> tuple[Array, Array, Array, Array, Array]:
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


@dataclass(frozen=True, repr=False, eq=False)
class ClassicalKInf(Result):
    """K_inf of a classical law, in nats.

    Attributes
    ----------
    value, lower, upper : float or ndarray
        K_inf and its bounds.
    witness : ndarray, shape (..., atoms)
        The closest law whose mean reaches the threshold; NaN where there is none.
    multiplier : float or ndarray
        The Lagrange multiplier λ, which is also dK_inf/dμ.

    Examples
    --------
    >>> import quantumkinf as qk
    >>> qk.classical_k_inf([0.5, 0.5], [0, 1], 0.8).witness
    array([0.2, 0.8])
    """

    value: Number
    lower: Number
    upper: Number
    witness: Array
    multiplier: Number

    columns: ClassVar[tuple[str, ...]] = ("value", "lower", "upper", "multiplier")
    in_nats: ClassVar[tuple[str, ...]] = ("value", "lower", "upper", "multiplier")

    def __float__(self) -> float:
        return float(self.value)


def classical_k_inf(law: RealLike, values: RealLike, threshold: RealLike) -> ClassicalKInf:
    """The least KL divergence from a law to one whose mean reaches a threshold, in nats.

        K_inf = min of KL(p‖q) over laws q with Σ qᵢ fᵢ ≥ μ

    Parameters
    ----------
    law : array_like, shape (..., atoms)
        The probabilities p. A value of probability zero counts, since q may put mass on it.
    values : array_like, shape (..., atoms)
        The rewards f, in any order.
    threshold : float or array_like
        The mean μ to be reached. The three arguments broadcast.

    Returns
    -------
    ClassicalKInf
        With `value`, `lower`, `upper`, `multiplier`, and the closest law as `witness`.

    Raises
    ------
    InputError
        If `law` has a negative entry or does not sum to 1, or the shapes do not match.

    Examples
    --------
    >>> import quantumkinf as qk
    >>> found = qk.classical_k_inf([0.5, 0.5], [0, 1], 0.95)
    >>> round(found.value, 9), found.witness
    (0.830365603, array([0.05, 0.95]))
    """
    atoms = as_reals(values, "values")[0]
    laws, tolerance = _as_laws(law, atoms.shape[-1:])
    thresholds, precision = as_reals(threshold, "threshold")
    shape = common_shape(
        atoms.shape[-1:], law=laws.shape[:-1], values=atoms.shape[:-1], threshold=thresholds.shape
    )
    laws, atoms = flattened(laws, shape, 1), flattened(atoms, shape, 1)
    thresholds = flattened(thresholds, shape, 0)
    gaps, rooms = np.vecdot(laws, thresholds[:, None] - atoms), atoms.max(-1) - thresholds
    width = np.ptp(atoms, -1)
    error = threshold_error(thresholds, precision) + round_off(1) * width
    inside, solvable, empty = regimes(gaps, rooms, error, tolerance * width)
    lower, upper, multiplier = (np.where(inside, 0.0, np.inf) for _ in range(3))
    top = np.arange(atoms.shape[-1]) == atoms.argmax(-1)[:, None]
    witness = np.where(inside[:, None], laws, top)
    witness[empty] = np.nan
    lower[solvable], upper[solvable], _, witness[solvable], multiplier[solvable] = _closest_laws(
        laws[solvable], atoms[solvable], thresholds[solvable]
    )
    parts = lower.copy(), lower, upper, witness, multiplier
    return ClassicalKInf(*(shaped(part, shape) for part in parts))


def _as_laws(given: Any, atoms: tuple[int, ...]) -> tuple[Array, float]:
    laws, precision = as_reals(given, "law")
    if not atoms or laws.shape[-1:] != atoms:
        raise InputError(f"law has shape {laws.shape}; it needs a probability for each of values")
    allowed = allowed_defect(atoms[0], precision)
    if laws.min() < -allowed:
        raise InputError(f"law has the negative probability {laws.min():.6g}")
    totals = laws.sum(-1)
    if abs(totals - 1).max() > allowed:
        raise InputError(f"law sums to {totals.flat[abs(totals - 1).argmax()]:.13g}, not 1")
    laws = laws.clip(0)
    return laws / laws.sum(-1, keepdims=True), relative_error(atoms[0], precision)
