"""Classical K_inf of a finite law: scalar code that runs as it is, and that numba can compile.

With g = (top − f)/(top − μ), the optimal weights are ω = 1 − λ(f − μ) = (u + g)/(u + 1) for some
`odds` u ≥ 0. Working in u keeps relative accuracy at both ends of the multiplier's range.
"""

from collections.abc import Sequence
from math import inf, log, log1p
from typing import Any

import numpy as np

from quantumkinf.base.errors import ConvergenceError
from quantumkinf.base.jit import compiled, jitable
from quantumkinf.base.linear_algebra import Array

#: Stands in for zero odds, where the multiplier sits at the end of its range.
LEAST_ODDS = 1e-100
_MAX_STEPS = 500
#: What one atom of one law takes in plain Python, and what compiling takes.
_PYTHON_SECONDS, _COMPILE_SECONDS = 3e-6, 2.0

Floats = Sequence[float] | Array


@jitable
def solve_law(law: Floats, values: Floats, threshold: float, top: float) -> tuple[float, float]:
    """K_inf of `law` on `values`, and the odds; mass may be moved to `top` ≥ every value.

    The multiplier, which is also dK_inf/dμ, is 1 / ((1 + odds) · (top − threshold)).
    """
    gap, top_mass, width = 0.0, 0.0, 0.0
    for i in range(len(law)):
        gap += law[i] * (threshold - values[i])
        width = max(width, top - values[i])
        if values[i] >= top:
            top_mass += law[i]
    if gap <= 0:
        return 0.0, inf
    room = top - threshold
    if room <= 0:
        return inf, 0.0

    # Tilt the law by 1/ω; the optimum is where its mean reaches μ. The reciprocal of the mean's
    # rise is concave in the odds and linear for two atoms, so Newton climbs to it monotonically.
    odds = max(top_mass, LEAST_ODDS)
    for _ in range(_MAX_STEPS):
        # The mean's depth below the top is room − excess, summed apart to keep its digits.
        mass, excess, depth, slope = 0.0, 0.0, 0.0, 0.0
        for i in range(len(law)):
            tilted = law[i] / (odds * room + (top - values[i]))
            mass += tilted
            excess += tilted * (values[i] - threshold)
            depth += tilted * (top - values[i])
        excess /= mass
        depth /= mass
        for i in range(len(law)):
            spread = (depth - (top - values[i])) / (odds * room + (top - values[i]))
            slope += law[i] * spread * spread
        if excess <= 0:
            break
        step = (1 + excess / gap) * (excess / room) / slope
        odds += step
        if odds * room > 1e20 * width:  # The tilt is below round-off, and so was the gap.
            return 0.0, inf
        if step <= 1e-15 * odds:
            break
    else:
        raise ConvergenceError("the search for the multiplier of K_inf did not converge")

    value = 0.0
    for i in range(len(law)):
        shift = (threshold - values[i]) / (room * (1 + odds))
        if shift > -0.5:
            value += law[i] * log1p(shift)
        else:
            value += law[i] * log((odds + (top - values[i]) / room) / (1 + odds))
    return max(value, 0.0), odds


def solve_laws(laws: Array, values: Array, thresholds: Array, tops: Array) -> tuple[Array, Array]:
    """`solve_law` for each row."""
    answers, arguments = np.empty((2, len(laws))), (laws, values, thresholds, tops)
    run = _kernel.for_work(laws.size * _PYTHON_SECONDS, _COMPILE_SECONDS)
    if run is _solve_rows:  # plain Python is faster on lists
        run(answers, *(array.tolist() for array in arguments))
    else:
        run(answers, *(np.array(array, float, order="C") for array in arguments))
    return answers[0], answers[1]


def _solve_rows(answers: Array, laws: Any, values: Any, thresholds: Any, tops: Any) -> None:
    for row in range(len(laws)):
        answers[0, row], answers[1, row] = solve_law(
            laws[row], values[row], thresholds[row], tops[row]
        )


_kernel = compiled(_solve_rows, "classical K_inf")
