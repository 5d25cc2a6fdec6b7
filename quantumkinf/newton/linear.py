"""The Newton equation, by preconditioned conjugate gradients."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from quantumkinf.arrays import Array, dagger, diagonal, inner
from quantumkinf.matrix_log import LogHessian
from quantumkinf.newton.iterate import Eigensolver

LinearMap = Callable[[Array], Array]


class Constraint(NamedTuple):
    """Tr(normal · Y) = `offset`."""

    normal: Array
    offset: Array


class Direction(NamedTuple):
    """Y and c with hessian(Y) + c · normal = gradient."""

    step: Array
    multiplier: Array
    exhausted: Array  #: where the products ran out before the accuracy was reached


def diagonal_preconditioner(hessian: LogHessian) -> LinearMap:
    """Invert the Hessian's diagonal, and drop any skew round-off, which has no curvature."""
    inverse = 1 / hessian.entry_weights()
    return lambda residual: inverse * (residual + dagger(residual))


def lyapunov_preconditioner(
    slope: Array, eigenvalues: Array, hessian: LogHessian, congruent: Array, eigh: Eigensolver
) -> LinearMap:
    """Invert Z ↦ SZ + ZS, with S = Dln_X[ρ + εI], between two entrywise scalings.

    For ρ of low rank the Hessian inherits the small eigenvalues of S, which its diagonal cannot
    see; this map has them too. The scaling is the geometric mean of the one that suits those
    directions, √(xᵢ + xⱼ), and the one that reproduces the diagonal. Where S itself is steeply
    graded that fails, and the `congruent` form, for X^-1/2 · Y · X^-1/2, takes over.
    """
    sums = _pair_sums(eigenvalues) * _pair_sums(diagonal(slope).real)
    scaling = np.sqrt(np.sqrt(sums / hessian.entry_weights()))
    if np.count_nonzero(congruent):
        means = np.sqrt(eigenvalues[:, :, None] * eigenvalues[:, None, :])
        scaling = np.where(congruent[:, None, None], means, scaling)
        slope = np.where(congruent[:, None, None], means * slope, slope)
    sizes, axes = eigh(slope)
    floor = np.minimum(1e-15 * sizes[:, -1:], diagonal(slope).real.min(-1, keepdims=True))
    inverse = 1 / _pair_sums(np.maximum(sizes, floor))
    adjoint = dagger(axes)

    def apply(residual: Array) -> Array:
        solved = axes @ (inverse * (adjoint @ (scaling * residual) @ axes)) @ adjoint
        return scaling * (solved + dagger(solved))

    return apply


def conjugate_gradients(
    hessian: LinearMap,
    precondition: LinearMap,
    residual: Array,
    constraint: Constraint | None,
    accuracy: Callable[[Array], Array],
    products: int,
) -> Direction:
    """Solve for the right side `residual`, to a relative `accuracy` that may depend on its size."""
    multiplier = np.zeros((len(residual), 1, 1))
    step = np.zeros(residual.shape, residual.dtype)
    if constraint is not None:
        dual = precondition(constraint.normal)
        dual /= inner(constraint.normal, dual)
        if np.count_nonzero(constraint.offset):
            step += constraint.offset[:, None, None] * dual
            residual = residual - hessian(step)

    def descend(residual: Array) -> tuple[Array, Array, Array]:
        if constraint is not None:
            along = inner(dual, residual)
            residual = residual - along * constraint.normal
            multiplier[...] += along
        descent = precondition(residual)
        return residual, descent, inner(residual, descent)

    residual, search, size = descend(residual)
    goal = accuracy(size[:, 0, 0])[:, None, None] ** 2 * size
    running = size > goal
    for _ in range(products):
        product = hessian(search)
        curvature = inner(search, product)
        running &= curvature > 0  # false only once round-off is all that is left
        length = size / np.where(running, curvature, np.inf)
        step += length * search
        previous = size
        residual, descent, size = descend(residual - length * product)
        running &= size > goal
        if not np.count_nonzero(running):
            break
        search = descent + size / np.where(running, previous, np.inf) * search
    return Direction(step, multiplier[:, 0, 0], running[:, 0, 0])


def _pair_sums(entries: Array) -> Array:
    return entries[:, :, None] + entries[:, None, :]
