"""The Newton equation H[Y] = gradient + Σ δλⱼBⱼ, solved by preconditioned conjugate gradients."""

from typing import NamedTuple

import numpy as np

from quantumkinf.base.jit import jitable_alone
from quantumkinf.base.linear_algebra import Array
from quantumkinf.solver.derivatives import Hessian, apply_hessian
from quantumkinf.solver.iterate import Iterate
from quantumkinf.solver.matrices import (
    add,
    adjoint,
    assign,
    eigh,
    extremes,
    inner,
    pair_products,
    pair_sums,
    pairwise,
    product,
    real_diagonal,
    scaled,
    symmetrised,
)
from quantumkinf.solver.quadratic import most_switches, solve_on, switch_constraint

#: The three preconditioners, in the order in which they are tried; see `preconditioner_for`.
DIAGONAL, LYAPUNOV, BALANCED = 0, 1, 2
#: The power of X in the balanced form. Of those tried from 0 to 1, it took the fewest products
#: for pure states against weights that span 10 to 30 digits.
_BALANCE = 0.2


class Preconditioner(NamedTuple):
    """An approximate inverse of the Hessian: scale, divide in the basis `axes`, and scale again."""

    is_diagonal: bool  #: if so, it only multiplies by `inverse`
    inverse: Array
    scaling: Array
    axes: Array
    adjoint_axes: Array


class Direction(NamedTuple):
    step: Array  #: Y
    multipliers: Array  #: λ + δλ
    decrement: float  #: the squared Newton decrement, Tr Y H[Y]
    products: int  #: of the Hessian with a matrix
    exhausted: bool  #: whether the products ran out before the accuracy was reached


@jitable_alone
def preconditioner_for(
    kind: int, eigenvalues: Array, prices: Array, slope: Array, hessian: Hessian, graded: bool
) -> Preconditioner:
    """The Hessian's diagonal, or Z ↦ SZ + ZS between two scalings, for S = Df_X[ρ] + ε X⁻¹.

    For ρ of low rank the Hessian inherits the small eigenvalues of the `slope` S, which its
    diagonal cannot see; the Lyapunov map has them too. Its scaling is the geometric mean of the one
    that suits those directions, √(xᵢ + xₖ), and the one that reproduces the diagonal. Where S is
    steeply graded that fails. The balanced form then takes D^½ S D^½ for S, with D a power of X,
    and a scaling that makes no attempt to reproduce the diagonal.
    """
    if kind == DIAGONAL:
        inverse = 0.5 / hessian.half_diagonal
        return Preconditioner(True, inverse, inverse, slope, slope)
    if kind == LYAPUNOV:
        sums, price_sums = pair_sums(eigenvalues), pair_sums(prices)
        scaling = np.sqrt(np.sqrt(0.5 * sums * price_sums / hessian.half_diagonal))
    else:
        balances = np.empty(len(eigenvalues))
        for i in range(len(balances)):
            balances[i] = eigenvalues[i] ** _BALANCE
        means = pair_products(np.sqrt(balances))
        scaling = means * np.sqrt(pair_sums(eigenvalues) / pair_sums(balances))
        slope = scaled(means, slope)
    least = extremes(real_diagonal(slope))[0]
    sizes, axes = eigh(slope.copy(), graded)
    inverse = pairwise(_inverse_sum, sizes, min(1e-15 * sizes[-1], least))
    return Preconditioner(False, inverse, scaling, axes, adjoint(axes))


@jitable_alone
def _inverse_sum(x: Array, y: Array, floor: float) -> Array:
    return 1 / (np.maximum(x, floor) + np.maximum(y, floor))


@jitable_alone
def _precondition(preconditioner: Preconditioner, residual: Array) -> Array:
    """The result is made Hermitian, since skew round-off has no curvature."""
    is_diagonal, inverse, scaling, axes, adjoint_axes = preconditioner
    if is_diagonal:
        return symmetrised(scaled(inverse, residual))
    turned = product(adjoint_axes, product(scaled(scaling, residual), axes))
    solved = product(axes, product(scaled(inverse, turned), adjoint_axes))
    return symmetrised(scaled(scaling, solved))


@jitable_alone
def newton_direction(
    point: Iterate,
    inequalities: Array,
    gradient: Array,
    hessian: Hessian,
    preconditioner: Preconditioner,
    accuracy: float,
    least_size: float,
    most_products: int,
) -> Direction:
    """The step Y that also makes the slacks of the active constraints 0.

    The residual falls by the factor `accuracy`. If `least_size` is positive, its square also falls
    as far as quadratic convergence needs, but not below that size.
    """
    normals, count = point.frame.constraints, len(inequalities)
    responses, gram = np.empty(normals.shape, gradient.dtype), np.empty((count, count))
    active, slacks = np.empty(count, np.bool_), np.empty(count)
    for j in range(count):
        assign(responses[j], _precondition(preconditioner, normals[j]))
        for k in range(count):
            gram[j, k] = inner(responses[j], normals[k])
        active[j] = not inequalities[j] or point.multipliers[j] > 0

    products = 0
    for _ in range(most_switches(count)):
        # Start from a step that meets the active constraints, and keep to them from there on.
        step, residual = np.zeros(gradient.shape, gradient.dtype), gradient.copy()
        multipliers = point.multipliers.copy()
        if count:
            shares = solve_on(gram, point.slacks, active)
            for j in range(count):
                add(step, -shares[j], responses[j])
                if not active[j]:
                    add(residual, -multipliers[j], normals[j])
                    multipliers[j] = 0.0
            add(residual, -1.0, apply_hessian(hessian, step))

        search, size, goal, exhausted = step, 0.0, 0.0, False
        for used in range(most_products + 1):
            if count:
                for j in range(count):
                    slacks[j] = inner(responses[j], residual)
                shares = solve_on(gram, slacks, active)
                for j in range(count):
                    add(residual, -shares[j], normals[j])
                    multipliers[j] -= shares[j]
            descent = _precondition(preconditioner, residual)
            previous, size = size, inner(residual, descent)
            if used:
                add(descent, size / previous, search)
            else:
                goal = accuracy * accuracy * size
                if least_size > 0:
                    goal = min(goal, max(10 * size * size, least_size))
            exhausted = size > goal
            if not exhausted or used == most_products:
                break
            search = descent
            response = apply_hessian(hessian, search)
            products += 1
            curvature = inner(search, response)
            if not curvature > 0:  # only round-off is left
                exhausted = False
                break
            add(step, size / curvature, search)
            add(residual, -size / curvature, response)

        decrement = inner(gradient, step)
        for j in range(count):
            change = inner(normals[j], step)
            decrement += (multipliers[j] - point.multipliers[j]) * change
            slacks[j] = point.slacks[j] + change
        if not switch_constraint(active, multipliers, slacks, inequalities):
            break
    return Direction(step, multipliers, decrement, products, exhausted)
