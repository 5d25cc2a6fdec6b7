"""Numbers with error bars, and the comparisons that every check is made of."""

from dataclasses import dataclass
from math import inf, isinf, isnan, log, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from quantumkinf.base.linear_algebra import Array

#: The chance that one comparison of a sample mean rejects a true claim, if the mean is normal.
FALSE_ALARM = 1e-7


@dataclass(frozen=True)
class Estimate:
    """A computed `value`, and the interval in which the true one lies."""

    value: float
    lower: float
    upper: float

    def __add__(self, other: "Estimate") -> "Estimate":
        return Estimate(
            self.value + other.value, self.lower + other.lower, self.upper + other.upper
        )

    def times(self, factor: float) -> "Estimate":
        """Scaled by a positive number."""
        return Estimate(self.value * factor, self.lower * factor, self.upper * factor)

    def widened(self, error: float) -> "Estimate":
        return self + around(0, error)


def around(value: float | Array, error: float | Array = 0.0) -> Estimate:
    """value ± error."""
    return Estimate(float(value), float(value - error), float(value + error))


def sample_mean(samples: Array) -> Estimate:
    """The mean of independent samples, with Student's interval at the level `FALSE_ALARM`."""
    count = len(samples)
    quantile = -stdtrit(count - 1, FALSE_ALARM)
    return around(samples.mean(), quantile * samples.std(ddof=1) / sqrt(count))


def bounded_sum(mean: float, terms: int, runs: int) -> Estimate:
    """The mean over runs of a sum of terms that each range over 1, with Azuma's interval."""
    return around(mean, sqrt(terms * -log(FALSE_ALARM) / (2 * runs)))


class Comparison(NamedTuple):
    """`left relation right`, which fails if `margin` is negative.

    The margin is the room left before failure, in units of the tolerance: 1 where the two sides
    are equal, and 0 where the whole tolerance is used up.
    """

    about: str
    left: float
    relation: str
    right: float
    tolerance: float
    margin: float

    @property
    def holds(self) -> bool:
        return self.margin >= 0

    @property
    def is_decisive(self) -> bool:
        """False on a discontinuity, where round-off could explain any outcome."""
        return not (self.holds and isinf(self.tolerance))

    def __str__(self) -> str:
        sides = f"{self.left:.13g} {self.relation} {self.right:.13g}"
        return f"{self.about}: {sides} (tolerance {self.tolerance:.2g})"


def at_most(about: str, left: Estimate, right: Estimate) -> Comparison:
    """left ≤ right, which is refuted only if the intervals say otherwise."""
    tolerance = _distance(left.value, left.lower) + _distance(right.upper, right.value)
    margin = _in_units(_distance(right.upper, left.lower), tolerance)
    return Comparison(about, left.value, "<=", right.value, tolerance, margin)


def equal(about: str, left: Estimate, right: Estimate) -> Comparison:
    """left = right: the intervals meet."""
    both = at_most(about, left, right), at_most(about, right, left)
    worse = min(both, key=lambda comparison: comparison.margin)
    return worse._replace(left=left.value, relation="=", right=right.value)


def below(about: str, left: Estimate, right: Estimate) -> Comparison:
    """left < right, which is confirmed only if the intervals are apart."""
    reverse = at_most(about, right, left)
    margin = inf if not reverse.is_decisive else -reverse.margin
    if isnan(left.value) or isnan(right.value):
        margin = -inf
    return Comparison(about, left.value, "<", right.value, reverse.tolerance, margin)


def vanishes(about: str, residual: Array | complex, tolerance: float) -> Comparison:
    """Every entry of `residual` is zero."""
    return equal(about, around(np.max(np.abs(residual))), around(0, tolerance))


def is_true(about: str, truth: bool) -> Comparison:
    """A statement that has no error bar."""
    return equal(about, around(float(truth)), around(1))


def _distance(high: float, low: float) -> float:
    return 0.0 if high == low else high - low


def _in_units(room: float, tolerance: float) -> float:
    if isnan(room) or isnan(tolerance):
        return -inf
    if 0 < tolerance < inf:
        return room / tolerance
    return inf if room >= 0 else -inf
