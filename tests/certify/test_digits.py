"""Many digits, against closed forms and the hard cases' 25 digits."""

from decimal import Decimal
from fractions import Fraction

import mpmath
import numpy as np
import pytest

import quantumkinf as qk
from quantumkinf import certify
from tests.problems import half_space, rotated, state

RHO = [[Fraction(1, 2), Fraction(9, 20)], [Fraction(9, 20), Fraction(1, 2)]]
UP, THRESHOLD = [[1, 0], [0, 0]], Fraction(19, 20)


def count(enclosure):
    return len(Decimal(enclosure.digits).as_tuple().digits)


def assert_rounds(enclosure, exact, digits):
    assert Decimal(enclosure.digits) == Decimal(mpmath.nstr(exact, digits))
    lower, upper = map(mpmath.mpf, enclosure.interval.strip("[]").split(", "))
    assert lower <= exact <= upper < lower * (1 + mpmath.mpf(10) ** -digits)
    assert not enclosure.notes


@pytest.mark.parametrize("digits", [50, 100])
def test_closed_forms(digits):
    with mpmath.workdps(130):
        found = certify.k_inf(RHO, UP, THRESHOLD, digits=digits)
        assert_rounds(found, mpmath.log(mpmath.mpf(100) / 19) / 2, digits)
        found = certify.relative_entropy([1, 0], RHO, digits=digits)
        assert_rounds(found, mpmath.log(mpmath.mpf(400) / 19) / 2, digits)


def test_a_qubit_against_a_search_over_one_angle():
    with mpmath.workdps(150):
        r, z = mpmath.mpf(9) / 10, mpmath.mpf(9) / 10

        def coins(a, b):
            return sum((1 + s * a) / 2 * mpmath.log((1 + s * a) / (1 + s * b)) for s in (1, -1))

        def measured(angle):
            return coins(r * mpmath.cos(angle), z * mpmath.sin(angle))

        def umegaki(x):
            length = mpmath.hypot(x, z)
            return coins(r * x / length, length) + coins(r, 0) - coins(r * x / length, 0)

        def extreme(function, start):
            return function(mpmath.findroot(lambda t: mpmath.diff(function, t), start))

        sigma = [[THRESHOLD, 0], [0, 1 - THRESHOLD]]
        found = certify.measured_relative_entropy(RHO, sigma, digits=50)
        assert_rounds(found, extreme(measured, (-1.0, -1.1)), 50)
        found = certify.d_inf(RHO, UP, THRESHOLD, digits=50)
        assert_rounds(found, extreme(umegaki, (0.25, 0.26)), 50)


@pytest.mark.parametrize("dimension", [3, 16])
def test_full_rank(dimension):
    rng = np.random.default_rng(dimension)
    problem, sigma = half_space(rng, dimension), state(rng, dimension)
    found = certify.d_inf(*problem, digits=50)
    assert count(found) == 50
    assert float(found.digits) == pytest.approx(qk.d_inf(*problem).value, abs=1e-12)
    assert count(certify.measured_relative_entropy(problem[0], sigma, digits=50)) == 50


def test_graded_degenerate_and_nearly_tied():
    rng = np.random.default_rng(0)
    spectrum = np.geomspace(1e-10, 1, 6)
    graded, effect = rotated(rng, spectrum / spectrum.sum()), np.diag([0, 0, 0, 0, 1, 1])
    assert count(certify.d_inf(graded, effect, 0.99, digits=50)) == 50
    assert count(certify.measured_relative_entropy(np.eye(6) / 6, graded, digits=50)) == 50
    assert count(certify.d_inf(np.eye(6) / 6, effect, 0.5, digits=50)) == 50
    assert count(certify.d_inf(RHO, UP, Fraction(1, 2) + Fraction(1, 10**9), digits=50)) == 50


def test_regret_constants():
    found = certify.regret_constants([RHO, [[THRESHOLD, 0], [0, 1 - THRESHOLD]]], UP, digits=40)
    assert count(found.single_copy) == count(found.memory_floor) == 40 and not found.notes


def test_a_singular_state_gets_fewer_digits_and_a_note():
    found = certify.d_inf([0.6, 0.8], UP, 0.9, digits=50)
    assert 10 < count(found) < 50 and "Fewer digits" in found.notes[0]


def test_digits_are_checked():
    with pytest.raises(qk.LimitError, match="the limit is 100"):
        certify.k_inf(RHO, UP, THRESHOLD, digits=101)
    with pytest.raises(qk.InputError, match="digits must be at least 1"):
        certify.k_inf(RHO, UP, THRESHOLD, digits=0)
