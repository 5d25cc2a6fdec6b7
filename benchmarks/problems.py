"""Seeded random problems for the benchmarks."""

import numpy as np

from quantumkinf.base.linear_algebra import Array, complex_gaussian, dagger, random_state


def states(
    dimension: int, rank: int | None = None, seed: int = 0, count: int | None = None
) -> Array:
    """One complex state from the Hilbert-Schmidt (or induced) measure, or a stack of `count`."""
    rng = np.random.default_rng([dimension, seed])
    stack = np.stack([random_state(rng, dimension, rank) for _ in range(count or 1)])
    return stack if count else stack[0]


def half_space(
    dimension: int, rank: int | None = None, seed: int = 0, count: int | None = None
) -> tuple[Array, Array, Array]:
    """ρ, a Gaussian observable, and the threshold halfway from its mean to f_max."""
    rho = states(dimension, rank, seed, count)
    gaussian = complex_gaussian(np.random.default_rng([dimension, seed, 1]), *rho.shape)
    effect = (gaussian + dagger(gaussian)) / np.sqrt(32 * dimension)
    mean = np.einsum("...ij,...ji", rho, effect).real
    return rho, effect, (mean + np.linalg.eigvalsh(effect)[..., -1]) / 2
