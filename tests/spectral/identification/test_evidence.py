from math import log

import numpy as np
import pytest
from scipy.optimize import brentq, minimize_scalar

import quantumkinf as qk
from bandits.spectral.identification import evidence, martingale
from bandits.spectral.identification.evidence import Hypothesis
from tests.spectral.identification import plain


def random_hypothesis(seed, most_shots=3000):
    """Parts of unequal widths, with few or no shots, or with only the top or bottom outcome."""
    rng = np.random.default_rng(seed)
    parts, outcomes = rng.integers(1, 7), rng.integers(2, 5)
    levels = np.sort(rng.random((parts, outcomes)))
    levels[:, 0], levels[:, -1] = 0, 1
    shots = (most_shots ** rng.random(parts)).astype(int) * (rng.random(parts) > 0.1)
    shots[0] += 20
    laws = rng.dirichlet(np.full(outcomes, 0.3), parts)
    counts, widths = rng.multinomial(shots, laws).astype(float), rng.uniform(0.1, 1, parts)
    bound = widths @ (laws * levels).sum(1) * rng.uniform(0.5, 1)
    return Hypothesis(counts, levels, widths, bound)


@pytest.mark.parametrize("seed", range(4))
def test_evidence_and_its_derivatives_in_both_forms(seed):
    counts, levels, widths, _ = random_hypothesis(seed, 100)
    means = np.random.default_rng(seed).uniform(0.2, 0.8, len(widths))
    found = martingale.evidence_at(*martingale.log_payoffs(counts, levels), means)
    looped = martingale._evidence_in_loops(*martingale._log_payoffs_in_loops(counts, levels), means)
    for one, other in zip(found, looped, strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-9, atol=1e-9)
    assert found[0] == pytest.approx(plain.evidence(counts, levels, means), abs=1e-9)
    step = 1e-4 * np.linspace(1, -1, len(means))
    ahead, behind = (plain.evidence(counts, levels, means + s) for s in (step, -step))
    assert (ahead - behind) / 2 == pytest.approx(found[1] @ step, rel=1e-4)
    assert ahead + behind - 2 * found[0] == pytest.approx(step @ found[2] @ step, rel=1e-3)


def test_both_forms_of_the_linear_solve_agree():
    rng = np.random.default_rng(0)
    factor, (first, second) = rng.normal(size=(5, 5)), rng.normal(size=(2, 5))
    arguments = factor @ factor.T, first, second, np.array([1.0, 0, 1, 1, 0])
    looped = evidence._solve_in_loops(*arguments)[:, :2]
    np.testing.assert_allclose(looped, evidence._solve(*arguments), atol=1e-12)


@pytest.mark.parametrize("seed", range(6))
def test_the_least_evidence_is_that_of_a_general_optimiser(seed):
    hypothesis = random_hypothesis(seed, 300)
    fit = evidence.best_fit(hypothesis)
    lower = evidence.evidence_against(hypothesis, fit.means, np.nan).lower
    reference = plain.least_evidence(hypothesis)
    assert reference - 1e-3 * max(1, reference) <= lower <= reference + 1e-7
    assert lower <= fit.log_ratio + 1e-7


def test_the_search_closes_its_bracket_or_shows_ample_evidence_up_to_1e10_shots():
    for seed in range(150):
        hypothesis = random_hypothesis(seed, 10 ** (1 + seed % 10))
        fit = evidence.best_fit(hypothesis)
        if fit.log_ratio > 300:
            assert 30 <= evidence.compare_evidence(hypothesis, 30.0) <= fit.log_ratio, seed
        elif fit.log_ratio > 1:
            lower, upper, _, _ = evidence.evidence_against(hypothesis, fit.means, np.nan)
            assert abs(upper - lower) <= 1e-4 * max(1, upper), seed


@pytest.mark.parametrize("laws", [([0.1, 0.2, 0.7], [0.5, 0.2, 0.3]), ([0, 1, 0], [0, 1, 0])])
def test_the_likelihood_ratio_is_a_sum_of_k_inf(laws):
    levels, shots = np.array([0, 0.6, 1]), np.array([300, 700])
    counts = shots[:, None] * np.array(laws)
    fit = evidence.best_fit(Hypothesis(counts, np.array([levels] * 2), np.ones(2), 0.9))

    def ratio(mean):
        rates = [
            qk.classical_k_inf(p, -levels, -x).value
            for p, x in zip(laws, (mean, 0.9 - mean), strict=True)
        ]
        return shots @ rates

    least = minimize_scalar(ratio, bounds=(0.01, 0.89), options={"xatol": 1e-10})
    assert fit.log_ratio == pytest.approx(least.fun, rel=1e-6)


@pytest.mark.parametrize(
    "counts", [[[10, 990]], [[0, 50]], [[999_999, 1]], [[1, 2]], [[5, 95], [0, 80], [30, 270]]]
)
def test_an_interval_ends_where_the_evidence_is_enough(counts):
    counts = np.array(counts, float)
    hypothesis = Hypothesis(counts, np.tile([0.0, 1], (len(counts), 1)), np.ones(len(counts)), 0)
    estimate = (counts[:, 1] / counts.sum(1)).sum()

    def excess(bound):
        if len(counts) == 1:
            return plain.evidence(counts, hypothesis.levels, [bound]) - log(40)
        return plain.least_evidence(hypothesis._replace(bound=bound)) - log(40)

    least = estimate / 2 if len(counts) > 1 else 0
    exact = brentq(excess, least, estimate, xtol=1e-15, rtol=1e-6) if excess(least) > 0 else 0
    end = evidence.largest_refuted(hypothesis, log(40))
    assert exact - 1e-3 * (estimate - exact) <= end <= exact * (1 + 2e-6)
