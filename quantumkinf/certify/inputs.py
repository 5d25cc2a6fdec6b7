"""From a user's arguments to exact rational matrices. Nothing here passes through float64."""

from collections.abc import Callable
from math import prod
from numbers import Rational
from typing import Any, Generic, TypeVar

import numpy as np
from flint import fmpq, fmpq_mat

from quantumkinf.base.conversion import as_matrices, as_numbers
from quantumkinf.base.errors import InputError, LimitError
from quantumkinf.base.linear_algebra import Array
from quantumkinf.certify.exact import Hermitian

# A user's numbers as exact rationals. Nothing here passes through float64.


def unrounded(given: Any, name: str) -> Array:
    """A checked argument as an array that keeps each entry's own type."""
    if hasattr(given, "full") or hasattr(given, "toarray"):  # QuTiP, SciPy's sparse arrays
        given = as_numbers(given, name)[0]
    if hasattr(given, "rows") and hasattr(given, "tolist"):  # mpmath, SymPy
        given = given.tolist()
    if not isinstance(given, list | tuple):
        given = np.asarray(given)
        if given.dtype != object or not given.ndim:
            return given.astype(object)
    return np.stack([unrounded(item, name) for item in given])


def exact_parts(entries: Array, name: str) -> tuple[fmpq_mat, fmpq_mat]:
    """The real and the imaginary part of one matrix."""
    real, imag = zip(*(exact_number(entry, name) for entry in entries.flat), strict=True)
    rows, columns = entries.shape
    return fmpq_mat(rows, columns, real), fmpq_mat(rows, columns, imag)


def exact_number(entry: Any, name: str) -> tuple[fmpq, fmpq]:
    """The real and the imaginary part of one entry."""
    try:
        from_sympy = hasattr(entry, "as_real_imag")
        real, imag = entry.as_real_imag() if from_sympy else (entry.real, entry.imag)
        return _rational(real), _rational(imag)
    except AttributeError:
        raise InputError(
            f"{name} holds {str(entry)[:60]}, which cannot be read exactly; give floats, complex "
            "numbers, integers, fractions, decimals or SymPy's rationals"
        ) from None


def _rational(number: Any) -> fmpq:
    if isinstance(number, float) or not isinstance(number, Rational):
        return fmpq(*number.as_integer_ratio())
    return fmpq(int(number.numerator), int(number.denominator))


# From a user's arguments to the exact matrices that the enclosures are about.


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
