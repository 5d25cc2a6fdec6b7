"""The small quadratic programs that give the multipliers, one unknown for each constraint."""

import numpy as np

from quantumkinf.base.jit import jitable_alone
from quantumkinf.base.linear_algebra import Array

#: A constraint whose pivot has shrunk by this factor depends on the earlier ones.
_DEPENDENT = 1e-13


@jitable_alone
def solve_on(matrix: Array, right: Array, free: Array) -> Array:
    """Solve a positive semidefinite system in its `free` unknowns, by Gaussian elimination.

    The other unknowns are 0, and so are those of rows that depend on earlier rows.
    """
    count = len(right)
    reduced, solution = matrix.copy(), right.copy()
    for j in range(count):
        if not (free[j] and reduced[j, j] > _DEPENDENT * matrix[j, j]):
            reduced[j, j] = np.inf
        for i in range(j + 1, count):
            share = reduced[i, j] / reduced[j, j]
            solution[i] -= share * solution[j]
            for k in range(j + 1, count):
                reduced[i, k] -= share * reduced[j, k]
    for j in range(count - 1, -1, -1):
        for k in range(j + 1, count):
            solution[j] -= reduced[j, k] * solution[k]
        solution[j] /= reduced[j, j]
    return solution


@jitable_alone
def switch_constraint(free: Array, multipliers: Array, slacks: Array, inequalities: Array) -> bool:
    """Release an inequality of negative multiplier, or impose one of negative slack, if any.

    Always switching the first such inequality ends after finitely many switches (Murty's rule).
    """
    for j in range(len(free)):
        if inequalities[j] and (multipliers[j] if free[j] else slacks[j]) < 0:
            free[j] = not free[j]
            return True
    return False


@jitable_alone
def multiplier_step(matrix: Array, slope: Array, multipliers: Array, inequalities: Array) -> Array:
    """The δ of least slope · δ + ½ δ · matrix · δ, with multipliers + δ ≥ 0 on inequalities."""
    count = len(slope)
    if count == 1 and matrix[0, 0] > 0:  # the usual case, which needs no search
        step = np.empty(1)
        step[0] = max(-slope[0] / matrix[0, 0], -multipliers[0] if inequalities[0] else -np.inf)
        return step
    free = np.empty(count, np.bool_)
    right, moved, slacks = np.empty(count), np.empty(count), np.empty(count)
    for j in range(count):
        free[j] = not inequalities[j] or multipliers[j] > 0
    for _ in range(most_switches(count)):
        for j in range(count):
            right[j] = -slope[j]
            for k in range(count):
                if not free[k]:
                    right[j] += matrix[j, k] * multipliers[k]
        step = solve_on(matrix, right, free)
        for j in range(count):
            slacks[j] = -right[j]
            for k in range(count):
                slacks[j] += matrix[j, k] * step[k]
            moved[j] = multipliers[j] + step[j] if free[j] else 0.0
        for j in range(count):
            if not free[j]:
                step[j] = -multipliers[j]
        if not switch_constraint(free, moved, slacks, inequalities):
            break
    return step


@jitable_alone
def most_switches(count: int) -> int:
    """A limit for Murty's rule, which round-off can make cycle where a slack is 0."""
    return 1 + count * (count + 1)
