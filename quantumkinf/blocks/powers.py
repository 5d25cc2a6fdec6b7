"""D_M(ρ^⊗n ‖ σ^⊗n) and its gradient in σ, one symmetric block at a time.

With a and b a block's weights under ρ and σ, D_M = KL(a ‖ b) + Σ a · D_M of the normalised blocks.
"""

from typing import NamedTuple

import numpy as np

from quantumkinf import newton
from quantumkinf.arrays import Array, dagger, from_spectrum
from quantumkinf.blocks.symmetric import decomposition
from quantumkinf.divergences import measured_bounds
from quantumkinf.inputs import States
from quantumkinf.umegaki import kl_terms

#: Below this weight, LAPACK's eigenvectors begin to widen the bracket.
_GRADED = 1e-24


class PowerDivergence(NamedTuple):
    """For each σ of a stack: bounds on the divergence of all the copies, and its gradient."""

    lower: Array
    upper: Array
    gradient: Array


def power_divergence(
    rho: States, eigenvalues: Array, eigenvectors: Array, copies: int
) -> PowerDivergence:
    """Each σ is given by its spectrum, positive and ascending, which is where the work is done."""
    parts = decomposition(rho.dimension, copies)
    factors = parts.represent(rho.factor_in(eigenvectors))
    bounds = np.zeros((2, len(eigenvalues)))
    pulls = np.zeros(eigenvectors.shape, complex)
    for partition, multiplicity in parts.multiplicities.items():
        _, occupations, generators = parts.blocks[partition]
        spectrum = np.prod(rho.eigenvalues**occupations, -1)
        weights = np.prod(eigenvalues[:, None] ** occupations, -1)
        mass, other_mass = spectrum.sum(), weights.sum(-1)
        bounds += multiplicity * kl_terms(np.full_like(other_mass, mass), other_mass)
        if not mass:
            continue
        bracket, weighted = _solve_block(
            factors[partition] / np.sqrt(mass), spectrum / mass, weights / other_mass[:, None]
        )
        bounds += multiplicity * mass * bracket
        pulls += multiplicity * mass * np.tensordot(weighted, generators, ([1, 2], [3, 2]))
    gradient = eigenvectors @ _gradient(pulls, eigenvalues) @ dagger(eigenvectors)
    return PowerDivergence(bounds[0], bounds[1], gradient)


def _solve_block(factors: Array, spectrum: Array, weights: Array) -> tuple[Array, Array]:
    """Both bounds on D_M between the normalised blocks, and Wω."""
    # The solver keeps the digits of graded weights only if they ascend.
    order, rows = weights.argsort(), np.arange(len(weights))[:, None]
    spectra = np.broadcast_to(spectrum, weights.shape)
    problem = newton.Problem(factors[rows, order], spectra, weights[rows, order])
    if (weights.min(-1) < _GRADED).any():
        from quantumkinf.blocks.jacobi import graded_eigh  # numba is slow to load

        problem = problem._replace(eigh=graded_eigh)
    solution = newton.solve(problem)
    omega = from_spectrum(solution.eigenvalues, solution.basis[rows, order.argsort()])
    return np.array(measured_bounds(problem, solution)), weights[..., None] * omega


def _gradient(pulls: Array, eigenvalues: Array) -> Array:
    """The Hermitian G with pulls[i, j] = −G[j, i] · σ[j], read where σ[j] is the larger weight."""
    half = np.tril(-pulls.swapaxes(1, 2) / eigenvalues[:, :, None])
    return half + dagger(np.tril(half, -1))
