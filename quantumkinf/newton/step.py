"""One Newton step: a direction, then a line search in ln X."""

import numpy as np

from quantumkinf.arrays import Array, diagonal, inner
from quantumkinf.matrix_log import LogHessian
from quantumkinf.newton.iterate import Iterate, Problem, best_in_basis
from quantumkinf.newton.linear import (
    Constraint,
    conjugate_gradients,
    diagonal_preconditioner,
    lyapunov_preconditioner,
)
from quantumkinf.newton.path import Path

_MAX_HALVINGS = 25


def newton_step(problem: Problem, point: Iterate, path: Path) -> Iterate:
    """The next iterate. `path` is told the squared Newton decrement."""
    smoothed = point.rho.copy()
    diagonal(smoothed)[...] += path.barrier[:, None]
    hessian = LogHessian(smoothed, point.eigenvalues)
    slope = smoothed * hessian.differences
    gradient = slope - point.target
    diagonal(gradient)[...] = 0  # the eigenvalues are already optimal
    if path.mixed_qubits:  # their solves end in three products, whatever the preconditioner
        precondition = diagonal_preconditioner(hessian)
    else:
        precondition = lyapunov_preconditioner(
            slope, point.eigenvalues, hessian, path.congruent, problem.eigh
        )
    constraint = None
    if problem.unit_trace:
        constraint = Constraint(point.weights.copy(), -point.violation)
        diagonal(constraint.normal)[...] -= 1
    step, rescale, exhausted = conjugate_gradients(
        hessian, precondition, gradient, constraint, path.accuracy, max(path.products.tolist())
    )
    path.record(inner(gradient, step)[:, 0, 0] + rescale * point.violation, exhausted)
    return _line_search(problem, point, step * hessian.differences, rescale, path.barrier)


def _line_search(
    problem: Problem, point: Iterate, log_step: Array, rescale: Array, barrier: Array
) -> Iterate:
    """Halve each step until the merit does not fall. One that always falls is not taken."""
    logarithm = np.zeros(log_step.shape)
    diagonal(logarithm)[...] = np.log(point.eigenvalues)
    least = point.feasible_merit - 4e-15 * (1 + abs(point.feasible_merit))
    rotation = problem.eigh(logarithm + log_step)[1]
    moved = best_in_basis(problem, point.basis @ rotation, barrier, point.scale + rescale)
    rows = (moved.merit < least).nonzero()[0]
    for halvings in range(1, _MAX_HALVINGS):
        if not len(rows):
            return moved
        rotation = problem.eigh(logarithm[rows] + 0.5**halvings * log_step[rows])[1]
        shorter = best_in_basis(problem.pick(rows), point.basis[rows] @ rotation, barrier[rows])
        moved.overwrite(rows, shorter)
        rows = rows[shorter.merit < least[rows]]
    moved.overwrite(rows, point.pick(rows))
    return moved
