"""One problem, and the best X that a given eigenbasis allows.

In a fixed basis the problem is classical. The solver therefore moves only the eigenvectors of X,
and resets the eigenvalues and the multipliers to their best values after each move.
"""

from math import exp, log
from typing import NamedTuple

import numpy as np

from quantumkinf.base.jit import jitable_alone
from quantumkinf.base.linear_algebra import Array
from quantumkinf.solver.matrices import (
    add,
    adjoint,
    assign,
    combination,
    dot,
    extremes,
    inner,
    pair_sums,
    product,
    real_diagonal,
    scaled,
    weighted_sums,
)
from quantumkinf.solver.quadratic import multiplier_step

_MAX_STEPS = 60
#: In a step of the search for the multipliers, a price or an eigenvalue keeps at least this share.
_KEPT = 0.01
#: After a Newton step of this relative size, the error is round-off.
_LAST_STEP = 1e-8


class SingleProblem(NamedTuple):
    """Maximise Tr ρ f(X) − Tr XW subject to Tr XBⱼ = 0, or ≥ 0. See `newton.Problem`."""

    factor: Array  #: (d, r), with ρ = factor · factor†
    weights: Array  #: (d, d), the diagonal matrix W
    constraints: Array  #: (m, d, d), the Bⱼ
    inequalities: Array  #: (m,), which constraints are inequalities
    power: float  #: the β of f(x) = (x^β − 1)/β; 0 for ln x
    graded: bool  #: whether the weights span too many digits for LAPACK's eigenvectors


class Frame(NamedTuple):
    """A problem's matrices, written in `basis`."""

    basis: Array
    rho: Array
    weights: Array
    constraints: Array


class Penalty(NamedTuple):
    """½ (λ − expected) · stiffness · (λ − expected), which ties λ to the Newton step's value.

    A basis alone may not determine the multipliers λ: its diagonal matrices may all violate the
    constraints, or all meet them. The penalty stands for what rotations of the basis would do.
    """

    expected: Array
    stiffness: Array


class Iterate(NamedTuple):
    """X, which is diagonal in `frame`. The optimum has Df_X[ρ] + ε X⁻¹ = A, for A = W − Σ λⱼBⱼ."""

    frame: Frame
    eigenvalues: Array
    prices: Array  #: the diagonal of A
    multipliers: Array  #: the λⱼ
    slacks: Array  #: Tr XBⱼ
    objective: float  #: Tr ρ f(X) + ε ln det X − Tr XW


@jitable_alone
def frame_of(problem: SingleProblem, basis: Array) -> Frame:
    inverse = adjoint(basis)
    # ρ is built from its factor, so that tiny populations keep their digits.
    factor = product(inverse, problem.factor)
    rho, weights, given = product(factor, adjoint(factor)), problem.weights, problem.constraints
    if not len(given):
        return Frame(basis, rho, product(inverse, product(weights, basis)), given)
    constraints = np.empty(given.shape, basis.dtype)
    for j in range(len(given)):
        assign(constraints[j], product(inverse, product(given[j], basis)))
    return Frame(basis, rho, weights, constraints)  # W is the identity, in any basis


@jitable_alone
def best_in_frame(
    problem: SingleProblem, frame: Frame, barrier: float, penalty: Penalty
) -> Iterate:
    """The X, diagonal in `frame`, and the multipliers at the saddle point of the `merit`."""
    populations, costs = real_diagonal(frame.rho), real_diagonal(frame.weights)
    prices, multipliers = costs, penalty.expected
    if len(multipliers):
        prices, multipliers = _best_multipliers(
            populations, barrier, frame.constraints, problem.inequalities, penalty
        )
    eigenvalues, objective, power = np.empty(len(costs)), 0.0, problem.power
    for i in range(len(costs)):
        if power == 0:
            x = (populations[i] + barrier) / prices[i]
            objective += (populations[i] + barrier) * log(x) - x * costs[i]
        else:
            log_x = _best_log_eigenvalue(populations[i], prices[i], barrier, power)
            x = np.exp(log_x)  # inf for a trial step that is far too long, where math would raise
            objective += populations[i] * np.expm1(power * log_x) / power
            objective += barrier * log_x - x * costs[i]
        eigenvalues[i] = x
    slacks = np.empty(len(multipliers))
    for j in range(len(slacks)):
        slacks[j] = dot(eigenvalues, real_diagonal(frame.constraints[j]))
    return Iterate(frame, eigenvalues, prices, multipliers, slacks, objective)


