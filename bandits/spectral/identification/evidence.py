"""The evidence against a hypothesis about the means, and the confidence sequence that it gives.

`martingale` gives the evidence against exact means. A hypothesis allows many, and the evidence
against it is the least of theirs. These functions run as plain Python in `decide`, and compiled in
`identify`.
"""

from collections.abc import Callable
from math import inf, log1p, sqrt
from typing import NamedTuple

import numpy as np

from bandits.spectral.identification.martingale import evidence_at, log_payoffs
from quantumkinf.base.jit import jitable
from quantumkinf.base.linear_algebra import Array

#: The minimum is found to this many nats, or to this share of a larger value.
_TOLERANCE = 1e-5
#: An interval's end is found to this share of its distance from the estimate.
_END_TOLERANCE = 1e-3
_MAX_STEPS = 200
#: A likelihood ratio of this many times the evidence needed, plus a nat a part, is mostly enough.
_AMPLE = 4.0
#: Stands in for zero where a mean, a bound or a curvature is divided by. It has no unit.
_TINY = 1e-15
#: The relative round-off in a long sum. A curvature, being a variance, is no better known.
_ROUND_OFF = 1e-12


def allocating[Function: Callable](function: Function) -> Function:
    """Mark a function that the compiled loop can call, and that makes arrays of its own."""
    return jitable(function, _nrt=True)


class Hypothesis(NamedTuple):
    """The statement Σ widths · m ≤ bound about the means m of some parts, with their counts."""

    counts: Array  #: (parts, L)
    levels: Array  #: (parts, L) the outcomes, in [0, 1]
    widths: Array  #: (parts,) positive
    bound: float


class Fit(NamedTuple):
    """The laws that satisfy a hypothesis and explain the counts best."""

    log_ratio: float  #: the log-likelihood ratio against them, which no evidence exceeds
    means: Array  #: (parts,)
    rates: Array  #: (parts,) the divergence of each empirical law from its fitted law


class Bounds(NamedTuple):
    """Bounds on the evidence against a hypothesis."""

    lower: float
    upper: float
    rate: float  #: how fast `lower` falls as the hypothesis' bound rises
    means: Array  #: (parts,) near the minimiser


@allocating
def evidence_against(
    hypothesis: Hypothesis, start: Array, enough: float, tolerance: float = _TOLERANCE
) -> Bounds:
    """The least evidence over the means that `hypothesis` allows, by Newton's method from `start`.

    The lower bound comes from a tangent plane, so it holds whether or not the search has converged.
    The search ends early once both bounds are on one side of `enough`; pass NaN for the minimum.
    """
    counts, levels, widths, bound = hypothesis
    if bound < 0:
        return Bounds(inf, inf, 0.0, start)
    payoffs, shots = log_payoffs(counts, levels)
    total_shots = total(shots)
    means = _feasible(start, 0.5 / (total_shots + 1), widths, bound)
    lower, rate, last, length = -inf, 0.0, inf, 1.0
    origin, step, descent, is_first_try = means, np.zeros(len(means)), 0.0, True
    for _ in range(_MAX_STEPS + 2 * len(means)):
        value, gradient, hessian = evidence_at(payoffs, shots, means)
        ascent = 0.0
        for part in range(len(means)):
            ascent += gradient[part] * step[part]
        has_risen = value > last + _ROUND_OFF + _TINY * total_shots
        if ascent > 0 > descent and (has_risen or (is_first_try and ascent > -descent / 2)):
            # With many shots the evidence has a sharp bend wherever the best bet changes. The step
            # has passed one, which lies where the tangents at its two ends meet.
            length = max((last - value + ascent * length) / (ascent - descent), 0.0)
            is_first_try = False
        else:
            descent, is_first_try = 0.0, True
            origin, last = means, value
            step, multiplier = _newton_step(gradient, hessian, widths, means)
            tangent, length = value - multiplier * bound, 1.0
            for part in range(len(means)):
                slope = gradient[part] + multiplier * widths[part]
                tangent += min(slope, 0.0) - gradient[part] * means[part]
                descent += gradient[part] * step[part]
                if step[part] != 0:
                    room = 1 - means[part] if step[part] > 0 else means[part]
                    length = min(length, room / abs(step[part]))
            if tangent > lower:
                lower, rate = tangent, multiplier
        means = np.zeros(len(origin))
        for part in range(len(means)):
            means[part] = min(max(origin[part] + length * step[part], 0.0), 1.0)
        if last < enough or lower >= enough or last - lower <= tolerance * max(1.0, last):
            break
    return Bounds(lower, last, rate, means)


