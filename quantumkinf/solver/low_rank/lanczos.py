"""Two small matrices that enclose a large F, as far as a state of low rank can tell.

Block Lanczos builds orthonormal vectors Q that span the support of ρ, a top eigenvector of F, and
their products with powers of F. The *inner* matrix is Q†FQ: its states are states of the large
space, so its half-space is the smaller one. The *outer* matrix is the largest that agrees with F
on Q and has no eigenvalue above f_max, so its half-space is the larger one. For the spectral law
of a ket, the two are Gauss quadrature, and Gauss–Radau quadrature with a node at f_max.
"""

from math import hypot
from typing import NamedTuple

import numpy as np

from quantumkinf.base.errors import ConvergenceError
from quantumkinf.base.linear_algebra import Array, dagger
from quantumkinf.base.rounding import round_off
from quantumkinf.base.sparse import SparseObservable

#: The most vectors, and the most entries in all of them: 2 GB of complex numbers.
_MOST_VECTORS, _MOST_ENTRIES = 4096, 2**27
#: A new direction is left out if F couples to it by less than this share of its radius.
_NEGLIGIBLE = 5e-14
#: ARPACK keeps this many vectors, and may restart this often. Spin chains need about ten restarts.
_ARPACK_VECTORS, _ARPACK_RESTARTS = 30, 3000


class TopEigenpair(NamedTuple):
    """The largest eigenvalue of F − offset that was found."""

    value: float
    vector: Array
    residual: float  #: ‖Fv − value · v‖, so an eigenvalue lies this close to `value`


def top_eigenpair(observable: SparseObservable) -> TopEigenpair:
    """By ARPACK, from a fixed random start. Nothing proves that no eigenvalue is larger."""
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

    matrix, radius = observable.centred, observable.radius
    if observable.is_diagonal:
        levels = matrix.diagonal().real
        vector = np.zeros(len(levels))
        vector[levels.argmax()] = 1
    else:
        # ARPACK's tolerance is relative to the eigenvalue, which the shift keeps from being 0.
        shifted = LinearOperator(
            matrix.shape, lambda v: matrix @ v / radius + v, dtype=matrix.dtype
        )
        start = np.random.default_rng(0).standard_normal(matrix.shape[0])
        try:
            options = {"ncv": _ARPACK_VECTORS, "maxiter": _ARPACK_RESTARTS}
            vector = eigsh(shifted, 1, which="LA", v0=start, **options)[1][:, 0]
        except ArpackError as error:
            raise ConvergenceError(
                "the largest eigenvalue of effect could not be separated from the next ones"
            ) from error
        vector = vector / np.linalg.norm(vector)
    product = matrix @ vector
    value = float(np.vdot(vector, product).real)
    return TopEigenpair(value, vector, float(np.linalg.norm(product - value * vector)))


class EnclosingMatrices(NamedTuple):
    """The two matrices for F − offset. The first vectors of both are those of Q."""

    inner: Array
    outer: Array
    margin: float  #: how far round-off has raised `outer`, which more vectors do not lessen


class KrylovSpace:
    """The vectors Q, which can be extended. The first are the eigenvectors of ρ."""

    def __init__(self, observable: SparseObservable, support: Array, top: TopEigenpair) -> None:
        dimension, kind = len(support), np.result_type(support, observable.centred.dtype)
        self._matrix, self._radius, self._top = observable.centred, observable.radius, top
        if hasattr(self._matrix, "astype"):  # SciPy would convert it again in every product
            self._matrix = self._matrix.astype(kind, copy=False)
        self._most = min(_MOST_VECTORS, _MOST_ENTRIES // dimension)
        self._rows = np.empty((0, dimension), kind)  # the transpose of Q, with room to grow
        self._projected = np.zeros((0, 0), kind)  # the upper triangle of Q†FQ
        self.size = self._last = 0
        self._dropped = 0.0
        # The vectors that come next, and how F couples the last ones to them.
        rest_of_top = np.linalg.qr(np.column_stack([support, top.vector]))[0][:, -1]
        self._next = np.column_stack([support, rest_of_top]).astype(kind)
        self._coupling = np.zeros((0, 0), kind)

    @property
    def can_grow(self) -> bool:
        """False once Q is invariant under F, or as large as the limits allow."""
        return 0 < self._next.shape[1] <= self._most - self.size

    def grow(self, steps: int) -> None:
        """Add this many blocks of vectors, or as many as there can be."""
        room = min(self.size + steps * self._next.shape[1], self._most)
        self._rows.resize((room, self._rows.shape[1]), refcheck=False)  # no view of it is kept
        self._projected = np.pad(self._projected[: self.size, : self.size], (0, room - self.size))
        for _ in range(steps):
            if not self.can_grow:
                break
            earlier, start, self.size = self._last, self.size, self.size + self._next.shape[1]
            self._last, block = start, slice(start, self.size)
            self._rows[block] = self._next.T
            products = self._matrix @ self._next
            for first in earlier, 0:  # Lanczos's three terms, and then all the round-off
                overlaps, products = self._without(first, products)
                self._projected[first : self.size, block] += overlaps
            directions, sizes, _ = np.linalg.svd(products, full_matrices=False)
            kept = sizes > _NEGLIGIBLE * self._radius
            self._dropped = hypot(self._dropped, *sizes[~kept])
            self._next = directions[:, kept]
            if kept.any() and sizes[kept][-1] < 0.01 * sizes[0]:  # dividing magnified round-off
                self._next = np.linalg.qr(self._without(0, self._next)[1])[0]
            self._coupling = dagger(self._next) @ products

    def enclosing_matrices(self) -> EnclosingMatrices:
        upper = np.triu(self._projected[: self.size, : self.size], 1)
        inner = upper + dagger(upper) + np.diag(self._projected.diagonal()[: self.size].real)
        values, vectors = np.linalg.eigh(inner)
        error = self._dropped + round_off(4) * self._radius
        node = max(self._top.value, values[-1]) + self._top.residual + error
        # The Schur complement of node − F is positive. Leaving it out gives the outer matrix.
        coupling = np.zeros((len(self._coupling), self.size), inner.dtype)
        coupling[:, self._last :] = self._coupling
        scaled = coupling @ vectors / np.sqrt(node - values + np.finfo(float).tiny)
        corner = node * np.eye(len(coupling)) - scaled @ dagger(scaled)
        outer = np.pad(np.block([[inner, dagger(coupling)], [coupling, corner]]), (0, 1))
        outer[-1, -1] = node  # all the rest of the space
        outer = 0.5 * (outer + dagger(outer)) + error * np.eye(len(outer))
        return EnclosingMatrices(inner, outer, node + error - values[-1])

    def lift(self, vectors: Array) -> Array:
        """Q times each matrix `(..., size, k)`."""
        return self._rows[: self.size].T @ vectors

    def _without(self, first: int, vectors: Array) -> tuple[Array, Array]:
        """The parts of `vectors` along the columns of Q from `first` on, and what is left."""
        rows = self._rows[first : self.size]
        overlaps = (rows @ vectors.conj()).conj()
        return overlaps, vectors - rows.T @ overlaps
