"""The KL-UCB index of one arm, and the exploration threshold g(t, n) that sets its radius g/n.

The index is computed as its shortfall from the top of the spectrum, in units of the losses:

    shortfall = min {Σ qᵢ lossᵢ : KL(q̂‖q) ≤ radius}
              = max over tilt > 0 of (exp(Σ q̂ᵢ ln(1 + tilt · lossᵢ) − radius) − 1) / tilt

The best tilt is the one at which q ∝ q̂ / (1 + tilt · loss) is at divergence `radius` from q̂.
"""

from math import exp, expm1, log, log1p, sqrt
from typing import Any, NamedTuple

import numpy as np

from bandits.spectral.policies.interface import inlined, kernel
from quantumkinf.base.conversion import as_reals
from quantumkinf.base.errors import ConvergenceError, InputError
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.types import RealLike

#: The first round in which an index is used, and from which ln ln t is positive.
FIRST_ROUND = 3
#: The relative error of a shortfall, well below the accuracy to which ties are decided.
_ACCURACY = 1e-14
#: Within this many nats of the radius, a Taylor series in ln tilt estimates the remaining error.
_NEAR_ROOT = 0.01
#: The range of tilts whose squares neither overflow nor vanish beside 1e12 pulls.
_LEAST_TILT, _MOST_TILT = 1e-30, 1e150
#: Bisection alone would need about 60 steps over that range.
_MAX_STEPS = 200


class Threshold(NamedTuple):
    """g(t, n) = `log_time` · ln t + `log_log_time` · ln ln t + `log_pulls` · ln n + `constant`."""

    log_time: float = 1.0
    log_log_time: float = 0.0
    log_pulls: float = 0.0
    constant: float = 0.0


def kt_threshold(levels: int) -> Threshold:
    """ln t + 2 ln ln t, plus the bound on the Krichevsky–Trofimov mixture's redundancy."""
    return Threshold(1.0, 2.0, (levels - 1) / 2, log(levels))


@inlined
def threshold_at(threshold: Threshold, time: Any, pulls: Any) -> tuple[Any, Any]:
    """g and its derivative in t, for numbers or arrays. Earlier rounds count as `FIRST_ROUND`."""
    time = np.maximum(time, FIRST_ROUND)
    log_time = np.log(time)
    value = threshold.log_time * log_time + threshold.constant
    if threshold.log_log_time:
        value = value + threshold.log_log_time * np.log(log_time)
    if threshold.log_pulls:
        value = value + threshold.log_pulls * np.log(pulls)
    return value, (threshold.log_time + threshold.log_log_time / log_time) / time


def kl_ucb_index(counts: RealLike, values: RealLike, threshold: float) -> float:
    """The KL-UCB index max {Σ qᵢfᵢ : n · KL(q̂‖q) ≤ g} of one arm. An `IndexPolicy` may call it.

    Parameters
    ----------
    counts
        How often each reward was seen, `(L,)`. They sum to n, and q̂ is counts / n.
    values
        The possible rewards f, `(L,)`.
    threshold
        g ≥ 0, in nats.

    Returns
    -------
    float
        In the units of the reward. With no counts it is the greatest value.

    Raises
    ------
    InputError
        If the lists differ in length, or a count or the threshold is negative.

    Examples
    --------
    >>> from bandits import spectral
    >>> round(spectral.kl_ucb_index([50, 50], [0, 1], threshold=5), 4)
    0.6542
    """
    counts, values = as_reals_from(counts, "counts", 0), as_reals(values, "values")[0]
    if counts.ndim != 1 or counts.shape != values.shape:
        raise InputError(f"counts {counts.shape} and values {values.shape} must be equal lists")
    values, level = np.unique(values, return_inverse=True)
    threshold = float(as_reals_from(threshold, "threshold", 0))
    return float(sorted_index(np.bincount(level, counts), values, threshold))


def sorted_index(counts: Any, values: Any, threshold: Any) -> Any:
    """`kl_ucb_index` for distinct, ascending values, in a form that numba can compile."""
    if len(counts) != len(values) or not threshold >= 0 or (values[1:] <= values[:-1]).any():
        raise InputError("kl_ucb_index needs a count for each ascending value, and a threshold ≥ 0")
    pulls, width = counts.sum(), values[-1] - values[0]
    if pulls == 0 or width == 0:
        return values[-1]
    losses = (values[-1] - values) / width
    shortfall = (counts * losses).sum() / pulls
    if threshold > 0:
        shortfall = kl_shortfall(counts, losses, pulls, shortfall, threshold / pulls, 1.0)[0]
    return values[-1] - shortfall * width


def as_reals_from(given: RealLike, name: str, least: float) -> Array:
    """Check real numbers that must be at least `least`."""
    numbers = as_reals(given, name)[0]
    if numbers.min() < least:
        raise InputError(f"{name} must be at least {least}, not {numbers.min():g}")
    return numbers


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
        if abs(miss) < _NEAR_ROOT:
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
