"""What the compiled policies share, including the lazy search for the arm of least score."""

from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple

import numpy as np

from bandits.experiments.compiling import Function, jitable
from quantumkinf.base.linear_algebra import Array
from quantumkinf.solver.classical import solve_law

# What the compiled policies share.
#
# They work with losses (f_max − f)/(f_max − f_min), which lie in [0, 1] for any reward observable
# and keep their relative accuracy near the top of the spectrum, where indices crowd together.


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


# Finding the arm of least score while computing as few scores as possible.
#
# A waiting arm's score is convex in one quantity, its `position`: the round for an index policy,
# the best mean loss for IMED. So the tangent taken when the score was last computed stays below it,
# and an arm whose tangent is above another's score cannot be chosen.


#: The tangent is `floor` − `rate` · (position − `anchor`); `score` is exact at `anchor`.
LAZY_FIELDS = (*TALLY, "floor", "rate", "anchor", "score")
#: Scores this close, relatively, are tied.
TIE = 1e-12
#: The score of an arm that has not been pulled yet.
UNTRIED = -1e9
#: Beyond every score, yet safe to compute with.
FAR = 1e120
_SCANS = 3


@inlined
def update(state: State, arm: int) -> None:
    """An arm's tangent is void once the arm has been pulled."""
    tally(state, arm)
    state.arms[arm]["floor"] = -inf


@inlined
def set_tangent(record: np.void, score: float, rate: float, anchor: float) -> None:
    record["score"] = score
    record["floor"] = score
    record["rate"] = rate
    record["anchor"] = anchor


@inlined
def least_score(
    state: State,
    position: float,
    refresh: Callable[[State, int, float], None],
    ceiling: Callable[[State, int, float], float],
    rng: np.random.Generator,
) -> tuple[int, float, float]:
    """The arm of least score, a level below all other scores, and the highest tangent rate.

    `refresh` computes an arm's score and tangent, and `ceiling` is a cheap bound above its score.
    The level is −FAR where the choice was too close to promise anything.
    """
    arm = 0
    for _ in range(_SCANS):
        arm, level, rate = _scan(state.arms, position)
        level -= 4 * TIE * abs(level)
        if ceiling(state, arm, position) < level:
            return arm, level, rate
        refresh(state, arm, position)
        if state.arms[arm]["score"] < level:
            return arm, level, rate
    ties = _collect_ties(state, arm, position, refresh)
    return state.tied[int(rng.random() * ties) if ties > 1 else 0], -FAR, 0.0


@inlined
def _scan(arms: np.ndarray, position: float) -> tuple[int, float, float]:
    """The arm with the lowest tangent, the next lowest tangent, and the highest rate."""
    first, lowest, next_lowest, rate = 0, FAR, FAR, 0.0
    for arm in range(len(arms)):
        record = arms[arm]
        tangent = record["floor"] - record["rate"] * (position - record["anchor"])
        rate = max(rate, record["rate"])
        next_lowest = min(next_lowest, max(lowest, tangent))
        first = arm if tangent < lowest else first
        lowest = min(lowest, tangent)
    return first, next_lowest, rate


@kernel
def _collect_ties(
    state: State, best: int, position: float, refresh: Callable[[State, int, float], None]
) -> int:
    """List in `state.tied` the arms of least score, given the exact score of `best`."""
    least, ties = state.arms[best]["score"], 0
    slack = TIE * abs(least)
    for arm in range(len(state.arms)):
        record = state.arms[arm]
        if record["floor"] - record["rate"] * (position - record["anchor"]) > least + slack:
            continue
        if _same_counts(state.counts, arm, best):
            state.arms[arm] = state.arms[best]
        else:
            refresh(state, arm, position)
        if record["score"] < least - slack:
            best, least, ties = arm, record["score"], 0
            slack = TIE * abs(least)
        if record["score"] <= least + slack:
            state.tied[ties] = arm
            ties += 1
    return ties


@inlined
def _same_counts(counts: np.ndarray, one: int, other: int) -> bool:
    for level in range(counts.shape[1]):  # noqa: SIM110 (numba cannot compile `all` of a generator)
        if counts[one, level] != counts[other, level]:
            return False
    return True
