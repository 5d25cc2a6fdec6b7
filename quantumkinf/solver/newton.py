"""The one Newton solver, behind both D_M and D_inf. See docs/methods.md."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from quantumkinf.base.linear_algebra import (
    Array,
    LogHessian,
    dagger,
    diagonal,
    inner,
    log_differences,
    squared_modulus,
)
from quantumkinf.solver.problem import (
    LAST_BARRIER,
    NO_BARRIER,
    Eigensolver,
    Iterate,
    Problem,
    best_in_basis,
    first_basis,
    with_eigenvalues,
)

# Where each problem stands on its way down in ε, and how hard its linear solves must work.


#: The factor by which ε goes back up where round-off is wider than its slack.
_RETREAT = 30
#: A least eigenvalue of ρ above this needs hardly any barrier.
_WELL_MIXED = 1e-6
#: A squared decrement at which the bounds are as close as they can be.
_ROUND_OFF = 1e-28
_FIRST_PRODUCTS, _MOST_PRODUCTS = 60, 4000
_WARM_BARRIER = 1e-12
#: Steps at the last ε that may pass without halving the width.
_PATIENCE = 4
#: A width for which it is not worth going back to a larger ε.
_GOOD_ENOUGH = 2e-11


class Path:
    """One entry for each unfinished problem."""

    def __init__(self, problem: Problem, warm: bool = False, cautious: bool = False) -> None:
        count, self.dimension = problem.weights.shape
        # Long strides save steps, but leave the path, where large problems need many products.
        self.shrink = 0.4 if cautious else min(max(self.dimension / 160, 0.03), 0.25)
        self.rows = np.arange(count)
        self.least = problem.spectrum.min(-1)
        self.mixed_qubits = self.dimension == 2 and bool(self.least.min() > _WELL_MIXED)
        self.last = np.where(self.least > 1e-8, NO_BARRIER, LAST_BARRIER)
        first = np.full(count, _WARM_BARRIER) if warm else _first_barrier(problem)
        self.barrier = self._cut_short(first)
        self.decrement = np.full(count, np.inf)
        self.slow = np.zeros(count, bool)
        self.idle = np.zeros(count, int)
        self.roughest = np.full(count, 0.2)  #: the loosest accuracy allowed in a linear solve
        self.products = np.full(count, _FIRST_PRODUCTS)  #: allowed in a linear solve
        self.exhausted = np.zeros(count, bool)
        self.congruent = np.zeros(count, bool)  #: which of the two preconditioners is in use

    def keep(self, kept: Array) -> None:
        for name, entries in list(vars(self).items()):
            if isinstance(entries, np.ndarray):
                setattr(self, name, entries[kept])

    def near_the_end(self) -> Array:
        """Where the bounds are worth their eigenproblem: the steps are tiny, or gain no more."""
        return (self.barrier <= self.last) & (self.decrement < np.where(self.slow, 1e-4, 1e-10))

    def accuracy(self, size: Array) -> Array:
        """For a linear solve whose squared decrement is about `size`.

        Rough solves keep to the path. At its end they are sharp enough for quadratic convergence,
        and without a barrier no sharper than round-off makes worth while.
        """
        size = abs(size) + _ROUND_OFF
        barred = np.maximum(abs(self.decrement) / np.maximum(self.barrier, self.least), 1e-8)
        free = np.maximum(10 * size, _ROUND_OFF / size)
        sharp = np.sqrt(np.where(self.barrier > NO_BARRIER, barred, free))
        return np.where(self.barrier > self.last, self.roughest, np.minimum(sharp, self.roughest))

    def record(self, decrement: Array, exhausted: Array) -> None:
        """Slow progress close to the path means that the rough solves miss a direction."""
        self.slow = decrement > self.decrement / 4
        if np.count_nonzero(self.slow):
            missing = self.slow & (decrement < 1e3 * self.dimension * self.barrier)
            self.roughest = np.where(missing, np.maximum(self.roughest / 10, 1e-5), self.roughest)
        if np.count_nonzero(exhausted):
            self.congruent ^= exhausted
            # Where neither preconditioner is enough, the solves get more products.
            stalled = exhausted & self.exhausted
            self.products = np.minimum(self.products * (1 + stalled), _MOST_PRODUCTS)
        self.exhausted = exhausted
        self.decrement = decrement

    def advance(self) -> bool:
        """Lower ε where the last step began close to the path; say whether any ε changed."""
        close = self.decrement < 10 * self.dimension * self.barrier
        centred = close & (self.barrier > self.last)
        if not np.count_nonzero(centred):
            return False
        self.barrier = np.where(centred, self._cut_short(self.shrink * self.barrier), self.barrier)
        self.decrement = np.where(centred, np.inf, self.decrement)
        return True

    def judge(self, widths: Array, halved: Array, sizes: Array) -> tuple[Array, Array]:
        """Which problems are finished, and which have gone back to a larger ε.

        They go back where round-off is wider than the slack that ε leaves.
        """
        near = self.near_the_end()
        settled = self.decrement < np.maximum(self.dimension * self.barrier, 1e-12)
        self.idle = np.where(
            near & settled & ~halved & (~self.exhausted | (self.products == _MOST_PRODUCTS)),
            self.idle + 1,
            0,
        )
        slack = 2 * self.dimension * np.maximum(self.last, 1e-15)
        stuck = self.idle >= _PATIENCE
        back = stuck & (widths > np.maximum(_RETREAT * slack, _GOOD_ENOUGH))
        if np.count_nonzero(back):
            larger = np.maximum(_RETREAT * self.last[back], LAST_BARRIER)
            self.last[back] = self.barrier[back] = larger
            self.decrement[back], self.idle[back] = np.inf, 0
        return (near & (widths <= slack + 1e-12 * sizes)) | (stuck & ~back), back

    def _cut_short(self, barrier: Array) -> Array:
        """Once ε nears the spectrum of ρ, that is barrier enough; the sooner, the larger it is."""
        near = np.where(self.least > _WELL_MIXED, 1000, 10) * self.least
        return np.where(barrier < np.maximum(near, 3 * self.last), self.last, barrier)


def _first_barrier(problem: Problem) -> Array:
    """A tenth of the trace, or less where that would lift ρ over a nearby threshold."""
    share = np.ones(len(problem.weights))
    if problem.unit_trace:
        excess = np.vecdot(squared_modulus(problem.factor).sum(-1), problem.weights) - 1
        share = np.minimum(share, excess / problem.weights.mean(-1))
    return 0.1 * share / problem.weights.shape[-1]


# The Newton equation, by preconditioned conjugate gradients.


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


# One Newton step: a direction, then a line search in ln X.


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


# Follow the optimum for ρ + εI down to a tiny ε, until the bounds for ρ itself meet.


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
