"""Finding the arm of least score while computing as few scores as possible.

KL-UCB, UCB1 and IMED all pull the arm of least score. The score of an arm that is not being pulled
is convex in one quantity, called the position: the round for an index policy, and the best mean
loss for IMED. So the tangent taken when the score was last computed stays below the score, and an
arm whose tangent is above another arm's score cannot be chosen.
"""

from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple

import numpy as np

from bandits.spectral.policies.interface import Setting, inlined, kernel, new_records, totals
from quantumkinf.base.linear_algebra import Array

#: Each arm's record has its `pulls` and their total `loss`, and the tangent
#: `floor` − `rate` · (position − `anchor`). `score` is exact at `anchor`.
_FIELDS = ("pulls", "loss", "floor", "rate", "anchor", "score")
#: Scores that agree to this relative accuracy are tied.
TIE = 1e-12
#: The score of an arm that has not been pulled yet, which is below every other.
UNTRIED = -1e9
#: Larger than every score, yet safe to compute with.
FAR = 1e120
#: If this many scores do not settle the choice, there is probably a tie, and all are listed.
_SCANS = 3


class SearchState(NamedTuple):
    """The state of a policy that pulls the arm of least score."""

    counts: Array  #: (arms, L)
    losses: Array  #: (L,)
    arms: Array  #: a record for each arm
    scratch: Array  #: (2, max(L, 2)) working space for a score
    tied: Array  #: (arms,) working space for the list of tied arms
    parameters: Any  #: the policy's own


def new_search(setting: Setting, parameters: Any, fields: tuple[str, ...] = ()) -> SearchState:
    """The state before any pull. `fields` are those that the policy adds to each arm's record."""
    levels = len(setting.values)
    records = new_records(setting.arms, _FIELDS + fields)
    records["floor"] = UNTRIED
    return SearchState(
        counts=np.zeros((setting.arms, levels)),
        losses=setting.losses,
        arms=records,
        scratch=np.zeros((2, max(levels, 2))),
        tied=np.zeros(setting.arms, dtype=np.int64),
        parameters=parameters,
    )


@inlined
def update(state: SearchState, arm: int, rng: np.random.Generator) -> None:
    """Take in an arm's new counts. Its tangent no longer holds."""
    record = state.arms[arm]
    record["pulls"], record["loss"] = totals(state.counts, state.losses, arm)
    record["floor"] = -inf


@inlined
def set_tangent(record: np.void, score: float, rate: float, anchor: float) -> None:
    record["score"] = score
    record["floor"] = score
    record["rate"] = rate
    record["anchor"] = anchor


@inlined
def least_score(
    state: SearchState,
    position: float,
    refresh: Callable[[SearchState, int, float], None],
    ceiling: Callable[[SearchState, int, float], float],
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
    state: SearchState,
    best: int,
    position: float,
    refresh: Callable[[SearchState, int, float], None],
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
