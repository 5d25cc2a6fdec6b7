"""Hypothesis strategies for states, effects, POVMs and instances.

They favour the corners in which solvers fail: singular, steeply graded and degenerate spectra,
nearly commuting matrices, nested supports, and thresholds at the ends of their range. Each
shrinks towards real, diagonal qubits with small whole-number weights.
"""

import numpy as np
from hypothesis import strategies as st

from proofs_check.cases import MOST_ARMS, Case, mean_of
from proofs_check.ensembles import hermitian, random_povm, random_unitary, small_rotation
from quantumkinf.arrays import Array, from_spectrum
from quantumkinf.measurement import basis_effects

__all__ = ["bandits", "effects", "instances", "povms", "states"]

#: A dimension, or a strategy for one.
Dimension = int | st.SearchStrategy[int]

DIMENSIONS = st.integers(2, 6)
SEEDS = st.integers(0, 2**32 - 1)
_GENERATORS = SEEDS.map(np.random.default_rng)
_SMALL = st.integers(1, 15).map(lambda digits: 10.0**-digits)


@st.composite
def states(draw: st.DrawFn, dimension: Dimension = DIMENSIONS, *, real: bool = False) -> Array:
    """Density matrices."""
    return draw(_states_in(draw(_frames(_size(draw, dimension), real)), real))


@st.composite
def effects(draw: st.DrawFn, dimension: Dimension = DIMENSIONS, *, real: bool = False) -> Array:
    """Hermitian matrices with 0 ≤ F ≤ I that are no multiple of the identity."""
    size = _size(draw, dimension)
    return hermitian(from_spectrum(draw(_levels(size)), draw(_frames(size, real))))


@st.composite
def povms(draw: st.DrawFn, dimension: Dimension = DIMENSIONS) -> Array:
    """Effects `(outcomes, d, d)`: bases, overcomplete and coarse POVMs, and rare outcomes."""
    size = _size(draw, dimension)
    if draw(st.booleans()):
        outcomes, rank = draw(st.integers(1, size**2)), draw(st.integers(1, size))
        povm = random_povm(draw(_GENERATORS), size, outcomes, rank)
    else:
        povm = basis_effects(draw(_frames(size, real=False)))
    if draw(st.booleans()):
        share = draw(st.just(0.0) | _SMALL)
        povm = np.concatenate([(1 - share) * povm, [share * np.eye(size)]])
    return povm


@st.composite
def instances(
    draw: st.DrawFn, dimension: Dimension = DIMENSIONS, *, real: bool = False, edges: bool = True
) -> Case:
    """Cases with two arms. Without `edges`, μ keeps to the middle of the range from mean to top."""
    size = _size(draw, dimension)
    frame, levels = draw(_frames(size, real)), draw(_levels(size))
    effect = hermitian(from_spectrum(levels, frame))
    rho, sigma = draw(_states_in(frame, real)), draw(_states_in(frame, real))
    # Mixing puts ρ inside the support of σ, and can put it close to σ or barely inside.
    share = draw(st.sampled_from([0.0, 0.5]) | _SMALL | _SMALL.map(lambda small: 1 - small))
    sigma = share * rho + (1 - share) * sigma
    mean = mean_of(rho, effect)
    threshold = mean + draw(_positions(edges)) * (levels.max() - mean)
    return Case(np.stack([rho, sigma]), effect, float(threshold), draw(SEEDS))


@st.composite
def bandits(draw: st.DrawFn, dimension: Dimension = DIMENSIONS) -> Case:
    """Cases with two to four arms, the worst first, and the best mean as the threshold."""
    size = _size(draw, dimension)
    effect = draw(effects(size))
    arms = draw(st.lists(states(size), min_size=2, max_size=MOST_ARMS))
    arms.sort(key=lambda arm: mean_of(arm, effect))
    return Case(np.stack(arms), effect, mean_of(arms[-1], effect), draw(SEEDS))


def _size(draw: st.DrawFn, dimension: Dimension) -> int:
    return draw(dimension) if isinstance(dimension, st.SearchStrategy) else dimension


def _rows(entries: st.SearchStrategy[int], size: int) -> st.SearchStrategy[Array]:
    return st.lists(entries, min_size=size, max_size=size).map(np.array)


@st.composite
def _frames(draw: st.DrawFn, size: int, real: bool) -> Array:
    """The computational basis, in which zeros are exact, or a random one, in which they are not."""
    if not draw(st.integers(0, 2)):
        return np.eye(size)
    return random_unitary(draw(_GENERATORS), size, real or not draw(st.booleans()))


@st.composite
def _states_in(draw: st.DrawFn, frame: Array, real: bool) -> Array:
    """States that are diagonal in `frame`, nearly so, partly so, or not at all."""
    size, rng = len(frame), draw(_GENERATORS)
    real = real or not draw(st.booleans())
    rotation = np.eye(size, dtype=float if real else complex)
    match draw(st.sampled_from(["commuting", "any", "any", "nearly commuting", "block"])):
        case "any":
            rotation = random_unitary(rng, size, real)
        case "nearly commuting":
            rotation = small_rotation(rng, size, draw(_SMALL), real)
        case "block":
            block = draw(st.integers(1, size))
            rotation[:block, :block] = random_unitary(rng, block, real)
    return hermitian(from_spectrum(draw(_spectra(size)), frame @ rotation))


@st.composite
def _spectra(draw: st.DrawFn, size: int) -> Array:
    weights = 1.0 + draw(_rows(st.integers(0, 8), size))
    match draw(st.sampled_from(["whole", "generic", "singular", "graded", "clustered"])):
        case "generic":
            weights = draw(_GENERATORS).dirichlet(np.ones(size))
        case "singular":
            weights[draw(st.integers(1, max(size - 1, 1))) :] = 0
        case "graded":
            weights[1:] *= 10.0 ** -draw(_rows(st.integers(0, 17), size - 1))
        case "clustered":
            weights = 1 + weights // 5 + draw(_SMALL) * weights
    return weights / weights.sum()


@st.composite
def _levels(draw: st.DrawFn, size: int) -> Array:
    """Eigenvalues from 0 to 1, ascending: a projector's, repeated, generic or nearly repeated."""
    steps = draw(st.sampled_from([1, 4]))
    levels = draw(_rows(st.integers(0, steps), size)) / steps
    levels[0], levels[-1] = 0, 1
    match draw(st.sampled_from(["whole", "generic", "clustered"])):
        case "generic":
            levels = draw(_GENERATORS).random(size)
        case "clustered":
            levels += draw(_SMALL) * draw(_GENERATORS).random(size) * (0.5 - levels)
    return np.sort(levels)


def _positions(edges: bool) -> st.SearchStrategy[float]:
    """Where the threshold lies, with the mean at 0 and the top eigenvalue at 1."""
    middle = st.integers(0, 18).map(lambda step: (1 + (step + 9) % 19) / 20)
    if not edges:
        return middle
    kinds = [middle] * 5 + [_SMALL, _SMALL.map(lambda small: 1 - small)]
    kinds.append(st.sampled_from([0.0, 1.0, -0.5, 1.5]))
    return st.sampled_from(kinds).flatmap(lambda kind: kind)
