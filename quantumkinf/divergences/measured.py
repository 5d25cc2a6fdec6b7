"""The measured relative entropy."""

from dataclasses import dataclass

import numpy as np

from quantumkinf.base.brackets import MAX_WIDTH, Certificate, MeasuredBracket, require_narrow
from quantumkinf.base.limits import MAX_SOLVER_DIMENSION
from quantumkinf.base.linear_algebra import Array, dagger, flattened, shaped
from quantumkinf.base.types import StateLike
from quantumkinf.divergences.support import support_of, warn_undetermined
from quantumkinf.divergences.umegaki import as_pair, kl_terms
from quantumkinf.solver import newton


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
    """


def measured_relative_entropy(rho: StateLike, sigma: StateLike) -> MeasuredRelativeEntropy:
    """The largest KL divergence between the outcome laws of one measurement, in nats.

        D_M(ρ‖σ) = max over ω > 0 of Tr ρ ln ω + 1 − Tr σω

    The lower bound is the divergence that the returned measurement attains. The upper bound is
    Tr ρ ln ω + ln λ_max(σ^-1/2 · Dln_ω[ρ] · σ^-1/2).

    Parameters
    ----------
    rho, sigma : StateLike, shape (..., d, d)
        Two states, or stacks of states that broadcast together.

    Returns
    -------
    MeasuredRelativeEntropy
        With `value`, `lower`, `upper`, `measurement`, `basis` and `certificate`.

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
    first, second, shape = as_pair(rho, sigma, MAX_SOLVER_DIMENSION)
    support = support_of(second, first, first.populations_in(second.eigenvectors))
    infinite, undetermined, error = (flattened(np.asarray(part), shape, 0) for part in support[2:])
    # D_M falls as σ grows, so where σ is not known well enough its ceiling gives a lower bound.
    weights = np.where(support.undetermined[..., None], support.ceilings, support.eigenvalues)
    order = flattened(weights, shape, 1).argsort(axis=-1, kind="stable")
    weights = np.take_along_axis(flattened(weights, shape, 1), order, -1)
    basis = np.take_along_axis(flattened(second.eigenvectors, shape, 2), order[:, None], -1)
    spectrum = flattened(first.eigenvalues, shape, 1)
    factor = dagger(basis) @ (flattened(first.eigenvectors, shape, 2) * np.sqrt(spectrum)[:, None])
    basis = basis.astype(factor.dtype)
    nullities = np.where(infinite, first.dimension, (weights == 0).sum(-1))

    # Where ρ has weight outside the support of σ, ω grows without bound there.
    lower, upper = np.full((2, len(factor)), np.inf)
    omega = np.where(weights > 0, 1.0, np.inf)
    for nullity in set(nullities.tolist()) - {first.dimension}:
        rows, kept = np.flatnonzero(nullities == nullity), slice(nullity, None)
        problem = newton.Problem(factor[rows, kept], spectrum[rows, kept], weights[rows, kept])
        solution = newton.solve(problem)
        conditions = problem.weights[:, -1] / problem.weights[:, 0]
        widths = np.where(undetermined[rows], 0, solution.width)
        require_narrow(widths, conditions, "the measured relative entropy")
        lower[rows], upper[rows] = measured_bounds(problem, solution)
        omega[rows, :nullity], omega[rows, kept] = 0, solution.eigenvalues
        basis[rows, :, kept] = basis[rows, :, kept] @ solution.basis

    value = np.where(undetermined, np.inf, lower)
    margin = np.where(undetermined, weights.sum(-1) - 1, error * (error > MAX_WIDTH))
    lower, upper = np.maximum(lower - margin, 0), np.where(undetermined, np.inf, upper + margin)
    if undetermined.any():
        warn_undetermined("The measured relative entropy", undetermined, lower)
    return MeasuredRelativeEntropy(
        shaped(value, shape),
        shaped(lower, shape),
        shaped(upper, shape),
        Certificate(shaped(omega, shape), shaped(basis, shape)),
    ).with_subsystems(first.subsystems or second.subsystems)


def measured_bounds(problem: newton.Problem, solution: newton.Solution) -> tuple[Array, Array]:
    """Lower and upper bounds on D_M between unit-trace ρ and W, from the solver's ω."""
    law, other = problem.diagonals(solution.basis)
    lower = kl_terms(law, other).sum(-1)
    upper = np.vecdot(law, np.log(solution.eigenvalues)) + solution.width
    return lower, np.maximum(upper, lower)
