"""The primitives on which each proof rests, and the rounding of its result."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction
from math import inf, nextafter

import numpy as np
import pytest
from flint import acb_mat, arb, ctx

from quantumkinf import certify
from quantumkinf.certify import balls, classical
from quantumkinf.certify.enclosure import Enclosure, Interval
from tests.certify import oracle


def ends(ball):
    return [oracle.mp.ldexp(*map(int, end.man_exp())) for end in (ball.lower(), ball.upper())]


@pytest.mark.parametrize("bits", [40, 64, 256])
@pytest.mark.parametrize("kind", oracle.SPECTRA)
def test_eigenvalues_are_enclosed_at_any_precision(kind, bits):
    given = oracle.random_matrix(np.random.default_rng(0), 5, kind)
    given = (given + given.conj().T) / 2
    true = sorted(oracle.mp.eighe(oracle.hermitian(given), eigvals_only=True))
    with ctx.workprec(bits):
        matrix = acb_mat(given.tolist())
        found = sorted(map(ends, balls.diagonalise(matrix).values))
        top = ends(balls.top_eigenvalue_above(matrix))[1]
    for (lower, upper), value in zip(found, true, strict=True):
        assert lower <= value <= upper < lower + 2.0 ** (-bits / 4)
    assert true[-1] <= top < true[-1] + max(2.0 ** (6 - bits), 1e-14)


@pytest.mark.parametrize("scale", [1, 0.5, 10])
def test_the_polar_factor_is_enclosed(scale):
    guess = scale * (np.eye(3) + 0.01 * np.random.default_rng(0).normal(size=(3, 3)))
    left, _, right = oracle.mp.svd_r(oracle.mp.matrix(guess.tolist()))
    with ctx.workprec(100):
        found = balls.unitary_near(acb_mat(guess.tolist()))
        for index in np.ndindex(3, 3):
            lower, upper = ends(found[index].real)
            assert lower <= (left * right)[index] <= upper


def test_the_top_eigenvalue_is_bounded_over_the_whole_ball():
    assert balls.top_eigenvalue_above(acb_mat([[0, arb(1, 0.5)], [arb(1, 0.5), 0]])) >= 1.5


def test_entropy_covers_a_ball_that_reaches_zero():
    assert balls.entropy([arb(0, 1e-3)]).contains(-1e-3 * np.log(1e-3))


def test_classical_bounds_hold_when_the_search_stops_short(monkeypatch):
    monkeypatch.setattr(classical, "BITS", 4)
    law, excesses = [arb(0.5)] * 2, [arb(0.125), arb(-0.875)]
    value = -np.log(4 * 0.125 * 0.875) / 2
    assert value - 0.1 < classical.k_inf_below(law, excesses) < value
    assert value < classical.k_inf_above(law, excesses) < value + 0.2


def test_a_ball_that_is_not_finite_bounds_nothing():
    assert Interval.between(arb(0, 1).log(), arb(0, 1).log()).floats() == (0, inf)
    assert balls.top_eigenvalue_above(acb_mat([[arb.nan()]])) == arb.pos_inf()


def test_floats_and_text_are_rounded_outwards():
    rng = np.random.default_rng(0)
    for power in range(-330, 330, 3):
        value = Fraction(int(rng.integers(-(10**9), 10**9)), 7 * 10**9) * Fraction(10) ** power
        found = Enclosure.of(Interval(value, value))
        assert found.lower <= value <= found.upper <= nextafter(found.lower, inf)
        lower, upper = map(Decimal, found.interval.strip("[]").split(", "))
        assert lower <= Decimal(found.lower) <= Decimal(found.upper) <= upper


@pytest.mark.parametrize(
    ("lower", "upper", "digits"),
    [
        ("0.12341", "0.12344", "0.1234"),
        ("0.12344", "0.12346", "0.123"),
        ("0.99999996", "1.00000004", "1.000000"),
        ("1.26e-20", "1.34e-20", "1.3e-20"),
        ("151", "152", "1.5e+2"),
        ("0", "0", "0"),
        ("1", "2", "[1, 2]"),
    ],
)
def test_digits_are_those_on_which_the_ends_agree(lower, upper, digits):
    assert Enclosure.of(Interval(Fraction(lower), Fraction(upper))).digits == digits


def test_the_callers_precision_neither_matters_nor_changes():
    problem = np.full((2, 2), 0.5), np.diag([1, 0]), 0.95
    with ctx.workprec(10):
        found = certify.d_inf(*problem)
        assert ctx.prec == 10
    assert found.interval == certify.d_inf(*problem).interval


def test_threads_leave_the_precision_as_it_was():
    rho, effect = np.array([[0.5, 0.45], [0.45, 0.5]]), np.diag([1, 0])
    thresholds = np.linspace(0.6, 0.95, 32)

    def prove(threshold):
        return certify.d_inf(rho, effect, threshold).interval

    with ctx.workprec(77), ThreadPoolExecutor(4) as threads:
        together = list(threads.map(prove, thresholds))
        assert ctx.prec == 77
    assert together == list(map(prove, thresholds))
