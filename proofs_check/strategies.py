"""Hypothesis strategies for states, effects, POVMs and instances.

They favour the inputs on which solvers fail: spectra that are singular, degenerate or spread over
many orders of magnitude, nearly commuting matrices, nested supports, and thresholds at the ends of
their range. Each shrinks towards real, diagonal qubits with small whole-number weights.
"""

import numpy as np
from hypothesis import strategies as st

from proofs_check.cases import MOST_ARMS, Case, mean_of
from proofs_check.ensembles import hermitian, random_povm, random_unitary, small_rotation
from quantumkinf.base.linear_algebra import Array, from_spectrum
from quantumkinf.base.observables import basis_effects

__all__ = ["bandits", "effects", "instances", "povms", "states"]

#: A dimension, or a strategy for one.
Dimension = int | st.SearchStrategy[int]

#: The default dimensions: small enough for thousands of cases, and large enough for degeneracies.
DIMENSIONS = st.integers(2, 6)
SEEDS = st.integers(0, 2**32 - 1)
GENERATORS = SEEDS.map(np.random.default_rng)
#: Powers of ten down to round-off, for the size of a perturbation.
SMALL = st.integers(1, 15).map(lambda digits: 10.0**-digits)


@st.composite
def states(draw: st.DrawFn, dimension: Dimension = DIMENSIONS, *, real: bool = False) -> Array:
    """A strategy for density matrices.

    Parameters
    ----------
    dimension : int or SearchStrategy
        The dimension d, or a strategy for it. By default, 2 to 6.
    real : bool
        Whether to draw only real matrices.

    Returns
    -------
    SearchStrategy
        It draws arrays `(d, d)`.

    Examples
    --------
    >>> from hypothesis import given, settings
    >>> from proofs_check import strategies
    >>> @settings(max_examples=5, derandomize=True)
    ... @given(strategies.states(3))
    ... def test(drawn):
    ...     assert abs(drawn.trace() - 1) < 1e-12
    >>> test()
    """
    return draw(_states_in(draw(_frames(_size(draw, dimension), real)), real))


@st.composite
def effects(draw: st.DrawFn, dimension: Dimension = DIMENSIONS, *, real: bool = False) -> Array:
    """A strategy for Hermitian matrices with 0 ≤ F ≤ I that are no multiple of the identity.

    Parameters
    ----------
    dimension : int or SearchStrategy
        The dimension d, or a strategy for it. By default, 2 to 6.
    real : bool
        Whether to draw only real matrices.

    Returns
    -------
    SearchStrategy
        It draws arrays `(d, d)`.

    Examples
    --------
    >>> from hypothesis import given, settings
    >>> from proofs_check import strategies
    >>> @settings(max_examples=5, derandomize=True)
    ... @given(strategies.effects(3))
    ... def test(drawn):
    ...     assert 0 < drawn.trace().real < 3
    >>> test()
    """
    size = _size(draw, dimension)
    return hermitian(from_spectrum(draw(_reward_levels(size)), draw(_frames(size, real))))


@st.composite
def povms(draw: st.DrawFn, dimension: Dimension = DIMENSIONS) -> Array:
    """A strategy for POVMs: bases, overcomplete and coarse ones, and ones with a rare outcome.

    Parameters
    ----------
    dimension : int or SearchStrategy
        The dimension d, or a strategy for it. By default, 2 to 6.

    Returns
    -------
    SearchStrategy
        It draws effects `(outcomes, d, d)`.

    Examples
    --------
    >>> from hypothesis import given, settings
    >>> from proofs_check import strategies
    >>> @settings(max_examples=5, derandomize=True)
    ... @given(strategies.povms(3))
    ... def test(drawn):
    ...     assert abs(drawn.sum(0).trace() - 3) < 1e-12
    >>> test()
    """
    size = _size(draw, dimension)
    if draw(st.booleans()):
        outcomes, rank = draw(st.integers(1, size**2)), draw(st.integers(1, size))
        povm = random_povm(draw(GENERATORS), size, outcomes, rank)
    else:
        povm = basis_effects(draw(_frames(size, real=False)))
    if draw(st.booleans()):
        share = draw(st.just(0.0) | SMALL)
        povm = np.concatenate([(1 - share) * povm, [share * np.eye(size)]])
    return povm


