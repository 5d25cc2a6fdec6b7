"""The parts of which the strategies are made: bases, spectra and thresholds."""

import numpy as np
from hypothesis import strategies as st

from proofs_check.ensembles import hermitian, random_unitary, small_rotation
from quantumkinf.arrays import Array, from_spectrum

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
