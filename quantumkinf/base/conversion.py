"""From what users hold (arrays, lists, QuTiP and Qiskit objects) to finite float64 arrays."""

from collections.abc import Mapping
from itertools import accumulate
from math import inf, isfinite, prod
from numbers import Integral
from operator import mul
from typing import Any

import numpy as np

from quantumkinf.base.errors import InputError, LimitError
from quantumkinf.base.limits import (
    MAX_DIMENSION,
    MAX_SOLVER_DIMENSION,
    MAX_SPARSE_DIMENSION,
    check_dimension,
    check_entries,
    check_stack,
)
from quantumkinf.base.linear_algebra import Array, dagger
from quantumkinf.base.numbers import parse_number
from quantumkinf.base.rounding import DOUBLE, SINGLE, allowed_defect

_NUMPY_TYPES = np.ndarray | np.generic
_SINGLE_TYPES = "fF"

#: The dimensions of the tensor factors, where a QuTiP or Qiskit object states them.
Subsystems = tuple[int, ...] | None


def as_numbers(given: Any, name: str) -> tuple[Array, float]:
    """`given` as a finite float64 or complex128 array, and the precision that it came in."""
    precisions = {DOUBLE}
    unwrapped = _unwrap(given, name, precisions)
    try:
        array = np.asarray(unwrapped)
    except ValueError:
        raise InputError(f"{name} is ragged: its rows or matrices differ in size") from None
    if array.size == 0:
        raise InputError(f"{name} is empty")
    check_entries(array.shape, name)
    if array.dtype.char not in "dD":
        array = _widen(array, name)
    if np.count_nonzero(np.isfinite(array)) < array.size:
        raise InputError(f"{name} is not finite: it holds {array[~np.isfinite(array)].flat[0]}")
    if array.dtype.kind == "c" and not np.count_nonzero(array.imag):
        array = array.real
    return array, max(precisions)


def as_matrices_or_kets(given: Any, name: str, limit: int = MAX_DIMENSION) -> tuple[Array, float]:
    """Like `as_numbers`, for square matrices `(..., d, d)` or kets, which become `(..., d, 1)`."""
    array, precision = as_numbers(given, name)
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim == 0 or array.shape[-1] not in (1, array.shape[-2]):
        raise InputError(
            f"{name} has shape {array.shape}; expected a square matrix (d, d), a ket (d,), "
            "or a stack (..., d, d) or (..., d, 1)"
        )
    if array.shape[-1] != array.shape[-2] or array.shape[-1] > MAX_SOLVER_DIMENSION:
        check_stack(array.shape[:-2], array.shape[-2:], name, limit)
    check_dimension(array.shape[-1], name, limit)
    return array, precision


def as_matrices(given: Any, name: str, limit: int = MAX_DIMENSION) -> tuple[Array, float]:
    """Like `as_numbers`, for square matrices `(..., d, d)`. A ket becomes its projector."""
    array, precision = as_matrices_or_kets(given, name, limit)
    return array * dagger(array) if is_kets(array) else array, precision


def is_kets(array: Array) -> bool:
    """Whether what `as_matrices_or_kets` gave holds kets."""
    return array.shape[-1] != array.shape[-2]


def as_reals(given: Any, name: str) -> tuple[Array, float]:
    """Check real numbers; also returns the precision that they came in."""
    if isinstance(given, float) and isfinite(given):
        return np.array(given), DOUBLE
    numbers, precision = as_numbers(given, name)
    if numbers.dtype.kind == "c":
        imaginary = abs(numbers.imag).max()
        # np.trace(rho @ effect) is real only up to round-off.
        if imaginary > allowed_defect(1, precision) * abs(numbers).max(initial=1.0):
            raise InputError(f"{name} must be real; it has the imaginary part {imaginary:.6g}")
    return numbers.real, precision


def as_real(given: Any, name: str, least: float = -inf, most: float = inf) -> float:
    """Check exactly one finite real number, from `least` to `most`."""
    if isinstance(given, bool | str) or given is None:
        raise InputError(f"{name} must be a number, not {given!r:.60}")
    numbers = as_reals(given, name)[0]
    if numbers.ndim:
        raise InputError(f"{name} must be one number, not an array of shape {numbers.shape}")
    number = float(numbers)
    if not least <= number <= most:
        span = f"from {least:g} to {most:g}" if most < inf else f"of at least {least:g}"
        raise InputError(f"{name} must be a number {span}, found {given!r:.60}")
    return number


