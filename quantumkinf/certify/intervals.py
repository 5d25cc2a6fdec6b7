"""Intervals with rational or infinite ends, and their outward rounding."""

import sys
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction
from math import inf, isinf, nextafter

from flint import arb, fmpq

#: Digits past these depend on how a user's decimals were rounded to binary.
_MOST_DIGITS = 15
_FLOAT_DIGITS = 17
_LARGEST = Fraction(sys.float_info.max)

#: The only floats used as ends are infinite, so arithmetic on ends is exact.
End = Fraction | float


@dataclass(frozen=True)
class Interval:
    """A closed interval that is proved to contain some quantity."""

    lower: End
    upper: End

    @classmethod
    def exactly(cls, value: fmpq) -> "Interval":
        return cls(_fraction(value), _fraction(value))

    @classmethod
    def between(cls, below: arb, above: arb) -> "Interval":
        """For a quantity that is not negative, from balls that contain a bound on each side.

        A ball that is not finite, as after the logarithm of zero, bounds nothing.
        """
        lower = _fraction(below.lower().fmpq()) if below.is_finite() and below > 0 else Fraction(0)
        return cls(lower, _fraction(above.upper().fmpq()) if above.is_finite() else inf)

    def __and__(self, other: "Interval") -> "Interval":
        """Two enclosures of one quantity, combined."""
        return Interval(max(self.lower, other.lower), min(self.upper, other.upper))

    def __add__(self, other: "Interval") -> "Interval":
        return Interval(_sum(self.lower, other.lower), _sum(self.upper, other.upper))

    def dividing(self, numerator: fmpq) -> "Interval":
        """`numerator` > 0 over a quantity that is not negative."""
        top = _fraction(numerator)
        return Interval(_quotient(top, self.upper), _quotient(top, self.lower))

    def across_edge(self, usual: float, at_top: bool = False) -> "Interval":
        """Widened if round-off in the input decides on which side of a jump the value lies.

        `usual` is the value under the rounding rule. It is not trusted: it can only widen. With a
        threshold `at_top` of the spectrum, zero is a side of the jump too.
        """
        if self.lower == inf:
            return self if usual == inf else UNKNOWN
        if usual == inf:
            return Interval(self.lower, inf)
        return UNKNOWN if at_top and usual == 0 < self.upper else self

    def floats(self) -> tuple[float, float]:
        """The ends, rounded outwards."""
        return _round_down(self.lower), 0.0 - _round_down(-self.upper)

    def digits(self) -> str | None:
        """The longest rounding on which both ends, and so all numbers between them, agree."""
        if isinstance(self.lower, float) or isinstance(self.upper, float):
            return "inf" if self.lower == inf else None
        for count in range(_MOST_DIGITS, 0, -1):
            low, high = (_decimal(end, count, ROUND_HALF_EVEN) for end in (self.lower, self.upper))
            if low == high:
                return f"{low:g}"
        return None


ZERO = Interval(Fraction(0), Fraction(0))
INFINITE = Interval(inf, inf)
UNKNOWN = Interval(Fraction(0), inf)


def interval_text(lower: float, upper: float) -> str:
    """Decimal ends that are themselves rounded outwards."""
    return f"[{_text(lower, ROUND_FLOOR)}, {_text(upper, ROUND_CEILING)}]"


def _fraction(value: fmpq) -> Fraction:
    return Fraction(int(value.p), int(value.q))


def _sum(first: End, second: End) -> End:
    return inf if inf in (first, second) else first + second


def _quotient(top: Fraction, bottom: End) -> End:
    if bottom == inf:
        return Fraction(0)
    return top / bottom if bottom else inf


def _round_down(end: End) -> float:
    if isinstance(end, float):
        return end
    nearest = float(min(max(end, -_LARGEST), _LARGEST))
    return nearest if nearest <= end else nextafter(nearest, -inf)


def _decimal(end: End, digits: int, rounding: str) -> Decimal:
    return Context(digits, rounding).divide(*end.as_integer_ratio())


def _text(end: float, rounding: str) -> str:
    return str(end) if isinf(end) else f"{_decimal(end, _FLOAT_DIGITS, rounding):g}"
