"""The measured relative entropy."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from quantumkinf.base.brackets import MAX_WIDTH, Certificate, MeasuredBracket, require_narrow
from quantumkinf.base.limits import MAX_DIMENSION
from quantumkinf.base.linear_algebra import Array, flattened, from_spectrum, shaped
from quantumkinf.base.types import StateLike
from quantumkinf.divergences.support import Support, support_of, warn_undetermined
from quantumkinf.divergences.umegaki import as_pair, kl_terms
from quantumkinf.solver import newton
from quantumkinf.solver.derivatives import log_on_support
from quantumkinf.solver.low_rank.compression import check_rank, solve_measured
from quantumkinf.solver.newton import SolverStatistics


class PairGradients(NamedTuple):
    """The derivatives of a divergence in its two states; NaN where the value is infinite.

    Small traceless changes of the states change the value by Tr(rho · δρ) + Tr(sigma · δσ).
    A change of a singular ρ must keep its rank, and one of a singular σ its support.

    Attributes
    ----------
    rho, sigma : ndarray, shape (..., d, d)
        Hermitian matrices.

    Examples
    --------
    >>> import numpy as np
    >>> import quantumkinf as qk
    >>> qk.measured_relative_entropy(np.diag([0.2, 0.8]), np.eye(2) / 2).gradients.sigma.diagonal()
    array([-0.4, -1.6])
    """

    rho: Array
    sigma: Array


@dataclass(frozen=True, repr=False, eq=False)
class MeasuredRelativeEntropy(MeasuredBracket):
    """D_M(ρ‖σ) in nats, with an optimal measurement.

    Attributes
    ----------
    value : float or ndarray
        The divergence between the outcome laws of `measurement`; inf where it is undetermined.
    lower, upper : float or ndarray
        Bounds on D_M. They include what round-off in σ can change, where that exceeds 1e-9.
    basis : ndarray, shape (..., d, d)
        The vectors of the measurement, as columns.
    measurement : ndarray, shape (..., d, d, d)
        Its effects.
    certificate : Certificate
        The spectrum of the optimal ω.
    gradients : PairGradients
        In ρ, ln ω; in σ, −ω.
    statistics : SolverStatistics
        The work that the solver did.

    Examples
    --------
    >>> import quantumkinf as qk
    >>> found = qk.measured_relative_entropy([0.6, 0.8], [[0.9, 0], [0, 0.1]])
    >>> found.upper - found.lower < 1e-10, found.statistics.rank
    (True, 1)
    """

    statistics: SolverStatistics

    @cached_property
    def gradients(self) -> PairGradients:
        eigenvalues, basis, _ = self.certificate
        eigenvalues = np.where(np.isfinite(self.value)[..., None], eigenvalues, np.nan)
        return PairGradients(log_on_support(eigenvalues, basis), -from_spectrum(eigenvalues, basis))


def measured_relative_entropy(rho: StateLike, sigma: StateLike) -> MeasuredRelativeEntropy:
    """The largest KL divergence between the outcome laws of one measurement, in nats.

        D_M(ρ‖σ) = max over ω > 0 of Tr ρ ln ω + 1 − Tr σω

    The lower bound is the divergence that the returned measurement attains. The upper bound is
    Tr ρ ln ω + ln λ_max(σ^-1/2 · Dln_ω[ρ] · σ^-1/2) or, for full rank and d > 6, a second-order
    bound.

    Parameters
    ----------
    rho, sigma : StateLike, shape (..., d, d)
        Two states, or stacks of states that broadcast together.

    Returns
    -------
    MeasuredRelativeEntropy
        With `value`, `lower`, `upper`, `measurement`, `basis`, `certificate`, `gradients` and
        `statistics`.

    Raises
    ------
    InputError
        If an argument is no state, or the two do not match in dimension.
    ConvergenceError
        If the solver could not bring the two bounds together.

    Warns
    -----
    UndeterminedWarning
        If ρ has weight where the spectrum of a dense σ runs into round-off. The bracket then runs
        from what is known up to inf.

    Examples
    --------
    >>> import numpy as np
    >>> import quantumkinf as qk
    >>> found = qk.measured_relative_entropy([[0.5, 0.45], [0.45, 0.5]], np.diag([0.9, 0.1]))
    >>> round(found.value, 6), found.measurement.shape
    (0.826982, (2, 2, 2))
    """
    check_rank(rho, "rho")
    first, second, shape = as_pair(rho, sigma, MAX_DIMENSION)
    support = support_of(second, first, first.populations_in(second.eigenvectors))
    weights, basis = flattened(support.eigenvalues, shape, 1), second.eigenvectors
    factor, basis = flattened(first.factor_in(basis), shape, 2), flattened(basis, shape, 2)
    problem = newton.Problem(factor, flattened(first.eigenvalues, shape, 1), weights)
    if weights.all() and not np.count_nonzero(support.error > MAX_WIDTH):
        found = _optimal_measurements(problem, basis)
        value = found.lower.copy()
    else:
        found, value = _on_the_support(problem, basis, support, shape)
        if support.undetermined.any():
            undetermined = flattened(np.asarray(support.undetermined), shape, 0)
            warn_undetermined("The measured relative entropy", undetermined, found.lower)
    return MeasuredRelativeEntropy(
        shaped(value, shape),
        shaped(found.lower, shape),
        shaped(found.upper, shape),
        Certificate(shaped(found.omega, shape), shaped(found.basis, shape)),
        SolverStatistics.of(found.work, shape),
    ).with_subsystems(first.subsystems or second.subsystems)


def measured_bounds(solution: newton.Solution) -> tuple[Array, Array]:
    """Bounds on D_M, with the lower summed so that small values keep their digits."""
    lower = np.add.reduce(kl_terms(solution.populations, solution.prices), -1)
    return lower, np.maximum(solution.upper, lower)


class _Measurements(NamedTuple):
    """The parts of a `MeasuredRelativeEntropy`, as a flat stack."""

    lower: Array
    upper: Array
    omega: Array
    basis: Array
    work: Array


def _optimal_measurements(
    problem: newton.Problem, basis: Array, undetermined: Array | bool = False
) -> _Measurements:
    """For positive weights, with eigenvectors `basis`. An `undetermined` D_M needs no bracket."""
    solution = solve_measured(problem.factor, problem.spectrum, problem.weights)
    conditions = problem.weights[:, -1] / problem.weights[:, 0]
    widths = np.where(undetermined, 0, solution.width)
    require_narrow(widths, conditions, "the measured relative entropy")
    spectra = solution.eigenvalues, basis @ solution.basis
    return _Measurements(*measured_bounds(solution), *spectra, solution.work)


def _on_the_support(
    problem: newton.Problem, basis: Array, support: Support, shape: tuple[int, ...]
) -> tuple[_Measurements, Array]:
    """The measurements and the values, for a σ that is singular or blurred by round-off."""
    infinite, undetermined, error = (flattened(np.asarray(part), shape, 0) for part in support[2:])
    # D_M falls as σ grows, so where σ is not known well enough its ceiling gives a lower bound.
    weights = np.where(
        undetermined[:, None], flattened(support.ceilings, shape, 1), problem.weights
    )
    order = weights.argsort(axis=-1, kind="stable")
    weights = np.take_along_axis(weights, order, -1)
    factor = np.take_along_axis(problem.factor, order[:, :, None], 1)
    basis = np.take_along_axis(basis, order[:, None], -1).astype(factor.dtype)
    count, dimension = weights.shape
    nullities = np.where(infinite, dimension, (weights == 0).sum(-1))

    # Where ρ has weight outside the support of σ, ω grows without bound there.
    lower, upper = np.full((2, count), np.inf)
    omega, work = np.where(weights > 0, 1.0, np.inf), newton.no_work(count)
    for nullity in set(nullities.tolist()) - {dimension}:
        rows, kept = np.flatnonzero(nullities == nullity), slice(nullity, None)
        part = newton.Problem(factor[rows, kept], problem.spectrum[rows, kept], weights[rows, kept])
        found = _optimal_measurements(part, basis[rows, :, kept], undetermined[rows])
        lower[rows], upper[rows], omega[rows, kept], basis[rows, :, kept], work[rows] = found
        omega[rows, :nullity] = 0

    value = np.where(undetermined, np.inf, lower)
    margin = np.where(undetermined, weights.sum(-1) - 1, error * (error > MAX_WIDTH))
    lower, upper = np.maximum(lower - margin, 0), np.where(undetermined, np.inf, upper + margin)
    return _Measurements(lower, upper, omega, basis, work), value
