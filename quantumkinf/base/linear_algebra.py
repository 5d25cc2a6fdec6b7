"""Array types, operations on stacks, coordinates of Hermitian matrices, random matrices."""

from functools import cache
from math import isqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
#: A float for one problem, an array for a stack of them.
type Number = Any


def dagger(matrices: Array) -> Array:
    """The conjugate transpose of each matrix."""
    return matrices.conj().mT


def squared_modulus(entries: Array) -> Array:
    """|z|² for each entry."""
    return (entries * entries.conj()).real


def from_spectrum(eigenvalues: Array, eigenvectors: Array) -> Array:
    """The Hermitian matrices with these eigenvalues and eigenvectors (columns)."""
    return (eigenvectors * eigenvalues[..., None, :]) @ dagger(eigenvectors)


def flattened(stack: Array, shape: tuple[int, ...], item_axes: int) -> Array:
    """`stack` broadcast over the leading `shape`, which then becomes one axis."""
    if not shape:
        return stack[None]
    item = stack.shape[stack.ndim - item_axes :]
    if stack.shape != shape + item:
        stack = np.broadcast_to(stack, shape + item)
    return stack.reshape(-1, *item)


def shaped(stack: Array, shape: tuple[int, ...]) -> Number:
    """Undo `flattened`. A lone number becomes a Python one."""
    if shape:
        return stack.reshape(shape + stack.shape[1:])
    return stack.item() if stack.ndim <= 1 else stack[0]


def anywhere(flags: Array) -> bool:
    """`flags.any()`, which takes many times as long on a single flag or a small array."""
    return bool(flags if flags.size == 1 else np.count_nonzero(flags))


def diagonal(matrices: Array) -> Array:
    """A view of each matrix's diagonal that can be written to."""
    view = matrices.diagonal(0, -2, -1)
    view.setflags(write=matrices.flags.writeable)
    return view


def is_diagonal(matrices: Array) -> Any:
    """Whether every entry off the diagonal is exactly zero, for each matrix."""
    entries = matrices.diagonal(0, -2, -1)
    if matrices.ndim == 2:
        return np.bool_(np.count_nonzero(matrices) == np.count_nonzero(entries))
    return np.count_nonzero(matrices, (-1, -2)) == np.count_nonzero(entries, -1)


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
    """The orthonormal Hermitian matrices `(d², d, d)` along the coordinate axes."""
    return from_coordinates(np.eye(size * size))


# Random matrices.


def complex_gaussian(rng: np.random.Generator, *shape: int) -> Array:
    return rng.standard_normal((*shape, 2)).view(complex)[..., 0]


def random_state(rng: np.random.Generator, dimension: int, rank: int | None = None) -> Array:
    """AA†/Tr AA† for a Gaussian A of `rank` columns: by default the Hilbert-Schmidt measure."""
    factor = complex_gaussian(rng, dimension, rank or dimension)
    return factor @ dagger(factor) / np.vdot(factor, factor).real


def random_isometry(rng: np.random.Generator, rows: int, columns: int) -> Array:
    """V with V†V = I, whose rows are the vectors of a random rank-one POVM."""
    return np.linalg.qr(complex_gaussian(rng, rows, columns))[0]
