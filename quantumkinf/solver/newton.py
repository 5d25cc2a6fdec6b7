"""The one Newton solver, behind D_M, D_inf and their relatives. docs/methods.md explains it.

It maximises Tr ρ f(X) − Tr XW over X ≻ 0, subject to Tr XBⱼ = 0 or ≥ 0 for each constraint.
The iteration is written for one problem, and this module runs it over a stack: as plain Python at
first, and compiled once there has been enough work to repay that.
"""

from math import log
from typing import NamedTuple

import numpy as np

from quantumkinf.base.errors import ConvergenceError
from quantumkinf.base.jit import compiled, jitable_alone
from quantumkinf.base.linear_algebra import Array, Number
from quantumkinf.solver.iterate import Iterate, SingleProblem
from quantumkinf.solver.matrices import assign, dot, extremes, real_diagonal
from quantumkinf.solver.path import follow_path

_MAX_STEPS = 800
#: Below this ratio between weights, LAPACK's eigenvectors begin to widen the bracket.
_GRADED = 1e-24
#: Eigenvalues of ρ below this are solved for like all others, but not counted in its rank.
_RANK_TOLERANCE = 1e-15
#: What the interpreter adds to a typical solve, and what compiling takes.
_PYTHON_SECONDS, _COMPILE_SECONDS = 2e-3, 18.0
#: Compiled code works in complex numbers. Past this size, real ones save more than compiling does.
_LARGEST_COMPILED_REAL = 40


class Problem(NamedTuple):
    """A stack of n problems, each written in the eigenbasis of its W.

    Without constraints the result is the measured divergence between ρ and W: D_M for the `power`
    0, and the Rényi divergence of order α > ½ for the power 1 − 1/α. With constraints, the weights
    must be 1 and the power 0. X is then the state that minimises D(ρ‖X) among those that meet
    the constraints. Scale each Bⱼ to a top eigenvalue near 1. A single one must be diagonal.
    """

    factor: Array  #: (n, d, r), with ρ = factor · factor†
    spectrum: Array  #: (n, d), the eigenvalues of ρ
    weights: Array  #: (n, d), the eigenvalues of W: positive, and ascending if they are graded
    constraints: Array | None = None  #: (n, m, d, d), the Hermitian Bⱼ
    inequalities: Array | None = None  #: (m,), true for Tr XBⱼ ≥ 0; by default all are
    power: float = 0.0  #: the β of f(x) = (x^β − 1)/β, between −1 and 1; 0 for ln x


class Solution(NamedTuple):
    """X, scaled to Tr XW = 1, and bounds on the divergence, for each problem of a stack.

    The caller judges the bounds: they are as close as round-off allowed, and a solve that failed
    has an infinite `width`. With constraints, `upper` is D(ρ‖X). The width includes what the
    `slacks` lack, but the caller must make that up. After a sharp solve, Dln_X[ρ] is at most
    e^width · (W − Σ λⱼBⱼ).
    """

    eigenvalues: Array  #: (n, d)
    populations: Array  #: (n, d), the diagonal of ρ in `basis`
    prices: Array  #: (n, d), the diagonal of W − Σ λⱼBⱼ in `basis`
    basis: Array  #: (n, d, d), the eigenvectors of X
    multipliers: Array  #: (n, m), the λⱼ
    slacks: Array  #: (n, m), Tr XBⱼ
    value: Array  #: (n,), the best estimate, which is free of the barrier to second order
    lower: Array
    upper: Array
    width: Array
    work: Array  #: (n, 5), the fields of `SolverStatistics`


