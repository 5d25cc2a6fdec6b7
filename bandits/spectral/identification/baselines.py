"""Rules that find the best arm from a confidence interval for each mean, for comparison.

Each works in rounds. After round r it makes intervals from an exploration rate β(r), and stops when
the leader's interval lies above all others, to within ε. Rewards are scaled to [0, 1].
"""

from math import log, pi, sqrt
from typing import NamedTuple

import numpy as np

from bandits.spectral.identification.rule import Tally, ignore_update, repeated
from bandits.spectral.policies.interface import NO_ARM, Kernels, Streak, kernel, stop
from quantumkinf.base.linear_algebra import Array

BASELINE_RULES = ("uniform", "elimination", "lucb", "kl-lucb")
_UNIFORM, _ELIMINATION, _LUCB, _KL_LUCB = range(len(BASELINE_RULES))
#: After r rounds, the next r / this are made without a look, which adds at most 0.4% to the shots.
_ROUNDS_PER_SKIP = 256
#: Halvings that find the end of a Kullback-Leibler interval to 1e-12.
_HALVINGS = 40


class BaselineState(NamedTuple):
    """The state of a run."""

    counts: Array  #: (arms, L)
    levels: Array  #: (arms, L) in [0, 1]
    rule: int
    delta: float
    epsilon: float
    batch: int
    rounds: Array  #: (1,) that have begun
    due: Array  #: (arms,) the shots that the present round has still to make
    active: Array  #: (arms,) 0 for an arm that has been eliminated
    means: Array  #: (arms,) at the last look
    shots: Array  #: (arms,) likewise


def start_baseline(
    name: str, tally: Tally, delta: float, epsilon: float, batch: int
) -> BaselineState:
    """The state of a run on `tally`, whose arms have one part each, all with the same range."""
    arms, margin = len(tally.floors), epsilon / float(tally.widths[0])
    return BaselineState(
        *(tally.counts, tally.levels, BASELINE_RULES.index(name), delta, margin, batch),
        *(np.ones(1), np.full(arms, float(batch)), np.ones(arms), np.zeros(arms), np.zeros(arms)),
    )


@kernel
def _select(state: BaselineState, time: int, completed: int, rng: np.random.Generator) -> Streak:
    while True:
        for arm in range(len(state.due)):
            if state.due[arm]:
                shots, state.due[arm] = state.due[arm], 0.0
                return repeated(arm, shots)
        answer = _look(state)
        if answer != NO_ARM:
            return stop(answer)


@kernel
def _look(state: BaselineState) -> int:
    """The answer, if the run may stop. Otherwise the next round is entered in `state.due`."""
    arms, leader = len(state.due), NO_ARM
    for arm in range(arms):
        shots, total = 0.0, 0.0
        for outcome in range(state.counts.shape[1]):
            shots += state.counts[arm, outcome]
            total += state.counts[arm, outcome] * state.levels[arm, outcome]
        state.means[arm], state.shots[arm] = total / shots, shots
        if state.active[arm] and (leader == NO_ARM or state.means[arm] > state.means[leader]):
            leader = arm

    rate = _exploration_rate(state.rule, arms, state.rounds[0], state.delta)
    low, high, rival = _end(state, leader, rate, -1.0), -np.inf, NO_ARM
    for arm in range(arms):
        if state.active[arm] and arm != leader:
            end = _end(state, arm, rate, 1.0)
            if end > high:
                high, rival = end, arm
            if state.rule == _ELIMINATION and end < low:
                state.active[arm] = 0
    if high < low + state.epsilon:
        return leader

    rounds = 1 + state.rounds[0] // _ROUNDS_PER_SKIP
    state.rounds[0] += rounds
    for arm in range(arms):
        if state.active[arm] and (state.rule < _LUCB or arm in (leader, rival)):
            state.due[arm] = rounds * state.batch
    return NO_ARM


@kernel
def _exploration_rate(rule: int, arms: int, rounds: float, delta: float) -> float:
    union = log(arms) - log(delta)
    if rule == _LUCB:
        return union + log(1.25) + 4 * log(rounds)
    if rule == _KL_LUCB:
        rate = union + log(405.5) + 1.1 * log(rounds)
        return rate + log(rate)
    return union + log(pi**2 / 3) + 2 * log(rounds)


@kernel
def _end(state: BaselineState, arm: int, rate: float, side: float) -> float:
    """The upper end of an arm's interval for `side` = 1, and the lower end for −1."""
    mean, radius = state.means[arm], rate / state.shots[arm]
    if state.rule != _KL_LUCB:
        return mean + side * sqrt(radius / 2)
    inside, outside = mean, max(side, 0.0)
    for _ in range(_HALVINGS):
        middle, divergence = (inside + outside) / 2, 0.0
        if mean > 0:
            divergence += mean * log(mean / middle)
        if mean < 1:
            divergence += (1 - mean) * log((1 - mean) / (1 - middle))
        inside, outside = (middle, outside) if divergence <= radius else (inside, middle)
    return outside


BASELINE_KERNELS = Kernels(_select, ignore_update)
