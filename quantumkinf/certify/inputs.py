"""From a user's arguments to the exact rational matrices that the enclosures are about.

The arguments have already passed the checks of `quantumkinf.base`, which work in float64. They are
read again here, so that no entry is rounded to a float.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from math import log10, prod
from numbers import Number, Rational
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat

from quantumkinf.base.conversion import as_count, as_numbers, as_pauli_terms
from quantumkinf.base.errors import LimitError
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.observables import Observable, effect_matrix
from quantumkinf.base.pauli import state_from_means
from quantumkinf.base.states import Spectrum, States
from quantumkinf.base.types import EffectLike, StateLike
from quantumkinf.certify.balls import bits_for, extra_bits, working_precision
from quantumkinf.certify.exact import Hermitian

#: The largest dimension that is certified: seven qubits.
MAX_DIMENSION = 128
#: Problems (or arms) in one call, times d²: 131,072 of one qubit, or 32 of seven.
MAX_ENTRIES = 2**19
#: The most digits that may be asked for. Residuals must stay within the range of float64.
MAX_DIGITS = 100
#: An irrational entry is rounded to this many digits, and to twice those asked for besides.
_IRRATIONAL_DIGITS = 60
_FROM_PAULI_WORDS = "{} is taken as the float64 matrix that its Pauli words add up to."

Index = tuple[int, ...]
#: How what was read differs from what was given, beyond division by the trace.
Notes = tuple[str, ...]


class Stack[Exact]:
    """A checked stack of states, effects or numbers, each read exactly when it is first needed."""

    def __init__(
        self, given: Any, name: str, shape: Index, read: Callable[[Any, str], tuple[Exact, Notes]]
    ) -> None:
        self._given, self._name, self._shape, self._read = given, name, shape, read
        # Keeping the last item is enough for one state, or one effect, to be diagonalised once.
        self._last: dict[Index, tuple[Exact, Notes]] = {}

    def __getitem__(self, problem: Index) -> tuple[Exact, Notes]:
        """The item that broadcasts to this place in the stack of problems."""
        places = problem[len(problem) - len(self._shape) :]
        own = tuple(place % size for place, size in zip(places, self._shape, strict=True))
        if own not in self._last:
            name = f"{self._name}{list(own) or ''}"
            self._last = {own: self._read(item_at(self._given, own), name)}
        return self._last[own]


def item_at(given: Any, index: Index) -> Any:
    """One item of a checked stack, in the form in which it was given."""
    if not index:
        return given
    if isinstance(given, States):
        return given.pick(index)
    if isinstance(given, Observable):
        return given.matrix[index]
    if hasattr(given, "eigenvectors"):
        shared = given.eigenvectors is None or np.ndim(given.eigenvectors) == 2
        vectors = given.eigenvectors if shared else item_at(given.eigenvectors, index)
        return Spectrum(item_at(given.eigenvalues, index), vectors)
    rows = given if isinstance(given, list | tuple | np.ndarray) else _unrounded(given, "")
    return item_at(rows[index[0]], index[1:])


@contextmanager
def proving(digits: Any) -> Iterator[int | None]:
    """Check the number of digits to be proved, if one is given, and work at their precision."""
    wanted = None if digits is None else as_count(digits, "digits", most=MAX_DIGITS)
    with working_precision(bits_for(wanted)):
        yield wanted


def check_work(shape: Index, dimension: int, what: str) -> None:
    """Refuse a stack of problems that is too large to certify."""
    if prod(shape) * dimension**2 > MAX_ENTRIES:
        raise LimitError(
            f"there are {prod(shape):,} {what} to certify; at dimension {dimension} "
            f"the limit is {MAX_ENTRIES // dimension**2:,}"
        )


def exact_state(given: StateLike, name: str) -> tuple[Hermitian, Notes]:
    """The matrix, exactly positive and of trace one, that a checked state stands for."""
    if isinstance(given, States):
        given = Spectrum(given.weights, given.vectors) if given.entries is None else given.entries
    if hasattr(given, "eigenvectors"):
        return _from_spectrum(given.eigenvalues, given.eigenvectors, name)
    if isinstance(given, Mapping):
        matrix, notes = exact_state(state_from_means(as_pauli_terms(given, name), name), name)
        return matrix, (_FROM_PAULI_WORDS.format(name), *notes)
    entries = _unrounded(given, name)
    if _is_ket(entries):
        return _projector(entries, name)
    real, imag, notes = _exact_parts(np.atleast_2d(entries), name)
    matrix, skew_notes = _hermitian_part(real, imag, name)
    matrix = matrix.normalised()
    deficits = [value.abs_upper() for value in matrix.spectrum.values if value < 0]
    if not deficits:
        return matrix, notes + skew_notes
    mantissa, exponent = map(int, max(deficits).man_exp())
    power = mantissa.bit_length() + exponent
    # Eigenvalues that are exactly zero stay so, since finiteness may depend on them.
    support = Hermitian.identity(matrix.size) - matrix.kernel
    note = (
        f"{name} has the eigenvalue -{max(deficits).str(2, radius=False)}, so 2^{power} is added "
        f"to each nonzero eigenvalue{' of its Hermitian part' if skew_notes else ''}."
    )
    return (matrix + support * fmpq(2) ** power).normalised().aligned_with(matrix), (*notes, note)


def exact_observable(given: EffectLike, name: str) -> tuple[Hermitian, Notes]:
    """The Hermitian matrix that a checked observable stands for."""
    if isinstance(given, str | Mapping):
        matrix, notes = exact_observable(effect_matrix(given, name, None)[0], name)
        return matrix, (_FROM_PAULI_WORDS.format(name), *notes)
    entries = _unrounded(given.matrix if isinstance(given, Observable) else given, name)
    if entries.ndim == 1 or _is_ket(entries):
        return _projector(entries, name)
    real, imag, notes = _exact_parts(entries, name)
    matrix, skew_notes = _hermitian_part(real, imag, name)
    return matrix, notes + skew_notes


def exact_real(entry: Any, name: str) -> tuple[fmpq, Notes]:
    """The real number that a checked one stands for."""
    real, imag, notes = _exact_parts(_unrounded(entry, name).reshape(1, 1), name)
    if imag[0, 0]:
        notes += (f"{name} is not exactly real, so its real part is taken.",)
    return real[0, 0], notes


def _unrounded(given: Any, name: str) -> Array:
    """A checked argument as an array that keeps each entry's own type."""
    if hasattr(given, "full") or hasattr(given, "toarray"):  # QuTiP, SciPy's sparse arrays
        given = as_numbers(given, name)[0]
    if hasattr(given, "rows") and hasattr(given, "tolist"):  # mpmath, SymPy
        given = given.tolist()
    if not isinstance(given, list | tuple):
        given = np.asarray(given)
        if given.dtype != object or not given.ndim:
            return given.astype(object)
    return np.stack([_unrounded(item, name) for item in given])


