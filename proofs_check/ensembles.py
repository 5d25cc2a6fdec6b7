"""Random unitaries, states, channels and POVMs from a NumPy generator."""

import numpy as np
from numpy.random import Generator

from quantumkinf.base.linear_algebra import Array, complex_gaussian, dagger, from_spectrum


def hermitian(matrices: Array) -> Array:
    return (matrices + dagger(matrices)) / 2


def gaussian(rng: Generator, *shape: int, real: bool = False) -> Array:
    entries = complex_gaussian(rng, *shape)
    return entries.real if real else entries


def orthonormalised(matrices: Array) -> Array:
    """Gram–Schmidt on the columns: smooth in the matrix, and Haar-distributed for a Gaussian."""
    columns, triangle = np.linalg.qr(matrices)
    return columns * np.sign(np.einsum("...ii->...i", triangle))[..., None, :]


def random_unitary(rng: Generator, dimension: int, real: bool = False) -> Array:
    return orthonormalised(gaussian(rng, dimension, dimension, real=real))


def small_rotation(rng: Generator, dimension: int, angle: float, real: bool = False) -> Array:
    """A unitary about `angle` away from the identity."""
    noise = gaussian(rng, dimension, dimension, real=real)
    return orthonormalised(np.eye(dimension) + angle * noise)


def random_state(rng: Generator, dimension: int) -> Array:
    """A state of any rank."""
    rank = int(rng.integers(1, dimension + 1))
    spectrum = np.pad(rng.dirichlet(np.ones(rank)), (0, dimension - rank))
    return hermitian(from_spectrum(spectrum, random_unitary(rng, dimension)))


def random_channel(rng: Generator, inputs: int, outputs: int, count: int) -> Array:
    """At least `count` Kraus operators `(count, outputs, inputs)`: more, if a channel needs it."""
    count = max(count, -(-inputs // outputs))
    return orthonormalised(gaussian(rng, count * outputs, inputs)).reshape(count, outputs, inputs)


def random_povm(rng: Generator, dimension: int, outcomes: int, rank: int = 1) -> Array:
    """Effects of the given rank: at least `outcomes`, and enough to sum to the identity."""
    kraus = random_channel(rng, dimension, rank, outcomes)
    return hermitian(dagger(kraus) @ kraus)


def applied(kraus: Array, state: Array) -> Array:
    """The state after the channel."""
    return hermitian((kraus @ state @ dagger(kraus)).sum(0))
