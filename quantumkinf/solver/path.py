"""The iteration: Newton steps that follow the optimum as the barrier ε ln det X is lowered."""

from math import inf, log, sqrt
from typing import NamedTuple

import numpy as np

from quantumkinf.base.jit import jitable_alone
from quantumkinf.base.linear_algebra import Array
from quantumkinf.solver.bounds import MARGIN, Bound, first_order_bound, second_order_bound
from quantumkinf.solver.derivatives import divided_differences, hessian_at
from quantumkinf.solver.direction import (
    BALANCED,
    DIAGONAL,
    LYAPUNOV,
    Direction,
    newton_direction,
    preconditioner_for,
)
from quantumkinf.solver.iterate import (
    Frame,
    Iterate,
    Penalty,
    SingleProblem,
    best_in_frame,
    frame_of,
    less_prices,
    merit,
    penalty_at,
)
from quantumkinf.solver.matrices import (
    JACOBI_DIMENSION,
    add,
    adjoint,
    eigh,
    inner,
    inverse_spacings,
    multiply,
    product,
    real_diagonal,
    scaled,
    set_diagonal,
)
from quantumkinf.solver.quadratic import multiplier_step

#: The last ε. It costs d · ε of width, and leaves the slack that absorbs round-off in the bound.
_LAST_BARRIER = 1e-14
#: Stands in for ε = 0.
_NO_BARRIER = 1e-60
#: The first ε when the start is the solution of a nearby problem.
_WARM_BARRIER = 1e-12
#: A least eigenvalue of ρ above this keeps X positive definite without a barrier.
_FULL_RANK = 1e-8
#: The largest factor by which ε is multiplied: the shortest stride along the path.
_SHORTEST_STRIDE = 0.4
#: The Hessian products allowed in a linear solve, at first and at most.
_FIRST_PRODUCTS, _MOST_PRODUCTS = 60, 4000
#: The products grow as ε falls. Past this many in one linear solve, the path ends at this d · ε.
_MANY_PRODUCTS, _COSTLY_WIDTH = 200, 1e-10
#: A solve that has taken this many products in all gives up.
_TOTAL_PRODUCTS = 50_000
#: The relative accuracy of a linear solve along the path, at first and at best.
_ROUGHEST, _SHARPEST = 0.2, 1e-5
#: The balanced preconditioner understates the residual in some directions, so it needs more.
_ROUGHEST_BALANCED = 0.01
#: A squared Newton decrement at which the bounds are as close as float64 allows.
_ROUND_OFF = 1e-28
#: The second-order bound ends a solve at this width, relative to a divergence below 1.
_GAP = 1e-13
#: Steps at the last ε that may pass with neither the width halving nor the decrement falling fast.
_PATIENCE = 4
#: The factor by which ε goes back up where round-off is wider than the slack that it leaves.
_RETREAT = 30
#: ε also goes back up after this many shortened steps, where the path turns too sharply to follow.
_MOST_SHORT_STEPS = 100
#: A width for which it is not worth going back to a larger ε.
_GOOD_ENOUGH = 2e-11
_MAX_TRIALS = 25
#: The most that round-off in the basis adds to the merit.
_DRIFT = 1e-12
#: A rotation of smaller squared norm is taken from perturbation theory, without an eigenproblem.
_SMALL_ROTATION = 1e-2


class Outcome(NamedTuple):
    """The iterate with the narrowest bounds, and the work that the whole solve took."""

    point: Iterate
    bound: Bound
    steps: int
    eigendecompositions: int
    products: int


