"""The operations on small matrices that the solver is written in.

Each is a NumPy call for the uncompiled solver, and a loop for the compiled one. Loops compile
several times faster than NumPy's expressions, and are faster than BLAS and LAPACK on the
smallest matrices. Compiled code holds every matrix as complex numbers in C order.
"""

from collections.abc import Callable
from math import copysign, sqrt
from typing import Any

import numpy as np

from quantumkinf.base.jit import compiled, jitable, jitable_alone
from quantumkinf.base.linear_algebra import Array

#: Up to these dimensions, a loop is faster than a call of BLAS, and Jacobi's method than LAPACK.
_LOOP_PRODUCTS, JACOBI_DIMENSION = 4, 6
#: Jacobi's method converges quadratically, so about a dozen sweeps are enough.
_MAX_SWEEPS = 30
#: An entry that is this much smaller than the diagonal is round-off.
_NEGLIGIBLE = 1e-19
#: A rotation by a smaller angle has no effect, even between weights that are 140 digits apart.
_LEAST_GRADED_ANGLE = 1e-90
#: What Jacobi's method takes in plain Python, over d³, and what it takes to compile by itself.
_JACOBI_SECONDS, _JACOBI_COMPILE_SECONDS = 1e-5, 2.0
_TINY = 1e-150


def _compiled_form_of(function: Callable[..., Any], **options: Any) -> Callable[..., None]:
    """Mark the loops that compiled code runs in place of `function`. `options` go to numba."""

    def register(loops: Callable[..., object]) -> None:
        jitable(function, loops=loops, alone=True, **options)

    return register


def product(left: Array, right: Array) -> Array:
    return left.dot(right)


@_compiled_form_of(product)
def _product(left: Array, right: Array) -> Array:
    result = np.empty((len(left), right.shape[1]), np.complex128)
    if len(left) > _LOOP_PRODUCTS:
        return np.dot(left, right, result)
    for i in range(len(left)):
        for k in range(right.shape[1]):
            total = 0j
            for j in range(len(right)):
                total += left[i, j] * right[j, k]
            result[i, k] = total
    return result


def adjoint(matrix: Array) -> Array:
    return matrix.conj().T


@_compiled_form_of(adjoint)
def _adjoint(matrix: Array) -> Array:
    result = np.empty((matrix.shape[1], len(matrix)), np.complex128)
    for i in range(len(result)):
        for k in range(len(matrix)):
            result[i, k] = matrix[k, i].conjugate()
    return result


def scaled(factors: Array, matrix: Array) -> Array:
    """The entrywise product with a real matrix."""
    return factors * matrix


@_compiled_form_of(scaled)
def _scaled(factors: Array, matrix: Array) -> Array:
    result = np.empty(matrix.shape, np.complex128)
    for i in range(len(matrix)):
        for k in range(len(matrix)):
            entry = matrix[i, k]
            result[i, k] = complex(factors[i, k] * entry.real, factors[i, k] * entry.imag)
    return result


def symmetrised(matrix: Array) -> Array:
    """M + M†. The argument may be overwritten."""
    return matrix + matrix.conj().mT


@_compiled_form_of(symmetrised)
def _symmetrised(matrix: Array) -> Array:
    for i in range(len(matrix)):
        for k in range(i + 1):
            entry = matrix[i, k] + matrix[k, i].conjugate()
            matrix[i, k], matrix[k, i] = entry, entry.conjugate()
    return matrix


def multiply(target: Array, factor: float) -> None:
    """Multiply in place."""
    target *= factor


@_compiled_form_of(multiply)
def _multiply(target: Array, factor: float) -> None:
    for i in range(len(target)):
        for k in range(target.shape[1]):
            target[i, k] *= factor


def add(target: Array, factor: float, matrix: Array) -> None:
    """Add a multiple of `matrix` to `target`, in place."""
    target += factor * matrix


@_compiled_form_of(add)
def _add(target: Array, factor: float, matrix: Array) -> None:
    for i in range(len(matrix)):
        for k in range(len(matrix)):
            entry = matrix[i, k]
            target[i, k] += complex(factor * entry.real, factor * entry.imag)


def add_scaled(target: Array, sign: float, factors: Array, matrix: Array) -> None:
    """`add` for the entrywise product with a real matrix."""
    target += sign * factors * matrix


@_compiled_form_of(add_scaled)
def _add_scaled(target: Array, sign: float, factors: Array, matrix: Array) -> None:
    for i in range(len(matrix)):
        for k in range(len(matrix)):
            entry, factor = matrix[i, k], sign * factors[i, k]
            target[i, k] += complex(factor * entry.real, factor * entry.imag)


