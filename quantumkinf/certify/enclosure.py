"""What a certified value is returned as."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import inf
from typing import ClassVar

from quantumkinf.certify.intervals import Interval, common_digits, interval_text
from quantumkinf.results import Result


@dataclass(frozen=True, repr=False, eq=False)
class Enclosure(Result):
    """A proof that `lower` ≤ value ≤ `upper`. Either end may be infinite."""

    lower: float
    upper: float
    digits: str  #: the value, correctly rounded; or `interval`, if no digit is proved
    interval: str  #: both ends as decimals, rounded outwards
    notes: tuple[str, ...]  #: which matrices this is about, if not those given; why it is wide

    # Tables round floats to nearest, which could print an interval that is not proved.
    columns: ClassVar[tuple[str, ...]] = ("digits", "interval")

    @classmethod
    def of(cls, interval: Interval, notes: Iterable[str] = ()) -> "Enclosure":
        lower, upper = interval.floats()
        text = interval_text(lower, upper)
        return cls(lower, upper, common_digits(lower, upper) or text, text, tuple(notes))

    def __repr__(self) -> str:
        return with_notes(super().__repr__(), self.notes)


def with_notes(table: str, notes: Iterable[str]) -> str:
    return "\n  ".join([table, *notes])


def on_edge(exact: Interval, rounded: float) -> bool:
    """Whether round-off in the input decides if the value is finite.

    `rounded` is the value under the rounding rule. It is not trusted: it can only widen.
    """
    return (exact.lower == inf) != (rounded == inf)


def enclosure(exact: Interval, rounded: float, notes: tuple[str, ...], edge: str) -> Enclosure:
    """The result for one value, widened if it is on the discontinuity that `edge` describes."""
    if not on_edge(exact, rounded):
        return Enclosure.of(exact, notes)
    note = (
        f"{edge}, where the value jumps to infinity. Read exactly, the input gives "
        f"{Enclosure.of(exact).digits}; the enclosure is widened to hold both sides."
    )
    return Enclosure.of(exact.across_edge(), (*notes, note))