@jitable_alone
def _best_log_eigenvalue(population: float, price: float, barrier: float, power: float) -> float:
    """ln x with p x^(β−1) + ε/x = a. The left side is log-convex in ln x, so Newton is monotone."""
    log_x = max(log(population / price + 1e-300) / (1 - power), log(barrier / price))
    for _ in range(_MAX_STEPS):
        own, added = population * exp((power - 1) * log_x), barrier * exp(-log_x)
        step = log((own + added) / price) * (own + added) / ((1 - power) * own + added)
        log_x += step
        if not step > _LAST_STEP:
            break
    return log_x


@jitable_alone
def _best_multipliers(
    populations: Array,
    barrier: float,
    constraints: Array,
    inequalities: Array,
    penalty: Penalty,
) -> tuple[Array, Array]:
    """The prices aᵢ = 1 − Σ λⱼ(Bⱼ)ᵢᵢ, and the λ that minimises the penalty − Σ (pᵢ + ε) ln aᵢ.

    This is Newton's method on λ and the eigenvalues x together, towards xᵢaᵢ = pᵢ + ε. On λ alone
    it would only double a tiny price in each step. The prices are updated, not computed again, so
    that they stay positive however small they are.
    """
    expected, stiffness = penalty
    count, dimension = len(expected), len(populations)
    gains = np.empty((count, dimension))
    multipliers = expected.copy()
    for j in range(count):
        for i in range(dimension):
            gains[j, i] = constraints[j, i, i].real
        if inequalities[j]:
            multipliers[j] = max(multipliers[j], 0.0)
    # No eigenvalue of a state exceeds 1, so aᵢ ≥ pᵢ. Scale the start down until that nearly holds.
    masses, discounts, share = populations.copy(), combination(multipliers, gains), 1.0
    for i in range(dimension):
        masses[i] += barrier
        if share * discounts[i] > 1 - 0.5 * masses[i]:
            share = (1 - 0.5 * masses[i]) / discounts[i]
    prices, eigenvalues = np.empty(dimension), np.empty(dimension)
    for i in range(dimension):
        prices[i] = max(1 - share * discounts[i], 0.5 * masses[i])
        eigenvalues[i] = masses[i] / prices[i]
    for j in range(count):
        multipliers[j] *= share

    for _ in range(_MAX_STEPS):
        slope, curvature = weighted_sums(gains, masses / prices, eigenvalues / prices)
        for j in range(count):
            for k in range(count):
                slope[j] += stiffness[j, k] * (multipliers[k] - expected[k])
                curvature[j, k] += stiffness[j, k]
        step = multiplier_step(curvature, slope, multipliers, inequalities)
        drops = combination(step, gains) / prices
        least, most = extremes(drops)
        length = 1.0 if most < 1 - _KEPT else (1 - _KEPT) / most
        eigenvalues = np.maximum(masses / prices + eigenvalues * drops, _KEPT * eigenvalues)
        prices = prices * (1 - length * drops)
        for j in range(count):
            multipliers[j] += length * step[j]
        if not max(most, -least) > _LAST_STEP:
            break
    return prices, multipliers


@jitable_alone
def penalty_at(expected: Array, constraints: Array, eigenvalues: Array, prices: Array) -> Penalty:
    """The stiffness is how fast rotations change the slacks Tr XBⱼ as the multipliers change.

    That is Tr Bⱼ H⁻¹[Bₖ] over the entries off the diagonal, with (xᵢ + xₖ)/(aᵢ + aₖ) for H⁻¹.
    """
    count = len(constraints)
    stiffness = np.empty((count, count))
    if count:
        response = pair_sums(eigenvalues) / pair_sums(prices)
        for i in range(len(prices)):
            response[i, i] = 0.0
        for j in range(count):
            moved = scaled(response, constraints[j])
            for k in range(count):
                stiffness[j, k] = inner(moved, constraints[k])
    return Penalty(expected, stiffness)


@jitable_alone
def merit(objective: float, slacks: Array, multipliers: Array, penalty: Penalty) -> float:
    """The Lagrangian with its penalty. Steps raise its least value over the `multipliers`."""
    expected, stiffness = penalty
    total = objective
    for j in range(len(expected)):
        total += multipliers[j] * slacks[j]
        for k in range(len(expected)):
            offsets = (multipliers[j] - expected[j]) * (multipliers[k] - expected[k])
            total += 0.5 * stiffness[j, k] * offsets
    return total


@jitable_alone
def less_prices(slope: Array, point: Iterate) -> Array:
    """`slope` − A. The diagonal of A is taken from the prices, which have all their digits."""
    residual = slope.copy()
    add(residual, -1.0, point.frame.weights)
    for j in range(len(point.multipliers)):
        add(residual, point.multipliers[j], point.frame.constraints[j])
    for i in range(len(slope)):
        residual[i, i] = slope[i, i].real - point.prices[i]
    return residual
