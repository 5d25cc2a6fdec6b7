"""Follow the optimum for ρ + εI down to a tiny ε, until the bounds for ρ itself meet."""

from typing import NamedTuple

import numpy as np

from quantumkinf.arrays import Array, dagger, diagonal
from quantumkinf.matrix_log import log_differences
from quantumkinf.newton.iterate import (
    NO_BARRIER,
    Iterate,
    Problem,
    best_in_basis,
    first_basis,
    with_eigenvalues,
)
from quantumkinf.newton.path import Path
from quantumkinf.newton.step import newton_step

_MAX_STEPS = 300
#: A problem that ends wider than this has lost the path, and follows it again in shorter strides.
_LOST = 1e-6
#: Large stacks are solved in parts of this many entries, which stay in the processor's cache.
_PART_ENTRIES = 2**14


class Solution(NamedTuple):
    """X, scaled to Tr XW = 1, whose Tr ρ ln X is within `width` of the maximum.

    The caller judges the width: it is as small as round-off allowed, and may be infinite.
    """

    eigenvalues: Array
    basis: Array
    width: Array  #: ln λ_max(B^-1/2 · Dln_X[ρ] · B^-1/2), for B = shift · I + scale · W
    shift: Array
    scale: Array


def solve(problem: Problem, start: Array | None = None) -> Solution:
    """Solve each problem. `start` holds the bases of solutions to nearby problems."""
    count, dimension = problem.weights.shape
    size = max(1, _PART_ENTRIES // dimension**2)
    if count <= size:
        return _solve_part(problem, start)
    parts = [slice(first, first + size) for first in range(0, count, size)]
    solved = [_solve_part(problem.pick(p), None if start is None else start[p]) for p in parts]
    return Solution(*map(np.concatenate, zip(*solved, strict=True)))


def without_barrier(problem: Problem, solution: Solution) -> tuple[Array, Array, Array]:
    """For ρ itself, the X with the solution's basis and B, and the price of its violation.

    Together they give the value to second order in ε, so that small values keep their digits.
    The third array is the violation Tr XW − 1 of the solution itself.
    """
    populations, costs = problem.diagonals(solution.basis)
    eigenvalues = populations / (solution.shift[:, None] + solution.scale[:, None] * costs)
    price = solution.scale * np.vecdot(eigenvalues, costs - 1)
    return eigenvalues, price, np.vecdot(solution.eigenvalues, costs - 1)


def _solve_part(problem: Problem, start: Array | None) -> Solution:
    solution = _follow(problem, start, Path(problem, warm=start is not None))
    if np.count_nonzero(lost := solution.width > _LOST):
        again = problem.pick(lost)
        retried = _follow(again, None, Path(again, cautious=True))
        for kept, new in zip(solution, retried, strict=True):
            kept[lost] = new
    return solution


def _follow(problem: Problem, start: Array | None, path: Path) -> Solution:
    basis = first_basis(problem, path.barrier) if start is None else start
    point = best_in_basis(problem, basis, path.barrier)
    best = Solution(point.eigenvalues.copy(), basis.copy(), *np.full((3, len(basis)), np.inf))
    for _ in range(_MAX_STEPS):
        moved = False
        if np.count_nonzero(near := path.near_the_end()):
            found, before = _bracketed(problem, point), best.width[path.rows]
            better = near & (found.width < before)
            for kept, new in zip(best, found, strict=True):
                kept[path.rows[better]] = new[better]
            widths = best.width[path.rows]
            done, back = path.judge(widths, widths < before / 2, _size(problem, point))
            if done.all():
                break
            moved = bool(back.any())
            if done.any():
                problem, point = problem.pick(~done), point.pick(~done)
                path.keep(~done)
        if path.advance() or moved:
            point = with_eigenvalues(
                problem, point.basis, point.rho, point.weights, path.barrier, point.scale
            )
        point = newton_step(problem, point, path)
    return best


def _size(problem: Problem, point: Iterate) -> Array:
    """Roughly the divergence, capped at 1, so that small values get narrow brackets."""
    if not problem.unit_trace:
        return point.merit.clip(0, 1)
    spectrum = problem.spectrum + NO_BARRIER
    return (np.vecdot(spectrum, np.log(spectrum)) - point.merit).clip(0, 1)


def _bracketed(problem: Problem, point: Iterate) -> Solution:
    """The point with the distance between its two bounds, infinite while B is not positive."""
    target = point.shift[:, None] + point.scale[:, None] * problem.weights
    valid = (target.min(-1) > 0) & np.isfinite(point.merit)
    whitening = point.basis / np.sqrt(np.where(valid[:, None], target, 1))[:, :, None]
    residual = point.rho * log_differences(point.eigenvalues) - point.target
    excess = np.linalg.eigvalsh(whitening @ residual @ dagger(whitening))[:, -1]
    mass = np.vecdot(point.eigenvalues, diagonal(point.target).real)  # Tr XB = 1 + dε
    width = np.log(np.maximum((1 + excess) * mass, 1)) + abs(point.violation)
    eigenvalues = point.eigenvalues / (mass - point.scale * point.violation)[:, None]
    return Solution(
        eigenvalues, point.basis, np.where(valid, width, np.inf), point.shift, point.scale
    )
