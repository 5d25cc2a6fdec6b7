"""From a user's arguments to the exact matrices that the enclosures are about."""

from collections.abc import Callable
from math import prod
from typing import Any, Generic, TypeVar

import numpy as np
from flint import fmpq

from quantumkinf.arrays import Array
from quantumkinf.certify.entries import exact_number, exact_parts, unrounded
from quantumkinf.certify.exact import Hermitian
from quantumkinf.conversion import as_matrices
from quantumkinf.errors import LimitError

#: Seven qubits.
MAX_DIMENSION = 128
#: Problems (or arms) in one call, times d²: 131,072 of one qubit, or 32 of seven.
MAX_ENTRIES = 2**19

Exact = TypeVar("Exact")
Index = tuple[int, ...]
#: How what was read differs from what was given, beyond division by the trace.
Notes = tuple[str, ...]


class Stack(Generic[Exact]):
    """A checked argument, read exactly as its problems come up."""

    def __init__(
        self,
        given: Any,
        name: str,
        read: Callable[[Any, str], tuple[Exact, Notes]],
        item_axes: int = 2,
    ) -> None:
        self._entries, self._name, self._read = unrounded(given, name), name, read
        self._shape = self._entries.shape[: max(self._entries.ndim - item_axes, 0)]
        # Keeping the last item is enough for one state, or one effect, to be diagonalised once.
        self._last: dict[Index, tuple[Exact, Notes]] = {}

    def __getitem__(self, problem: Index) -> tuple[Exact, Notes]:
        """The item that broadcasts to this place in the stack of problems."""
        places = problem[len(problem) - len(self._shape) :]
        own = tuple(place % size for place, size in zip(places, self._shape, strict=True))
        if own not in self._last:
            name = f"{self._name}{list(own) or ''}"
            self._last = {own: self._read(self._entries[own], name)}
        return self._last[own]


def size_of(given: Any, name: str) -> tuple[Index, int]:
    """The shape of a stack of matrices or kets, and their dimension, which must be in bounds."""
    shape = as_matrices(given, name, MAX_DIMENSION)[0].shape
    return shape[:-2], shape[-1]


def check_work(shape: Index, dimension: int, what: str) -> None:
    if prod(shape) * dimension**2 > MAX_ENTRIES:
        raise LimitError(
            f"there are {prod(shape):,} {what} to certify; at dimension {dimension} "
            f"the limit is {MAX_ENTRIES // dimension**2:,}"
        )


def exact_state(entries: Array, name: str) -> tuple[Hermitian, Notes]:
    """The matrix, exactly positive and of trace one, that a checked matrix or ket stands for."""
    if entries.size == len(entries) > 1:
        return Hermitian.outer(*exact_parts(np.reshape(entries, (-1, 1)), name)).normalised(), ()
    matrix, notes = exact_observable(np.atleast_2d(entries), name)
    matrix = matrix.normalised()
    deficits = [value.abs_upper() for value in matrix.spectrum.values if value < 0]
    if not deficits:
        return matrix, notes
    mantissa, exponent = map(int, max(deficits).man_exp())
    power = mantissa.bit_length() + exponent
    # Lifting the range alone keeps exact zeros, on which finiteness may depend.
    support = Hermitian.identity(matrix.size) - matrix.kernel
    note = (
        f"{name} has the eigenvalue -{max(deficits).str(2, radius=False)}, so 2^{power} is added "
        f"to each nonzero eigenvalue{' of its Hermitian part' if notes else ''}."
    )
    return (matrix + support * fmpq(2) ** power).normalised().aligned_with(matrix), (note,)


def exact_observable(entries: Array, name: str) -> tuple[Hermitian, Notes]:
    """The Hermitian matrix that a checked one stands for."""
    real, imag = exact_parts(entries, name)
    matrix = Hermitian.part_of(real, imag)
    if matrix == Hermitian(real, imag):
        return matrix, ()
    return matrix, (f"{name} is not exactly Hermitian, so its Hermitian part is taken.",)


def exact_real(entry: Any, name: str) -> tuple[fmpq, Notes]:
    """The real number that a checked one stands for."""
    real, imag = exact_number(entry, name)
    return real, (f"{name} is not exactly real, so its real part is taken.",) if imag else ()
