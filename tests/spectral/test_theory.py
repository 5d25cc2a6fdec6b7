"""The index, the thresholds and the finite-time bound."""

from itertools import product

import mpmath
import numpy as np
import pytest
from scipy import optimize, special, stats

import quantumkinf as qk
from bandits import spectral
from bandits.spectral.bounds import UNLUCKY_ROUNDS
from quantumkinf.base.errors import InputError
from tests.spectral import plain
from tests.spectral.instances import AWKWARD, REFERENCE, bernoulli


def kt_threshold(time, pulls, levels):
    return np.log(time) + 2 * np.log(np.log(time)) + np.log(levels * pulls ** ((levels - 1) / 2))


def evidence(instance, arm):
    """Z = ln(1 − λ*(X − μ*)) at each eigenvalue, for values in [0, 1]."""
    best = (instance.laws @ instance.values).max()
    steps = instance.values - best
    slope = lambda multiplier: instance.laws[arm] @ (steps / (1 - multiplier * steps))  # noqa: E731
    return np.log1p(-optimize.brentq(slope, 0, (1 - 1e-12) / (1 - best), xtol=1e-14) * steps)


@pytest.mark.parametrize("seed", range(10))
def test_index_matches_its_dual(seed):
    rng = np.random.default_rng(seed)
    for _ in range(20):
        values = np.sort(rng.normal(size=rng.integers(2, 8)))
        counts = rng.multinomial(int(10 ** rng.uniform(0, 6)), rng.dirichlet([0.2] * len(values)))
        threshold, pulls = rng.uniform(0.1, 40), counts.sum()
        expected = plain.kl_index(counts / pulls, values, np.array(threshold / pulls))
        assert spectral.kl_ucb_index(counts, values, threshold) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("counts", [(4e11, 6e11), (3, 1e12), (1e12, 1), (1, 1)])
def test_index_keeps_its_digits_at_any_count(counts):
    with mpmath.workdps(50):
        zeros, ones = map(mpmath.mpf, counts)
        low, high = mpmath.mpf(0), zeros / (zeros + ones)
        mean = high
        for _ in range(200):
            loss = (low + high) / 2
            total = zeros * mpmath.log(mean / loss) + ones * mpmath.log((1 - mean) / (1 - loss))
            low, high = (loss, high) if total > 30 else (low, loss)
    assert spectral.kl_ucb_index(counts, [-1, 0], 30) == pytest.approx(
        -float(low), rel=1e-12, abs=0
    )


@pytest.mark.parametrize("levels", [2, 3, 4])
def test_kt_redundancy_bounds_the_mixture_with_equality_at_one_pull(levels):
    counts = np.array(list(product(range(9), repeat=levels)))[1:]
    pulls = counts.sum(1)
    mixture = (special.gammaln(counts + 0.5) - special.gammaln(0.5)).sum(1)
    mixture -= special.gammaln(pulls + levels / 2) - special.gammaln(levels / 2)
    excess = special.xlogy(counts, counts / pulls[:, None]).sum(1) - mixture
    excess -= spectral.kt_redundancy(pulls, levels)
    assert (excess[pulls > 1] < 0).all()
    np.testing.assert_allclose(excess[pulls == 1], 0, atol=1e-14)


def test_threshold_and_prediction():
    assert spectral.exploration_threshold(100, 7, 3) == pytest.approx(kt_threshold(100, 7, 3))
    assert spectral.exploration_threshold(100, 5, 3, "kl-ucb-plus") == pytest.approx(np.log(20))
    pulls = spectral.predicted_pulls(0.03, 1e9, 3)
    assert 0.03 * pulls == pytest.approx(kt_threshold(1e9, pulls, 3))
    with pytest.raises(InputError, match="no threshold"):
        spectral.predicted_pulls(0.03, 1e9, 3, "imed")


def test_unlucky_rounds_are_rounded_up():
    times = np.arange(3, 10**6)
    total = (1 / (times * np.log(times) ** 2)).sum() + 1 / np.log(10**6 - 0.5)
    assert total <= UNLUCKY_ROUNDS < total + 1e-7


@pytest.mark.parametrize(("name", "bound"), [("A", 15.44), ("B", 447.29), ("C", 242.07)])
def test_bound_matches_the_reference(name, bound):
    instance = REFERENCE[name]
    found = spectral.regret_bound(instance.arms, instance.effect, 10_000)
    assert found == pytest.approx(bound, rel=5e-4)
    gaps = (instance.laws @ instance.values).max() - instance.laws @ instance.values
    assert gaps @ spectral.pull_bounds(instance.arms, instance.effect, 10_000) == pytest.approx(
        found
    )


@pytest.mark.parametrize(("name", "arm"), list(product("BC", [1, 2, 3])))
def test_bound_is_just_above_the_sum_of_its_terms(name, arm):
    instance, horizon = REFERENCE[name], 5000
    steps, pulls = evidence(instance, arm), np.arange(1, horizon + 1)
    threshold = kt_threshold(horizon, pulls, len(steps))

    def exponent(s):
        return s * threshold + pulls * np.log(np.exp(-s[:, None] * steps) @ instance.laws[arm])

    terms = np.exp(plain.least(exponent, np.zeros(horizon), np.full(horizon, 30.0)))
    expected = 1 + UNLUCKY_ROUNDS + np.minimum(terms, 1).sum()
    found = spectral.pull_bounds(instance.arms, instance.effect, horizon)[arm]
    assert expected <= found < 1.001 * expected


def test_exact_tails_are_binomial_and_still_above_the_regret():
    instance, pulls = REFERENCE["A"], np.arange(1, 10_001)
    low, high = evidence(instance, 1)
    most_zeros = (kt_threshold(10_000, pulls, 2) - pulls * high) / (low - high)
    expected = 0.45 * (1 + UNLUCKY_ROUNDS + stats.binom.cdf(most_zeros, pulls, 0.5).sum())
    found = spectral.regret_bound(instance.arms, instance.effect, 10_000, tail="exact")
    assert found == pytest.approx(expected)
    assert 7.48 < found < 15.44
    with pytest.raises(InputError, match="two distinct eigenvalues"):
        spectral.regret_bound(REFERENCE["C"].arms, REFERENCE["C"].effect, 100, tail="exact")


def test_bound_with_the_best_arm_at_the_top_is_a_geometric_series():
    instance = AWKWARD["top"]
    bounds = spectral.pull_bounds(instance.arms, instance.effect, 10**9)
    np.testing.assert_allclose(bounds, [1e9, 1 + UNLUCKY_ROUNDS + 9, 1 + UNLUCKY_ROUNDS])


@pytest.mark.parametrize("instance", [*AWKWARD.values(), bernoulli(0.5, 0.5 - 1e-7, 1e-12)])
def test_bound_grows_with_the_horizon_from_above_the_asymptote(instance):
    horizons = np.array([1, 2, 10**3, 10**7, 10**12])
    bounds = [spectral.regret_bound(instance.arms, instance.effect, int(T)) for T in horizons]
    worst = np.ptp(instance.laws @ instance.values) * horizons
    constant = qk.regret_constants(instance.arms, instance.effect).single_copy
    assert (np.diff(bounds) >= 0).all()
    assert (bounds <= worst * (1 + 1e-12)).all()
    assert bounds[-1] >= min(constant * np.log(1e12), 1e4)