@st.composite
def instances(
    draw: st.DrawFn, dimension: Dimension = DIMENSIONS, *, real: bool = False, edges: bool = True
) -> Case:
    """A strategy for cases with two arms, an effect and a threshold.

    Parameters
    ----------
    dimension : int or SearchStrategy
        The dimension d, or a strategy for it. By default, 2 to 6.
    real : bool
        Whether to draw only real matrices.
    edges : bool
        Whether the threshold may be at, near or beyond the mean of ρ and the eigenvalues of F.
        Otherwise it keeps to the middle of the range from that mean to the top eigenvalue.

    Returns
    -------
    SearchStrategy
        It draws `Case` objects.

    Examples
    --------
    >>> from hypothesis import given, settings
    >>> from proofs_check import strategies
    >>> @settings(max_examples=5, derandomize=True)
    ... @given(strategies.instances(3))
    ... def test(drawn):
    ...     assert drawn.arms.shape == (2, 3, 3)
    >>> test()
    """
    size = _size(draw, dimension)
    frame, levels = draw(_frames(size, real)), draw(_reward_levels(size))
    effect = hermitian(from_spectrum(levels, frame))
    rho, sigma = draw(_states_in(frame, real)), draw(_states_in(frame, real))
    # Mixing puts ρ inside the support of σ, and can put it close to σ or barely inside.
    share = draw(st.sampled_from([0.0, 0.5]) | SMALL | SMALL.map(lambda small: 1 - small))
    sigma = share * rho + (1 - share) * sigma
    mean = mean_of(rho, effect)
    threshold = mean + draw(_positions(edges)) * (levels.max() - mean)
    if edges and draw(st.integers(0, 4)) == 4:
        threshold = draw(_round_thresholds(levels))
    return Case(np.stack([rho, sigma]), effect, float(threshold), draw(SEEDS))


@st.composite
def bandits(draw: st.DrawFn, dimension: Dimension = DIMENSIONS) -> Case:
    """A strategy for cases with two to four arms, and the best mean as the threshold.

    Parameters
    ----------
    dimension : int or SearchStrategy
        The dimension d, or a strategy for it. By default, 2 to 6.

    Returns
    -------
    SearchStrategy
        It draws `Case` objects whose arms ascend in mean.

    Examples
    --------
    >>> from hypothesis import given, settings
    >>> from proofs_check import strategies
    >>> @settings(max_examples=5, derandomize=True)
    ... @given(strategies.bandits(3))
    ... def test(drawn):
    ...     assert drawn.gap >= 0
    >>> test()
    """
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
    return random_unitary(draw(GENERATORS), size, real or not draw(st.booleans()))


@st.composite
def _states_in(draw: st.DrawFn, frame: Array, real: bool) -> Array:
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
def _reward_levels(draw: st.DrawFn, size: int) -> Array:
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


def _positions(edges: bool) -> st.SearchStrategy[float]:
    """Where the threshold lies, with the mean at 0 and the top eigenvalue at 1."""
    middle = st.integers(0, 18).map(lambda step: (1 + (step + 9) % 19) / 20)
    if not edges:
        return middle
    kinds = [middle] * 5 + [SMALL, SMALL.map(lambda small: 1 - small)]
    kinds.append(st.sampled_from([0.0, 1.0, -0.5, 1.5]))
    return st.sampled_from(kinds).flatmap(lambda kind: kind)


def _round_thresholds(levels: Array) -> st.SearchStrategy[float]:
    """At or beside a level, the middle of the spectrum, or the maximally mixed state's mean."""
    marks = st.sampled_from([levels.mean(), (levels[0] + levels[-1]) / 2]) | st.sampled_from(
        list(levels)
    )
    return st.builds(
        lambda mark, side, offset: mark + side * offset, marks, st.sampled_from([0, 1, -1]), SMALL
    )
