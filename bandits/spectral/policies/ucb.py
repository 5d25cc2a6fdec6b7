"""The index policies, KL-UCB among them: pull the arm of highest upper confidence bound."""

from math import exp, expm1, log, log1p, sqrt
from typing import NamedTuple

import numpy as np

from bandits.spectral.policies.kernel import (
    FAR,
    LAZY_FIELDS,
    UNTRIED,
    State,
    Streak,
    inlined,
    kernel,
    least_score,
    set_tangent,
    single_pull,
)
from bandits.spectral.policies.thresholds import Threshold, threshold_at
from quantumkinf.base.errors import ConvergenceError
from quantumkinf.base.linear_algebra import Array

# The KL-UCB index, as its shortfall from the top of the spectrum.
#
#     shortfall = min {Σ qᵢ lossᵢ : KL(q̂‖q) ≤ radius}
#               = max over tilt > 0 of (exp(Σ q̂ᵢ ln(1 + tilt · lossᵢ) − radius) − 1) / tilt
#
# The best tilt is the one at which q ∝ q̂ / (1 + tilt · loss) is at divergence `radius` from q̂.


_ACCURACY = 1e-14
_LEAST_TILT, _MOST_TILT = 1e-30, 1e150
_MAX_STEPS = 200


@kernel
def kl_shortfall(
    counts: Array, losses: Array, pulls: float, mean: float, radius: float, tilt: float
) -> tuple[float, float, float]:
    """The shortfall, the rate at which it falls with `radius`, and the best tilt.

    `counts` sum to `pulls` and have the mean loss `mean`; `tilt` is where the search starts.
    """
    if mean == 0:
        return 0.0, 0.0, tilt
    if counts[len(counts) - 1] == 0:
        log_mean, reach = _at_infinite_tilt(counts, losses, pulls)
        if reach <= radius:  # The rest of the radius moves mass to the unseen top.
            shortfall = exp(log_mean - radius)
            return shortfall, shortfall, tilt

    low, high = _LEAST_TILT, 2 * _MOST_TILT
    for _ in range(_MAX_STEPS):
        log_mean, divergence, slope = _at_tilt(counts, losses, pulls, mean, tilt)
        miss = radius - divergence
        step = miss / slope
        guess = min(tilt * _growth(step, divergence, slope), _MOST_TILT)
        if abs(miss) < 0.01:
            # What is still to gain is known to second order, so the error is of third order.
            gain = miss * step / 2
            scaled = expm1(log_mean - radius) + gain
            if gain * abs(step) <= _ACCURACY * scaled:
                return scaled / tilt, scaled / tilt + 1 / guess, guess
        if miss > 0 and tilt == _MOST_TILT:
            return 0.0, 0.0, tilt
        low, high = (tilt, high) if miss > 0 else (low, tilt)
        tilt = guess if low < guess < high else sqrt(low * high)
    raise ConvergenceError("the search for a KL-UCB index did not converge")


@inlined
def _at_infinite_tilt(counts: Array, losses: Array, pulls: float) -> tuple[float, float]:
    """The mean of ln loss, and the largest divergence that tilting reaches."""
    log_mean, inverse_mean, atoms = 0.0, 0.0, 0
    for level in range(len(counts)):
        if counts[level] > 0:
            log_mean += counts[level] * log(losses[level])
            inverse_mean += counts[level] / losses[level]
            atoms += 1
    log_mean /= pulls
    return log_mean, (log_mean + log(inverse_mean / pulls) if atoms > 1 else 0.0)


@inlined
def _at_tilt(
    counts: Array, losses: Array, pulls: float, mean: float, tilt: float
) -> tuple[float, float, float]:
    """The mean of ln(1 + tilt · loss), the tilted law's divergence, and its slope in ln tilt."""
    log_mean, kept, moved, first, second = 0.0, 0.0, 0.0, 0.0, 0.0
    scale = tilt / (1 + tilt * mean)
    for level in range(len(counts)):
        if counts[level] > 0:
            share, push = counts[level] / pulls, tilt * losses[level]
            weight = 1 / (1 + push)
            if push > 0:
                log_mean += share * log1p(push)
            kept += share * weight
            moved += share * weight * push
            # The weight less that of the mean loss, in a form that does not cancel.
            deviation = scale * (mean - losses[level]) * weight
            first += share * deviation
            second += share * deviation * deviation
    divergence = log_mean + (log1p(-moved) if moved < 0.5 else log(kept))
    return log_mean, divergence, max((second - first * first) / kept, 1e-100)


@inlined
def _growth(step: float, divergence: float, slope: float) -> float:
    """The factor on the tilt that would be exact if the divergence were a power of it."""
    if divergence <= 0:
        return 4.0
    power = min(slope / divergence, 2.0)
    if abs(step) < 0.25:
        return 1 + step + (1 - power) * step * step / 2
    return exp(max(-20.0, min(log(max(1 + power * step, 1e-9)) / power, 20.0)))


# The index policies: pull the arm of highest index, which is that of least shortfall.
#
# Three facts let them promise long streaks.
#
# - A waiting arm's shortfall is convex in g and g is concave in t, so tangents in t stay below it.
# - An arm with shortfall D after n pulls, which then loses S in j pulls, has a shortfall of at most
#   (nD + S)/(n + j) under the same threshold, by the joint convexity of KL.
# - Where the threshold falls with n, as ln(t/n) does, it keeps at least n/(n + j) of its value, and
#   the bonus (mean loss less shortfall), being concave in g, keeps at least that share too.


FIELDS = (*LAZY_FIELDS, "tilt", "scored_pulls", "scored_loss")
#: What an index is made from: the whole empirical law, or its mean through kl or Hoeffding's bound.
LAW, BERNOULLI, HOEFFDING = 0, 1, 2


class IndexRule(NamedTuple):
    threshold: Threshold
    model: int = LAW


@inlined
def select(state: State, time: int, completed: int, rng: np.random.Generator) -> Streak:
    arm, level, rate = least_score(state, float(time), _refresh, _ceiling, rng)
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
        return FAR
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
        set_tangent(record, UNTRIED, 0.0, time)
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
    set_tangent(record, shortfall, slope * growth / pulls, time)
    record["scored_pulls"] = pulls
    record["scored_loss"] = loss
