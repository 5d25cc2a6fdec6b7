"""Tensor powers, and real coordinates for Hermitian matrices."""

from functools import cache, reduce
from math import isqrt

import numpy as np

from quantumkinf.arrays import Array, from_spectrum


def kronecker(left: Array, right: Array) -> Array:
    """The Kronecker product of each pair of matrices."""
    product = left[..., :, None, :, None] * right[..., None, :, None, :]
    return product.reshape(*product.shape[:-4], -1, left.shape[-1] * right.shape[-1])


def tensor_power(matrices: Array, copies: int) -> Array:
    """The Kronecker power of each matrix of a stack."""
    return reduce(kronecker, [matrices] * copies)


def positive_root(matrices: Array) -> Array:
    """The square root of each positive matrix."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrices)
    return from_spectrum(np.sqrt(eigenvalues.clip(0)), eigenvectors)


def to_coordinates(matrices: Array) -> Array:
    """Real vectors `(..., d²)` for Hermitian matrices, such that Tr AB is the dot product."""
    return (matrices.real + matrices.imag).reshape(*matrices.shape[:-2], matrices.shape[-1] ** 2)


def from_coordinates(vectors: Array) -> Array:
    """Undo `to_coordinates`."""
    size = isqrt(vectors.shape[-1])
    square = vectors.reshape(*vectors.shape[:-1], size, size)
    return (0.5 + 0.5j) * square + (0.5 - 0.5j) * square.swapaxes(-1, -2)


@cache
def hermitian_basis(size: int) -> Array:
    """The orthonormal matrices `(d², d, d)` along the coordinate axes."""
    return from_coordinates(np.eye(size * size))
