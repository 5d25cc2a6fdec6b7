"""A user's numbers as exact rationals. Nothing here passes through float64."""

from numbers import Rational
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat

from quantumkinf.arrays import Array
from quantumkinf.conversion import as_numbers
from quantumkinf.errors import InputError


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
