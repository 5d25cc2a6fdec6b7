"""An instance, checked once, with what the theory says about each arm."""

from collections.abc import Iterator, Mapping, Sized
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from quantumkinf.base.conversion import as_count
from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.observables import Observable, SpectralLaws, as_observable, spectral_laws
from quantumkinf.base.states import States, as_arms
from quantumkinf.solver.classical import solve_law

MAX_ARMS = 10_000
MAX_HORIZON = 10**12


@dataclass(frozen=True)
class Bandit:
    names: list[str] | list[int]
    states: States
    observable: Observable
    spectrum: SpectralLaws
    k_inf: Array  #: zero for the best arms


def as_bandit(arms: Any, effect: Any) -> Bandit:
    if isinstance(arms, Iterator):
        arms = list(islice(arms, MAX_ARMS + 1))
    if isinstance(arms, Sized) and np.iterable(arms):
        as_count(len(arms), "the number of arms", 0, MAX_ARMS)
    states = as_arms(arms)
    observable = as_observable(effect, "effect", states.dimension)
    spectrum = spectral_laws(states, observable)
    count = len(spectrum.laws)
    names = list(map(str, arms)) if isinstance(arms, Mapping) else list(range(count))
    if len(set(names)) < count:
        raise InputError("two arms have names that read the same")
    return Bandit(names, states, observable, spectrum, solve_arms(spectrum)[0])


def solve_arms(spectrum: SpectralLaws) -> Array:
    """Each arm's K_inf at the best mean, and its odds (see `solve_law`), as two rows."""
    values = spectrum.values.tolist()
    solutions = [
        solve_law(law, values, spectrum.best_mean, values[-1]) if gap else (0.0, np.inf)
        for law, gap in zip(spectrum.laws.tolist(), spectrum.gaps, strict=True)
    ]
    return np.transpose(solutions)


def as_horizon(horizon: Any) -> int:
    return as_count(horizon, "horizon", 1, MAX_HORIZON)
