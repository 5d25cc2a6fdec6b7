"""Follow the optimum for ρ + εI down to a tiny ε, until the bounds for ρ itself meet."""

from typing import NamedTuple

import numpy as np

from quantumkinf.arrays import Array, dagger, diagonal, squared_modulus
from quantumkinf.matrix_log import log_differences
from quantumkinf.newton.iterate import (
    Iterate,
    Problem,
    best_in_basis,
    first_basis,
    with_eigenvalues,
)
from quantumkinf.newton.step import newton_step

#: The last ε. It costs d · ε of width, and leaves the slack that absorbs round-off in the bound.
LAST_BARRIER = 1e-14
_NO_BARRIER = 1e-60
_SHRINK = 0.03
_MAX_STEPS = 300
#: Steps at the last ε that may pass without halving the width.
_PATIENCE = 4
#: Large stacks are solved in parts of this many entries, which stay in the processor's cache.
_PART_ENTRIES = 2**14


class Solution(NamedTuple):
    """X, scaled to Tr XW = 1, whose Tr ρ ln X is within `width` of the maximum.

    The caller judges the width: it is as small as round-off allowed, and may be infinite.
    """

    eigenvalues: Array
    basis: Array
    width: Array  #: ln λ_max(B^-1/2 · Dln_X[ρ] · B^-1/2), for B = (1 − scale) · I + scale · W
    scale: Array
    polished: Array  #: the best eigenvalues in this basis for ρ itself, free of the barrier


