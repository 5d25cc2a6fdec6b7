"""D_inf: the state of the half-space that is closest to ρ in relative entropy."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from quantumkinf.base.brackets import Bracket, Certificate, require_narrow
from quantumkinf.base.limits import MAX_SPARSE_DIMENSION
from quantumkinf.base.linear_algebra import Array, Number, anywhere, dagger, from_spectrum, shaped
from quantumkinf.base.rounding import round_off
from quantumkinf.base.states import Spectrum, States, as_states
from quantumkinf.base.types import ConstraintsLike, EffectLike, RealLike, StateLike
from quantumkinf.confusing_sets.constraints import (
    ConstraintMultipliers,
    Constraints,
    as_constraints,
    closest_umegaki,
)
from quantumkinf.confusing_sets.halfspace import HalfSpace, HalfSpaceGradients, half_space
from quantumkinf.confusing_sets.large import Factored, large_observable
from quantumkinf.divergences.umegaki import spectral_divergence
from quantumkinf.solver import newton
from quantumkinf.solver.derivatives import log_on_support
from quantumkinf.solver.low_rank.compression import check_rank, solve_half_space
from quantumkinf.solver.newton import SolverStatistics
from quantumkinf.solver.small_gaps import SMALL_VALUE, d_inf_value


@dataclass(frozen=True, repr=False, eq=False)
class DInf(Bracket):
    """D_inf in nats, with the closest state of the half-space.

    Attributes
    ----------
    value, lower, upper : float or ndarray
        D_inf and its bounds.
    witness : ndarray, shape (..., d, d)
        The closest state; NaN where no state reaches the threshold.
    witness_spectrum : Spectrum
        The same state, in the form that keeps its smallest eigenvalues when it is passed as σ.
    multiplier : float or ndarray
        The Lagrange multiplier λ, which is also dD_inf/dμ.
    certificate : Certificate
        The closest state by its spectrum, with the multiplier.
    gradients : HalfSpaceGradients
        In the state, ln ρ − ln σ; in the effect, −λσ; in the threshold, λ.
    statistics : SolverStatistics
        The work that the solver did.
    constraint_multipliers : ConstraintMultipliers or None
        The derivatives in the values of the further constraints, if there are any.

    Examples
    --------
    >>> import quantumkinf as qk
    >>> found = qk.d_inf([[0.5, 0.45], [0.45, 0.5]], "(I + Z)/2", 0.95)
    >>> round(found.gradients.threshold, 4), found.statistics.rank
    (11.5154, 2)
    """

    witness: Array
    multiplier: Number
    statistics: SolverStatistics
    constraint_multipliers: ConstraintMultipliers | None = None

    columns: ClassVar[tuple[str, ...]] = ("value", "lower", "upper", "multiplier")
    #: The states that were given, which the gradients need. They are no part of the result's data.
    _states: ClassVar[States]

    @cached_property
    def gradients(self) -> HalfSpaceGradients:
        rho, (eigenvalues, eigenvectors, _) = self._states.on_support(), self.certificate
        own = log_on_support(rho.eigenvalues, rho.eigenvectors)
        in_rho = own - log_on_support(eigenvalues, eigenvectors)
        return HalfSpaceGradients.of(in_rho, self.witness, self.multiplier)

    @property
    def witness_spectrum(self) -> Spectrum:
        eigenvalues, eigenvectors, _ = self.certificate
        return Spectrum(eigenvalues / eigenvalues.sum(-1, keepdims=True), eigenvectors)


class FactoredDInf(Factored, DInf):
    """A `DInf` under a large sparse effect, whose `witness` is built when first asked for."""


def d_inf(
    rho: StateLike,
    effect: EffectLike,
    threshold: RealLike,
    *,
    fixed: ConstraintsLike = (),
    at_least: ConstraintsLike = (),
    at_most: ConstraintsLike = (),
) -> DInf:
    """The least relative entropy from ρ to a state whose mean reward reaches a threshold, in nats.

        D_inf = min of D(ρ‖σ) over states σ with Tr σF ≥ μ

    The upper bound is D(ρ‖σ) at the closest state found. The lower bound is
    D(ρ‖σ) − ln λ_max(Dln_σ[ρ] + λ(F − μ)) or, for full rank and d > 6, a second-order bound.
    A state of low rank is solved on a small subspace. Past d = 1024, a ket or a `Spectrum` under a
    Pauli sum or a sparse effect is never made dense; see docs/low-rank.md.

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

    Returns
    -------
    DInf
        With `value`, `lower`, `upper`, `witness`, `multiplier`, `certificate`, `gradients` and
        `statistics`. The value is 0 if Tr ρF ≥ μ, and otherwise inf if μ is at or above the largest
        eigenvalue of F. If no state meets the constraints, it is inf with a NaN witness.

    Raises
    ------
    InputError
        If `rho` is no state, `effect` is not Hermitian, or the arguments do not match.
    ConvergenceError
        If the solver could not bring the two bounds together, or if further constraints together
        leave a set without interior.

    Examples
    --------
    >>> import numpy as np
    >>> import quantumkinf as qk
    >>> round(qk.d_inf([[0.5, 0.45], [0.45, 0.5]], np.diag([1, 0]), 0.95).value, 9)
    1.117330055
    """
    check_rank(rho, "rho")
    states = as_states(rho, "rho", limit=MAX_SPARSE_DIMENSION)
    if (further := as_constraints(fixed, at_least, at_most, states)) is not None:
        return solve_constrained_d_inf(half_space(states, effect, threshold), further)
    if (sparse := large_observable(states, effect)) is not None:
        return FactoredDInf.solve(solve_d_inf, states, sparse, threshold)
    return solve_d_inf(half_space(states, effect, threshold))


def solve_constrained_d_inf(problem: HalfSpace, further: Constraints) -> DInf:
    """`d_inf` for checked arguments, under further constraints."""
    found, shape = closest_umegaki(problem, further), problem.shape
    statistics = SolverStatistics.of(found.work, shape)
    result = DInf(*found.fields(shape), statistics, found.further_multipliers(further, shape))
    vars(result)["_states"] = problem.states
    return result.with_subsystems(problem.subsystems)


def solve_d_inf(problem: HalfSpace) -> DInf:
    """`d_inf` for checked arguments."""
    rows = problem.solvable.nonzero()[0]
    if len(rows) == len(problem.solvable):
        found = _closest_states(problem, slice(None))
    else:
        found = _without_solving(problem)
        if len(rows):
            for part, solved in zip(found, _closest_states(problem, rows), strict=True):
                part[rows] = solved
    shape = problem.shape
    value, lower, upper, slope, eigenvalues, vectors, sigma = [shaped(p, shape) for p in found[:-1]]
    certificate = Certificate(eigenvalues, vectors, slope)
    statistics = SolverStatistics.of(found.work, shape)
    result = DInf(value, lower, upper, certificate, sigma, slope, statistics)
    vars(result)["_states"] = problem.states
    return result.with_subsystems(problem.subsystems)


class _Closest(NamedTuple):
    """The parts of a `DInf`, as a flat stack."""

    value: Array
    lower: Array
    upper: Array
    multiplier: Array
    eigenvalues: Array
    eigenvectors: Array
    witness: Array
    work: Array


def _without_solving(problem: HalfSpace) -> _Closest:
    """Right wherever the problem is not `solvable`."""
    value, lower, upper, multiplier = (problem.plain_values() for _ in range(4))
    spectra = problem.plain_witnesses()
    work = newton.no_work(len(value))
    return _Closest(value, lower, upper, multiplier, *spectra, from_spectrum(*spectra), work)


def _closest_states(problem: HalfSpace, rows: Array | slice) -> _Closest:
    costs, basis = problem.costs(rows), problem.basis[rows]
    solution = solve_half_space(problem.factor()[rows], problem.spectrum[rows], costs)
    require_narrow(solution.width, costs[:, 0], "D_inf")
    eigenvectors = basis @ solution.basis
    witness = from_spectrum(solution.eigenvalues, eigenvectors)
    value, lower, upper = solution.value, solution.lower, solution.upper
    multiplier = solution.multipliers[:, 0] / problem.room(rows)
    if anywhere(small := value < SMALL_VALUE):
        places = np.arange(len(problem.gaps))[rows][small]
        picked = newton.Solution(*(part[small] for part in solution))
        value[small], lower[small], upper[small] = _small_values(problem, places, picked)
    if anywhere(solution.slacks < -round_off(1)):
        # What σ lacks of the threshold is made up with a little of F's top eigenvector.
        shortfall = np.maximum(-solution.slacks, 0)
        witness += from_spectrum(shortfall, basis[..., -1:])
        witness /= 1 + shortfall[..., None]
        upper += np.log1p(shortfall[:, 0])
    spectra = solution.eigenvalues, eigenvectors
    return _Closest(value, lower, upper, multiplier, *spectra, witness, solution.work)


def _small_values(
    problem: HalfSpace, rows: Array, solution: newton.Solution
) -> tuple[Array, Array, Array]:
    """The value and its bounds again, from sums that keep their relative accuracy."""
    spectrum, scale = problem.spectrum[rows], solution.multipliers
    axes = dagger(problem.eigenvectors[rows]) @ problem.basis[rows]
    overlaps = axes @ solution.basis
    value = d_inf_value(
        spectrum,
        solution.populations / solution.prices,  # the eigenvalues without the barrier
        overlaps,
        from_spectrum(scale * (1 - problem.costs(rows)), axes),
        scale[:, 0] * problem.gaps[rows] / problem.room(rows),
    )
    attained = spectral_divergence(spectrum, solution.eigenvalues, dagger(overlaps))
    lower = np.maximum(attained - solution.width - round_off(spectrum.shape[-1]), 0)
    value = np.maximum(value, lower)
    return value, lower, np.maximum(attained, value)
