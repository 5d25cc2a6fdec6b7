"""Relative accuracy where the threshold is barely above the mean, against 60-digit arithmetic."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest
from pytest import approx

import quantumkinf as qk
from quantumkinf.solver.small_gaps import exact_gap
from tests.problems import RUNNING, half_space, mean, unitary

mp = mpmath.mp.clone()
mp.dps = 60


def problem_with_gap(dimension, gap):
    rho, effect, _ = half_space(np.random.default_rng(dimension), dimension)
    rho, effect = (rho + rho.conj().T) / 2, (effect + effect.conj().T) / 2
    return rho, effect, mean(rho, effect) + gap


def in_eigenbasis(first, second):
    values, vectors = mp.eigh(mp.matrix(first.tolist()))
    return list(values), vectors.H * mp.matrix(second.tolist()) * vectors


def k_inf_by_its_root(rho, effect, threshold):
    values, turned = in_eigenbasis(effect, rho)
    law = [mp.re(turned[i, i]) for i in range(len(rho))]
    pairs = [(p / sum(law), threshold - f) for p, f in zip(law, values, strict=True)]
    slope = mp.findroot(lambda t: sum(p * u / (1 + t * u) for p, u in pairs), (0, 1e-12))
    return sum(p * mp.log(1 + slope * u) for p, u in pairs)


def d_inf_to_second_order(rho, effect, threshold):
    """g²/2V for the Kubo–Mori variance V, which is D_inf to a relative O(g)."""
    spectrum, turned = in_eigenbasis(rho, effect)
    p = [value / sum(spectrum) for value in spectrum]
    centre = sum(p[i] * mp.re(turned[i, i]) for i in range(len(p)))
    turned -= centre * mp.eye(len(p))
    variance = sum(
        abs(turned[i, k]) ** 2 * (x if i == k else (x - y) / mp.log(x / y))
        for i, x in enumerate(p)
        for k, y in enumerate(p)
    )
    return (threshold - centre) ** 2 / (2 * variance)


def test_the_gap_is_exact():
    rho, effect, threshold = problem_with_gap(3, 1e-13)
    exact = np.vectorize(Fraction)
    total = np.sum(exact(rho.real) * exact(effect.real) + exact(rho.imag) * exact(effect.imag))
    expected = Fraction(threshold) - total / exact(rho.real).trace()
    assert exact_gap(rho, effect, threshold) == approx(float(expected), rel=1e-15, abs=0)


def test_a_reference_value():
    """From a solution in 70-digit arithmetic."""
    found = qk.d_inf(*RUNNING[:2], 0.5 + 2.0**-30)
    assert found.value == approx(2.837659678189561e-18, rel=1e-11, abs=0)
    assert found.lower <= found.value <= found.upper


@pytest.mark.parametrize("dimension", [2, 3, 8])
@pytest.mark.parametrize("gap", [1e-3, 1e-6, 1e-9])
def test_k_inf(dimension, gap):
    problem = problem_with_gap(dimension, gap)
    assert qk.k_inf(*problem).value == approx(float(k_inf_by_its_root(*problem)), rel=1e-10, abs=0)


@pytest.mark.parametrize("dimension", [2, 3, 8])
@pytest.mark.parametrize("gap", [1e-7, 1e-9])
def test_d_inf(dimension, gap):
    """The ratio to the second-order term is 1 + cg + O(g²), and a second gap removes c."""
    problems = [problem_with_gap(dimension, size) for size in (gap, 2 * gap)]
    near, far = (qk.d_inf(*p).value / float(d_inf_to_second_order(*p)) for p in problems)
    assert 2 * near - far == approx(1, abs=1e-9)


def test_the_constants_of_two_close_arms():
    rho, effect, _ = problem_with_gap(3, 0)
    top = np.linalg.eigh(effect)[1][:, -1]
    best = (1 - 1e-9) * rho + 1e-9 * np.outer(top, top.conj())
    best = (best + best.conj().T) / 2
    means = [
        mp.re(mp.fdot(each.conj().ravel(), effect.ravel()) / mp.fsum(each.diagonal()))
        for each in (rho, best)
    ]
    expected = (means[1] - means[0]) / k_inf_by_its_root(rho, effect, means[1])
    assert qk.regret_constants([rho, best], effect).single_copy == approx(float(expected), rel=1e-9)


def test_a_stack_of_thresholds():
    rho, effect, centre = problem_with_gap(3, 0)
    thresholds = centre + np.array([-1e-9, 1e-9, 0.1, 1e-8])
    for function in qk.k_inf, qk.d_inf:
        alone = [function(rho, effect, threshold).value for threshold in thresholds]
        assert function(rho, effect, thresholds).value == approx(alone, rel=1e-10, abs=0)


def test_a_pure_state_stays_inside_its_bracket():
    found = qk.d_inf([0.6, 0.8], np.diag([1.0, 0.0]), 0.36 + 1e-6)
    proved = qk.certify.d_inf([Fraction(3, 5), Fraction(4, 5)], np.diag([1, 0]), 0.36 + 1e-6)
    assert found.lower <= found.value <= found.upper
    assert found.lower <= proved.upper and proved.lower <= found.upper


@pytest.mark.parametrize("seed", range(20))
def test_the_brackets_of_commuting_qubits_overlap_where_the_multiplier_is_large(seed):
    """K_inf equals D_inf here. The multiplier is 1e7, and magnifies the round-off in the gap."""
    basis = unitary(np.random.default_rng(seed), 2)
    rho, effect = ((basis * values) @ basis.conj().T for values in ([3e-7, 1 - 3e-7], [0, 1]))
    k, d = (function(rho, effect, 1 - 3e-14) for function in (qk.k_inf, qk.d_inf))
    assert k.lower <= k.value <= k.upper
    assert max(k.lower, d.lower) <= min(k.upper, d.upper) + 1e-13