def _is_ket(entries: Array) -> bool:
    return entries.size == len(entries) > 1


def _projector(ket: Array, name: str) -> tuple[Hermitian, Notes]:
    real, imag, notes = _exact_parts(np.reshape(ket, (-1, 1)), name)
    return Hermitian.outer(real, imag).normalised(), notes


def _from_spectrum(eigenvalues: Any, eigenvectors: Any, name: str) -> tuple[Hermitian, Notes]:
    """V diag(p) V†, normalised. Round-off in V moves each eigenvalue only relative to itself."""
    values, _, notes = _exact_parts(_unrounded(eigenvalues, name).reshape(-1, 1), name)
    weights = [max(value, fmpq(0)) for value in values.entries()]
    if weights != values.entries():
        notes += (f"{name} has a negative eigenvalue, which is taken as zero.",)
    vectors = np.eye(len(weights)) if eigenvectors is None else _unrounded(eigenvectors, name)
    if vectors.ndim == 3:  # a sequence of QuTiP kets
        vectors = vectors[..., 0].T
    real, imag, vector_notes = _exact_parts(vectors, name)
    return Hermitian.outer(real, imag, weights).normalised(), notes + vector_notes


def _hermitian_part(real: fmpq_mat, imag: fmpq_mat, name: str) -> tuple[Hermitian, Notes]:
    matrix = Hermitian.part_of(real, imag)
    if matrix == Hermitian(real, imag):
        return matrix, ()
    return matrix, (f"{name} is not exactly Hermitian, so its Hermitian part is taken.",)


def _exact_parts(entries: Array, name: str) -> tuple[fmpq_mat, fmpq_mat, Notes]:
    """The real and the imaginary part of one matrix, with a note if an entry is irrational."""
    parts: list[fmpq] = []
    notes: Notes = ()
    for entry in entries.flat:
        for part in _real_and_imaginary(entry):
            if (rational := _rational(part)) is None:
                digits = _IRRATIONAL_DIGITS + round(extra_bits() * log10(2))
                rational = _binary_float(part.evalf(digits))
                notes = notes or (
                    f"{name} holds {str(entry)[:60]}; entries that are not rational are rounded "
                    f"to {digits} digits.",
                )
            parts.append(rational)
    rows, columns = entries.shape
    return fmpq_mat(rows, columns, parts[::2]), fmpq_mat(rows, columns, parts[1::2]), notes


def _real_and_imaginary(entry: Any) -> tuple[Any, Any]:
    if hasattr(entry, "as_real_imag"):  # SymPy
        return entry.as_real_imag()
    number = entry if isinstance(entry, Number) or hasattr(entry, "_mpf_") else complex(entry)
    return number.real, number.imag  # type: ignore[union-attr]


def _rational(number: Any) -> fmpq | None:
    """A real number as the fraction that it is, or None for a SymPy expression such as √2."""
    if isinstance(number, float):
        return fmpq(*number.as_integer_ratio())
    if isinstance(number, Rational):
        return fmpq(int(number.numerator), int(number.denominator))
    if hasattr(number, "_mpf_"):
        return _binary_float(number)
    return fmpq(*number.as_integer_ratio()) if hasattr(number, "as_integer_ratio") else None


def _binary_float(number: Any) -> fmpq:
    """A float of mpmath or SymPy, of any length."""
    sign, mantissa, exponent, _ = number._mpf_
    return (-1) ** sign * int(mantissa) * fmpq(2) ** int(exponent)
