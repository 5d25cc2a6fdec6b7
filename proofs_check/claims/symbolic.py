"""Identities that SymPy proves for every qubit. The library must then agree with the formulas.

The qubit is written in the eigenbasis of F. Positive symbols cover every instance with
mean < threshold < top eigenvalue, so an expression that simplifies to zero vanishes for all of
them.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import sympy as sp

import quantumkinf as qk
from proofs_check.definition import Control, Evidence, claim
from proofs_check.estimates import Comparison, is_true, vanishes
from proofs_check.quantities import LOG_RANGE, noise

#: ρ = [[p, x − iy], [x + iy, 1 − p]] and F = diag(bottom + width, bottom). The threshold is a
#: share m of the way up the spectrum. Here 0 < p < m < 1.
p, m, width = sp.symbols("p m width", positive=True)
x, y, bottom = sp.symbols("x y bottom", real=True)

RHO = sp.Matrix([[p, x - sp.I * y], [x + sp.I * y, 1 - p]])
EFFECT = sp.diag(bottom + width, bottom)
THRESHOLD = bottom + m * width


_SOURCE = "arXiv:2609.40339, Theorem 1"
_SYMBOLS = p, x, y, m, bottom, width
#: Values of the symbols at which the library is compared.
Point = tuple[str, ...]
_BUILT_IN: Point = "1/2", "9/20", "0", "19/20", "0", "1"
_COMPLEX: Point = "1/5", "1/10", "-3/10", "2/3", "-1", "3"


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


def _at(point: Point, expression: sp.Basic) -> sp.Basic:
    return expression.subs(dict(zip(_SYMBOLS, map(sp.Rational, point), strict=True)))


def _agrees(point: Point, attribute: str, formula: sp.Basic) -> Comparison:
    rho, effect, threshold, expected = (
        np.array(_at(point, exact), dtype=complex) for exact in (RHO, EFFECT, THRESHOLD, formula)
    )
    computed = getattr(qk.k_inf(rho, effect, threshold.real), attribute)
    about = f"the library's {attribute} less the formula"
    return vanishes(about, computed - expected, noise(2) * LOG_RANGE)


@claim(
    statement="For every qubit, the witness has trace 1 and its mean is the threshold.",
    source=_SOURCE,
    evidence=Evidence.SYMBOLIC,
    control=Control("The same holds if it is divided by omega once more.", twice=True),
    examples=[_COMPLEX],
)
def qubit_witness(point: Point, twice: bool = False) -> Iterator[Comparison]:
    multiplier, omega, witness, _ = solution()
    if twice:
        witness = witness * omega.inv()
    yield is_true("the trace is 1", is_zero(witness.trace() - 1))
    yield is_true("the mean is the threshold", is_zero((witness * EFFECT).trace() - THRESHOLD))
    yield _agrees(point, "witness", witness)
    yield _agrees(point, "multiplier", multiplier)


@claim(
    statement="For every qubit, the variational objective against the witness is stationary at "
    "omega = I - lambda (F - mu).",
    source=_SOURCE,
    evidence=Evidence.SYMBOLIC,
    control=Control("So it is against the witness without its coherences.", dephased=True),
    examples=[_COMPLEX],
)
def qubit_stationarity(point: Point, dephased: bool = False) -> Iterator[Comparison]:
    _, omega, witness, _ = solution()
    if dephased:
        witness = sp.diag(*witness.diagonal())
    for pauli, derivative in zip("IXYZ", objective_gradient(omega, witness), strict=True):
        yield is_true(f"the derivative along {pauli} is 0", is_zero(derivative))
    yield is_true("Tr sigma omega is 1", is_zero((witness * omega).trace() - 1))
    yield _agrees(point, "witness", witness)


@claim(
    statement="For every qubit, K_inf is kl(p, m), the Bernoulli divergence. On the built-in "
    "instance it is ln(100/19)/2, and the witness's coherence is 19 ln(19)/400.",
    source=_SOURCE,
    evidence=Evidence.SYMBOLIC,
    control=Control("K_inf is kl(m, p).", shares=(m, p)),
    examples=[_BUILT_IN],
)
def qubit_projector(
    point: Point, shares: tuple[sp.Symbol, sp.Symbol] = (p, m)
) -> Iterator[Comparison]:
    _, _, witness, k_inf = solution()
    first, second = shares
    kl = first * sp.log(first / second) + (1 - first) * sp.log((1 - first) / (1 - second))
    yield is_true("K_inf is kl", is_zero(k_inf - kl))
    yield is_true("its value", is_zero(_at(point, k_inf) - sp.log(sp.Rational(100, 19)) / 2))
    yield is_true("the coherence", is_zero(_at(point, witness[0, 1]) - 19 * sp.log(19) / 400))
    yield _agrees(point, "value", kl)
