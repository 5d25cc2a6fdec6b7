"""What a compiled policy is: its parameters, its name, its state and its kernels.

The simulation loop and `Learner` know a policy only through `Policy`. A kernel is a function that
runs as plain Python and that numba can compile.

Kernels work with losses (f_max − f)/(f_max − f_min) in place of the eigenvalues f. Losses lie in
[0, 1] for any reward observable, and keep their relative accuracy near the top of the spectrum,
where the indices of good arms are close together.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from quantumkinf.base.conversion import as_real
from quantumkinf.base.jit import jitable
from quantumkinf.base.linear_algebra import Array
from quantumkinf.solver.classical import solve_law

#: Kernels allocate nothing, so numba's reference counting, which would dominate, is left out.
NO_ALLOCATION: dict[str, Any] = {"_nrt": False}
#: Stands for no arm, wherever a kernel takes or returns one.
NO_ARM = -1


def kernel[Function: Callable](function: Function) -> Function:
    """Mark a function that runs as plain Python, and that the compiled loop can call."""
    return jitable(function, **NO_ALLOCATION)


def inlined[Function: Callable](function: Function) -> Function:
    """Mark a kernel so short that passing its arguments would cost more than running it."""
    return jitable(function, forceinline=True, **NO_ALLOCATION)


kernel(solve_law)


class Setting(NamedTuple):
    """What a compiled policy is told before a run."""

    arms: int
    values: Array  #: (L,) the distinct eigenvalues of the reward observable, ascending
    horizon: int
    batch: int = 1  #: the shots in a job; the policy chooses once for each job
    #: Whether the policy runs in a `Learner`, which saves only the counts. Each choice must then
    #: depend on nothing but the counts, the round and the generator passed with it.
    stepwise: bool = False

    @property
    def losses(self) -> Array:
        return as_losses(self.values)


class State(Protocol):
    """All that a policy knows: a named tuple of its own, of which others use one field."""

    @property
    def counts(self) -> Array:
        """(arms, L) the outcomes seen, as floats. The caller of the kernels adds to them."""


class Streak(NamedTuple):
    """A policy's choice, and how long it is sure to stay the same.

    `arm` is pulled once. It is pulled again, up to `length` times in all, while the sum of
    (loss − `reference_loss`) over the streak's outcomes is less than `credit`. A job that has begun
    is always finished. A length of 0 means that the policy stops; see `stop`.
    """

    arm: int
    credit: float
    reference_loss: float
    length: int


#: leap(state, round, room, most, taken, rng) -> pulls. Given that the next `room[arm]` outcomes of
#: each arm are the lowest eigenvalue, it plays at most `most` rounds at once, adds their outcomes
#: to the counts, and writes each arm's pulls in `taken`. It may return 0 and change nothing.
Leap = Callable[[Any, int, Array, int, Array, np.random.Generator], int]


class Kernels(NamedTuple):
    """The code of a policy. Policies with equal kernels share one compiled loop."""

    #: select(state, round, completed, rng) -> Streak. Rounds count from 1. `completed` is the arm
    #: whose streak has just run its whole length with credit to spare, and otherwise `NO_ARM`.
    select: Callable[[Any, int, int, np.random.Generator], Streak]
    #: update(state, arm, rng), called after outcomes have been added to `state.counts[arm]`.
    update: Callable[[Any, int, np.random.Generator], None]
    #: An optional shortcut for instances whose rewards are rare.
    leap: Leap | None = None


class Policy(ABC):
    """A policy that measures the reward observable and runs in the compiled loop.

    The built-in policies, `IndexPolicy` and `CompiledPolicy` are all of this type. An instance
    holds only parameters, so it can be used for any number of runs, stored and sent to workers.

    Examples
    --------
    >>> from bandits import spectral
    >>> isinstance(spectral.UCB1(alpha=1), spectral.Policy)
    True
    """

    #: Whether the counts are all that the policy remembers, so that they are enough to restore it.
    depends_only_on_counts: ClassVar[bool] = True

    @property
    @abstractmethod
    def name(self) -> str:
        """The policy's label in results."""

    @abstractmethod
    def kernels(self) -> Kernels:
        """The functions that choose arms and take in outcomes, as plain Python."""

    @abstractmethod
    def start(self, setting: Setting) -> State:
        """The state of a run in which nothing has been seen."""

    def kernels_to_compile(self, state: Any) -> Kernels | None:
        """The kernels in a form that numba can compile for `state`, or None to run as Python."""
        return self.kernels()


@dataclass(frozen=True)
class BuiltInPolicy(Policy):
    """A policy whose name states all its parameters, so that `catalogue` can rebuild it."""

    #: The name when every parameter has its default.
    base_name: ClassVar[str]

    @property
    def name(self) -> str:
        changed = ", ".join(
            f"{field.name}={getattr(self, field.name)!r}".removesuffix(".0")
            for field in fields(self)
            if getattr(self, field.name) != field.default
        )
        return f"{self.base_name}({changed})" if changed else self.base_name

    def _check(self, parameter: str, least: float, most: float = 1e6) -> None:
        """Make a parameter a plain float, and refuse it outside its range."""
        value = as_real(getattr(self, parameter), f"{parameter} of {self.base_name}", least, most)
        object.__setattr__(self, parameter, value)


def as_losses(values: Array) -> Array:
    """The losses of ascending eigenvalues, which descend from 1 to 0."""
    return (values[-1] - values) / ((values[-1] - values[0]) or 1.0)


def new_records(count: int, names: tuple[str, ...]) -> Array:
    """`count` records of zeros, each with a float for every one of `names`."""
    return np.zeros(count, _record_type(names))


@cache
def _record_type(names: tuple[str, ...]) -> np.dtype[np.void]:
    return np.dtype([(name, float) for name in names], align=True)


@inlined
def single_pull(arm: int) -> Streak:
    """Pull `arm` for one job, and choose again."""
    return Streak(arm, -1.0, 0.0, 1)


@inlined
def stop(arm: int) -> Streak:
    """End the run with `arm` as the answer. A simulation of regret pulls it to the horizon."""
    return Streak(arm, -1.0, 0.0, 0)


@inlined
def totals(counts: Array, losses: Array, arm: int) -> tuple[float, float]:
    """An arm's pulls and their total loss. Summing afresh keeps round-off from building up."""
    pulls, loss = 0.0, 0.0
    for level in range(len(losses)):
        pulls += counts[arm, level]
        loss += counts[arm, level] * losses[level]
    return pulls, loss
