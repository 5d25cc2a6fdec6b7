"""The problem behind D_M and D_inf, and its best point within a given eigenbasis."""

from collections.abc import Callable
from math import inf, isnan, log
from typing import Any, NamedTuple

import numpy as np

from quantumkinf.base.jit import run_rows
from quantumkinf.base.linear_algebra import (
    Array,
    dagger,
    diagonal,
    log_differences,
    squared_modulus,
)
from quantumkinf.solver.classical import Floats, solve_law

# The multipliers of D_inf's two constraints, within one eigenbasis.
#
# X has the eigenvalues p/mixed, where mixed = shift + scale · cost and shift + scale = 1.


#: Below this variance of the costs, relative to ρ's spread over a basis, that basis is flat.
_FLAT = 1e-8
#: Below this, shift + scale · cost would lose too many digits to cancellation.
_LEAST_MIXED = 1e-3
_FIGURES = 5


class Balance(NamedTuple):
    """`mixed`, and the fields of `Iterate` that follow from it."""

    mixed: Array
    shift: Array
    scale: Array
    violation: Array
    merit: Array
    feasible_merit: Array


def balance(populations: Array, costs: Array, expected: Array, slack: Array) -> Balance:
    """The best X in a basis, unless the `expected` scale (NaN for none) is good enough.

    For a nearly pure X, the slightest rotation moves the exact scale a long way. So the expected
    one, which comes from the Newton step and knows of rotations, is taken wherever it violates
    the constraint by about `slack` or less; the next step makes that good.
    """
    answers = np.empty((len(costs), _FIGURES + costs.shape[-1]))
    helpers = [solve_law, _exact, _merit_and_violation, _is_flat]
    run_rows(_balance_rows, helpers, answers, populations, costs, expected, slack)
    return Balance(answers[:, _FIGURES:], *answers.T[:_FIGURES])


def _balance_rows(answers: Array, populations: Any, costs: Any, expected: Any, slack: Any) -> None:
    for row in range(len(costs)):
        law, cost, mixed = populations[row], costs[row], answers[row, _FIGURES:]
        best, shift, scale, feasible = _exact(law, cost)
        merit = feasible_merit = _merit_and_violation(law, cost, best)[0] if feasible else -inf
        violation, guess = 0.0, 0.0 if isnan(expected[row]) else expected[row]
        if _is_flat(law, cost, guess):
            best, shift, scale = [1 + guess * (c - 1) for c in cost], 1 - guess, guess
            merit, violation = _merit_and_violation(law, cost, best)
        elif feasible and not isnan(expected[row]):
            change, blur, positive = guess - scale, 0.0, True
            proposed = [best[i] + change * (cost[i] - 1) for i in range(len(cost))]
            for i in range(len(cost)):
                positive = positive and proposed[i] > 1e-6 * best[i]
                blur += (1 + abs(cost[i] - 1)) / max(best[i], 1.0)
            figures = _merit_and_violation(law, cost, proposed) if positive else (-inf, inf)
            if abs(figures[1]) <= min(100 * blur * slack[row], 1e-4):
                best, shift, scale = proposed, shift - change, guess
                merit, violation = figures
        for i, figure in enumerate((shift, scale, violation, merit, feasible_merit)):
            answers[row, i] = figure
        for i in range(len(cost)):
            mixed[i] = best[i]


def _exact(populations: Floats, costs: Floats) -> tuple[list[float], float, float, bool]:
    """`mixed`, shift and scale that meet both constraints, which is K_inf's problem, if any do.

    The mean cost is pulled to 1 from either side, which keeps the merit smooth in the basis.
    """
    total = excess = 0.0
    for i in range(len(costs)):
        total += populations[i]
        excess += populations[i] * (costs[i] - 1)
    sign = -1.0 if excess > 0 else 1.0
    values = [sign * cost for cost in costs]
    top = max(values)
    room, odds = 1.0, 1e100
    if top > sign:
        room = top - sign
        odds = min(solve_law([p / total for p in populations], values, sign, top)[1], odds)
    mixed = [(odds + (top - value) / room) / (1 + odds) for value in values]
    return mixed, (odds + top / room) / (1 + odds), -sign / (room * (1 + odds)), top > sign


def _merit_and_violation(populations: Floats, costs: Floats, mixed: Floats) -> tuple[float, float]:
    merit = violation = 0.0
    for i in range(len(costs)):
        eigenvalue = populations[i] / mixed[i]
        merit += populations[i] * log(eigenvalue)
        violation += eigenvalue * (costs[i] - 1)
    return merit, violation


