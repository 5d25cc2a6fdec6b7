"""Hypothesis strategies for states, effects, POVMs and instances.

They favour the corners in which solvers fail: singular, steeply graded and degenerate spectra,
nearly commuting matrices, nested supports, and thresholds at the ends of their range. Each
shrinks towards real, diagonal qubits with small whole-number weights.
"""

import numpy as np
from hypothesis import strategies as st

from proofs_check import ensembles
from proofs_check.cases import MOST_ARMS, Case, mean_of
from proofs_check.ensembles import GENERATORS, SEEDS, SMALL, hermitian, random_povm
from quantumkinf.base.linear_algebra import Array, from_spectrum
from quantumkinf.base.observables import basis_effects

__all__ = ["bandits", "effects", "instances", "povms", "states"]

#: A dimension, or a strategy for one.
Dimension = int | st.SearchStrategy[int]

DIMENSIONS = st.integers(2, 6)


@st.composite
def states(draw: st.DrawFn, dimension: Dimension = DIMENSIONS, *, real: bool = False) -> Array:
    """Density matrices."""
    return draw(ensembles.states_in(draw(ensembles.frames(_size(draw, dimension), real)), real))


@st.composite
def effects(draw: st.DrawFn, dimension: Dimension = DIMENSIONS, *, real: bool = False) -> Array:
    """Hermitian matrices with 0 ≤ F ≤ I that are no multiple of the identity."""
    size = _size(draw, dimension)
    return hermitian(
        from_spectrum(draw(ensembles.reward_levels(size)), draw(ensembles.frames(size, real)))
    )


@st.composite
def povms(draw: st.DrawFn, dimension: Dimension = DIMENSIONS) -> Array:
    """Effects `(outcomes, d, d)`: bases, overcomplete and coarse POVMs, and rare outcomes."""
    size = _size(draw, dimension)
    if draw(st.booleans()):
        outcomes, rank = draw(st.integers(1, size**2)), draw(st.integers(1, size))
        povm = random_povm(draw(GENERATORS), size, outcomes, rank)
    else:
        povm = basis_effects(draw(ensembles.frames(size, real=False)))
    if draw(st.booleans()):
        share = draw(st.just(0.0) | SMALL)
        povm = np.concatenate([(1 - share) * povm, [share * np.eye(size)]])
    return povm


@st.composite
def instances(
    draw: st.DrawFn, dimension: Dimension = DIMENSIONS, *, real: bool = False, edges: bool = True
) -> Case:
    """Cases with two arms. Without `edges`, μ keeps to the middle of the range from mean to top."""
    size = _size(draw, dimension)
    frame, levels = draw(ensembles.frames(size, real)), draw(ensembles.reward_levels(size))
    effect = hermitian(from_spectrum(levels, frame))
    rho, sigma = draw(ensembles.states_in(frame, real)), draw(ensembles.states_in(frame, real))
    # Mixing puts ρ inside the support of σ, and can put it close to σ or barely inside.
    share = draw(st.sampled_from([0.0, 0.5]) | SMALL | SMALL.map(lambda small: 1 - small))
    sigma = share * rho + (1 - share) * sigma
    mean = mean_of(rho, effect)
    threshold = mean + draw(ensembles.positions(edges)) * (levels.max() - mean)
    if edges and draw(st.integers(0, 4)) == 4:
        threshold = draw(ensembles.round_thresholds(levels))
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