class SolverStatistics(NamedTuple):
    """The work behind a result: whole numbers, or arrays for a stack. All are 0 if none was needed.

    Attributes
    ----------
    steps : int or ndarray
        Newton steps.
    eigendecompositions : int or ndarray
        Those of the solver, without the ones that checked the input.
    hessian_products : int or ndarray
        Iterations of conjugate gradients. Each takes two to six matrix products.
    rank : int or ndarray
        The number of eigenvalues of ρ above round-off.
    dimension : int or ndarray
        The dimension of the space in which the problem was solved.

    Examples
    --------
    >>> import quantumkinf as qk
    >>> found = qk.d_inf([[0.5, 0.45], [0.45, 0.5]], [[1, 0], [0, 0]], 0.95)
    >>> found.statistics.rank, found.statistics.dimension
    (2, 2)
    """

    steps: Number
    eigendecompositions: Number
    hessian_products: Number
    rank: Number
    dimension: Number

    @classmethod
    def of(cls, work: Array, shape: tuple[int, ...]) -> SolverStatistics:
        """From `Solution.work`, for a stack of the given shape."""
        return cls(*(work.T.reshape(-1, *shape) if shape else work[0].tolist()))


def no_work(count: int) -> Array:
    """`Solution.work` for problems that have not been solved."""
    return np.zeros((count, len(SolverStatistics._fields)), int)


def half_space_problem(factor: Array, spectrum: Array, costs: Array) -> Problem:
    """D_inf's problem: the closest state with Tr XW ≤ 1, for the diagonal W of `costs` (n, d)."""
    count, dimension = costs.shape
    constraints = np.zeros((count, dimension**2))
    constraints[:, :: dimension + 1] = 1 - costs
    shape = count, 1, dimension, dimension
    return Problem(factor, spectrum, np.ones(costs.shape), constraints.reshape(shape))


def solve(problem: Problem, start: Array | None = None, sharp: bool = False) -> Solution:
    """Solve each problem. `start` holds the bases of solutions to nearby problems.

    The value is always accurate to round-off, but X may be accurate only to about 1e-8. If `sharp`,
    the solve goes on until X too is accurate, and the width is that of the first-order bound.
    """
    seconds = len(problem.weights) * _PYTHON_SECONDS
    if problem.constraints is not None:  # the multipliers come from loops over three indices
        seconds *= 1 + problem.constraints.shape[1] ** 3 // 25
    try:
        return _solve(problem, start, sharp, seconds)
    except np.linalg.LinAlgError as error:
        raise ConvergenceError("the solver's iterates left the range of float64") from error


def _solve(problem: Problem, start: Array | None, sharp: bool, seconds: float) -> Solution:
    """`solve`, for a call that would take about `seconds` in plain Python."""
    factor, spectrum, weights, constraints, inequalities, power = problem
    count, dimension = weights.shape
    if constraints is None:
        constraints = np.empty((count, 0, dimension, dimension), factor.dtype)
    inequalities = np.array(
        [True] * constraints.shape[1] if inequalities is None else inequalities, bool
    )
    is_real = "c" not in (factor.dtype.kind, constraints.dtype.kind)
    is_real = is_real and (start is None or start.dtype.kind != "c")
    run = _solve_each
    if not is_real or dimension <= _LARGEST_COMPILED_REAL:
        run = _kernel.for_work(seconds, _COMPILE_SECONDS)
    kind = float if is_real and run is _solve_each else complex
    if run is _solve_each:  # like compiled code, it tests for inf and NaN and must not warn
        run = np.errstate(all="ignore")(run)

    shape = count, dimension, dimension
    bases = np.zeros(shape, kind) if start is None else np.array(start, kind, order="C")
    vectors, duals = np.empty((3, count, dimension)), np.empty((2, count, len(inequalities)))
    figures, work = np.empty((4, count)), no_work(count)
    given = (
        np.array(factor, kind, order="C"),
        np.array(spectrum, float, order="C"),
        np.array(weights, float, order="C"),
        np.array(constraints, kind, order="C"),
        inequalities,
    )
    settings = float(power), start is not None, sharp, _MAX_STEPS
    run(*given, *settings, vectors, bases, duals, figures, work)
    return Solution(
        *(vectors[0], vectors[1], vectors[2], bases.real if is_real else bases),
        *(duals[0], duals[1], figures[0], figures[1], figures[2], figures[3], work),
    )