def as_pauli_terms(
    given: Mapping[Any, Any], name: str, limit: int = MAX_SOLVER_DIMENSION
) -> dict[str, float]:
    """Check a mapping from Pauli words of one length to real numbers."""
    if not given:
        raise InputError(f"{name} is empty")
    first = next(iter(given))
    for word in given:
        if not (isinstance(word, str) and set() < set(word) <= set("IXYZ")) or len(word) != len(
            first
        ):
            raise InputError(
                f"{name} is a mapping, so its keys must be Pauli words of one length, such as "
                f"'XX' and 'ZI'; found {word!r:.60}"
            )
    check_dimension(2 ** len(first), name, limit)
    return {word: as_real(value, f"{name}[{word!r}]") for word, value in given.items()}


def as_order(alpha: Any) -> float:
    """Check a Rényi order, from 0 to inf."""
    if isinstance(alpha, int | float | np.floating) and alpha in (1, inf):
        return float(alpha)
    return as_real(alpha, "alpha", least=0)


def as_count(given: Any, name: str, least: int = 1, most: int | None = None) -> int:
    """A whole number within bounds. A float such as 1e6 counts as one."""
    is_float = isinstance(given, float | np.floating)
    whole = isinstance(given, Integral) or (is_float and given.is_integer())
    if isinstance(given, bool) or not whole:
        raise InputError(f"{name} must be a whole number, not {given!r}")
    count = int(given)
    if count < least:
        raise InputError(f"{name} must be at least {least}, not {count}")
    if most is not None and count > most:
        raise LimitError(f"{name} is {count:,}; the limit is {most:,}")
    return count


def _unwrap(given: Any, name: str, precisions: set[float]) -> Any:
    """Replace library objects by arrays, at any depth, noting single precision where it occurs."""
    if isinstance(given, _NUMPY_TYPES) and given.dtype.kind != "O":
        if type(given) is not np.ndarray and np.ma.is_masked(given):
            raise InputError(f"{name} has masked entries; fill them first")
        if given.dtype.char in _SINGLE_TYPES:
            precisions.add(SINGLE)
        elif given.dtype.char == "e":
            raise InputError(f"{name} is float16, too coarse to tell a state; use float32 or 64")
        return given
    if isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.ndim):
        return _unwrap_items(given, name, precisions)
    if hasattr(given, "to_operator") and np.ndim(getattr(given, "data", 0)) == 1:
        # Qiskit's Statevector becomes a column, so that a list of them is a stack of kets.
        return _unwrap(given.data[:, None], name, precisions)
    if hasattr(given, "num_qubits") and given.num_qubits:  # Qiskit, before it is made dense
        check_dimension(2**given.num_qubits, name)
    if getattr(given, "isoperket", False) or getattr(given, "isoperbra", False):
        raise InputError(f"{name} is a vectorised operator; undo that with vector_to_operator")
    if hasattr(given, "full") or hasattr(given, "toarray"):  # QuTiP, SciPy's sparse arrays
        is_vector = prod(given.shape) == max(given.shape)
        check_dimension(
            max(given.shape), name, MAX_SPARSE_DIMENSION if is_vector else MAX_DIMENSION
        )
        dense = given.full() if hasattr(given, "full") else given.toarray()
        return _unwrap(
            dense.conj().T if getattr(given, "isbra", False) else dense, name, precisions
        )
    if hasattr(given, "__array__") and not isinstance(given, np.ndarray):
        return _unwrap(np.asarray(given), name, precisions)
    if hasattr(given, "rows") and hasattr(given, "tolist"):  # mpmath, which NumPy would flatten
        return _unwrap(given.tolist(), name, precisions)
    return given


def _unwrap_items(given: Any, name: str, precisions: set[float]) -> list[Any]:
    items: list[Any] = []
    for item in given:
        plain = type(item) in (float, complex, int)
        items.append(item if plain else _unwrap(item, name, precisions))
        if len(items) == 1:  # the first item tells the size, before the others are made dense
            check_entries((len(given), *_leading_shape(items[0])), name)
    return items


