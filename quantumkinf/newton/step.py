"""One Newton step: a direction by conjugate gradients, then a line search in ln X."""

from collections.abc import Callable

import numpy as np

from quantumkinf.arrays import Array, dagger, diagonal, inner
from quantumkinf.matrix_log import LogHessian, log_differences
from quantumkinf.newton.iterate import Iterate, Problem, best_in_basis

_MAX_PRODUCTS = 100
_MAX_HALVINGS = 25

LinearMap = Callable[[Array], Array]


def newton_step(
    problem: Problem, point: Iterate, barrier: Array, accuracy: Array
) -> tuple[Iterate, Array]:
    """The next iterate and the squared Newton decrement; `accuracy` is the linear solve's."""
    smoothed = point.rho.copy()
    diagonal(smoothed)[...] += barrier[:, None]
    differences = log_differences(point.eigenvalues)
    slope = smoothed * differences
    gradient = slope - point.target
    diagonal(gradient)[...] = 0  # the eigenvalues are already optimal
    hessian = LogHessian(smoothed, point.eigenvalues)
    precondition = _lyapunov_preconditioner(slope, point.eigenvalues, hessian)
    normal = point.weights - np.eye(gradient.shape[-1]) if problem.unit_trace else None
    direction, rescale = _conjugate_gradients(hessian, precondition, gradient, normal, accuracy)
    decrement = inner(gradient, direction)[:, 0, 0]
    return _line_search(problem, point, direction * differences, rescale, barrier), decrement


def _lyapunov_preconditioner(slope: Array, eigenvalues: Array, hessian: LogHessian) -> LinearMap:
    """Invert Z ↦ SZ + ZS, with S = Dln_X[ρ + εI], between two entrywise scalings.

    For ρ of low rank the Hessian inherits the small eigenvalues of S, which its diagonal cannot
    see; this map has them too. The scaling is the geometric mean of the one that suits those
    directions, √(xᵢ + xⱼ), and the one that reproduces the diagonal.
    """

    def pair_sums(entries: Array) -> Array:
        return entries[:, :, None] + entries[:, None, :]

    sizes, axes = np.linalg.eigh(slope)
    entries = diagonal(slope).real
    floor = np.minimum(1e-15 * sizes[:, -1:], entries.min(-1, keepdims=True))
    inverse = 1 / pair_sums(np.maximum(sizes, floor))
    scaling = (pair_sums(eigenvalues) * pair_sums(entries) / hessian.entry_weights()) ** 0.25
    adjoint = dagger(axes)

    def apply(residual: Array) -> Array:
        solved = axes @ (inverse * (adjoint @ (scaling * residual) @ axes)) @ adjoint
        return scaling * (solved + dagger(solved))

    return apply


def _conjugate_gradients(
    hessian: LinearMap,
    precondition: LinearMap,
    residual: Array,
    normal: Array | None,
    accuracy: Array,
) -> tuple[Array, Array]:
    """Y and c with hessian(Y) + c · normal = residual and Y orthogonal to `normal`, if given."""
    rescale = np.zeros((len(residual), 1, 1))
    if normal is not None:
        dual = precondition(normal)
        dual /= inner(normal, dual)
    solution, search = np.zeros_like(residual), np.zeros_like(residual)
    previous = goal = None
    running = np.ones((len(residual), 1, 1), bool)
    for _ in range(_MAX_PRODUCTS):
        if normal is not None:
            along = inner(dual, residual)
            residual, rescale = residual - along * normal, rescale + along
        descent = precondition(residual)
        size = inner(residual, descent)
        if goal is None or previous is None:
            previous, goal = size, accuracy[:, None, None] ** 2 * size
        running &= size > goal
        if not running.any():
            break
        search = descent + size / np.where(running, previous, np.inf) * search
        product = hessian(search)
        curvature = inner(search, product)
        running &= curvature > 0  # false only once round-off is all that is left
        length = size / np.where(running, curvature, np.inf)
        solution += length * search
        residual = residual - length * product
        previous = size
    return solution, rescale[:, 0, 0]


def _line_search(
    problem: Problem, point: Iterate, log_step: Array, rescale: Array, barrier: Array
) -> Iterate:
    """Halve each step until the merit does not fall. One that always falls is not taken."""
    logarithm = np.zeros_like(log_step)
    diagonal(logarithm)[...] = np.log(point.eigenvalues)
    least = point.merit - 4e-15 * (1 + abs(point.merit))
    rotation = np.linalg.eigh(logarithm + log_step)[1]
    moved = best_in_basis(problem, point.basis @ rotation, barrier, point.scale + rescale)
    rows = np.flatnonzero(moved.merit < least)
    for halvings in range(1, _MAX_HALVINGS):
        if not len(rows):
            return moved
        rotation = np.linalg.eigh(logarithm[rows] + 0.5**halvings * log_step[rows])[1]
        shorter = best_in_basis(
            problem.pick(rows), point.basis[rows] @ rotation, barrier[rows], None
        )
        moved.overwrite(rows, shorter)
        rows = rows[shorter.merit < least[rows]]
    moved.overwrite(rows, point.pick(rows))
    return moved
