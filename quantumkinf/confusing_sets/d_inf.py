"""D_inf: the state of the half-space that is closest to ρ in relative entropy."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from quantumkinf.base.brackets import Bracket, Certificate, require_narrow
from quantumkinf.base.limits import MAX_SOLVER_DIMENSION
from quantumkinf.base.linear_algebra import Array, Number, dagger, from_spectrum, shaped
from quantumkinf.base.rounding import round_off
from quantumkinf.base.states import Spectrum
from quantumkinf.base.types import EffectLike, RealLike, StateLike
from quantumkinf.confusing_sets.halfspace import HalfSpace, half_space
from quantumkinf.divergences.umegaki import spectral_divergence
from quantumkinf.solver import newton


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
    """

    witness: Array
    multiplier: Number

    columns: ClassVar[tuple[str, ...]] = ("value", "lower", "upper", "multiplier")

    @property
    def witness_spectrum(self) -> Spectrum:
        eigenvalues, eigenvectors, _ = self.certificate
        return Spectrum(eigenvalues / eigenvalues.sum(-1, keepdims=True), eigenvectors)


def d_inf(rho: StateLike, effect: EffectLike, threshold: RealLike) -> DInf:
    """The least relative entropy from ρ to a state whose mean reward reaches a threshold, in nats.

        D_inf = min of D(ρ‖σ) over states σ with Tr σF ≥ μ

    The upper bound is D(ρ‖σ) at the closest state found. The lower bound is
    D(ρ‖σ) − ln λ_max(Dln_σ[ρ] + λ(F − μ)).

    Parameters
    ----------
    rho : StateLike, shape (..., d, d)
        The state of an arm, or a stack of states.
    effect : EffectLike, shape (..., d, d)
        The reward observable F.
    threshold : float or array_like
        The mean reward μ to be reached, in the units of F. The three arguments broadcast.

    Returns
    -------
    DInf
        With `value`, `lower`, `upper`, `witness`, `multiplier` and `certificate`. The value is 0
        if Tr ρF ≥ μ, and otherwise inf if μ is at or above the largest eigenvalue of F.

    Raises
    ------
    InputError
        If `rho` is no state, `effect` is not Hermitian, or the arguments do not match.
    ConvergenceError
        If the solver could not bring the two bounds together.

    Examples
    --------
    >>> import numpy as np
    >>> import quantumkinf as qk
    >>> round(qk.d_inf([[0.5, 0.45], [0.45, 0.5]], np.diag([1, 0]), 0.95).value, 9)
    1.117330055
    """
    return solve_d_inf(half_space(rho, effect, threshold, MAX_SOLVER_DIMENSION))


def solve_d_inf(problem: HalfSpace) -> DInf:
    """`d_inf` for checked arguments."""
    value, lower, upper, multiplier = (problem.plain_values() for _ in range(4))
    eigenvalues, eigenvectors = problem.plain_witnesses()
    shortfall = np.zeros(len(value))

    rows = np.flatnonzero(problem.solvable)
    if len(rows):
        spectrum, costs = problem.spectrum[rows], problem.costs(rows)
        posed = newton.Problem(problem.factor()[rows], spectrum, costs, unit_trace=True)
        solution = newton.solve(posed)
        require_narrow(solution.width, costs[:, 0], "D_inf")
        eigenvalues[rows] = solution.eigenvalues
        eigenvectors[rows] = problem.basis[rows] @ solution.basis
        overlaps = dagger(eigenvectors[rows]) @ problem.eigenvectors[rows]
        bare, price, violation = newton.without_barrier(posed, solution)
        shortfall[rows] = np.maximum(violation, 0)
        spectra = np.array([solution.eigenvalues, bare])
        attained, polished = spectral_divergence(spectrum, spectra, overlaps)
        upper[rows] = attained + np.log1p(shortfall[rows])
        width = solution.width + round_off(costs.shape[-1])
        # A negative scale means that the barrier alone lifted ρ over the threshold.
        lower[rows] = (attained - width).clip(0) * (solution.scale > 0)
        require_narrow(upper[rows] - lower[rows], costs[:, 0], "D_inf")
        value[rows] = (polished + price).clip(lower[rows], upper[rows])
        multiplier[rows] = np.exp(solution.width) * solution.scale.clip(0) / problem.room(rows)

    # What σ lacks of the threshold is made up with a little of F's top eigenvector.
    top = from_spectrum(shortfall[:, None], problem.basis[..., -1:])
    witness = (from_spectrum(eigenvalues, eigenvectors) + top) / (1 + shortfall[:, None, None])
    parts = value, lower, upper, eigenvalues, eigenvectors, witness, multiplier
    best, low, high, spectrum, vectors, sigma, slope = (shaped(p, problem.shape) for p in parts)
    certificate = Certificate(spectrum, vectors, slope)
    return DInf(best, low, high, certificate, sigma, slope).with_subsystems(problem.subsystems)