def solve(problem: Problem, start: Array | None = None) -> Solution:
    """Solve each problem. `start` holds the bases of solutions to nearby problems."""
    count, dimension = problem.weights.shape
    size = max(1, _PART_ENTRIES // dimension**2)
    parts = [slice(first, first + size) for first in range(0, count, size)]
    solved = [_solve_part(problem.pick(p), None if start is None else start[p]) for p in parts]
    return (
        solved[0] if len(solved) == 1 else Solution(*map(np.concatenate, zip(*solved, strict=True)))
    )


class _Path:
    """Where each unfinished problem stands on its way down in ε."""

    def __init__(self, problem: Problem, warm: bool) -> None:
        count, self.dimension = problem.weights.shape
        self.rows = np.arange(count)
        self.least = problem.spectrum.min(-1)
        self.last = np.where(self.least > 1e-8, _NO_BARRIER, LAST_BARRIER)
        self.barrier = self._cut_short(np.full(count, 1e-12) if warm else _first_barrier(problem))
        self.decrement = np.full(count, np.inf)
        self.idle = np.zeros(count, int)
        self.forcing = np.full(count, 0.1)

    def keep(self, kept: Array) -> None:
        for name in ("rows", "least", "last", "barrier", "decrement", "idle", "forcing"):
            setattr(self, name, getattr(self, name)[kept])

    def arrived(self) -> Array:
        return self.barrier <= self.last

    def accuracy(self) -> Array:
        """Rough linear solves keep to the path; only the last steps need sharp ones."""
        distance = np.sqrt(abs(self.decrement) / np.maximum(self.barrier, self.least))
        return np.where(self.arrived(), np.minimum(distance.clip(1e-4), self.forcing), self.forcing)

    def record(self, decrement: Array) -> None:
        """Slow progress close to the path means that the rough solves miss a direction."""
        slow = (decrement > self.decrement / 4) & (decrement < 1e3 * self.dimension * self.barrier)
        self.forcing = np.where(slow, (self.forcing / 10).clip(1e-5), self.forcing)
        self.decrement = decrement

    def advance(self) -> bool:
        """Lower ε where the last step began close to the path; say whether any ε changed."""
        centred = ~self.arrived() & (self.decrement < self.dimension * self.barrier)
        if not centred.any():
            return False
        self.barrier = np.where(centred, self._cut_short(_SHRINK * self.barrier), self.barrier)
        self.decrement = np.where(centred, np.inf, self.decrement)
        return True

    def retreat(self, rows: Array) -> None:
        """Round-off is wider than the slack that ε leaves, so settle for a larger ε."""
        self.last[rows] = self.barrier[rows] = np.maximum(self.last[rows] / _SHRINK, LAST_BARRIER)
        self.decrement[rows], self.idle[rows] = np.inf, 0

    def _cut_short(self, barrier: Array) -> Array:
        """Once ε is no larger than the spectrum of ρ, that spectrum is barrier enough."""
        return np.where(barrier < 10 * self.least, self.last, np.maximum(barrier, self.last))


def _solve_part(whole: Problem, start: Array | None) -> Solution:
    problem, path = whole, _Path(whole, warm=start is not None)
    basis = first_basis(problem, path.barrier) if start is None else start
    point = best_in_basis(problem, basis, path.barrier)
    best = point.pick(path.rows)
    widths = np.full(len(basis), np.inf)
    for _ in range(_MAX_STEPS):
        near = path.arrived() & (path.decrement < 1e-4)
        retreated = False
        if near.any():
            width = np.where(near, _width(problem, point), np.inf)
            before = widths[path.rows]
            path.idle = np.where(
                near
                & ~(width < before / 2)
                & (path.decrement < np.maximum(path.dimension * path.barrier, 1e-12)),
                path.idle + 1,
                0,
            )
            better = width < before
            best.overwrite(path.rows[better], point.pick(better))
            widths[path.rows] = width = np.minimum(width, before)
            slack = 2 * path.dimension * np.maximum(path.last, 1e-15)
            stuck = path.idle >= _PATIENCE
            hopeful = stuck & (width > np.maximum(slack / _SHRINK, 2e-11))
            done = near & (width <= slack + 1e-12 * _size(problem, point)) | (stuck & ~hopeful)
            if done.all():
                break
            if retreated := hopeful.any():
                path.retreat(hopeful)
            if done.any():
                problem, point = problem.pick(~done), point.pick(~done)
                path.keep(~done)
        if path.advance() or retreated:
            point = with_eigenvalues(
                problem, point.basis, point.rho, point.weights, path.barrier, point.scale
            )
        point, decrement = newton_step(problem, point, path.barrier, path.accuracy())
        path.record(decrement)
    bare = with_eigenvalues(
        whole, best.basis, best.rho, best.weights, np.full(len(basis), _NO_BARRIER), best.scale
    )
    eigenvalues = best.eigenvalues / _mass(best)[:, None]
    return Solution(eigenvalues, best.basis, widths, best.scale, bare.eigenvalues)


def _first_barrier(problem: Problem) -> Array:
    """A tenth of the trace, or less where that would lift ρ over a nearby threshold."""
    share = np.ones(len(problem.weights))
    if problem.unit_trace:
        excess = np.vecdot(squared_modulus(problem.factor).sum(-1), problem.weights) - 1
        share = np.minimum(share, excess / problem.weights.mean(-1))
    return 0.1 * share / problem.weights.shape[-1]


def _mass(point: Iterate) -> Array:
    """Tr XB, which is 1 + dε."""
    return np.vecdot(point.eigenvalues, diagonal(point.target).real)


def _size(problem: Problem, point: Iterate) -> Array:
    """Roughly the divergence, capped at 1, so that small values get narrow brackets."""
    if not problem.unit_trace:
        return point.merit.clip(0, 1)
    spectrum = problem.spectrum + _NO_BARRIER
    return (np.vecdot(spectrum, np.log(spectrum)) - point.merit).clip(0, 1)


def _width(problem: Problem, point: Iterate) -> Array:
    """The distance between the two bounds; infinite while B is not positive."""
    target = point.shift[:, None] + point.scale[:, None] * problem.weights
    valid = (target.min(-1) > 0) & np.isfinite(point.merit)
    whitening = point.basis / np.sqrt(np.where(valid[:, None], target, 1))[:, :, None]
    residual = point.rho * log_differences(point.eigenvalues) - point.target
    excess = np.linalg.eigvalsh(whitening @ residual @ dagger(whitening))[:, -1]
    return np.where(valid, np.log((1 + excess.clip(-0.5)) * _mass(point)).clip(0), np.inf)
