"""What the compiled policies share.

They work with losses (f_max − f)/(f_max − f_min), which lie in [0, 1] for any reward observable
and keep their relative accuracy near the top of the spectrum, where indices crowd together.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bandits.experiments.compiling import Function, jitable
from quantumkinf.arrays import Array
from quantumkinf.law import solve_law

#: Kernels allocate nothing, so numba's reference counting, which would dominate, is left out.
NO_ALLOCATION: dict[str, Any] = {"_nrt": False}
#: The fields that the record of an arm has under every policy: its pulls and their total loss.
TALLY = ("pulls", "loss")


def kernel(function: Function) -> Function:
    """A function that runs as plain Python, and that the compiled loop can call."""
    return jitable(function, **NO_ALLOCATION)


def inlined(function: Function) -> Function:
    """A kernel so short that passing its arguments would cost more than running it."""
    return jitable(function, forceinline=True, **NO_ALLOCATION)


kernel(solve_law)


class State(NamedTuple):
    """All that a policy knows, and its working space."""

    counts: Array  #: (arms, L) outcomes seen
    losses: Array  #: (L,) descending from 1 to 0
    arms: Array  #: a record for each arm: `TALLY` and the policy's own fields
    scratch: Array  #: (2, max(L, 2))
    tied: Array  #: (arms,)
    rule: Any  #: the policy's constants


class Streak(NamedTuple):
    """A policy's choice, and how long it is sure to stay the same.

    `arm` is pulled once. It is pulled again, up to `length` times in all, while the sum of
    (loss − `par`) over the streak's outcomes is less than `credit`.
    """

    arm: int
    credit: float
    par: float
    length: int


#: select(state, round, completed, rng); `completed` is the arm whose streak has just run its
#: whole length with credit to spare, and otherwise −1.
Select = Callable[[State, int, int, np.random.Generator], Streak]
#: update(state, arm), once new outcomes have been added to `state.counts[arm]`.
Update = Callable[[State, int], None]


def as_losses(values: Array) -> Array:
    """The losses of ascending eigenvalues."""
    return (values[-1] - values) / ((values[-1] - values[0]) or 1.0)


@inlined
def single_pull(arm: int) -> Streak:
    return Streak(arm, -1.0, 0.0, 1)


@inlined
def tally(state: State, arm: int) -> None:
    """Bring an arm's record up to date. Summing afresh keeps round-off from building up."""
    pulls, loss = 0.0, 0.0
    for level in range(len(state.losses)):
        pulls += state.counts[arm, level]
        loss += state.counts[arm, level] * state.losses[level]
    record = state.arms[arm]
    record["pulls"] = pulls
    record["loss"] = loss
