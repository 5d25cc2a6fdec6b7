"""The floors, against sums over types in mpmath and against SciPy's scalar searches."""

from itertools import combinations_with_replacement
from math import factorial, inf, log, prod, sqrt

import mpmath
import numpy as np
import pytest
from scipy.optimize import brentq, minimize_scalar
from scipy.special import rel_entr
from scipy.stats import binom

import quantumkinf as qk

QUBIT = np.array([[0.5, 0.45], [0.45, 0.5]]), np.diag([1.0, 0]), 0.95
QUTRIT = (
    np.array([[0.3, 0.1 + 0.1j, 0.15], [0.1 - 0.1j, 0.3, -0.1j], [0.15, 0.1j, 0.4]]),
    np.diag([1, 0.5, 0]),
    0.8,
)


def coins(p, q):
    return rel_entr(p, q) + rel_entr(1 - p, 1 - q)


def floor_by_types(law, values, threshold, copies, epsilon):
    closest = qk.classical_k_inf(law, values, threshold).witness
    seen = np.flatnonzero(law)
    types = []
    for draw in combinations_with_replacement(seen, copies):
        ways = factorial(copies) // prod(factorial(draw.count(i)) for i in seen)
        chance = ways * mpmath.fprod(law[i] for i in draw)
        types.append((chance, mpmath.fprod(law[i] / closest[i] for i in draw)))

    def minus_log_floor(c):
        gamma = mpmath.exp(c)
        tail = sum(chance * gamma * (2 * x + gamma) / (x + gamma) ** 2 for chance, x in types)
        margin = (tail - epsilon) / (sqrt(1 - epsilon) + mpmath.sqrt(abs(1 - tail)))
        return float(c - 2 * mpmath.log(2 * margin)) if margin > 0 else 1e9

    best = min(np.arange(-40, 60, 0.5), key=minus_log_floor)
    return np.exp(-minimize_scalar(minus_log_floor, bounds=(best - 0.5, best + 0.5)).fun)


@pytest.mark.parametrize(
    ("instance", "expected"),
    [
        # From a separate implementation, which summed over types and bisected in n.
        (QUBIT, (9.845043620, 15.56690184, 0.04771529942, 2.768950063e-6)),
        (QUTRIT, (21.20557151, 31.71836429, 0.1390418727, 6.961404120e-4)),
    ],
)
def test_reference_values(instance, expected):
    found = (
        qk.pull_floor(*instance, horizon=10**9, regret_budget=1000),
        qk.sequential_floor(*instance, error=1e-6),
        qk.error_floor(*instance, copies=4),
        qk.error_floor(*instance, copies=20, epsilon=0.05),
    )
    assert found == pytest.approx(expected, rel=1e-9)
    assert all(type(value) is float for value in found)


@pytest.mark.parametrize("epsilon", [1e-30, 1e-6, 0.05, 0.5, 0.999])
@pytest.mark.parametrize(
    ("law", "threshold", "copies"),
    [
        ([0.2, 0.3, 0.5], 0.8, 5),
        ([0, 0.4, 0.6], 0.9, 7),
        ([0, 0, 1], 0.5, 3),
        ([1e-9, 0, 1 - 1e-9], 0.3, 12),
        ([0.9, 0, 0.1], 1 - 1e-7, 4),
        ([0.5, 0, 0.5], 0.5001, 9),
    ],
)
def test_error_floor_is_the_sum_over_types(law, threshold, copies, epsilon):
    values = [1, 0.5, 0]
    expected = floor_by_types(law, values, threshold, copies, epsilon)
    found = qk.error_floor(np.diag(law), np.diag(values), threshold, copies, epsilon)
    assert found == pytest.approx(expected, rel=1e-8, abs=0)


