"""Set the numerical minimum of D_M beside K_inf and the analytic witness."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from quantumkinf.base.conversion import as_count
from quantumkinf.base.errors import ConvergenceError
from quantumkinf.base.limits import MAX_COLLAPSE_DIMENSION
from quantumkinf.base.linear_algebra import Array, Number, dagger, flattened, from_spectrum, shaped
from quantumkinf.base.results import Result
from quantumkinf.base.rounding import round_off
from quantumkinf.collapse.minimiser import minimise
from quantumkinf.collapse.saddle import best_measurements, worst_states
from quantumkinf.confusing_sets.halfspace import HalfSpace, half_space
from quantumkinf.confusing_sets.k_inf import k_inf

#: How closely values (in nats) and minimisers (in trace distance) must agree.
TOLERANCE = 1e-7
#: Where ω has an eigenvalue below this, D_M is too flat to fix the minimiser.
_FLAT = 1e-4
#: Nor is it fixed on levels so nearly empty that the minimisation's smoothing of ρ shows.
_EMPTY = 1e-8


@dataclass(frozen=True, repr=False, eq=False)
class CollapseReport(Result):
    """The evidence for min D_M(ρ‖σ) = K_inf over the half-space, in nats."""

    holds: Number  #: all of the figures below agree within the tolerance
    analytic: Number  #: K_inf
    numerical: Number  #: D_M at the minimiser that was found from a random start
    lower: Number  #: the minimisation's own proof that no state does better than this
    witness_distance: Number  #: trace distance from the minimiser; NaN where K_inf is infinite
    drift: Number  #: how well the minimiser is known, in that distance
    best_measurement: Number  #: the optimal POVM against the witness: at most K_inf
    worst_state: Number  #: the optimal state against the spectral measurement: at least K_inf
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


def verify_collapse(rho: Any, effect: Any, threshold: Any, seed: int = 0) -> CollapseReport:
    """Minimise D_M(ρ‖σ) over Tr σF ≥ threshold numerically, and compare with the theorem.

    Both saddle inequalities are tried too. Stacks and arrays of thresholds broadcast, and each
    problem gets the same seed.
    """
    seed = as_count(seed, "seed", least=0)
    problem = half_space(rho, effect, threshold, MAX_COLLAPSE_DIMENSION)
    theory = k_inf(rho, effect, threshold)
    analytic = flattened(np.asarray(theory.value), problem.shape, 0)
    witnesses = flattened(theory.witness, problem.shape, 2)
    omegas = flattened(theory.certificate.eigenvalues, problem.shape, 1)

    # In the other regimes ρ is its own minimiser, or escapes the support of every state allowed.
    figures = np.tile(problem.plain_values(), (8, 1))
    figures[2:4, ~problem.inside] = np.nan
    minimisers = from_spectrum(*problem.plain_witnesses()).astype(complex)
    holds = analytic == figures[0]
    for row in np.flatnonzero(problem.solvable).tolist():
        basis = problem.basis[row]
        witness = dagger(basis) @ witnesses[row] @ basis
        minimiser, figures[:, row] = _examine(problem, row, witness, omegas[row], seed)
        minimisers[row] = basis @ minimiser @ dagger(basis)
        holds[row] = _agrees(analytic[row], figures[:, row], problem.costs(row).max())
    parts = holds, analytic, *figures, minimisers, witnesses
    return CollapseReport(*(shaped(part, problem.shape) for part in parts))


def _examine(
    problem: HalfSpace, row: int, witness: Array, omega: Array, seed: int
) -> tuple[Array, tuple[float, ...]]:
    rng = np.random.default_rng(seed)
    costs, spectrum, factor = problem.costs(row), problem.spectrum[row], problem.factor[row]
    minimum = minimise(spectrum, dagger(problem.basis[row]) @ problem.eigenvectors[row], costs, rng)
    if not minimum.upper - minimum.lower <= TOLERANCE:
        raise ConvergenceError(
            f"the least D_M could be bracketed only to {minimum.upper - minimum.lower:.2g}"
        )
    random_povm, best_povm = best_measurements(factor, spectrum, witness, rng)
    random_state, worst_state = worst_states(problem.populations()[row], costs, rng)
    firm = (omega >= _FLAT) & (witness.diagonal().real >= _EMPTY)
    distances = _distance(minimum.state - witness, firm), _distance(minimum.stride, firm)
    figures = *distances, best_povm, worst_state, random_povm, random_state
    return minimum.state, (minimum.upper, minimum.lower, *figures)


def _distance(difference: Array, firm: Array) -> float:
    """The trace distance, with all directions that are not `firm` merged into one."""
    spread = abs(np.linalg.eigvalsh(difference[firm][:, firm])).sum()
    return 0.5 * (spread + abs(difference.diagonal()[~firm].sum()))


def _agrees(analytic: float, figures: Array, condition: float) -> bool:
    numerical, _, distance, drift, best_povm, worst_state, random_povm, random_state = figures
    # Near the top of the spectrum, D_M magnifies the round-off in the witness's entries.
    blur = round_off(1) * condition
    excess = max(best_povm, random_povm) - analytic - blur
    shortfall = analytic - min(worst_state, random_state)
    defects = abs(numerical - analytic), distance - drift, excess, shortfall
    return bool(np.max(defects) <= TOLERANCE)
