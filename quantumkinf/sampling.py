"""Random matrices."""

import numpy as np

from quantumkinf.arrays import Array, dagger


def complex_gaussian(rng: np.random.Generator, *shape: int) -> Array:
    return rng.standard_normal((*shape, 2)).view(complex)[..., 0]


def random_state(rng: np.random.Generator, dimension: int, rank: int | None = None) -> Array:
    """AA†/Tr AA† for a Gaussian A of `rank` columns: by default the Hilbert-Schmidt measure."""
    factor = complex_gaussian(rng, dimension, rank or dimension)
    return factor @ dagger(factor) / np.vdot(factor, factor).real


def random_isometry(rng: np.random.Generator, rows: int, columns: int) -> Array:
    """V with V†V = I, whose rows are the vectors of a random rank-one POVM."""
    return np.linalg.qr(complex_gaussian(rng, rows, columns))[0]