@pytest.mark.parametrize(("threshold", "copies"), [(0.95, 800), (0.51, 10**6), (0.5001, 10**9)])
def test_error_floor_for_many_copies(threshold, copies):
    reach = min(int(10 * sqrt(copies)), copies // 2)
    ones = np.arange(copies // 2 - reach, copies // 2 + reach + 1)
    log_ratios = -ones * log(2 * threshold) - (copies - ones) * log(2 - 2 * threshold)
    chances, mean = binom.pmf(ones, copies, 0.5), log_ratios[reach]

    def minus_log_floor(c):
        mean_square = chances @ np.exp(-2 * np.logaddexp(0, c - log_ratios))
        return c - 2 * log(2 * max(sqrt(0.95) - sqrt(mean_square), 1e-300))

    spread = sqrt(chances @ (log_ratios - mean) ** 2)
    best = minimize_scalar(minus_log_floor, bounds=(mean - 1.7 * spread - 2, mean)).fun
    found = qk.error_floor(*QUBIT[:2], threshold, copies)
    assert -log(found) == pytest.approx(best, abs=1e-5)


@pytest.mark.parametrize(("horizon", "budget"), [(100, 1), (1e4, 30), (1e15, 1e3), (21, 1)])
def test_pull_floor_of_a_coin(horizon, budget):
    def root(lead):
        rate, miss = coins(0.5, 0.95 + lead), budget / (lead * horizon)

        def excess(n):
            return n * rate - rel_entr(n / horizon, 1 - miss) - rel_entr(1 - n / horizon, miss)

        return brentq(excess, 0, (1 - miss) * horizon, xtol=1e-15)

    bounds = budget / horizon * 1.0001, 0.05
    best = minimize_scalar(lambda lead: -root(lead), bounds=bounds, options={"xatol": 1e-10})
    assert qk.pull_floor(*QUBIT, horizon, budget) == pytest.approx(-best.fun, rel=1e-8)


def test_pull_floor_tends_to_the_asymptotic_constant():
    pulls = qk.pull_floor(*QUBIT, horizon=1e300, regret_budget=1)
    assert 0.98 < pulls * qk.k_inf(*QUBIT).value / log(1e300) < 1


def test_regret_floor_sums_the_arms_and_ignores_offsets():
    arms = [QUBIT[0], np.diag([0.95, 0.05]), np.diag([0.7, 0.3])]
    horizons = np.array([10, 1e5, 1e8])
    pulls = qk.pull_floor(
        [[QUBIT[0]], [np.diag([0.7, 0.3])]], *QUBIT[1:], horizons, np.sqrt(3 * horizons)
    )
    expected = [0.45, 0.25] @ pulls
    assert expected[0] == 0 < expected[1] < expected[2]
    assert qk.regret_floor(arms, QUBIT[1], horizons) == pytest.approx(expected)
    assert qk.regret_floor(arms, np.diag([1e6 + 4, 1e6]), horizons) == pytest.approx(4 * expected)
    assert qk.regret_floor(arms, np.eye(2), 100) == 0


def test_the_ends_of_the_range():
    rho, effect, _ = QUBIT
    thresholds = [0.3, 1, 2]
    assert qk.error_floor(rho, effect, thresholds, 5).tolist() == [0.95, 0, 0]
    assert qk.error_floor(*QUBIT, copies=10**15) == 0
    assert qk.sequential_floor(rho, effect, thresholds, 0.01).tolist() == [inf, 0, 0]
    assert qk.sequential_floor(*QUBIT, error=0.96) == 0
    # The best arm leads by 0.2, so a regret of 10 allows 50 pulls of the others.
    assert qk.pull_floor(rho, effect, thresholds, 1000, 10)[1:].tolist() == [0, 0]
    assert 949.999 < qk.pull_floor(rho, effect, 0.3, 1000, 10) < 1000


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (qk.pull_floor, (0, 1), "horizon must be positive"),
        (qk.pull_floor, (10, -1), "regret_budget must be positive"),
        (qk.error_floor, (2.5,), "copies must be a whole number"),
        (qk.error_floor, (2, 5), "epsilon must be above 0 and below 1"),
        (qk.sequential_floor, (0,), "error must be above 0"),
    ],
)
def test_refusals(function, arguments, message):
    with pytest.raises(qk.InputError, match=message):
        function(*QUBIT, *arguments)
