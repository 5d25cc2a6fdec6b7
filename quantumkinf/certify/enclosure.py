"""What a certified value, or a stack of them, is returned as."""

from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from typing import Any, ClassVar

import numpy as np

from quantumkinf.arrays import Number, shaped
from quantumkinf.certify.intervals import Interval, interval_text
from quantumkinf.certify.reading import Index, Notes
from quantumkinf.results import Result

_SHOWN_NOTES = 20


@dataclass(frozen=True, repr=False, eq=False)
class Annotated(Result):
    """A result that is never shown without its notes."""

    notes: Notes  #: which matrices this is about, if not those given; why it is wide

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
    """A proof that `lower` ≤ value ≤ `upper`. Either end may be infinite.

    For a stack of problems, each field but `notes` is an array.
    """

    lower: Number
    upper: Number
    digits: Any  #: the value as text, correctly rounded; or `interval`, if no digit is proved
    interval: Any  #: both ends as text, rounded outwards

    # Tables round floats to nearest, which could print an interval that is not proved.
    columns: ClassVar[tuple[str, ...]] = ("digits", "interval")

    @classmethod
    def of(cls, interval: Interval) -> "Enclosure":
        return cls((), *_fields(interval))

    @classmethod
    def of_each(cls, shape: Index, prove: Callable[[Index], tuple[Interval, Notes]]) -> "Enclosure":
        """Prove each problem of a stack in turn; the shape () is one problem."""
        rows, notes = [], {}
        for index in np.ndindex(shape):
            interval, remarks = prove(index)
            rows.append(_fields(interval))
            notes.update(dict.fromkeys(remarks))
        columns = (shaped(np.array(column), shape) for column in zip(*rows, strict=True))
        return cls(tuple(notes), *columns)


def edge_note(index: Index, cause: str, exact: Interval) -> str:
    """Why an enclosure was widened, with what it was before."""
    return (
        f"{f'In problem {list(index)}, ' if index else ''}{cause}, where the value jumps. Read "
        f"exactly, the input gives {Enclosure.of(exact).digits}; the enclosure is widened to "
        "hold both sides."
    )


def _fields(interval: Interval) -> tuple[float, float, str, str]:
    lower, upper = interval.floats()
    text = interval_text(lower, upper)
    return lower, upper, interval.digits() or text, text
