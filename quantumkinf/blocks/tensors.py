"""Tensor powers, and real coordinates for Hermitian matrices."""

from functools import cache
from math import isqrt

import numpy as np

from quantumkinf.arrays import Array, from_spectrum


def tensor_power(matrices: Array, copies: int) -> Array:
    """The Kronecker power of each matrix of a stack."""
    power = np.ones((*matrices.shape[:-2], 1, 1))
    for _ in range(copies):
        product = power[..., :, None, :, None] * matrices[..., None, :, None, :]
        power = product.reshape(*matrices.shape[:-2], -1, product.shape[-2] * product.shape[-1])
    return power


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
