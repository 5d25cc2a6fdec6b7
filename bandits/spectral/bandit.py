"""An instance, checked once, with what the theory says about each arm."""

from collections.abc import Iterator, Mapping, Sized
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from quantumkinf.base.conversion import as_count, as_numbers
from quantumkinf.base.errors import InputError
from quantumkinf.base.limits import check_entries
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.observables import (
    Observable,
    SpectralLaws,
    as_observable,
    merge_levels,
    spectral_laws,
)
from quantumkinf.base.states import States, as_arms
from quantumkinf.base.types import ArmsLike, EffectLike
from quantumkinf.solver.classical import solve_laws

MAX_ARMS = 10_000
MAX_HORIZON = 10**12
#: A classical law may miss a sum of 1 by this much, as one typed with six decimals does.
_LAW_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Bandit:
    """Arms and a reward observable, and the classical bandit that measuring it gives."""

    names: list[str] | list[int]
    states: States
    observable: Observable  #: with eigenvalues that differ only by rounding made equal
    spectrum: SpectralLaws
    k_inf: Array  #: (arms,) at the best mean, in nats; zero for the best arms


def as_bandit(arms: ArmsLike, effect: EffectLike) -> Bandit:
    """Check states and a reward observable, or classical laws and their list of rewards."""
    if isinstance(arms, Iterator):
        arms = list(islice(arms, MAX_ARMS + 1))
    if isinstance(arms, Sized) and np.iterable(arms):
        as_count(len(arms), "the number of arms", 0, MAX_ARMS)
    given, effect = _from_classical(arms, effect) or (arms, effect)
    states = as_arms(given)
    observable = merge_levels(as_observable(effect, "effect", states.dimension), states)
    spectrum = spectral_laws(states, observable)
    count = len(spectrum.laws)
    names = list(map(str, arms)) if isinstance(arms, Mapping) else list(range(count))
    if len(set(names)) < count:
        raise InputError("two arms have names that read the same")
    return Bandit(names, states, observable, spectrum, solve_arms(spectrum)[0])


def solve_arms(spectrum: SpectralLaws) -> Array:
    """Each arm's K_inf at the best mean, and its odds (see `solve_law`), as two rows."""
    # Measured from the top of the spectrum, so that a large offset costs no digits.
    laws, is_best = spectrum.laws, spectrum.gaps == 0
    values = np.broadcast_to(spectrum.values - spectrum.values[-1], laws.shape)
    thresholds, tops = np.full(len(laws), -spectrum.room), np.zeros(len(laws))
    k_inf, odds = solve_laws(laws, values, thresholds, tops)
    return np.array([np.where(is_best, 0.0, k_inf), np.where(is_best, np.inf, odds)])


def regret_constant(gaps: Array, information: Array) -> float:
    """Σ gap / information over the arms that are not best."""
    with np.errstate(divide="ignore"):
        return float((gaps[gaps > 0] / information[gaps > 0]).sum())


def as_horizon(horizon: Any) -> int:
    return as_count(horizon, "horizon", 1, MAX_HORIZON)


def _from_classical(arms: Any, effect: Any) -> tuple[Array, Array] | None:
    """Diagonal states and their observable, if the arms are laws on a list of rewards.

    A flat list can also be a ket. Arms that are all kets make the effect a ket too.
    """
    rewards = _real_array(effect)
    laws = _real_array(list(arms.values()) if isinstance(arms, Mapping) else arms)
    if rewards is None or laws is None or rewards.ndim != 1 or laws.ndim > 2:
        return None
    if laws.ndim == 1 and len(rewards) == 2:  # Each arm is its probability of the second reward.
        laws = np.stack([1 - laws, laws], axis=1)
    elif laws.ndim == 2 and _are_unit_vectors(laws) and _are_unit_vectors(rewards):
        return None
    if laws.ndim < 2 or laws.shape[1] != len(rewards):
        raise InputError(
            f"effect lists {len(rewards)} rewards, so each arm must list {len(rewards)} "
            f"probabilities; arms has shape {laws.shape}"
        )
    wrong = (laws.min(axis=1) < 0) | (abs(laws.sum(axis=1) - 1) > _LAW_TOLERANCE)
    if wrong.any():
        raise InputError(
            f"effect is a list of rewards, so arms[{wrong.argmax()}] must be probabilities that "
            f"sum to 1, not {laws[wrong.argmax()]}; for quantum states, give effect as a matrix"
        )
    check_entries((*laws.shape, len(rewards)), "arms")
    laws = laws / laws.sum(axis=1, keepdims=True)
    return laws[:, :, None] * np.eye(len(rewards)), np.diag(rewards)


def _real_array(given: Any) -> Array | None:
    """`given` if it is a list or an array of real numbers with at most two axes."""
    first = given
    for _ in range(2):
        if (
            isinstance(first, list | tuple | range | np.ndarray)
            and np.iterable(first)
            and len(first)
        ):
            first = first[0]
    if first is given or not isinstance(first, int | float | np.integer | np.floating):
        return None
    try:
        numbers = as_numbers(list(given) if isinstance(given, range) else given, "")[0]
    except InputError:  # The checks on states and observables will name the fault.
        return None
    return None if numbers.dtype.kind == "c" else numbers


def _are_unit_vectors(vectors: Array) -> bool:
    return bool((abs((vectors**2).sum(axis=-1) - 1) <= _LAW_TOLERANCE).all())
