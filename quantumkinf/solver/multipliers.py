"""The least D_M over a set {σ : Tr σBⱼ = 0 or ≥ 0}, by Newton's method on the multipliers.

The optimal X of the solver is then known to be ω = I − Σ λⱼBⱼ, so the solver's objective
Tr ρ ln ω + ε ln det ω is maximised over λ alone, with the same derivatives and the same quadratic
program. docs/extensions.md derives this and the bounds.
"""

from math import inf, log, log1p, sqrt
from typing import NamedTuple

import numpy as np

from quantumkinf.base.jit import compiled, jitable_alone
from quantumkinf.base.linear_algebra import Array
from quantumkinf.solver.derivatives import apply_hessian, divided_differences, hessian_at
from quantumkinf.solver.matrices import (
    add,
    adjoint,
    assign,
    eigh,
    inner,
    pair_products,
    product,
    scaled,
)
from quantumkinf.solver.quadratic import multiplier_step

_MAX_STEPS, _MAX_TRIALS = 300, 30
#: A least eigenvalue of ρ above this keeps ω positive definite without a barrier.
_FULL_RANK = 1e-8
#: The last ε, which keeps the witness positive definite and costs d · ε of width.
_LAST_BARRIER = 1e-13
#: Where ω has an eigenvalue below `_SINGULAR`, the curvature grows like 1/ε and would hide the
#: other directions in round-off. The path then ends at the width d · ε = `_SINGULAR_WIDTH`.
_SINGULAR, _SINGULAR_WIDTH = 1e-6, 1e-10
#: The factor by which ε falls, and the least share of ω that a step keeps.
_STRIDE = 0.03
#: Beyond this eigenvalue of ω, round-off hides its small ones.
_UNBOUNDED = 1e14
#: The width that ends a solve, beside what the barrier costs.
_GOAL = 1e-12
#: Bounds that may be evaluated without halving the width.
_PATIENCE = 3
#: What the interpreter adds for each constraint, and what compiling takes.
_PYTHON_SECONDS, _COMPILE_SECONDS = 1e-3, 10.0


class MeasuredSolution(NamedTuple):
    """The least D_M lies from `lower` to `lower + width`. A solve that failed has no finite width.

    If the set is empty, `lower` is inf.
    """

    lower: float
    width: float
    multipliers: Array  #: (m,), the λⱼ
    eigenvalues: Array  #: (d,), of ω
    basis: Array  #: (d, d), the eigenvectors of ω
    witness: Array  #: (d, d), the closest state
    steps: int
    eigendecompositions: int


def least_measured(
    factor: Array, least: float, constraints: Array, inequalities: Array, errors: Array
) -> MeasuredSolution:
    """Solve for ρ = factor · factor†, whose least eigenvalue is `least`.

    `errors` bound the round-off in the `constraints` Bⱼ, which a proof of emptiness must exceed.
    """
    count, dimension = len(constraints), len(factor)
    run = _kernel.for_work(count * _PYTHON_SECONDS * (1 + count**2 / 25), _COMPILE_SECONDS)
    multipliers, eigenvalues = np.zeros(count), np.ones(dimension)
    basis, witness = np.zeros((2, dimension, dimension), complex)
    with np.errstate(all="ignore"):
        lower, width, steps, used = run(
            np.array(factor, complex, order="C"),
            float(least),
            np.array(constraints, complex, order="C"),
            np.array(inequalities, bool),
            np.array(errors, float),
            *(multipliers, eigenvalues, basis, witness),
        )
    return MeasuredSolution(lower, width, multipliers, eigenvalues, basis, witness, steps, used)


def compile_search() -> None:
    """Make the next `least_measured` compile itself or load from the cache, as before timing it."""
    _kernel.for_work(_COMPILE_SECONDS, np.inf)


class _Point(NamedTuple):
    """ω, by its spectrum, and ρ in its eigenbasis."""

    multipliers: Array
    eigenvalues: Array
    basis: Array
    rho: Array
    value: float  #: Tr ρ ln ω; −inf unless ω is positive definite
    log_determinant: float


def _follow_path(
    factor: Array,
    least: float,
    constraints: Array,
    inequalities: Array,
    errors: Array,
    multipliers: Array,
    eigenvalues: Array,
    basis: Array,
    witness: Array,
) -> tuple[float, float, int, int]:
    """Fill the last four arguments, and return the other fields of `MeasuredSolution`."""
    count, dimension = len(constraints), len(factor)
    point = _point_at(factor, constraints, np.zeros(count))
    lower, width, steps, used, idle = 0.0, inf, 0, 1, 0
    barrier, previous = 0.1 / dimension, inf
    while steps < _MAX_STEPS and idle < _PATIENCE:
        x, blur = point.eigenvalues, 0.0
        for j in range(count):
            blur += abs(point.multipliers[j]) * errors[j]
        if x[-1] > 1 + blur:  # Σ λⱼBⱼ ≺ 0, which no state of the set would allow
            return inf, 0.0, steps, used
        if x[0] > _UNBOUNDED:
            break
        last = _SINGULAR_WIDTH / dimension if x[-1] < _SINGULAR else _LAST_BARRIER
        if least > _FULL_RANK and barrier < 10 * least:
            barrier = 0.0

        step, decrement, turned, slope, predicted, change = _direction(
            point, constraints, inequalities, barrier
        )
        if barrier <= last and (decrement < 1e-22 or previous / 4 < decrement < 1e-8):
            found = _width(point, turned, inequalities, slope, predicted)
            used += 2
            idle = 0 if found < width / 2 else idle + 1
            if found < width:
                lower, width = point.value, found
                _record(point, predicted, multipliers, eigenvalues, basis, witness)
            if width <= _GOAL + 2 * dimension * barrier:
                break

        point, trials = _line_search(factor, constraints, point, step, change, barrier)
        steps, used, previous = steps + 1, used + trials, decrement
        if barrier > last and decrement < dimension * barrier:  # close to the path
            barrier, previous = max(_STRIDE * barrier, last), inf
    if width == inf:
        _record(point, point.rho, multipliers, eigenvalues, basis, witness)
    return lower, width, steps, used


