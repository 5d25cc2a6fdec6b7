"""The index policies: pull the arm of highest index, which is that of least shortfall.

Three facts let them promise long streaks.

- A waiting arm's shortfall is convex in g and g is concave in t, so tangents in t stay below it.
- An arm with shortfall D after n pulls, which then loses S in j pulls, has a shortfall of at most
  (nD + S)/(n + j) under the same threshold, by the joint convexity of KL.
- Where the threshold falls with n, as ln(t/n) does, it keeps at least n/(n + j) of its value, and
  the bonus (mean loss less shortfall), being concave in g, keeps at least that share too.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np

from bandits.spectral import lazy
from bandits.spectral.kernel import State, Streak, inlined, kernel, single_pull
from bandits.spectral.shortfall import kl_shortfall
from bandits.spectral.thresholds import Threshold, threshold_at

FIELDS = (*lazy.FIELDS, "tilt", "scored_pulls", "scored_loss")
#: What an index is made from: the whole empirical law, or its mean through kl or Hoeffding's bound.
LAW, BERNOULLI, HOEFFDING = 0, 1, 2


class IndexRule(NamedTuple):
    threshold: Threshold
    model: int = LAW


@inlined
def select(state: State, time: int, completed: int, rng: np.random.Generator) -> Streak:
    arm, level, rate = lazy.least_score(state, float(time), _refresh, _ceiling, rng)
    record = state.arms[arm]
    pulls = record["pulls"]
    if pulls == 0:
        return single_pull(arm)
    # After j more pulls the rivals are above level − rate · j; times pulls + j, that is at least
    # pulls · level + j · par.
    length = int(pulls) // 4 + 4
    par = level - rate * (pulls + length) - _fading_bonus(state, record)
    return Streak(arm, pulls * (level - _ceiling(state, arm, float(time))), par, length)


@inlined
def _ceiling(state: State, arm: int, time: float) -> float:
    record = state.arms[arm]
    before, pulls = record["scored_pulls"], record["pulls"]
    if before == 0:
        return lazy.FAR
    faded = _fading_bonus(state, record) * (1 - before / pulls)
    return (before * (record["score"] + faded) + (record["loss"] - record["scored_loss"])) / pulls


@inlined
def _fading_bonus(state: State, record: np.void) -> float:
    """The arm's last bonus if its threshold falls as it is pulled, and otherwise zero."""
    if state.rule.threshold.log_pulls >= 0:
        return 0.0
    return record["scored_loss"] / record["scored_pulls"] - record["score"]


@kernel
def _refresh(state: State, arm: int, time: float) -> None:
    record = state.arms[arm]
    pulls, loss = record["pulls"], record["loss"]
    if pulls == 0:
        lazy.set_tangent(record, lazy.UNTRIED, 0.0, time)
        return
    threshold, growth = threshold_at(state.rule.threshold, time, pulls)
    mean, radius = loss / pulls, threshold / pulls
    if state.rule.model == HOEFFDING:
        shortfall, slope = mean - sqrt(radius), 0.5 / sqrt(radius)
    else:
        counts, losses = state.counts[arm], state.losses
        if state.rule.model == BERNOULLI:
            counts, losses = state.scratch[0][:2], state.scratch[1][:2]
            counts[0], counts[1], losses[0], losses[1] = loss, pulls - loss, 1.0, 0.0
        start = record["tilt"] if record["tilt"] > 0 else 1.0
        shortfall, slope, record["tilt"] = kl_shortfall(counts, losses, pulls, mean, radius, start)
    lazy.set_tangent(record, shortfall, slope * growth / pulls, time)
    record["scored_pulls"] = pulls
    record["scored_loss"] = loss