@jitable_alone
def follow_path(
    problem: SingleProblem,
    least: float,
    entropy: float,
    start: Array,
    is_warm: bool,
    is_sharp: bool,
    max_steps: int,
) -> Outcome:
    """Solve one problem from the basis `start`, given the `least` eigenvalue of ρ.

    `entropy` + Tr ρ ln X is the divergence up to its sign; small ones get narrower brackets.
    If `is_sharp`, only the first-order bound ends the solve.
    """
    dimension, power = len(start), problem.power
    if is_warm:
        frame = frame_of(problem, start)
    else:  # `start` is the identity
        rho = product(problem.factor, adjoint(problem.factor))
        frame = Frame(start, rho, problem.weights, problem.constraints)
    if power != 0:
        least = (least * _normalise(problem, frame)) ** max(1 / (1 - power), 1.0)
    last = _NO_BARRIER if least > _FULL_RANK else _LAST_BARRIER
    barrier = _cut_short(_WARM_BARRIER if is_warm else _first_barrier(frame), least, last)
    frame, penalty = _first_frame(problem, frame, barrier, is_warm)
    point = best = best_in_frame(problem, frame, barrier, penalty)
    bound, eigendecompositions, products = Bound(inf, 1.0, 0), int(not is_warm), 0

    # Long strides save steps, but leave the path, where large problems need many products.
    stride = min(max(dimension / 160, 0.03), 0.25)
    kind = DIAGONAL if least > _FULL_RANK else LYAPUNOV
    roughest, allowed, idle = _ROUGHEST, _FIRST_PRODUCTS, 0
    decrement, slow, exhausted = inf, False, False
    damped = False  # whether the line search had to shorten the latest step
    short_steps = 0  # how many it has shortened at the present ε
    narrowest = inf  # the least width at the present ε
    # Up to the size of Jacobi's method, the last step costs too little to be worth saving.
    stops_early = power == 0 and not is_sharp and dimension > JACOBI_DIMENSION
    steps = 0
    while steps < max_steps and products < _TOTAL_PRODUCTS:
        size = min(abs(entropy + point.objective + 1), 1.0) if power == 0 else 1.0
        least_size = _ROUND_OFF if barrier == _NO_BARRIER else 0.0
        if stops_early and barrier == _NO_BARRIER:
            least_size = max(least_size, _GAP * size * least * dimension / 4)
            if decrement * decrement < 1e3 * least_size:
                feasible = _without_slack(problem, point, penalty)
                found = second_order_bound(problem, feasible, least, _GAP * size)
                if found.width < inf:
                    best, bound = feasible, found
                    break
                least_size = max(_ROUND_OFF, min(least_size, decrement * 1e-4))

        earlier_barrier = barrier
        if short_steps == _MOST_SHORT_STEPS:
            last = max(_RETREAT * barrier, _LAST_BARRIER)
        elif barrier > last and not damped and decrement < 10 * dimension * barrier:
            barrier = _cut_short(stride * barrier, least, last)
        elif barrier == last and decrement < (1e-4 if slow else 1e-11):  # close to its end
            slack = 2 * dimension * max(last, MARGIN) + 2 * len(point.slacks) * MARGIN
            # Without a barrier, one more step reaches round-off, which a sharp solve asks for.
            goal = slack if is_sharp and last == _NO_BARRIER else slack + 1e-12 * size
            found = first_order_bound(problem, point, goal)
            eigendecompositions += found.eigendecompositions
            settled = not damped and decrement < max(dimension * barrier, 1e-12)
            settled = settled and (not exhausted or allowed == _MOST_PRODUCTS)
            idle = idle + slow if settled and not found.width < narrowest / 2 else 0
            narrowest = min(narrowest, found.width)
            if found.width < bound.width:
                best, bound = point, found
            if bound.width <= goal:
                break
            if idle == _PATIENCE:
                if bound.width <= max(_RETREAT * slack, _GOOD_ENOUGH):
                    break
                last = max(_RETREAT * last, _LAST_BARRIER)
        barrier = max(barrier, last)
        if barrier != earlier_barrier:
            decrement, narrowest, idle, short_steps = inf, inf, 0, 0
        if power != 0:
            _normalise(problem, point.frame)
        if barrier != earlier_barrier or power != 0:
            point = best_in_frame(problem, point.frame, barrier, penalty)

        accuracy = roughest
        if _NO_BARRIER < barrier == last:  # sharp enough for quadratic convergence
            accuracy = min(accuracy, sqrt(max(abs(decrement) / max(barrier, least), 1e-8)))
        direction = _direction_at(problem, point, barrier, kind, accuracy, least_size, allowed)
        if not abs(direction.decrement) < inf:
            break
        penalty = penalty_at(
            direction.multipliers, point.frame.constraints, point.eigenvalues, point.prices
        )
        point, trials, used = _line_search(problem, point, direction.step, barrier, penalty)
        steps += 1
        eigendecompositions += used + (kind != DIAGONAL)
        products += direction.products

        slow, decrement = direction.decrement > decrement / 4, direction.decrement
        # After a short step, a small decrement says nothing of the distance that remains.
        damped = 2 < trials < _MAX_TRIALS
        short_steps += damped
        if trials > 2:  # the last stride left the path too far behind
            stride = min(2 * stride, _SHORTEST_STRIDE)
        if slow and decrement < 1e3 * dimension * barrier:  # the rough solves miss a direction
            roughest = max(roughest / 10, _SHARPEST)
        exhausted = direction.exhausted
        if exhausted and kind == DIAGONAL:
            kind = LYAPUNOV
        elif exhausted and kind == LYAPUNOV:
            kind, roughest = BALANCED, min(roughest, _ROUGHEST_BALANCED)
        elif exhausted:
            allowed = min(2 * allowed, _MOST_PRODUCTS)
            if allowed > _MANY_PRODUCTS and last > _NO_BARRIER:
                last = max(last, min(barrier, _COSTLY_WIDTH / dimension))
    return Outcome(best, bound, steps, eigendecompositions, products)