@jitable_alone
def _point_at(factor: Array, constraints: Array, multipliers: Array) -> _Point:
    """The eigenvalues of ω are descending."""
    discount = np.zeros(constraints.shape[1:], constraints.dtype)
    for j in range(len(multipliers)):
        add(discount, multipliers[j], constraints[j])
    drops, basis = eigh(discount, False)
    turned = product(adjoint(basis), factor)
    rho = product(turned, adjoint(turned))
    value = log_determinant = 0.0
    for i in range(len(drops)):
        if not drops[i] < 1:
            return _Point(multipliers, drops, basis, rho, -inf, -inf)
        value += rho[i, i].real * log1p(-drops[i])
        log_determinant += log1p(-drops[i])
        drops[i] = 1 - drops[i]
    return _Point(multipliers, drops, basis, rho, value, log_determinant)


@jitable_alone
def _direction(
    point: _Point, constraints: Array, inequalities: Array, barrier: float
) -> tuple[Array, float, Array, Array, Array, Array]:
    """The step δλ and its squared decrement, and four things in the eigenbasis of ω.

    They are the Bⱼ, then Dln_ω[ρ], then the σ = Dln_ω[ρ] + ε/ω that is predicted after the step,
    which meets the constraints, and last ω^-½ (Σ δλⱼBⱼ) ω^-½.
    """
    x, count, inverse = point.eigenvalues, len(constraints), adjoint(point.basis)
    differences = divided_differences(x, 0.0)
    hessian = hessian_at(point.rho, x, differences, 0.0, barrier)
    slope = scaled(differences, point.rho)
    sigma = slope.copy()
    for i in range(len(x)):
        sigma[i, i] += barrier / x[i]
    turned, responses = np.empty_like(constraints), np.empty_like(constraints)
    slacks, curvature = np.empty(count), np.empty((count, count))
    for j in range(count):
        assign(turned[j], product(inverse, product(constraints[j], point.basis)))
        assign(responses[j], apply_hessian(hessian, turned[j]))
        slacks[j] = inner(turned[j], sigma)
        for k in range(j + 1):
            curvature[j, k] = curvature[k, j] = inner(turned[k], responses[j])
    step = multiplier_step(curvature, slacks, point.multipliers, inequalities)
    change, decrement = np.zeros_like(sigma), 0.0
    for j in range(count):
        add(sigma, step[j], responses[j])
        add(change, step[j], turned[j])
        decrement -= step[j] * slacks[j]
    return step, decrement, turned, slope, sigma, scaled(pair_products(1 / np.sqrt(x)), change)


@jitable_alone
def _line_search(
    factor: Array, constraints: Array, point: _Point, step: Array, change: Array, barrier: float
) -> tuple[_Point, int]:
    """Keep ω positive, and halve the step until the objective does not fall. Counts eigenproblems.

    The step multiplies ω by I − `change`.
    """
    length, used = 1.0, 0
    if inner(change, change) > (1 - _STRIDE) ** 2:
        length, used = (1 - _STRIDE) / max(eigh(change, False)[0][-1], 1 - _STRIDE), 1
    floor = point.value + barrier * point.log_determinant
    floor -= 4e-15 * (abs(floor) + point.eigenvalues[0])  # round-off
    for _ in range(_MAX_TRIALS):
        moved, used = _point_at(factor, constraints, point.multipliers + length * step), used + 1
        if moved.value + barrier * moved.log_determinant >= floor:
            return moved, used
        length /= 2
    return point, used


@jitable_alone
def _width(point: _Point, turned: Array, inequalities: Array, slope: Array, sigma: Array) -> float:
    """ln Tr σ + ln λ_max(σ^-½ · `slope` · σ^-½), and the price of what σ lacks of the constraints.

    Both matrices are first scaled by ω^½, which puts the least eigenvalue of σ near ε.
    """
    scaling = pair_products(np.sqrt(point.eigenvalues))
    surplus = sigma.copy()
    add(surplus, -1.0, slope)
    sizes, axes = eigh(scaled(scaling, sigma), False)
    if not sizes[0] > 0:
        return inf
    surplus = product(adjoint(axes), product(scaled(scaling, surplus), axes))
    least_surplus = eigh(scaled(pair_products(1 / np.sqrt(sizes)), surplus), False)[0][0]
    trace = violation = 0.0
    for i in range(len(sizes)):
        trace += sigma[i, i].real
    for j in range(len(turned)):
        slack, size = inner(turned[j], sigma), sqrt(inner(turned[j], turned[j]))
        if slack < 0 or not inequalities[j]:
            violation += abs(slack) * (abs(point.multipliers[j]) + 1 / size)
    if not (least_surplus < 1 and trace > 0):
        return inf
    return max(log(trace) + log1p(-least_surplus), 0.0) + violation


@jitable_alone
def _record(
    point: _Point,
    sigma: Array,
    multipliers: Array,
    eigenvalues: Array,
    basis: Array,
    witness: Array,
) -> None:
    for j in range(len(multipliers)):
        multipliers[j] = point.multipliers[j]
    for i in range(len(eigenvalues)):
        eigenvalues[i] = point.eigenvalues[i]
    assign(basis, point.basis)
    assign(witness, product(point.basis, product(sigma, adjoint(point.basis))))


_kernel = compiled(_follow_path, "the search for multipliers", single_threaded=True)
