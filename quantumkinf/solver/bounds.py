"""How far from optimal an iterate can be. docs/mathematics.md proves the bounds."""

from math import inf, log, log1p, sqrt
from typing import NamedTuple

from quantumkinf.base.jit import jitable_alone
from quantumkinf.solver.derivatives import divided_differences
from quantumkinf.solver.iterate import Iterate, SingleProblem, less_prices
from quantumkinf.solver.matrices import (
    add,
    adjoint,
    dot,
    eigh,
    inner,
    pair_products,
    product,
    real_diagonal,
    scaled,
)

#: Added to the excess t where there are constraints, to cover the rounding of the multipliers.
MARGIN = 1e-15


class Bound(NamedTuple):
    width: float  #: the distance between the two bounds; inf where the iterate gives none
    multiplier_scale: float  #: the factor on the iterate's multipliers for which the width holds
    eigendecompositions: int


@jitable_alone
def first_order_bound(problem: SingleProblem, point: Iterate, goal: float) -> Bound:
    """The objective is concave, so the least t with Df_X[ρ] ⪯ A + tM bounds its maximum.

    M is A, or A + I if there are constraints, since A may then be singular. A width below `goal`
    may be overstated, but stays below it.
    """
    x, frame, count = point.eigenvalues, point.frame, len(point.multipliers)
    target, basis, used = problem.weights.copy(), frame.basis, 0
    for j in range(count):
        add(target, -point.multipliers[j], problem.constraints[j])
    whitening = real_diagonal(target)
    if count > 1:  # a single constraint is diagonal, like W
        whitening, axes = eigh(target, problem.graded)
        basis, used = product(adjoint(axes), basis), 1
    for i in range(len(x)):
        size = whitening[i] + min(count, 1)
        if not size > 0:
            return Bound(inf, 1.0, used)
        whitening[i] = 1 / sqrt(size)

    slope = scaled(divided_differences(x, problem.power), frame.rho)
    residual = product(basis, product(less_prices(slope, point), adjoint(basis)))
    whitened = scaled(pair_products(whitening), residual)
    excess = sqrt(inner(whitened, whitened))  # at least the largest eigenvalue
    if not excess < inf:
        return Bound(inf, 1.0, used)
    if excess > goal / 2:
        excess, used = eigh(whitened, problem.graded)[0][-1], used + 1

    mass = dot(x, real_diagonal(frame.weights))
    if not count:
        width = log1p(excess) + log(mass / dot(x, real_diagonal(slope)))
        return Bound(max(width, 0.0), 1.0, used)
    excess = max(excess, 0.0) + MARGIN
    width = log1p(2 * excess) + max(log(mass), 0.0) + _violation(problem, point)
    return Bound(width, (1 + excess) / (1 + 2 * excess), used)


@jitable_alone
def second_order_bound(problem: SingleProblem, point: Iterate, least: float, goal: float) -> Bound:
    """For f = ln and ρ ⪰ `least` · I. The width is inf unless the objective is within `goal`.

    With p = `least` and t = ‖X^½ (Dln_X[ρ] − A) X^½‖_F / p < 1, the maximum exceeds the objective
    by at most p (−t − ln(1 − t)) ≤ p t² / (2 − 2t). That is quadratic in the residual, so it needs
    half the digits of the first-order bound, and no eigenproblem.
    """
    x = point.eigenvalues
    residual = less_prices(scaled(divided_differences(x, 0.0), point.frame.rho), point)
    t = sqrt(inner(residual, scaled(pair_products(x), residual))) / least
    gap, violation = least * t * t / (2 - 2 * t), _violation(problem, point)
    if t < 1 and gap <= goal and violation <= len(x) * MARGIN:
        return Bound(gap + violation + 4 * MARGIN, 1.0, 0)
    return Bound(inf, 1.0, 0)


@jitable_alone
def _violation(problem: SingleProblem, point: Iterate) -> float:
    """How far the constraints are from being met, with equality where they have a multiplier."""
    total = 0.0
    for j in range(len(point.slacks)):
        if point.multipliers[j] != 0 or point.slacks[j] < 0 or not problem.inequalities[j]:
            total += abs(point.slacks[j])
    return total
