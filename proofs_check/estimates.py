"""Numbers with error bars, and the comparisons that every check is made of."""

from dataclasses import dataclass
from math import inf, isinf, isnan, log, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from quantumkinf.base.linear_algebra import Array

__all__ = ["Comparison", "Estimate", "around", "at_most", "below", "equal", "is_true", "vanishes"]

#: The chance that one comparison of a sample mean rejects a true claim, if the mean is normal.
FALSE_ALARM = 1e-7


@dataclass(frozen=True)
class Estimate:
    """A computed number, with an interval in which the true one lies.

    Attributes
    ----------
    value : float
        The computed number.
    lower, upper : float
        The ends of the interval.

    Examples
    --------
    >>> from proofs_check.estimates import Estimate
    >>> Estimate(1, 0, 2) + Estimate(1, 1, 1)
    Estimate(value=2, lower=1, upper=3)
    """

    value: float
    lower: float
    upper: float

    def __add__(self, other: Estimate) -> Estimate:
        return Estimate(
            self.value + other.value, self.lower + other.lower, self.upper + other.upper
        )

    def times(self, factor: float) -> Estimate:
        """Scaled by a positive number."""
        return Estimate(self.value * factor, self.lower * factor, self.upper * factor)

    def widened(self, error: float) -> Estimate:
        return self + around(0, error)


def around(value: float | Array, error: float | Array = 0.0) -> Estimate:
    """The estimate value ± error.

    Parameters
    ----------
    value : float
        The computed number.
    error : float
        The most by which it can be wrong.

    Returns
    -------
    Estimate
        The value, with the interval from value − error to value + error.

    Examples
    --------
    >>> from proofs_check.estimates import around
    >>> around(1, 0.5)
    Estimate(value=1.0, lower=0.5, upper=1.5)
    """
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
    """The statement `left relation right`, and how close it is to failing.

    Attributes
    ----------
    about : str
        What is compared, for the report.
    left, right : float
        The values of the two sides.
    relation : str
        "<=", "=" or "<".
    tolerance : float
        The sum of the two sides' errors in the direction that matters.
    margin : float
        The distance from failure, in units of the tolerance: 1 where the sides are equal, 0 where
        the whole tolerance is used up, and negative on failure.

    Examples
    --------
    >>> from proofs_check.estimates import around, at_most
    >>> at_most("two numbers", around(1.25, 0.5), around(1)).margin
    0.5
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
    """Test left ≤ right.

    Parameters
    ----------
    about : str
        What is compared, for the report.
    left, right : Estimate
        The two sides.

    Returns
    -------
    Comparison
        It `holds` unless the whole interval of `left` lies above that of `right`.

    Examples
    --------
    >>> from proofs_check.estimates import around, at_most
    >>> at_most("two numbers", around(1.1, 0.2), around(1)).holds
    True
    """
    tolerance = _distance(left.value, left.lower) + _distance(right.upper, right.value)
    margin = _in_units(_distance(right.upper, left.lower), tolerance)
    return Comparison(about, left.value, "<=", right.value, tolerance, margin)


def equal(about: str, left: Estimate, right: Estimate) -> Comparison:
    """Test left = right.

    Parameters
    ----------
    about : str
        What is compared, for the report.
    left, right : Estimate
        The two sides.

    Returns
    -------
    Comparison
        It `holds` if the two intervals meet.

    Examples
    --------
    >>> from proofs_check.estimates import around, equal
    >>> equal("two numbers", around(1.1, 0.01), around(1)).holds
    False
    """
    both = at_most(about, left, right), at_most(about, right, left)
    worse = min(both, key=lambda comparison: comparison.margin)
    return worse._replace(left=left.value, relation="=", right=right.value)


def below(about: str, left: Estimate, right: Estimate) -> Comparison:
    """Test the strict inequality left < right.

    Parameters
    ----------
    about : str
        What is compared, for the report.
    left, right : Estimate
        The two sides.

    Returns
    -------
    Comparison
        It `holds` only if the interval of `left` ends before that of `right` begins.

    Examples
    --------
    >>> from proofs_check.estimates import around, below
    >>> below("two numbers", around(0.9, 0.2), around(1)).holds
    False
    """
    reverse = at_most(about, right, left)
    margin = inf if not reverse.is_decisive else -reverse.margin
    if isnan(left.value) or isnan(right.value):
        margin = -inf
    return Comparison(about, left.value, "<", right.value, reverse.tolerance, margin)


def vanishes(about: str, residual: Array | complex, tolerance: float) -> Comparison:
    """Test that every entry of an array is zero.

    Parameters
    ----------
    about : str
        What is compared, for the report.
    residual : ndarray or complex
        An array of any shape, or a number.
    tolerance : float
        The largest modulus that counts as zero.

    Returns
    -------
    Comparison
        It `holds` if no entry exceeds the tolerance.

    Examples
    --------
    >>> from proofs_check.estimates import vanishes
    >>> vanishes("a sum", 0.1 + 0.2 - 0.3, 1e-15).holds
    True
    """
    return equal(about, around(np.max(np.abs(residual))), around(0, tolerance))


def is_true(about: str, truth: bool) -> Comparison:
    """Test a statement that has no error bar.

    Parameters
    ----------
    about : str
        What is compared, for the report.
    truth : bool
        Whether the statement is true.

    Returns
    -------
    Comparison
        It `holds` if `truth` is true.

    Examples
    --------
    >>> from proofs_check.estimates import is_true
    >>> is_true("an order", 1 < 2).holds
    True
    """
    return equal(about, around(float(truth)), around(1))


def _distance(high: float, low: float) -> float:
    return 0.0 if high == low else high - low


def _in_units(room: float, tolerance: float) -> float:
    if isnan(room) or isnan(tolerance):
        return -inf
    if 0 < tolerance < inf:
        return room / tolerance
    return inf if room >= 0 else -inf
