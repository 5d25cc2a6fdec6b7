"""What an experiment is made of: tasks, their labels and random streams, and the result's shape."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

#: The version of the format of stored runs and of netCDF results.
FORMAT_VERSION = 1

Simulation = Callable[[np.random.Generator], Mapping[str, ArrayLike]]
#: The variables of some runs, each with the run as its first axis.
Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Task:
    """One policy, agent or other simulation that an experiment runs many times.

    Parameters
    ----------
    label
        Its name in the result.
    simulate
        `simulate(rng)` makes one run and returns its variables by name. It must draw all its
        randomness from `rng` (or `rng.spawn`) and keep nothing from run to run. Stored runs are
        filed under a fingerprint of its code and of all the data that it carries, so a
        `functools.partial` or a dataclass with `__call__` needs no other description.
    prepare
        Called once before local workers start, to fill the cache of compiled code.

    Examples
    --------
    >>> from bandits.experiments import Task
    >>> Task("die", lambda rng: {"face": rng.integers(1, 7)}).label
    'die'
    """

    label: str
    simulate: Simulation
    prepare: Callable[[], object] | None = None


@dataclass(frozen=True)
class Layout:
    """The shape of an experiment's Dataset.

    Each measured variable has the dimensions (*grid, dimension, "run", *its own).

    Parameters
    ----------
    kind
        What was simulated, such as "spectral". It becomes the attribute `kind`.
    dimension
        The dimension that the tasks' labels lie along, such as "policy".
    variables
        The dimensions of each variable in one run: `()` for a single number.
    coords
        The labels along each of those dimensions, and further coordinates as xarray takes them.
    instance
        Further variables that say what was simulated, as xarray takes them. They may lie along
        any dimension, including those of `grid` and "run".
    attrs
        Further attributes.
    grid
        The labels along each dimension of a sweep. The tasks then come in the order of nested
        loops over (*grid, dimension), with the same labels at every point of the grid.

    Examples
    --------
    >>> from bandits.experiments import Layout
    >>> layout = Layout("walks", "walker", {"position": ("time",)}, coords={"time": [1, 2, 3]})
    >>> layout.shape("position")
    (3,)
    """

    kind: str
    dimension: str
    variables: Mapping[str, tuple[str, ...]]
    coords: Mapping[str, Any] = field(default_factory=dict)
    instance: Mapping[str, Any] = field(default_factory=dict)
    attrs: Mapping[str, Any] = field(default_factory=dict)
    grid: Mapping[str, Any] = field(default_factory=dict)

    def shape(self, variable: str) -> tuple[int, ...]:
        """The shape of `variable` in one run."""
        return tuple(len(self.coords[name]) for name in self.variables[variable])

    @property
    def grid_shape(self) -> tuple[int, ...]:
        """The number of labels along each dimension of the grid."""
        return tuple(map(len, self.grid.values()))

    @property
    def values_per_run(self) -> int:
        """How many numbers one run gives."""
        return sum(math.prod(self.shape(variable)) for variable in self.variables)


def labelled[Resolved](
    choices: object, resolve: Callable[[Any], Resolved]
) -> list[tuple[str, Resolved]]:
    """Pair each policy or agent that a user has chosen with its label in the result.

    Parameters
    ----------
    choices
        One choice, several, or a mapping from labels to choices. Without a mapping, a string is
        its own label, and anything else gives its `name`, its `__name__` or that of its class.
    resolve
        Turns a choice into what the simulator runs, and raises if it is not valid.

    Returns
    -------
    list
        The pairs (label, resolved choice), in the order given.

    Examples
    --------
    >>> from bandits.experiments import labelled
    >>> labelled(["imed", max], callable)
    [('imed', False), ('max', True)]
    """
    if isinstance(choices, Mapping):
        return [(str(label), resolve(choice)) for label, choice in choices.items()]
    is_single = isinstance(choices, str) or not isinstance(choices, Iterable)
    listed: Any = [choices] if is_single else choices
    return [(_label(choice), resolve(choice)) for choice in listed]


def _label(choice: Any) -> str:
    if isinstance(choice, partial):
        return _label(choice.func)
    names = choice, getattr(choice, "__name__", None), getattr(choice, "name", None)
    return next((name for name in names if isinstance(name, str)), type(choice).__name__)


def run_generator(seed: int, run: int) -> np.random.Generator:
    """The random stream of a run: child number `run` of `numpy.random.SeedSequence(seed)`."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(run,)))


def log_spaced_times(horizon: int, per_decade: int = 20) -> NDArray[np.int64]:
    """Distinct rounds from 1 to `horizon`, evenly spaced in ln t, with every power of ten.

    Parameters
    ----------
    horizon
        The last round.
    per_decade
        The number of times from one power of ten to the next, before they are rounded.

    Returns
    -------
    ndarray
        The rounds, in increasing order.

    Examples
    --------
    >>> from bandits.experiments import log_spaced_times
    >>> log_spaced_times(500, per_decade=2).tolist()
    [1, 3, 10, 32, 100, 316, 500]
    """
    steps = np.arange(math.ceil(per_decade * math.log10(horizon)))
    times = np.rint(10 ** (steps / per_decade)).astype(np.int64)
    return np.unique(np.append(times[times < horizon], horizon))
