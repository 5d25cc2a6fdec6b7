"""Intervals with outward rounding, and the result class of every certified value."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction
from html import escape
from math import inf, nextafter
from typing import ClassVar

import numpy as np
from flint import arb, fmpq

from quantumkinf.base.linear_algebra import Array, Number, shaped
from quantumkinf.base.results import Result
from quantumkinf.certify.inputs import Index, Notes

#: By default. Digits past these depend on how a user's decimals were rounded to binary.
_MOST_DIGITS = 15
#: This many digits tell any two floats apart.
_FLOAT_DIGITS = 17
#: A large stack can have a note for each problem; only so many are printed.
_SHOWN_NOTES = 20
_FEWER = (
    "Fewer digits are proved than were asked for. D_M and D_inf get more than about 13 only for a "
    "state whose eigenvalues are all above about 1e-10."
)
_LARGEST = Fraction(sys.float_info.max)

#: The only floats used as ends are infinite, so arithmetic on ends is exact.
End = Fraction | float


@dataclass(frozen=True)
class Interval:
    """A closed interval that is proved to contain some quantity."""

    lower: End
    upper: End

    @classmethod
    def exactly(cls, value: fmpq) -> Interval:
        return cls(_fraction(value), _fraction(value))

    @classmethod
    def between(cls, below: arb, above: arb) -> Interval:
        """For a quantity that is not negative, from balls that contain a bound on each side.

        A ball that is not finite, as after the logarithm of zero, bounds nothing.
        """
        lower = _fraction(below.lower().fmpq()) if below.is_finite() and below > 0 else Fraction(0)
        return cls(lower, _fraction(above.upper().fmpq()) if above.is_finite() else inf)

    def __and__(self, other: Interval) -> Interval:
        """Two enclosures of one quantity, combined."""
        return Interval(max(self.lower, other.lower), min(self.upper, other.upper))

    def __add__(self, other: Interval) -> Interval:
        return Interval(_sum(self.lower, other.lower), _sum(self.upper, other.upper))

    def dividing(self, numerator: fmpq) -> Interval:
        """`numerator` > 0 over a quantity that is not negative."""
        top = _fraction(numerator)
        return Interval(_quotient(top, self.upper), _quotient(top, self.lower))

    def across_jump(self, uncertified: float, at_top: bool = False) -> Interval:
        """The interval, widened if round-off in the input decides whether the value is infinite.

        `uncertified` is the float64 value. It can only widen the interval, so no proof relies on
        it. With a threshold `at_top` of the spectrum, the value can also jump to zero.
        """
        if self.lower == inf:
            return self if uncertified == inf else UNKNOWN
        if uncertified == inf:
            return Interval(self.lower, inf)
        return UNKNOWN if at_top and uncertified == 0 < self.upper else self

    def floats(self) -> tuple[float, float]:
        """The ends, rounded outwards."""
        return _round_down(self.lower), 0.0 - _round_down(-self.upper)

    def digits(self, most: int = _MOST_DIGITS) -> str | None:
        """The longest rounding on which both ends, and so all numbers between them, agree."""
        if isinstance(self.lower, float) or isinstance(self.upper, float):
            return "inf" if self.lower == inf else None
        for count in range(most, 0, -1):
            low, high = (_decimal(end, count, ROUND_HALF_EVEN) for end in (self.lower, self.upper))
            if low == high:
                return f"{low:g}"
        return None

    def shortfall_notes(self, digits: int | None) -> Notes:
        """A note if fewer than the `digits` that were asked for are proved."""
        if digits is None or self.lower == self.upper:
            return ()
        proved = self.digits(digits)
        return () if proved and len(Decimal(proved).as_tuple().digits) == digits else (_FEWER,)


ZERO = Interval(Fraction(0), Fraction(0))
INFINITE = Interval(inf, inf)
UNKNOWN = Interval(Fraction(0), inf)


def interval_text(lower: End, upper: End, digits: int = _FLOAT_DIGITS) -> str:
    """Decimal ends that are themselves rounded outwards."""
    return f"[{_text(lower, digits, ROUND_FLOOR)}, {_text(upper, digits, ROUND_CEILING)}]"


@dataclass(frozen=True, repr=False, eq=False)
class Annotated(Result):
    """A result that is always printed with its notes.

    Attributes
    ----------
    notes : tuple of str
        How the matrices were read, if not exactly as given, and why an enclosure was widened.
    """

    notes: Notes

    def _shown_notes(self) -> list[str]:
        hidden = len(self.notes) - _SHOWN_NOTES
        return [*self.notes[:_SHOWN_NOTES], *[f"… {hidden} more in .notes"] * (hidden > 0)]

    def __repr__(self) -> str:
        return "\n  ".join([super().__repr__(), *self._shown_notes()])

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{escape(note)}</p>" for note in self._shown_notes())
        return f'<div class="tex2jax_ignore mathjax_ignore">{super()._repr_html_()}{notes}</div>'


@dataclass(frozen=True, repr=False, eq=False)
class Enclosure(Annotated):
    """An interval that is proved to contain a value.

    Quote `digits` or `interval`: printing `lower` and `upper` rounds them to nearest, which can
    give an interval that is not proved. For a stack of problems, each field but `notes` is an
    array.

    Attributes
    ----------
    lower, upper : float
        The ends, rounded outwards. Either may be infinite.
    digits : str
        The value, correctly rounded to as many digits as are proved, at most 15 or the `digits`
        that were asked for. If no digit is proved, the same text as `interval`.
    interval : str
        Both ends as decimal text, rounded outwards.
    notes : tuple of str
        How the matrices were read, if not exactly as given, and why the interval was widened.

    Examples
    --------
    >>> from quantumkinf import certify
    >>> proved = certify.relative_entropy([1, 0], [[0.5, 0], [0, 0.5]])
    >>> proved.digits, proved.lower < proved.upper
    ('0.693147180559945', True)
    """

    lower: Number
    upper: Number
    digits: str | Array
    interval: str | Array

    # Tables round floats to nearest, which could print an interval that is not proved.
    columns: ClassVar[tuple[str, ...]] = ("digits", "interval")

    @classmethod
    def of(cls, interval: Interval, digits: int | None = None) -> Enclosure:
        """The enclosure of one value, without notes."""
        return cls((), *_fields(interval, digits))

    @classmethod
    def of_each(
        cls, shape: Index, prove: Callable[[Index], tuple[Interval, Notes]], digits: int | None
    ) -> Enclosure:
        """Prove each problem of a stack in turn; the shape () is one problem."""
        rows, notes = [], {}
        for index in np.ndindex(shape):
            interval, remarks = prove(index)
            rows.append(_fields(interval, digits))
            notes.update(dict.fromkeys(remarks + interval.shortfall_notes(digits)))
        columns = (shaped(np.array(column), shape) for column in zip(*rows, strict=True))
        return cls(tuple(notes), *columns)


def jump_note(index: Index, cause: str, exact: Interval) -> str:
    """Why an enclosure was widened, with what it was before."""
    return (
        f"{f'In problem {list(index)}, ' if index else ''}{cause}, where the value jumps. Read "
        f"exactly, the input gives {Enclosure.of(exact).digits}; the enclosure is widened to "
        "hold both sides."
    )


def _fields(interval: Interval, digits: int | None) -> tuple[float, float, str, str]:
    lower, upper = interval.floats()
    text = interval_text(lower, upper)
    if digits is not None and digits > _MOST_DIGITS:  # floats could not hold the ends
        text = interval_text(interval.lower, interval.upper, digits + 2)
    return lower, upper, interval.digits(digits or _MOST_DIGITS) or text, text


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


def _text(end: End, digits: int, rounding: str) -> str:
    return str(end) if end in (inf, -inf) else f"{_decimal(end, digits, rounding):g}"