@allocating
def compare_evidence(hypothesis: Hypothesis, enough: float) -> float:
    """A bound on the evidence against `hypothesis` that is on the same side of `enough`.

    Overwhelming evidence has so many sharp bends that its minimum is slow to find. By Jensen's
    inequality it is at least 1/s times the evidence of a share s of the counts, tried first.
    """
    counts, levels, widths, bound = hypothesis
    fit = best_fit(hypothesis)
    if not enough <= fit.log_ratio < inf:
        return fit.log_ratio
    share = min(_AMPLE * (enough + len(widths)) / fit.log_ratio, 1.0)
    while True:
        fewer = np.zeros(counts.shape)
        for part in range(len(counts)):
            for outcome in range(counts.shape[1]):
                fewer[part, outcome] = share * counts[part, outcome]
        trial = Hypothesis(fewer, levels, widths, bound)
        lower, upper, _, _ = evidence_against(trial, fit.means, enough, _TOLERANCE)
        found = upper if upper < enough else lower
        if found >= enough or share == 1:
            return found
        share = min(_AMPLE * share, 1.0)


@allocating
def _feasible(start: Array, least: float, widths: Array, bound: float) -> Array:
    """Means near `start` with Σ widths · m = bound, and off 0, where the evidence is very steep."""
    means, used, whole = np.zeros(len(start)), 0.0, total(widths)
    for part in range(len(means)):
        means[part] = max(start[part], least)
        used += widths[part] * means[part]
    for part in range(len(means)):
        if used >= bound:
            means[part] *= bound / used
        elif whole > used:
            means[part] = 1 - (1 - means[part]) * max(whole - bound, 0.0) / (whole - used)
    return means


@allocating
def _newton_step(
    gradient: Array, hessian: Array, widths: Array, means: Array
) -> tuple[Array, float]:
    """The step that keeps Σ widths · m and takes no mean past an end that it is at, and ν."""
    parts = len(means)
    step, is_free, multiplier = np.zeros(parts), np.zeros(parts), 0.0
    if parts == 1:
        return step, -gradient[0] / widths[0]
    for part in range(parts):
        is_free[part] = 1
        hessian[part, part] += _ROUND_OFF * (1 + gradient[part] * gradient[part])
    for free in range(parts, 0, -1):
        solved, along, norm = _solve(hessian, gradient, widths, is_free), 0.0, 0.0
        for part in range(parts):
            along += widths[part] * solved[part, 0]
            norm += widths[part] * solved[part, 1]
        multiplier, blocked = -along / norm, -1
        for part in range(parts):
            step[part] = -solved[part, 0] - multiplier * solved[part, 1]
            at_end = means[part] >= 1 - _TINY if step[part] > 0 else means[part] <= _TINY
            if at_end and is_free[part] and (blocked < 0 or abs(step[part]) > abs(step[blocked])):
                blocked = part
        if blocked < 0 or free == 1:
            break
        is_free[blocked] = 0
    return step, max(multiplier, 0.0)


def _solve(matrix: Array, first: Array, second: Array, is_free: Array) -> Array:
    """A⁻¹(first, second) on the free rows of a positive definite A, and zeros on the others."""
    if is_free.all():
        return np.linalg.solve(matrix, np.array([first, second]).T)
    reduced = matrix * is_free * is_free[:, None] + np.diag(1 - is_free)
    return np.linalg.solve(reduced, np.array([first * is_free, second * is_free]).T)


def _solve_in_loops(matrix: Array, first: Array, second: Array, is_free: Array) -> Array:
    size = len(matrix)
    system = np.zeros((size, 2 + size))
    for row in range(size):
        system[row, 0], system[row, 1] = first[row] * is_free[row], second[row] * is_free[row]
        for column in range(size):
            is_kept = is_free[row] and is_free[column]
            system[row, 2 + column] = matrix[row, column] if is_kept else row == column
    for pivot in range(size):
        for row in range(size):
            factor = system[row, 2 + pivot] / system[pivot, 2 + pivot]
            if row != pivot:
                for column in range(2 + size):
                    system[row, column] -= factor * system[pivot, column]
    for row in range(size):
        system[row, 0] /= system[row, 2 + row]
        system[row, 1] /= system[row, 2 + row]
    return system


jitable(_solve, loops=_solve_in_loops, _nrt=True)


@allocating
def total(values: Array) -> float:
    """The sum of a short array. A loop compiles faster than `sum`, and runs faster in Python."""
    result = 0.0
    for place in range(len(values)):
        result += values[place]
    return result


