"""The multipliers of D_inf's two constraints, within one eigenbasis."""

import numpy as np

from quantumkinf.arrays import Array
from quantumkinf.law import solve_laws

#: Below this variance of the costs, relative to ρ's spread over a basis, that basis is flat.
_FLAT = 1e-8
#: Below this, shift + scale · cost would lose too many digits to cancellation.
_LEAST_MIXED = 1e-3


def balance(populations: Array, costs: Array) -> tuple[Array, Array, Array, Array]:
    """Mix the two constraints so that x = p/(shift + scale · cost) meets both: K_inf's problem.

    The mean cost is pulled to 1 from either side, which keeps the merit smooth in the basis.
    """
    laws = populations / populations.sum(-1, keepdims=True)
    sign = np.where(np.vecdot(laws, costs) > 1, -1.0, 1.0)
    values = sign[:, None] * costs
    top = values.max(-1)
    feasible = top > sign
    room = np.where(feasible, top - sign, 1.0)
    odds = np.where(feasible, solve_laws(laws, values, sign, top)[1].clip(max=1e100), 1e100)
    mixed = (odds[:, None] + (top[:, None] - values) / room[:, None]) / (1 + odds[:, None])
    shift, scale = (odds + top / room) / (1 + odds), -sign / (room * (1 + odds))
    return shift, scale, mixed, feasible


def is_flat(populations: Array, costs: Array, scale: Array) -> Array:
    """Where all X in this basis have nearly the same cost, so that only rotations fix the scale.

    The optimal basis of a qubit is such when the threshold is in the middle of the spectrum.
    """
    mixed = np.maximum(1 + scale[:, None] * (costs - 1), _LEAST_MIXED)
    sensitivity = np.vecdot(populations, ((costs - 1) / mixed) ** 2)
    spread = populations.sum(-1) - populations.max(-1)
    return (sensitivity < _FLAT * spread) & (mixed.min(-1) > _LEAST_MIXED)
