"""Numerical tests of the two saddle inequalities, in the eigenbasis of F.

KL(M(ρ)‖M(σ*)) ≤ K_inf ≤ KL(P(ρ)‖P(σ)) for every POVM M and every σ of the half-space.
"""

import numpy as np

from quantumkinf.base.linear_algebra import Array, dagger, random_isometry, squared_modulus
from quantumkinf.base.rounding import round_off
from quantumkinf.collapse.minimiser import random_boundary_state
from quantumkinf.divergences.measured import measured_bounds
from quantumkinf.divergences.umegaki import kl_terms
from quantumkinf.solver.low_rank.compression import leading_part, solve_measured

TRIALS = 100


def best_measurements(
    factor: Array, spectrum: Array, witness: Array, rng: np.random.Generator
) -> tuple[float, float]:
    """The most that random POVMs get against the witness, and the most that any POVM gets."""
    dimension = len(witness)
    weights, axes = np.linalg.eigh(witness)
    # A witness can have eigenvalues that are too small for its entries to hold.
    weights = weights.clip(round_off(dimension))
    factor = dagger(axes) @ factor
    leading = leading_part(factor)[0]

    def random_povm_divergence() -> float:
        vectors = random_isometry(rng, int(rng.integers(dimension, 3 * dimension)), dimension)
        law = squared_modulus(vectors @ leading).sum(-1)
        return kl_terms(law, squared_modulus(vectors) @ weights).sum()

    optimised = measured_bounds(solve_measured(factor[None], spectrum[None], weights[None]))[0][0]
    return max(random_povm_divergence() for _ in range(TRIALS)), optimised


def worst_states(
    populations: Array, costs: Array, minimiser: Array, rng: np.random.Generator
) -> tuple[float, float]:
    """The least that the spectral measurement gets against random states, and against the worst.

    The `minimiser` of D_M is the worst to within its bracket, since the dual bound, whose ω is a
    function of F, also holds for the spectral measurement alone.
    """

    def divergence(state: Array) -> float:
        return kl_terms(populations, state.diagonal().real).sum()

    ranks = rng.integers(1, len(costs) + 1, TRIALS).tolist()
    random = min(divergence(random_boundary_state(rng, costs, rank)) for rank in ranks)
    return random, divergence(minimiser)