@jitable_alone
def _first_barrier(frame: Frame) -> float:
    """A tenth of the trace, or less where that much would lift ρ over a nearby threshold."""
    dimension, share = len(frame.rho), 0.0
    for j in range(len(frame.constraints)):
        cost = 0.0
        for i in range(dimension):
            cost += (1 - frame.constraints[j, i, i].real) / dimension
        share = max(share, -inner(frame.constraints[j], frame.rho) / abs(cost))
    return 0.1 * (share if 0 < share < 1 else 1.0) / dimension


@jitable_alone
def _cut_short(barrier: float, least: float, last: float) -> float:
    """Jump to the last ε once ε is near ρ's least eigenvalue, which then keeps X positive."""
    near = (1000 if least > _FULL_RANK else 10) * least
    return last if barrier < max(near, 3 * last) else barrier


@jitable_alone
def _first_frame(
    problem: SingleProblem, frame: Frame, barrier: float, is_warm: bool
) -> tuple[Frame, Penalty]:
    """The eigenvectors of Dln_A[ρ + εI], for the A of the best X in the given frame.

    That matrix is feasible, and it is optimal if ρ commutes with A. A warm start keeps its frame.
    """
    masses, costs = real_diagonal(frame.rho), real_diagonal(frame.weights)
    penalty = penalty_at(np.zeros(len(frame.constraints)), frame.constraints, masses, costs)
    if is_warm:
        return frame, penalty
    point = best_in_frame(problem, frame, barrier, penalty)
    guess = scaled(divided_differences(point.prices, 0.0), frame.rho)
    for i in range(len(masses)):
        guess[i, i] = (masses[i] + barrier) / point.prices[i]
    sizes, basis = eigh(guess, problem.graded)
    first = frame_of(problem, basis)
    for i in range(len(masses)):
        sizes[i] = max(sizes[i], 1e-16)  # smaller ones are round-off
        costs[i] = (first.rho[i, i].real + barrier) / sizes[i]
    return first, penalty_at(point.multipliers, first.constraints, sizes, costs)


@jitable_alone
def _normalise(problem: SingleProblem, frame: Frame) -> float:
    """Scale ρ, in place, so that Tr XW = 1 for the best X in this frame; return the factor.

    For a power, Tr XW would be e^((α − 1) D) otherwise, which can overflow and would dwarf ε.
    """
    order, largest, total = 1 / (1 - problem.power), 0.0, 0.0
    populations, costs = real_diagonal(frame.rho), real_diagonal(frame.weights)
    for i in range(len(costs)):
        largest = max(largest, populations[i] / costs[i])
    for i in range(len(costs)):
        total += costs[i] * (populations[i] / costs[i] / largest) ** order
    gain = 1 / (largest * total ** (1 / order))
    multiply(frame.rho, gain)
    multiply(problem.factor, sqrt(gain))
    return gain