def compile_solver() -> None:
    """Compile the solver now, or load it from the cache, so that every later call is fast.

    This is never needed: the solver runs as plain Python, and compiles itself once there has been
    enough work. Call this before timing it, or before a long run. The first call after
    installation takes up to half a minute, and the first call in each later process under 1 s.

    Examples
    --------
    >>> import quantumkinf as qk
    >>> qk.compile_solver()  # doctest: +SKIP
    """
    trivial = Problem(np.ones((1, 1, 1)), np.ones((1, 1)), np.ones((1, 1)))
    _solve(trivial, None, False, _COMPILE_SECONDS)


def _solve_each(
    factors: Array,
    spectra: Array,
    weights: Array,
    constraints: Array,
    inequalities: Array,
    power: float,
    is_warm: bool,
    is_sharp: bool,
    max_steps: int,
    vectors: Array,
    bases: Array,
    duals: Array,
    figures: Array,
    work: Array,
) -> None:
    """Fill the last five arguments with the fields of `Solution`, in its order."""
    dimension, is_constrained = weights.shape[1], len(inequalities) > 0
    for n in range(len(factors)):
        diagonal, entropy = np.zeros((dimension, dimension), bases.dtype), 0.0
        for i in range(dimension):
            diagonal[i, i] = weights[n, i]
            if not is_warm:
                bases[n, i, i] = 1.0
        rank = 0
        for p in spectra[n]:
            rank += p > _RANK_TOLERANCE
            if is_constrained and p > 0:
                entropy -= p * log(p)
        lightest, heaviest = extremes(weights[n])
        graded = lightest < _GRADED * heaviest
        problem = SingleProblem(factors[n], diagonal, constraints[n], inequalities, power, graded)
        least = extremes(spectra[n])[0]
        outcome = follow_path(problem, least, entropy, bases[n], is_warm, is_sharp, max_steps)

        point, width = outcome.point, outcome.bound.width
        x, populations = vectors[0, n], vectors[1, n]
        mass = _unpack(point, power, x, populations, vectors[2, n])
        assign(bases[n], point.frame.basis)
        for j in range(len(inequalities)):
            duals[0, n, j] = outcome.bound.multiplier_scale * point.multipliers[j]
            duals[1, n, j] = point.slacks[j] / mass
        value, reached = _divergences(populations, point.prices, x, power)
        lower, upper = value, max(reached + width, value)
        if is_constrained:
            upper = max(-entropy - reached, 0.0)
            lower = max(upper - width, 0.0)
            value = min(max(-entropy - value, lower), upper)
        figures[0, n], figures[1, n], figures[2, n], figures[3, n] = value, lower, upper, width
        work[n, 0], work[n, 1] = outcome.steps, outcome.eigendecompositions
        work[n, 2], work[n, 3], work[n, 4] = outcome.products, rank, dimension


@jitable_alone
def _unpack(point: Iterate, power: float, x: Array, populations: Array, prices: Array) -> float:
    """Fill in three fields of the solution, and return the Tr XW by which X was divided."""
    mass, trace = dot(point.eigenvalues, real_diagonal(point.frame.weights)), 0.0
    for i in range(len(x)):
        x[i], prices[i] = point.eigenvalues[i] / mass, point.prices[i]
        populations[i] = point.frame.rho[i, i].real
        trace += populations[i]
    if power != 0:  # the iteration has rescaled ρ
        for i in range(len(x)):
            populations[i] /= trace
    return mass


@jitable_alone
def _divergences(populations: Array, prices: Array, x: Array, power: float) -> tuple[float, float]:
    """The classical divergence between populations and prices, and ln(Tr ρX^β)/β or Tr ρ ln X."""
    classical = reached = largest = 0.0
    for i in range(len(x)):
        largest = max(largest, populations[i] / prices[i])
    excess_order = power / (1 - power)  # α − 1
    for i in range(len(x)):
        p = populations[i]
        if p > 0 and power == 0:
            classical += p * log(p / prices[i])
            reached += p * log(x[i])
        elif p > 0:
            classical += p * (p / prices[i] / largest) ** excess_order
            reached += p * x[i] ** power
    if power == 0:
        return classical, reached
    return log(largest) + log(classical) / excess_order, log(reached) / power


_kernel = compiled(_solve_each, "the solver", single_threaded=True)
