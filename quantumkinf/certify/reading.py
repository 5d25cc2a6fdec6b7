"""From a user's arguments to the exact matrices that the enclosures are about."""

from collections.abc import Mapping
from numbers import Number, Rational
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat

from quantumkinf.arrays import Array
from quantumkinf.certify.exact import Hermitian
from quantumkinf.conversion import as_matrices, as_numbers
from quantumkinf.errors import InputError
from quantumkinf.inputs import Observable, States, as_arms, as_reals, as_state

#: Seven qubits.
MAX_DIMENSION = 128


class ExactState(NamedTuple):
    """A matrix that is exactly positive and of trace one."""

    matrix: Hermitian
    notes: tuple[str, ...]  #: how it differs from what was given, beyond division by the trace


def checked_state(given: Any, name: str, dimension: int | None = None) -> States:
    """The checks of every other function, after the lower limit that holds here."""
    as_matrices(_plain(given), name, MAX_DIMENSION)
    return as_state(given, name, dimension)


def checked_arms(arms: Any) -> tuple[dict[Any, Any], States]:
    """Each arm as it was given, under its name or its place; and the checked stack."""
    if isinstance(arms, States):
        arms = arms.matrices if arms.shape else arms
    if isinstance(arms, str | States) or not np.iterable(arms) or hasattr(arms, "full"):
        return {}, as_arms(arms)  # which says why these are not arms
    given = dict(arms if isinstance(arms, Mapping) else enumerate(arms))
    for label, arm in given.items():
        as_matrices(_plain(arm), f"arms[{label!r}]", MAX_DIMENSION)
    return given, as_arms(given)


def exact_state(given: Any, name: str) -> ExactState:
    """The state that a checked matrix or ket stands for."""
    real, imag = _exact_parts(given, name)
    if real.ncols() < real.nrows():
        return ExactState(Hermitian.outer(real, imag).normalised(), ())
    matrix, notes = _hermitian_part(real, imag, name)
    matrix = matrix.normalised()
    deficits = [value.abs_upper() for value in matrix.spectrum.values if value < 0]
    if not deficits:
        return ExactState(matrix, notes)
    mantissa, exponent = map(int, max(deficits).man_exp())
    power = mantissa.bit_length() + exponent
    # Lifting the range alone keeps exact zeros, on which finiteness may depend.
    support = Hermitian.identity(matrix.size) - matrix.kernel
    note = (
        f"{name} has the eigenvalue {-float(max(deficits)):.2g}, so 2^{power} is added to each "
        f"nonzero eigenvalue{' of its Hermitian part' if notes else ''}."
    )
    return ExactState((matrix + support * fmpq(2) ** power).normalised(), (note,))


def exact_effect(given: Any) -> tuple[Hermitian, tuple[str, ...]]:
    """The observable that a checked matrix stands for, and a note if they differ."""
    return _hermitian_part(*_exact_parts(given, "effect"), "effect")


def exact_threshold(given: Any) -> fmpq:
    if shape := as_reals(given, "threshold")[0].shape:
        raise InputError(f"threshold must be one number, not an array of shape {shape}")
    return _exact_parts(given, "threshold")[0][0, 0]


def _plain(given: Any) -> Any:
    """The matrix inside an argument that was checked before."""
    if isinstance(given, States):
        return given.matrices
    return given.matrix if isinstance(given, Observable) else given


def _hermitian_part(real: fmpq_mat, imag: fmpq_mat, name: str) -> tuple[Hermitian, tuple[str, ...]]:
    matrix = Hermitian.part_of(real, imag)
    if matrix == Hermitian(real, imag):
        return matrix, ()
    return matrix, (f"{name} is not exactly Hermitian, so its Hermitian part is taken.",)


def _exact_parts(given: Any, name: str) -> tuple[fmpq_mat, fmpq_mat]:
    """The real and imaginary parts of a matrix, or of a ket or a number as one column."""
    entries = _unrounded(_plain(given), name)
    rows = len(entries) if entries.ndim else 1
    real, imag = zip(*(_exact_entry(entry, name) for entry in entries.flat), strict=True)
    return fmpq_mat(rows, len(real) // rows, real), fmpq_mat(rows, len(imag) // rows, imag)


def _unrounded(given: Any, name: str) -> Array:
    """The entries in their own types, as fractions and long integers would not survive float64."""
    if isinstance(given, list | tuple | Number) or hasattr(given, "tolist"):
        return np.array(given, dtype=object)
    return as_numbers(given, name)[0]


def _exact_entry(entry: Any, name: str) -> tuple[fmpq, fmpq]:
    if isinstance(entry, np.ndarray | np.generic):
        entry = entry.item()
    if isinstance(entry, Rational):
        return fmpq(int(entry.numerator), int(entry.denominator)), fmpq(0)
    try:
        return fmpq(*entry.real.as_integer_ratio()), fmpq(*entry.imag.as_integer_ratio())
    except AttributeError:
        raise InputError(
            f"{name} holds {str(entry)[:60]}, which cannot be read exactly; "
            "give floats, complex numbers, integers, fractions or decimals"
        ) from None
