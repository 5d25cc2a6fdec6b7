"""IMED (Honda and Takemura): pull the arm of least n · K_inf(q̂, best empirical mean) + ln n.

The empirical leader scores ln n. K_inf is convex in its threshold, so each rival's tangent gives a
mean loss below which the leader is sure to keep its turn.
"""

from math import expm1, inf, log

import numpy as np

from bandits.spectral import lazy
from bandits.spectral.kernel import State, Streak, inlined, kernel, single_pull
from quantumkinf.law import solve_law

FIELDS = lazy.FIELDS
# Against a leader that has never lost, K_inf is infinite: this tangent says so at a mean loss of
# zero, and nothing at any mean loss that can follow.
_INFINITE_SCORE, _INFINITE_RATE = 1e100, 1e200


@inlined
def select(state: State, time: int, completed: int, rng: np.random.Generator) -> Streak:
    best = 1.0
    for arm in range(len(state.arms)):
        if state.arms[arm]["pulls"] > 0:
            best = min(best, state.arms[arm]["loss"] / state.arms[arm]["pulls"])
    arm, level, _ = lazy.least_score(state, best, _refresh, _ceiling, rng)
    pulls, loss = state.arms[arm]["pulls"], state.arms[arm]["loss"]
    room = level - _ceiling(state, arm, best)
    if room <= 0:
        return single_pull(arm)
    # Half of the room is left for ln n to grow, and half for the leader's mean to worsen.
    length = int(pulls * expm1(min(room, 2.0) / 2)) + 1
    par = _safe_mean_loss(state, arm, log(pulls + length - 1)) * (1 - lazy.TIE)
    return Streak(arm, pulls * par - loss, par, length)


@inlined
def _ceiling(state: State, arm: int, best: float) -> float:
    record = state.arms[arm]
    leads = record["pulls"] > 0 and record["loss"] / record["pulls"] <= best
    return log(record["pulls"]) if leads else lazy.FAR


@inlined
def _safe_mean_loss(state: State, leader: int, score: float) -> float:
    """The mean loss below which `leader` still leads, and every rival scores above `score`."""
    safe = 2.0
    for arm in range(len(state.arms)):
        record = state.arms[arm]
        if arm != leader:
            safe = min(safe, record["loss"] / record["pulls"])
            if record["rate"] > 0:
                safe = min(safe, record["anchor"] + (record["floor"] - score) / record["rate"])
    return safe


@kernel
def _refresh(state: State, arm: int, best: float) -> None:
    record = state.arms[arm]
    pulls = record["pulls"]
    if pulls == 0:
        lazy.set_tangent(record, lazy.UNTRIED, 0.0, best)
        return
    if record["loss"] / pulls <= best:
        lazy.set_tangent(record, log(pulls), 0.0, best)
        return
    levels = len(state.losses)
    law, rewards = state.scratch[0][:levels], state.scratch[1][:levels]
    for level in range(levels):
        law[level], rewards[level] = state.counts[arm, level] / pulls, -state.losses[level]
    k_inf, odds = solve_law(law, rewards, -best, 0.0)
    if k_inf == inf:
        lazy.set_tangent(record, _INFINITE_SCORE, _INFINITE_RATE, best)
    else:
        lazy.set_tangent(record, pulls * k_inf + log(pulls), pulls / ((1 + odds) * best), best)