def _leading_shape(nested: Any) -> tuple[int, ...]:
    if isinstance(nested, list):
        return (len(nested), *_leading_shape(nested[0])) if nested else (0,)
    return getattr(nested, "shape", ())


def _widen(array: Array, name: str) -> Array:
    found = repr(array.flat[0].item() if array.dtype.kind in "US" else array.flat[0])
    refusal = InputError(f"{name} must hold numbers; it starts with {found[:60]}")
    if array.dtype.kind == "U" and array.ndim:  # entries as in an instance file, such as "1/2"
        numbers = [parse_number(str(entry)) for entry in array.flat]
        if None in numbers:
            raise InputError(
                f"{name} must hold numbers; found {str(array.flat[numbers.index(None)])!r:.60}"
            )
        return np.array(numbers, complex).reshape(array.shape)
    if array.dtype.kind not in "biufcO" or array.flat[0] is None:
        raise refusal
    try:
        return array.astype(complex if array.dtype.kind in "cO" else float)
    except TypeError, ValueError, OverflowError:
        raise refusal from None


def subsystems_of(given: Any, name: str) -> Subsystems:
    """The tensor factors that a QuTiP or Qiskit object, or a list of them, states."""
    if isinstance(given, list | tuple):
        found = None
        for item in given:
            if isinstance(item, float | complex | int | np.ndarray):
                break
            found = common_subsystems(f"one of {name}", found, "another", subsystems_of(item, name))
        return found
    dims = getattr(given, "dims", None)
    if hasattr(given, "full") and isinstance(dims, list):  # QuTiP
        sizes = max(dims, key=np.prod)
        return tuple(sizes) if np.ndim(sizes) == 1 else None
    if hasattr(given, "num_qubits"):  # Qiskit, which lists the last tensor factor first
        dims = dims or getattr(given, "output_dims", None)
        return tuple(dims()[::-1]) if callable(dims) else None
    return None


def common_subsystems(
    name: str, dims: Subsystems, other_name: str, other: Subsystems
) -> Subsystems:
    """The finer of two divisions into tensor factors, of which one must refine the other."""
    if dims is None or other is None or prod(dims) != prod(other):
        return dims or other
    cuts, other_cuts = set(accumulate(dims, mul)), set(accumulate(other, mul))
    if not (cuts <= other_cuts or other_cuts <= cuts):
        raise InputError(
            f"{name} has the subsystem dimensions {list(dims)}, but {other_name} has "
            f"{list(other)}; put their tensor factors in the same order"
        )
    return max(dims, other, key=len)


def common_shape(item: tuple[int, ...], **shapes: tuple[int, ...]) -> tuple[int, ...]:
    """The shape to which the named stacks, of arrays of shape `item`, broadcast."""
    if not any(shapes.values()):
        return ()
    try:
        shape = np.broadcast_shapes(*shapes.values())
    except ValueError:
        found = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
        raise InputError(f"the stacks do not broadcast together: {found}") from None
    check_entries((*shape, *item), "the stack of problems")
    return shape


def check_size(size: int, name: str, dimension: int | None) -> None:
    """Refuse a state or an observable of dimension `size`, if another `dimension` is required."""
    if dimension not in (None, size):
        raise InputError(f"{name} has dimension {size}, but {dimension} is needed")


def hermitian_part(matrices: Array, name: str, allowed: Array | float) -> Array:
    """(A + A†)/2 for matrices that are Hermitian to within `allowed`; others are refused."""
    skew = matrices - dagger(matrices)
    if np.count_nonzero(abs(skew) > allowed):
        defects = (abs(skew) * (abs(skew) > allowed)).max((-1, -2))
        raise InputError(
            f"{worst_place(name, defects)} is not Hermitian: "
            f"an entry differs from its mirror's conjugate by {defects.max():.6g}"
        )
    return matrices - 0.5 * skew


def worst_place(name: str, defects: Array) -> str:
    """`name`, with the place in its stack of the largest defect."""
    if not defects.ndim:
        return name
    return f"{name}[{', '.join(map(str, np.unravel_index(defects.argmax(), defects.shape)))}]"