def inner(left: Array, right: Array) -> float:
    """Re Tr A†B."""
    return np.vdot(left, right).real  # type: ignore[return-value]


@_compiled_form_of(inner, fastmath=True)  # a sum is vectorised only if it may be reordered
def _inner(left: Array, right: Array) -> float:
    total = 0.0
    for i in range(len(left)):
        for k in range(len(left)):
            total += left[i, k].real * right[i, k].real + left[i, k].imag * right[i, k].imag
    return total


def real_diagonal(matrix: Array) -> Array:
    return matrix.real.diagonal().copy()


@_compiled_form_of(real_diagonal)
def _real_diagonal(matrix: Array) -> Array:
    result = np.empty(len(matrix))
    for i in range(len(matrix)):
        result[i] = matrix[i, i].real
    return result


def set_diagonal(matrix: Array, entries: Array) -> None:
    matrix.flat[:: len(matrix) + 1] = entries


@_compiled_form_of(set_diagonal)
def _set_diagonal(matrix: Array, entries: Array) -> None:
    for i in range(len(matrix)):
        matrix[i, i] = entries[i]


def assign(target: Array, source: Array) -> None:
    """`target[...] = source` for square matrices, which numba takes seconds to compile."""
    target[...] = source


@_compiled_form_of(assign)
def _assign(target: Array, source: Array) -> None:
    for i in range(len(source)):
        for k in range(len(source)):
            target[i, k] = source[i, k]


def pairwise(function: Callable[..., Any], vector: Array, parameter: float) -> Array:
    """The matrix of function(vᵢ, vₖ, parameter), for a symmetric function."""
    return function(vector[..., :, None], vector[..., None, :], parameter)


@_compiled_form_of(pairwise)
def _pairwise(function: Callable[..., Any], vector: Array, parameter: float) -> Array:
    result = np.empty((len(vector), len(vector)))
    for i in range(len(vector)):
        for k in range(i + 1):
            result[i, k] = result[k, i] = function(vector[i], vector[k], parameter)
    return result


def pair_sums(vector: Array) -> Array:
    return vector[:, None] + vector


@_compiled_form_of(pair_sums)
def _pair_sums(vector: Array) -> Array:
    result = np.empty((len(vector), len(vector)))
    for i in range(len(vector)):
        for k in range(len(vector)):
            result[i, k] = vector[i] + vector[k]
    return result


def pair_products(vector: Array) -> Array:
    return vector[:, None] * vector


@_compiled_form_of(pair_products)
def _pair_products(vector: Array) -> Array:
    result = np.empty((len(vector), len(vector)))
    for i in range(len(vector)):
        for k in range(len(vector)):
            result[i, k] = vector[i] * vector[k]
    return result


def inverse_spacings(vector: Array) -> Array:
    """1/(vᵢ − vₖ), which is huge where two entries are equal, and 0 on the diagonal."""
    result = 1 / (vector[:, None] - vector + _TINY)
    result.flat[:: len(vector) + 1] = 0
    return result


@_compiled_form_of(inverse_spacings)
def _inverse_spacings(vector: Array) -> Array:
    result = np.empty((len(vector), len(vector)))
    for i in range(len(vector)):
        for k in range(len(vector)):
            result[i, k] = 1 / (vector[i] - vector[k] + _TINY)
        result[i, i] = 0.0
    return result


def dot(left: Array, right: Array) -> float:
    return left.dot(right)


@_compiled_form_of(dot)
def _dot(left: Array, right: Array) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


def extremes(vector: Array) -> tuple[float, float]:
    entries = vector.tolist()
    return min(entries), max(entries)


@_compiled_form_of(extremes)
def _extremes(vector: Array) -> tuple[float, float]:
    least = most = vector[0]
    for entry in vector:
        least, most = min(least, entry), max(most, entry)
    return least, most


def combination(coefficients: Array, rows: Array) -> Array:
    """Σ cⱼ · rowⱼ."""
    return coefficients.dot(rows)


@_compiled_form_of(combination)
def _combination(coefficients: Array, rows: Array) -> Array:
    result = np.empty(rows.shape[1])
    for i in range(len(result)):
        result[i] = 0.0
        for j in range(len(rows)):
            result[i] += coefficients[j] * rows[j, i]
    return result


def weighted_sums(rows: Array, first: Array, second: Array) -> tuple[Array, Array]:
    """The weighted sums of the rows' entries, and of the products of two rows' entries."""
    return rows.dot(first), (rows * second).dot(rows.T)


