"""Set the numerical minimum of D_M beside K_inf and the analytic witness."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from quantumkinf.base.conversion import as_count
from quantumkinf.base.errors import ConvergenceError
from quantumkinf.base.limits import MAX_COLLAPSE_DIMENSION
from quantumkinf.base.linear_algebra import Array, Number, dagger, flattened, from_spectrum, shaped
from quantumkinf.base.results import Result
from quantumkinf.base.rounding import round_off
from quantumkinf.base.states import as_states
from quantumkinf.base.types import ConstraintsLike, EffectLike, RealLike, StateLike
from quantumkinf.collapse.minimiser import minimise
from quantumkinf.collapse.saddle import best_measurements, worst_states
from quantumkinf.confusing_sets.constraints import Constraints, as_constraints, with_reward
from quantumkinf.confusing_sets.halfspace import HalfSpace, half_space
from quantumkinf.confusing_sets.k_inf import solve_constrained_k_inf, solve_k_inf

#: How closely values (in nats) and minimisers (in trace distance) must agree.
TOLERANCE = 1e-7
#: Where ω has an eigenvalue below this, D_M is too flat to fix the minimiser.
_FLAT = 1e-4
#: Nor is it fixed on levels with less population than this, where the smoothing of ρ matters.
_EMPTY = 1e-8
#: The witness must meet further constraints to within this share of their norms.
_FEASIBLE = 1e-10
#: The most by which the search's own uncertainty may loosen the comparison of the minimisers.
MAX_DRIFT = 1e-5


@dataclass(frozen=True, repr=False, eq=False)
class CollapseReport(Result):
    """The evidence that the least D_M(ρ‖σ) over the half-space is K_inf. Divergences are in nats.

    Attributes
    ----------
    holds : bool or ndarray
        Whether all of the figures below agree with the theorem, to within 1e-7.
    analytic : float or ndarray
        K_inf.
    numerical : float or ndarray
        D_M at the minimiser that was found from a random start.
    lower : float or ndarray
        The minimisation's own bound: no state of the half-space has a smaller D_M.
    witness_distance : float or ndarray
        The trace distance between `minimiser` and `witness`; NaN where K_inf is infinite.
    drift : float or ndarray
        How well the minimiser is known, in that distance. It is at most 1e-5.
    best_measurement, best_random_measurement : float or ndarray
        What the optimal POVM, and the best random one, get against the witness: at most K_inf.
    worst_state, worst_random_state : float or ndarray
        What the spectral measurement gets against the optimal state, and against the worst random
        one: at least K_inf.
    minimiser, witness : ndarray, shape (..., d, d)
        The numerical and the analytic minimiser.

    Examples
    --------
    >>> import quantumkinf as qk
    >>> report = qk.verify_collapse([[0.5, 0.45], [0.45, 0.5]], [1, 0], 0.95)
    >>> bool(report.witness_distance < 1e-7)
    True
    """

    holds: Number
    analytic: Number
    numerical: Number
    lower: Number
    witness_distance: Number
    drift: Number
    best_measurement: Number
    worst_state: Number
    best_random_measurement: Number
    worst_random_state: Number
    minimiser: Array
    witness: Array

    columns: ClassVar[tuple[str, ...]] = (
        "holds",
        "analytic",
        "numerical",
        "lower",
        "witness_distance",
        "best_measurement",
        "worst_state",
    )
    in_nats: ClassVar[tuple[str, ...]] = (
        "analytic",
        "numerical",
        "lower",
        "best_measurement",
        "worst_state",
    )


def verify_collapse(
    rho: StateLike,
    effect: EffectLike,
    threshold: RealLike,
    seed: int = 0,
    *,
    fixed: ConstraintsLike = (),
    at_least: ConstraintsLike = (),
    at_most: ConstraintsLike = (),
) -> CollapseReport:
    """Test the spectral collapse numerically on one instance, without assuming it.

        min of D_M(ρ‖σ) over states with Tr σF ≥ μ  =  K_inf

    The left side is minimised from a random start, and both saddle inequalities are tried too.

    Under further constraints the search runs over a larger set: the half-space of their sum,
    weighted by the multipliers. The collapse holds if that search ends at K_inf, and the witness,
    which attains K_inf, meets every constraint.

    Parameters
    ----------
    rho : StateLike, shape (..., d, d)
        The state of an arm, or a stack of states.
    effect : EffectLike, shape (..., d, d)
        The reward observable F.
    threshold : float or array_like
        The mean reward μ to be reached, in the units of F. The three arguments broadcast.
    seed : int
        For the random start and the random trials. Each problem of a stack gets the same seed.
    fixed, at_least, at_most : ConstraintsLike, optional
        Further constraints on σ, as for `k_inf`.

    Returns
    -------
    CollapseReport
        The verdict `holds`, and the figures on which it rests.

    Raises
    ------
    InputError
        If `rho` is no state, `effect` is not Hermitian, or the arguments do not match.
    ConvergenceError
        If the search did not fix the minimum to 1e-7, or the minimiser to 1e-5.

    Examples
    --------
    >>> import numpy as np
    >>> import quantumkinf as qk
    >>> report = qk.verify_collapse([[0.5, 0.45], [0.45, 0.5]], np.diag([1, 0]), 0.95)
    >>> report.holds, round(report.numerical, 7)
    (True, 0.8303656)
    """
    seed = as_count(seed, "seed", least=0)
    # Both sides must see the same positive matrix, so clipped eigenvalues are clipped for both.
    states = as_states(rho, "rho", limit=MAX_COLLAPSE_DIMENSION)
    problem = half_space(replace(states, entries=None), effect, threshold)
    if (further := as_constraints(fixed, at_least, at_most, states)) is not None:
        return _verify_constrained(problem, further, seed)
    theory = solve_k_inf(problem)
    analytic = flattened(np.asarray(theory.value), problem.shape, 0)
    witnesses = flattened(theory.witness, problem.shape, 2)
    omegas = flattened(theory.certificate.eigenvalues, problem.shape, 1)

    # In the other regimes ρ is its own minimiser, or escapes the support of every state allowed.
    figures = np.tile(problem.plain_values(), (8, 1))
    figures[2:4, ~problem.inside] = np.nan
    minimisers = from_spectrum(*problem.plain_witnesses()).astype(complex)
    factors = problem.factor()
    holds = analytic == figures[0]
    for row in np.flatnonzero(problem.solvable).tolist():
        basis = problem.basis[row]
        witness = dagger(basis) @ witnesses[row] @ basis
        minimiser, figures[:, row] = _examine(
            problem, row, factors[row], witness, omegas[row], seed
        )
        minimisers[row] = basis @ minimiser @ dagger(basis)
        holds[row] = _agrees(analytic[row], figures[:, row], problem.costs(row).max())
    parts = holds, analytic, *figures, minimisers, witnesses
    return CollapseReport(*(shaped(part, problem.shape) for part in parts)).with_subsystems(
        problem.subsystems
    )


def _verify_constrained(problem: HalfSpace, further: Constraints, seed: int) -> CollapseReport:
    """Any multipliers of the right signs give a half-space Tr σω ≤ 1 that contains the set."""
    theory, shape = solve_constrained_k_inf(problem, further), problem.shape
    analytic = flattened(np.asarray(theory.value), shape, 0)
    witnesses, bases = flattened(theory.witness, shape, 2), flattened(theory.basis, shape, 2)
    omegas = flattened(theory.certificate.eigenvalues, shape, 1)
    figures, holds = np.tile(analytic, (8, 1)), np.ones(len(analytic), bool)
    figures[2:4] = np.where(analytic < np.inf, 0, np.nan)
    minimisers = witnesses.astype(complex)
    for row in np.flatnonzero((analytic > 0) & (analytic < np.inf)).tolist():
        allowed = omegas[row] < np.inf  # the subspace to which the constraints confine σ
        omega, axes = omegas[row, allowed], bases[row][:, allowed]
        rho = from_spectrum(problem.spectrum[row], dagger(axes) @ problem.eigenvectors[row])
        relaxed = half_space(rho / rho.trace().real, np.diag(1 - omega), 0.0)
        if relaxed.solvable[0]:
            axes, omega = axes @ relaxed.basis[0], omega @ abs(relaxed.basis[0]) ** 2
            witness = dagger(axes) @ witnesses[row] @ axes
            minimiser, figures[:, row] = _examine(
                relaxed, 0, relaxed.factor()[0], witness, omega, seed
            )
            minimisers[row] = axes @ minimiser @ dagger(axes)
            holds[row] = _agrees(analytic[row], figures[:, row], relaxed.costs(0).max())
        missed = with_reward(problem, row, further).violations(witnesses[row], _FEASIBLE)
        holds[row] &= not missed.any()
    parts = holds, analytic, *figures, minimisers, witnesses
    return CollapseReport(*(shaped(part, shape) for part in parts)).with_subsystems(
        problem.subsystems
    )


def _examine(
    problem: HalfSpace, row: int, factor: Array, witness: Array, omega: Array, seed: int
) -> tuple[Array, tuple[float, ...]]:
    rng = np.random.default_rng(seed)
    costs, spectrum = problem.costs(row), problem.spectrum[row]
    minimum = minimise(spectrum, dagger(problem.basis[row]) @ problem.eigenvectors[row], costs, rng)
    if not minimum.upper - minimum.lower <= TOLERANCE:
        raise ConvergenceError(
            f"the least D_M could be bracketed only to {minimum.upper - minimum.lower:.2g}"
        )
    random_povm, best_povm = best_measurements(factor, spectrum, witness, rng)
    random_state, worst_state = worst_states(problem.laws[row], costs, minimum.state, rng)
    firm = (omega >= _FLAT) & (witness.diagonal().real >= _EMPTY)
    distances = _distance(minimum.state - witness, firm), _distance(minimum.stride, firm)
    if not distances[1] <= MAX_DRIFT:
        raise ConvergenceError(f"the minimiser of D_M could be fixed only to {distances[1]:.2g}")
    figures = *distances, best_povm, worst_state, random_povm, random_state
    return minimum.state, (minimum.upper, minimum.lower, *figures)


def _distance(difference: Array, firm: Array) -> float:
    """The trace distance, with all directions that are not `firm` merged into one."""
    spread = abs(np.linalg.eigvalsh(difference[firm][:, firm])).sum()
    return 0.5 * (spread + abs(difference.diagonal()[~firm].sum()))


def _agrees(analytic: float, figures: Array, condition: float) -> bool:
    numerical, _, distance, drift, best_povm, worst_state, random_povm, random_state = figures
    # Near the top of the spectrum, D_M magnifies the round-off in the witness's entries.
    error = round_off(1) * condition
    excess = max(best_povm, random_povm) - analytic - error
    shortfall = analytic - min(worst_state, random_state)
    defects = abs(numerical - analytic), distance - drift, excess, shortfall
    return bool(np.max(defects) <= TOLERANCE)