@jitable_alone
def _without_slack(problem: SingleProblem, point: Iterate, penalty: Penalty) -> Iterate:
    """The best X in this basis with next to no penalty, which meets the constraints if any does."""
    if not len(point.slacks):
        return point
    loose = Penalty(point.multipliers, 1e-10 * penalty.stiffness)
    return best_in_frame(problem, point.frame, _NO_BARRIER, loose)


@jitable_alone
def _direction_at(
    problem: SingleProblem,
    point: Iterate,
    barrier: float,
    kind: int,
    accuracy: float,
    least_size: float,
    allowed: int,
) -> Direction:
    """The Newton direction, as a step in ln X, with the preconditioner `kind`."""
    x, rho, power = point.eigenvalues, point.frame.rho, problem.power
    differences = divided_differences(x, power)
    hessian = hessian_at(rho, x, differences, power, barrier)
    slope = scaled(differences, rho)
    set_diagonal(slope, point.prices)  # the eigenvalues are already optimal
    preconditioner = preconditioner_for(kind, x, point.prices, slope, hessian, problem.graded)
    step, multipliers, decrement, products, exhausted = newton_direction(
        point,
        problem.inequalities,
        less_prices(slope, point),
        hessian,
        preconditioner,
        accuracy,
        least_size,
        allowed,
    )
    if power != 0:
        differences = divided_differences(x, 0.0)
    return Direction(scaled(differences, step), multipliers, decrement, products, exhausted)


@jitable_alone
def _line_search(
    problem: SingleProblem, point: Iterate, log_step: Array, barrier: float, penalty: Penalty
) -> tuple[Iterate, int, int]:
    """Halve a step until the merit does not fall. Also counts the trials and the eigenproblems."""
    multipliers = penalty.expected
    if len(multipliers):
        step = multiplier_step(penalty.stiffness, point.slacks, multipliers, problem.inequalities)
        multipliers = multipliers + step
    floor = merit(point.objective, point.slacks, multipliers, penalty)
    floor -= 4e-15 * sqrt(len(log_step)) * (2 + abs(floor))  # round-off, which grows with d
    eigendecompositions = 0
    for trials in range(1, _MAX_TRIALS + 1):
        basis, used = _rotated(point.frame.basis, point.eigenvalues, log_step, problem.graded)
        eigendecompositions += used
        moved = best_in_frame(problem, frame_of(problem, basis), barrier, penalty)
        reached = merit(moved.objective, moved.slacks, moved.multipliers, penalty)
        # The last trial hardly moves. If its merit is lower, the old basis had drifted from being
        # unitary, and keeping that basis would block every later step.
        if reached >= floor or (trials == _MAX_TRIALS and reached >= floor - _DRIFT):
            return moved, trials, eigendecompositions
        multiply(log_step, 0.5)
    return point, _MAX_TRIALS, eigendecompositions


@jitable_alone
def _rotated(basis: Array, eigenvalues: Array, log_step: Array, graded: bool) -> tuple[Array, int]:
    """The eigenvectors of ln X + `log_step`, and the number of eigenproblems that they took.

    A small rotation is needed only to first order, since the Newton step is no more accurate. It
    is then made unitary by the Newton–Schulz iteration, which squares the defect in each pass.
    """
    logarithm = log_step.copy()
    for i in range(len(basis)):
        logarithm[i, i] += log(eigenvalues[i])
    if len(basis) > JACOBI_DIMENSION and not graded:
        generator = scaled(inverse_spacings(real_diagonal(logarithm)), log_step)
        defect = inner(generator, generator)
        if defect < _SMALL_ROTATION:
            moved = basis.copy()
            add(moved, -1.0, product(basis, generator))
            while defect > 1e-17:
                cubic = product(moved, product(adjoint(moved), moved))
                multiply(moved, 1.5)
                add(moved, -0.5, cubic)
                defect *= defect
            return moved, 0
    return product(basis, eigh(logarithm, graded)[1]), 1
