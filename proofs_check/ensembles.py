"""Random bases, spectra, matrices and thresholds, for the strategies and for the checks."""

import numpy as np
from hypothesis import strategies as st
from numpy.random import Generator

from quantumkinf.base.linear_algebra import Array, dagger, from_spectrum

# Random matrices from a NumPy generator, for the strategies and for the checks themselves.


def hermitian(matrices: Array) -> Array:
    return (matrices + dagger(matrices)) / 2


def gaussian(rng: Generator, *shape: int, real: bool = False) -> Array:
    parts = rng.normal(size=(2, *shape))
    return parts[0] if real else parts[0] + 1j * parts[1]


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


# The parts of which the strategies are made: bases, spectra and thresholds.


SEEDS = st.integers(0, 2**32 - 1)
GENERATORS = SEEDS.map(np.random.default_rng)
SMALL = st.integers(1, 15).map(lambda digits: 10.0**-digits)


def _rows(entries: st.SearchStrategy[int], size: int) -> st.SearchStrategy[Array]:
    return st.lists(entries, min_size=size, max_size=size).map(np.array)


@st.composite
def frames(draw: st.DrawFn, size: int, real: bool) -> Array:
    """The computational basis, in which zeros are exact, or a random one, in which they are not."""
    if not draw(st.integers(0, 2)):
        return np.eye(size)
    return random_unitary(draw(GENERATORS), size, real or not draw(st.booleans()))


@st.composite
def states_in(draw: st.DrawFn, frame: Array, real: bool) -> Array:
    """States that are diagonal in `frame`, nearly so, partly so, or not at all."""
    size, rng = len(frame), draw(GENERATORS)
    real = real or not draw(st.booleans())
    rotation = np.eye(size, dtype=float if real else complex)
    match draw(st.sampled_from(["commuting", "any", "any", "nearly commuting", "block"])):
        case "any":
            rotation = random_unitary(rng, size, real)
        case "nearly commuting":
            rotation = small_rotation(rng, size, draw(SMALL), real)
        case "block":
            block = draw(st.integers(1, size))
            rotation[:block, :block] = random_unitary(rng, block, real)
    return hermitian(from_spectrum(draw(_spectra(size)), frame @ rotation))


@st.composite
def _spectra(draw: st.DrawFn, size: int) -> Array:
    weights = 1.0 + draw(_rows(st.integers(0, 8), size))
    match draw(st.sampled_from(["whole", "generic", "singular", "graded", "clustered"])):
        case "generic":
            weights = draw(GENERATORS).dirichlet(np.ones(size))
        case "singular":
            weights[draw(st.integers(1, max(size - 1, 1))) :] = 0
        case "graded":
            weights[1:] *= 10.0 ** -draw(_rows(st.integers(0, 17), size - 1))
        case "clustered":
            weights = 1 + weights // 5 + draw(SMALL) * weights
    return weights / weights.sum()


@st.composite
def reward_levels(draw: st.DrawFn, size: int) -> Array:
    """Eigenvalues from 0 to 1, ascending: a projector's, repeated, generic or nearly repeated."""
    steps = draw(st.sampled_from([1, 4]))
    levels = draw(_rows(st.integers(0, steps), size)) / steps
    levels[0], levels[-1] = 0, 1
    match draw(st.sampled_from(["whole", "generic", "clustered"])):
        case "generic":
            levels = draw(GENERATORS).random(size)
        case "clustered":
            levels += draw(SMALL) * draw(GENERATORS).random(size) * (0.5 - levels)
    return np.sort(levels)


def positions(edges: bool) -> st.SearchStrategy[float]:
    """Where the threshold lies, with the mean at 0 and the top eigenvalue at 1."""
    middle = st.integers(0, 18).map(lambda step: (1 + (step + 9) % 19) / 20)
    if not edges:
        return middle
    kinds = [middle] * 5 + [SMALL, SMALL.map(lambda small: 1 - small)]
    kinds.append(st.sampled_from([0.0, 1.0, -0.5, 1.5]))
    return st.sampled_from(kinds).flatmap(lambda kind: kind)


def round_thresholds(levels: Array) -> st.SearchStrategy[float]:
    """At or beside a level, the middle of the spectrum, or the maximally mixed state's mean."""
    marks = st.sampled_from([levels.mean(), (levels[0] + levels[-1]) / 2]) | st.sampled_from(
        list(levels)
    )
    return st.builds(
        lambda mark, side, offset: mark + side * offset, marks, st.sampled_from([0, 1, -1]), SMALL
    )
