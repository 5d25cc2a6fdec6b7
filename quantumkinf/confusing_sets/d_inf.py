"""D_inf: the state of the half-space that is closest to ρ in relative entropy."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from quantumkinf.base.brackets import Bracket, Certificate, require_narrow
from quantumkinf.base.limits import MAX_SOLVER_DIMENSION
from quantumkinf.base.linear_algebra import Array, Number, dagger, from_spectrum, shaped
from quantumkinf.base.rounding import round_off
from quantumkinf.confusing_sets.halfspace import half_space
from quantumkinf.divergences.umegaki import spectral_divergence
from quantumkinf.solver import newton


@dataclass(frozen=True, repr=False, eq=False)
class DInf(Bracket):
    """D_inf, with the closest state as `witness` and, by its spectrum, as the certificate."""

    witness: Array
    multiplier: Number

    columns: ClassVar[tuple[str, ...]] = ("value", "lower", "upper", "multiplier")


def d_inf(rho: Any, effect: Any, threshold: Any) -> DInf:
    """The least D(ρ‖σ), in nats, over states σ with Tr σF ≥ threshold.

    `upper` bounds D(ρ‖σ) at the witness, and `lower` is D(ρ‖σ) − ln λ_max(Dln_σ[ρ] + λ(F − μ)).
    Stacks `(..., d, d)` and arrays of thresholds broadcast.
    """
    problem = half_space(rho, effect, threshold, MAX_SOLVER_DIMENSION)
    value, lower, upper, multiplier = (problem.plain_values() for _ in range(4))
    eigenvalues, eigenvectors = problem.plain_witnesses()
    shortfall = np.zeros(len(value))

    rows = np.flatnonzero(problem.solvable)
    if len(rows):
        spectrum, costs = problem.spectrum[rows], problem.costs(rows)
        posed = newton.Problem(problem.factor[rows], spectrum, costs, unit_trace=True)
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
    return DInf(best, low, high, Certificate(spectrum, vectors, slope), sigma, slope)
