"""Confidence intervals from draws, and the digits that they support."""

from collections.abc import Callable
from math import ceil, floor, isfinite, log10
from typing import NamedTuple

import numpy as np

from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.results import cell_text


class Interval(NamedTuple):
    """A statistical interval. It covers shot noise, and no error of calibration.

    Attributes
    ----------
    low, high : float
        Its ends, which may be infinite.

    Examples
    --------
    >>> from quantumkinf import estimate_constants
    >>> low, high = estimate_constants([{"Z": [950, 50]}], "Z").arms[0].mean_interval
    >>> low < 0.9 < high
    True
    """

    low: float
    high: float


def central_range(values: Array, confidence: float) -> Array:
    """The ends `(2, ...)` of the central `confidence` of the draws `values[1:]`.

    The range is widened, if need be, to hold the estimate `values[0]`. Values may be infinite.
    """
    draws = np.sort(values[1:], axis=0)
    outside = max(int((1 - confidence) / 2 * (len(draws) + 1) + 1e-9), 1)
    low, high = draws[outside - 1], draws[-outside]
    return np.array([np.minimum(low, values[0]), np.maximum(high, values[0])])


def printed_estimate(value: float | None, interval: Interval | None) -> tuple[str, str]:
    """A value and its interval as text, down to the first digit of its standard error.

    The ends are rounded outwards.

    >>> printed_estimate(0.541929, Interval(0.4763, 0.6198))
    ('0.54', '[0.47, 0.62]')
    >>> printed_estimate(10.0501611935, Interval(5.9, float("inf")))
    ('10', '[5, inf]')
    """
    if value is None or interval is None:
        return "-", "-"
    low, high = interval
    if low == high:
        return cell_text(value, 6), "-"
    # Half the shorter side of a 95% interval is about one standard error.
    sides = [side for side in (value - low, high - value) if isfinite(side) and side > 0]
    shorter = max(min(sides), max(sides) / 10) if sides else abs(low) / 5 or 1
    place = floor(log10(shorter / 2))
    ends = _rounded(low, place, floor), _rounded(high, place, ceil)
    return _rounded(value, place, round), f"[{ends[0]}, {ends[1]}]"


def _rounded(number: float, place: int, direction: Callable[[float], int]) -> str:
    """`number` in units of 10^`place`, or to one digit if it is smaller than one unit."""
    if not isfinite(number) or abs(number) < 1e-9 * 10.0**place:
        return "0" if isfinite(number) else str(number)
    place = min(place, floor(log10(abs(number))))
    result = direction(round(number / 10.0**place, 6)) * 10.0**place
    digits = floor(log10(abs(result))) - place
    plain = abs(result) >= 1e-4 and abs(result) < 1e7
    return f"{result:.{max(-place, 0)}f}" if plain else f"{result:.{digits}e}"
