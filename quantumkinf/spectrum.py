"""What measuring the reward observable makes of a set of arms: a classical bandit."""

from typing import Any, NamedTuple

import numpy as np

from quantumkinf.arrays import Array, squared_modulus
from quantumkinf.inputs import Observable, as_arms, as_observable
from quantumkinf.rounding import level_starts


class SpectralLaws(NamedTuple):
    """Each arm's law on the distinct eigenvalues of the reward observable."""

    values: Array  #: (L,), ascending
    laws: Array  #: (arms, L)
    means: Array  #: (arms,)
    gaps: Array  #: (arms,), exactly zero for every arm that ties with the best
    best_mean: float  #: exactly `values[-1]` where the best arm is at the top of the spectrum


def spectral_laws(arms: Any, effect: Any) -> SpectralLaws:
    """The laws p_i = Tr ρP_i, with levels and ties decided by the rounding rule."""
    states = as_arms(arms)
    observable = as_observable(effect, "effect", states.dimension)
    starts = level_starts(observable.eigenvalues, observable.tolerance * float(observable.norm))
    values = observable.eigenvalues[np.append(starts[1:], states.dimension) - 1]
    populations = squared_modulus(states.factor_in(observable.eigenvectors)).sum(-1)
    laws = np.add.reduceat(populations, starts, axis=-1)
    laws /= laws.sum(-1, keepdims=True)
    means = laws @ values
    resolution = mean_resolution(states.tolerance, observable)
    at_top = values[-1] - means.max() <= resolution
    best_mean = float(values[-1] if at_top else means.max())
    gaps = means.max() - means
    return SpectralLaws(values, laws, means, gaps * (gaps > resolution), best_mean)


def mean_resolution(state_tolerance: float, observable: Observable) -> Array:
    """How far round-off in a state and in the observable can move a mean."""
    width = observable.eigenvalues[..., -1] - observable.eigenvalues[..., 0]
    return np.maximum(state_tolerance * width, observable.tolerance * observable.norm)
