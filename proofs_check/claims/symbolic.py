"""Identities that SymPy proves for every qubit. The library must then agree with the formulas."""

from collections.abc import Iterator

import numpy as np
import sympy as sp

import quantumkinf as qk
from proofs_check import qubit
from proofs_check.definition import Control, Evidence, claim
from proofs_check.estimates import Comparison, is_true, vanishes
from proofs_check.quantities import LOG_RANGE, noise
from proofs_check.qubit import EFFECT, RHO, THRESHOLD, bottom, is_zero, m, p, width, x, y

_SOURCE = "arXiv:2609.40339, Theorem 1"
_SYMBOLS = p, x, y, m, bottom, width
#: Values of the symbols at which the library is compared.
Point = tuple[str, ...]
_RUNNING: Point = "1/2", "9/20", "0", "19/20", "0", "1"
_COMPLEX: Point = "1/5", "1/10", "-3/10", "2/3", "-1", "3"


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
    multiplier, omega, witness, _ = qubit.solution()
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
    _, omega, witness, _ = qubit.solution()
    if dephased:
        witness = sp.diag(*witness.diagonal())
    for pauli, derivative in zip("IXYZ", qubit.objective_gradient(omega, witness), strict=True):
        yield is_true(f"the derivative along {pauli} is 0", is_zero(derivative))
    yield is_true("Tr sigma omega is 1", is_zero((witness * omega).trace() - 1))
    yield _agrees(point, "witness", witness)


@claim(
    statement="For every qubit, K_inf is kl(p, m), the Bernoulli divergence. On the running "
    "instance it is ln(100/19)/2, and the witness's coherence is 19 ln(19)/400.",
    source=_SOURCE,
    evidence=Evidence.SYMBOLIC,
    control=Control("K_inf is kl(m, p).", shares=(m, p)),
    examples=[_RUNNING],
)
def qubit_projector(
    point: Point, shares: tuple[sp.Symbol, sp.Symbol] = (p, m)
) -> Iterator[Comparison]:
    _, _, witness, k_inf = qubit.solution()
    first, second = shares
    kl = first * sp.log(first / second) + (1 - first) * sp.log((1 - first) / (1 - second))
    yield is_true("K_inf is kl", is_zero(k_inf - kl))
    yield is_true("its value", is_zero(_at(point, k_inf) - sp.log(sp.Rational(100, 19)) / 2))
    yield is_true("the coherence", is_zero(_at(point, witness[0, 1]) - 19 * sp.log(19) / 400))
    yield _agrees(point, "value", kl)