def _is_flat(populations: Floats, costs: Floats, scale: float) -> bool:
    """Whether all X in this basis have nearly the same cost, so that only rotations fix the scale.

    The optimal basis of a qubit is such when the threshold is in the middle of the spectrum.
    """
    sensitivity = total = largest = 0.0
    for i in range(len(costs)):
        mixed = 1 + scale * (costs[i] - 1)
        sensitivity += populations[i] * ((costs[i] - 1) / max(mixed, _LEAST_MIXED)) ** 2
        if mixed <= _LEAST_MIXED or sensitivity > _FLAT:
            return False
        total, largest = total + populations[i], max(largest, populations[i])
    return sensitivity < _FLAT * (total - largest)


# The problem, and the best point that a given eigenbasis allows.


#: The last ε. It costs d · ε of width, and leaves the slack that absorbs round-off in the bound.
LAST_BARRIER = 1e-14
#: Stands in for ε = 0.
NO_BARRIER = 1e-60

Eigensolver = Callable[[Array], tuple[Array, Array]]


class Problem(NamedTuple):
    """A stack of n problems, each written in the eigenbasis of its W."""

    factor: Array  #: (n, d, r), with ρ = factor · factor†
    spectrum: Array  #: (n, d), the eigenvalues of ρ
    weights: Array  #: (n, d), the eigenvalues of W
    unit_trace: bool = False  #: whether X must be a state too
    #: LAPACK's serves for weights that span up to some 25 digits.
    eigh: Eigensolver = np.linalg.eigh

    def pick(self, rows: Array | slice) -> "Problem":
        return Problem(self.factor[rows], self.spectrum[rows], self.weights[rows], *self[3:])

    def diagonals(self, basis: Array) -> tuple[Array, Array]:
        """The diagonals of ρ and of W in `basis`, as sums of positive terms."""
        populations = squared_modulus(dagger(basis) @ self.factor).sum(-1)
        return populations, (self.weights[:, None] @ squared_modulus(basis))[:, 0]


class Iterate(NamedTuple):
    """X by its eigenvectors, and the data written in them.

    The optimum has Dln_X[ρ + εI] = B, where the `target` B is `shift` · I + `scale` · W.
    """

    basis: Array
    rho: Array
    weights: Array
    eigenvalues: Array
    target: Array
    shift: Array
    scale: Array
    violation: Array  #: Tr XW − Tr X, where the two must be equal
    merit: Array  #: Tr (ρ + εI) ln X, or −inf where no feasible X has this basis
    feasible_merit: Array  #: of the best X in this basis that has no violation

    def pick(self, rows: Array) -> "Iterate":
        return Iterate(*(field[rows] for field in self))

    def overwrite(self, rows: Array, other: "Iterate") -> None:
        for field, replacement in zip(self, other, strict=True):
            field[rows] = replacement


def best_in_basis(
    problem: Problem, basis: Array, barrier: Array, expected: Array | None = None
) -> Iterate:
    """The optimal X with eigenvectors `basis`, for ρ + εI with ε = `barrier`."""
    # ρ is built from its factor, so that tiny populations keep their digits.
    adjoint = dagger(basis)
    factor = adjoint @ problem.factor
    weights = (adjoint * problem.weights[:, None, :]) @ basis
    return with_eigenvalues(problem, basis, factor @ dagger(factor), weights, barrier, expected)


def with_eigenvalues(
    problem: Problem,
    basis: Array,
    rho: Array,
    weights: Array,
    barrier: Array,
    expected: Array | None,
) -> Iterate:
    """In a fixed basis the problem is classical, and solved exactly, or at the `expected` scale."""
    populations = diagonal(rho).real + barrier[:, None]
    costs = diagonal(weights).real
    if not problem.unit_trace:
        eigenvalues = populations / costs
        merit = np.vecdot(populations, np.log(eigenvalues))
        shift, scale, violation = np.zeros(len(rho)), np.ones(len(rho)), np.zeros(len(rho))
        return Iterate(
            basis, rho, weights, eigenvalues, weights, shift, scale, violation, merit, merit
        )

    expected = np.full(len(rho), np.nan) if expected is None else expected
    best = balance(populations, costs, expected, np.maximum(barrier, LAST_BARRIER))
    target = best.scale[:, None, None] * weights
    diagonal(target)[...] = best.mixed
    return Iterate(basis, rho, weights, populations / best.mixed, target, *best[1:])


def first_basis(problem: Problem, barrier: Array) -> Array:
    """The eigenvectors of Dln_B[ρ + εI]: feasible, and optimal when ρ commutes with W."""
    rho = problem.factor @ dagger(problem.factor)
    diagonal(rho)[...] += barrier[:, None]
    costs = problem.weights
    if problem.unit_trace:
        costs = balance(diagonal(rho).real, costs, np.full(len(rho), np.nan), barrier).mixed
    return problem.eigh(rho * log_differences(costs))[1]
