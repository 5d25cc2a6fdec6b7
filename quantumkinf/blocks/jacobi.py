"""Eigenvectors whose tiny entries keep their digits, by Jacobi's method.

LAPACK leaves an error of 1e-16 in every entry. Where the weights of a block span 50 digits, that
error times the largest weight exceeds the smallest. A plane rotation mixes only its own two levels,
so it makes no such error.
"""

import numpy as np

from quantumkinf.base.jit import compiled, jitable
from quantumkinf.base.linear_algebra import Array

#: Convergence is quadratic, so that a dozen suffice.
_MAX_SWEEPS = 30
#: A rotation by less than this angle changes nothing, even between weights 140 digits apart.
_NEGLIGIBLE = 1e-90


def graded_eigh(matrices: Array) -> tuple[Array, Array]:
    """As `np.linalg.eigh`, for a stack of Hermitian matrices."""
    rotated = np.array(matrices, order="C")
    rows = np.zeros_like(rotated) + np.eye(rotated.shape[-1])
    _diagonalise(rotated, rows)
    eigenvalues = rotated.diagonal(0, 1, 2).real
    order = np.arange(len(rotated))[:, None], eigenvalues.argsort()
    return eigenvalues[order], rows[order].conj().swapaxes(1, 2)


@compiled
def _diagonalise(matrices: Array, rows: Array) -> None:
    for index in range(len(matrices)):
        matrix = matrices[index]
        for _ in range(_MAX_SWEEPS):
            settled = True
            for p in range(len(matrix)):
                for q in range(p):
                    if abs(matrix[p, q]) > _NEGLIGIBLE * abs(matrix[p, p] - matrix[q, q]) + 1e-300:
                        _rotate(matrix, rows[index], p, q)
                        settled = False
            if settled:
                break


@jitable
def _rotate(matrix: Array, rows: Array, p: int, q: int) -> None:
    """Clear the entry (p, q) by the smaller of the two rotations that do so."""
    entry, first, second = matrix[p, q], matrix[p, p].real, matrix[q, q].real
    size, half_gap = abs(entry), 0.5 * (second - first)
    tangent = size / (half_gap + np.copysign(np.hypot(half_gap, size), half_gap))
    cosine = 1 / np.sqrt(1 + tangent**2)
    sine = tangent * cosine * (entry / size)
    for stack in matrix, rows:
        for k in range(len(matrix)):
            upper, lower = stack[p, k], stack[q, k]
            stack[p, k] = cosine * upper - sine * lower
            stack[q, k] = np.conj(sine) * upper + cosine * lower
    matrix[p, p], matrix[q, q] = first - tangent * size, second + tangent * size
    matrix[p, q] = matrix[q, p] = 0
    for k in range(len(matrix)):
        matrix[k, p], matrix[k, q] = np.conj(matrix[p, k]), np.conj(matrix[q, k])
