"""What an experiment is made of."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

FORMAT_VERSION = 1

Simulation = Callable[[np.random.Generator], Mapping[str, ArrayLike]]
Columns = dict[str, NDArray[Any]]
"""The variables of some runs, each with the run as its first axis."""


@dataclass(frozen=True)
class Task:
    """One contender in an experiment.

    `simulate(rng)` makes one run and returns its variables by name. It must draw all its
    randomness from `rng` (or `rng.spawn`) and keep nothing from run to run. The task is known by
    the fingerprint of `simulate`, which covers its code and all the data that it carries, so a
    `functools.partial` or a dataclass with `__call__` needs no other description.

    `prepare()` is called once before local workers start, to fill the cache of compiled code.
    """

    label: str
    simulate: Simulation
    prepare: Callable[[], object] | None = None


@dataclass(frozen=True)
class Layout:
    """The shape of an experiment's Dataset: each variable is (`dimension`, run, *its own).

    `coords` labels every dimension of `variables`. `instance` holds further variables, as xarray
    takes them, and `attrs` further attributes, which say what was simulated.
    """

    kind: str
    dimension: str
    variables: Mapping[str, tuple[str, ...]]
    coords: Mapping[str, Any] = field(default_factory=dict)
    instance: Mapping[str, Any] = field(default_factory=dict)
    attrs: Mapping[str, Any] = field(default_factory=dict)

    def shape(self, variable: str) -> tuple[int, ...]:
        """The shape of `variable` in one run."""
        return tuple(len(self.coords[name]) for name in self.variables[variable])

    @property
    def values_per_run(self) -> int:
        return sum(math.prod(self.shape(variable)) for variable in self.variables)


def run_generator(seed: int, run: int) -> np.random.Generator:
    """The random stream of a run: child number `run` of `numpy.random.SeedSequence(seed)`."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(run,)))


def log_spaced_times(horizon: int, per_decade: int = 20) -> NDArray[np.int64]:
    """Distinct rounds from 1 to `horizon`, evenly spaced in ln t, with every power of ten."""
    steps = np.arange(math.ceil(per_decade * math.log10(horizon)))
    times = np.rint(10 ** (steps / per_decade)).astype(np.int64)
    return np.unique(np.append(times[times < horizon], horizon))
