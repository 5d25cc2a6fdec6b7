"""The general qubit in SymPy, in the eigenbasis of F.

Positive symbols cover every instance with mean < threshold < top eigenvalue, so an expression that
simplifies to zero is an identity for all of them.
"""

from functools import cache
from typing import NamedTuple

import sympy as sp

#: ρ = [[p, x − iy], [x + iy, 1 − p]] and F = diag(bottom + width, bottom). The threshold is a
#: share m of the way up the spectrum. Here 0 < p < m < 1.
p, m, width = sp.symbols("p m width", positive=True)
x, y, bottom = sp.symbols("x y bottom", real=True)

RHO = sp.Matrix([[p, x - sp.I * y], [x + sp.I * y, 1 - p]])
EFFECT = sp.diag(bottom + width, bottom)
THRESHOLD = bottom + m * width


class Solution(NamedTuple):
    multiplier: sp.Expr
    omega: sp.Matrix
    witness: sp.Matrix
    k_inf: sp.Expr


@cache
def solution() -> Solution:
    """Derived from the definitions: λ* as the dual's critical point, Dln by its integral."""
    multiplier = sp.Symbol("lambda")
    omega = sp.eye(2) - multiplier * (EFFECT - THRESHOLD * sp.eye(2))
    dual = sum(RHO[i, i] * sp.log(omega[i, i]) for i in range(2))
    (best,) = sp.solve(sp.diff(dual, multiplier), multiplier)
    omega = omega.subs(multiplier, best).applyfunc(sp.factor)
    witness = sp.Matrix(2, 2, lambda i, j: RHO[i, j] * _resolvents(omega[i, i], omega[j, j]))
    return Solution(best, omega, witness, sum(RHO[i, i] * sp.log(omega[i, i]) for i in range(2)))


def objective_gradient(omega: sp.Matrix, sigma: sp.Matrix) -> list[sp.Expr]:
    """The derivatives of Tr ρ ln ω + 1 − Tr σω along I, X, Y and Z, at a diagonal ω.

    The logarithm is the closed form for 2 × 2 matrices, so nothing about Dln is assumed.
    """
    centre, height = sp.symbols("centre height", positive=True)
    across, along = sp.symbols("across along", real=True)
    # The lower level has the larger weight, so the height is that of −Z.
    traceless = sp.Matrix([[-height, across - sp.I * along], [across + sp.I * along, height]])
    radius = sp.sqrt(across**2 + along**2 + height**2)
    high, low = sp.log(centre + radius), sp.log(centre - radius)
    logarithm = (high + low) / 2 * sp.eye(2) + (high - low) / (2 * radius) * traceless
    objective = (RHO * logarithm - sigma * (centre * sp.eye(2) + traceless)).trace() + 1
    point = {centre: omega.trace() / 2, height: (omega[1, 1] - omega[0, 0]) / 2}
    return [
        sp.diff(objective, coordinate).subs({across: 0, along: 0}).subs(point)
        for coordinate in (centre, across, along, height)
    ]


def is_zero(expression: sp.Expr) -> bool:
    """Whether SymPy proves it zero for all 0 < p < m < 1."""
    # As odds, the inequalities become positivity, under which logarithms may be split.
    odds, rise = sp.symbols("odds rise", positive=True)
    shares = {p: odds / (1 + odds), m: (odds + rise) / (1 + odds + rise)}
    positive = sp.sympify(expression).subs(shares)
    split = positive.replace(sp.log, lambda argument: sp.expand_log(sp.log(sp.factor(argument))))
    return bool(sp.cancel(split) == 0)


def _resolvents(first: sp.Expr, second: sp.Expr) -> sp.Expr:
    a, b, integral = _resolvent_integrals(first == second)
    return integral.subs({a: first, b: second})


@cache
def _resolvent_integrals(repeated: bool) -> tuple[sp.Symbol, sp.Symbol, sp.Expr]:
    """∫ ds / ((a + s)(b + s)) over s ≥ 0."""
    a, b, s = sp.symbols("a b s", positive=True)
    integrand = 1 / ((a + s) * ((a if repeated else b) + s))
    return a, b, sp.integrate(sp.apart(integrand, s), (s, 0, sp.oo))