@allocating
def best_fit(hypothesis: Hypothesis) -> Fit:
    """Maximise the likelihood under `hypothesis`, by a search for its Lagrange multiplier ν."""
    counts, levels, widths, bound = hypothesis
    parts = len(widths)
    shots, observed, rates = np.zeros(parts), np.zeros(parts), np.zeros(parts)
    excess = -bound
    for part in range(parts):
        for outcome in range(counts.shape[1]):
            shots[part] += counts[part, outcome]
            observed[part] += counts[part, outcome] * levels[part, outcome]
        observed[part] /= max(shots[part], _TINY)
        excess += widths[part] * observed[part]
    if bound < 0 or excess <= 0:
        return Fit(inf if bound < 0 else 0.0, observed, rates)

    tiny_reward = _TINY * total(widths)
    means, low, high = np.zeros(parts), 0.0, total(shots) / max(bound, tiny_reward)
    multiplier, tolerance = 0.0, _TOLERANCE * excess + tiny_reward
    for _ in range(_MAX_STEPS):
        excess, slope = -bound, 0.0
        for part in range(parts):
            price = multiplier * widths[part]
            means[part], fall = _tilted(counts, levels, part, shots[part], observed[part], price)
            excess += widths[part] * means[part]
            slope += widths[part] * widths[part] * fall
        if abs(excess) <= tolerance or high - low <= _TINY * high:
            break
        low, high = (multiplier, high) if excess > 0 else (low, multiplier)
        multiplier += excess / max(slope, tiny_reward / high)
        if not low < multiplier < high:
            multiplier = (low + high) / 2

    log_ratio = multiplier * excess
    for part in range(parts):
        bet = multiplier * widths[part] / max(shots[part], _TINY)
        for outcome in range(counts.shape[1]):
            if counts[part, outcome] > 0:
                growth = log1p(max(bet * (levels[part, outcome] - means[part]), _TINY - 1))
                log_ratio += counts[part, outcome] * growth
                rates[part] += counts[part, outcome] * growth / shots[part]
    return Fit(log_ratio, means, rates)


@allocating
def _tilted(
    counts: Array, levels: Array, part: int, shots: float, observed: float, price: float
) -> tuple[float, float]:
    """The mean m of the law q that minimises shots · KL(p̂‖q) + price · m, and −dm/d(price).

    That law is counts / (shift + price · levels). If it sums to less than 1 with no shift, the rest
    goes to the outcome 0. The reciprocal of its sum is concave in the shift, so Newton's method
    climbs to the root from the lower bound that Jensen's inequality gives.
    """
    if shots == 0:
        return 0.0, 0.0
    shift = max(shots - price * observed, _TINY * shots)
    for _ in range(_MAX_STEPS):
        mass, mean, zeroth, first, second = 0.0, 0.0, 0.0, 0.0, 0.0
        for outcome in range(counts.shape[1]):
            level = levels[part, outcome]
            inverse = 1 / (shift + price * level)
            chance = counts[part, outcome] * inverse
            mass += chance
            mean += chance * level
            zeroth += chance * inverse
            first += chance * inverse * level
            second += chance * inverse * level * level
        if mass < 1 - _ROUND_OFF:
            return mean, second
        if mass <= 1 + _ROUND_OFF:
            break
        shift += mass * (mass - 1) / zeroth
    return mean, second - first * first / zeroth


def largest_refuted(hypothesis: Hypothesis, enough: float) -> float:
    """A bound such that the evidence against `hypothesis` is at least `enough` for all below it.

    This is the lower end of a confidence sequence for Σ widths · m. Every tangent of the convex
    evidence gives a valid end, and Newton's method improves it.
    """
    counts, levels, widths, _ = hypothesis
    shots = counts.sum(axis=1)
    divisors = np.maximum(shots, 1)
    means = (counts * levels).sum(axis=1) / divisors
    spreads = (counts * (levels - means[:, None]) ** 2).sum(axis=1) / divisors
    estimate = float(widths @ means)
    if estimate == 0:
        return 0.0
    # Bernstein's inequality gives the starting point.
    variances = widths * (spreads + means / divisors) / divisors
    depth = sqrt(2 * enough * (widths @ variances)) + enough * (widths * means / divisors).max() / 3
    bound, end, low, high = max(estimate - depth, estimate / 4), 0.0, 0.0, estimate
    direction, is_near = variances / (widths @ variances), True
    for _ in range(_MAX_STEPS):
        trial = Hypothesis(counts, levels, widths, bound)
        # The normal approximation is cheaper than the fit, and as good while it stays in range.
        start = means + (bound - widths @ means) * direction
        if len(start) > 1 and not (is_near and 0 < start.min() <= start.max() <= 1):
            start = best_fit(trial).means
        evidence, upper, rate, means = evidence_against(trial, start, np.nan, _END_TOLERANCE)
        step = (evidence - enough) / rate if rate > 0 else -inf
        end, is_near = max(end, bound + step), abs(evidence - enough) < enough
        low, high = (bound, high) if upper >= enough else (low, bound)
        # The error that a step leaves is about the square of the relative change in the evidence.
        if (evidence / enough - 1) ** 2 <= 8 * _END_TOLERANCE or high - low < _TINY * widths.sum():
            break
        bound = bound + step if low < bound + step < high else (3 * low + high) / 4
    return end