@_compiled_form_of(weighted_sums)
def _weighted_sums(rows: Array, first: Array, second: Array) -> tuple[Array, Array]:
    sums, products = np.empty(len(rows)), np.empty((len(rows), len(rows)))
    for j in range(len(rows)):
        sums[j] = dot(rows[j], first)
        for k in range(len(rows)):
            products[j, k] = 0.0
            for i in range(len(first)):
                products[j, k] += rows[j, i] * second[i] * rows[k, i]
    return sums, products


def ascending_order(vector: Array) -> Array:
    return vector.argsort()


@_compiled_form_of(ascending_order)
def _insertion_sort(vector: Array) -> Array:
    order = np.empty(len(vector), np.int64)
    for i in range(len(vector)):
        place = i
        while place and vector[order[place - 1]] > vector[i]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = i
    return order


def eigh(matrix: Array, graded: bool) -> tuple[Array, Array]:
    """Ascending eigenvalues, and eigenvectors as columns, of a Hermitian matrix.

    The matrix may be overwritten. LAPACK leaves an error of 1e-16 in every entry of an
    eigenvector. Where the weights of a problem span 50 digits, that much of the heaviest level
    would swamp the lightest. Such `graded` problems take Jacobi's method, whose rotations mix only
    two levels at a time. So does the one finite matrix in many millions on which LAPACK fails.
    """
    if not graded:
        try:
            return np.linalg.eigh(matrix)
        except np.linalg.LinAlgError:
            if not np.isfinite(matrix).all():
                raise
    jacobi = _jacobi_kernel.for_work(len(matrix) ** 3 * _JACOBI_SECONDS, _JACOBI_COMPILE_SECONDS)
    values, vectors = jacobi(np.array(matrix, complex, order="C"), True)
    return values, vectors if np.iscomplexobj(matrix) else vectors.real


@_compiled_form_of(eigh)
def _eigh(matrix: Array, graded: bool) -> tuple[Array, Array]:
    if not graded and len(matrix) > JACOBI_DIMENSION:
        try:
            values, vectors = np.linalg.eigh(matrix)
            return values, vectors.copy()
        except Exception:  # numba can catch no narrower class
            pass
        for entry in matrix.flat:
            if not abs(entry) < np.inf:
                raise np.linalg.LinAlgError("the matrix is not finite")
    return _jacobi(matrix, graded)


@jitable_alone
def _jacobi(matrix: Array, graded: bool) -> tuple[Array, Array]:
    """Jacobi's method. It overwrites `matrix`."""
    dimension = len(matrix)
    rows = np.empty(matrix.shape, np.complex128)  # the adjoint of the eigenvectors
    for p in range(dimension):
        for q in range(dimension):
            rows[p, q] = 1.0 if p == q else 0.0
    for _ in range(_MAX_SWEEPS):
        settled = True
        for p in range(dimension):
            for q in range(p):
                entry, first, second = matrix[p, q], matrix[p, p].real, matrix[q, q].real
                square, half_gap = (entry * entry.conjugate()).real, 0.5 * (second - first)
                least = _LEAST_GRADED_ANGLE * half_gap if graded else _NEGLIGIBLE * first
                if square <= least * least + 1e-300:
                    continue
                settled = False
                # Of the two rotations that clear the entry (p, q), this is the smaller.
                ratio = 1 / (half_gap + copysign(sqrt(half_gap * half_gap + square), half_gap))
                cosine = 1 / sqrt(1 + square * ratio * ratio)
                sine = cosine * ratio * entry
                for k in range(dimension):
                    upper, lower = rows[p, k], rows[q, k]
                    rows[p, k] = cosine * upper - sine * lower
                    rows[q, k] = sine.conjugate() * upper + cosine * lower
                    upper, lower = matrix[p, k], matrix[q, k]
                    matrix[p, k] = cosine * upper - sine * lower
                    matrix[q, k] = sine.conjugate() * upper + cosine * lower
                for k in range(dimension):
                    matrix[k, p], matrix[k, q] = matrix[p, k].conjugate(), matrix[q, k].conjugate()
                matrix[p, p], matrix[q, q] = first - square * ratio, second + square * ratio
                matrix[p, q] = matrix[q, p] = 0.0
        if settled:
            break
    diagonal, values = real_diagonal(matrix), np.empty(dimension)
    order = ascending_order(diagonal)
    for k in range(dimension):
        values[k] = diagonal[order[k]]
        for i in range(dimension):
            matrix[i, k] = rows[order[k], i].conjugate()
    return values, matrix


_jacobi_kernel = compiled(_jacobi, "the eigensolver for graded states")
