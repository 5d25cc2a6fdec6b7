"""Array types and small operations on stacks of matrices."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
#: A float for one problem, an array for a stack of them.
Number: TypeAlias = Any


def dagger(matrices: Array) -> Array:
    """The conjugate transpose of each matrix."""
    return matrices.conj().mT


def squared_modulus(entries: Array) -> Array:
    return (entries * entries.conj()).real


def from_spectrum(eigenvalues: Array, eigenvectors: Array) -> Array:
    """The Hermitian matrices with these eigenvalues and eigenvectors (columns)."""
    return (eigenvectors * eigenvalues[..., None, :]) @ dagger(eigenvectors)


def flattened(stack: Array, shape: tuple[int, ...], item_axes: int) -> Array:
    """`stack` broadcast over the leading `shape`, which then becomes one axis."""
    item = stack.shape[stack.ndim - item_axes :]
    if stack.shape != shape + item:
        stack = np.broadcast_to(stack, shape + item)
    return stack.reshape(-1, *item)


def shaped(stack: Array, shape: tuple[int, ...]) -> Number:
    """Undo `flattened`. A lone number becomes a Python one."""
    restored = stack.reshape(shape + stack.shape[1:])
    return restored.item() if restored.ndim == 0 else restored


def diagonal(matrices: Array) -> Array:
    """A view of each matrix's diagonal that can be written to."""
    view = matrices.diagonal(0, -2, -1)
    view.setflags(write=matrices.flags.writeable)
    return view


def inner(left: Array, right: Array) -> Array:
    """Re Tr A†B for each pair of matrices in two flat stacks, with shape `(n, 1, 1)`."""
    flat = len(left), 1, 1, -1
    return np.vecdot(left.reshape(flat), right.reshape(flat)).real
