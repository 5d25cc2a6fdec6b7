"""Users' own functions as compiled policies."""

from math import log, sqrt

import numpy as np
import pytest
import xarray as xr
from scipy import special

from bandits import spectral
from quantumkinf.base.errors import InputError
from tests.spectral.instances import REFERENCE, assert_same_law, bernoulli, classical

WIDTH = 1.0


def mean_of(counts, values):
    total = 0.0
    for level in range(len(counts)):
        total += counts[level] * values[level]
    return total / pulls_of(counts)


def pulls_of(counts):
    return counts.sum()


def ucb(counts, values, t, alpha):
    return mean_of(counts, values) + WIDTH * sqrt(alpha * log(max(t, 3)) / pulls_of(counts))


def new_tallies(arms, values, horizon):
    return np.zeros(arms), np.zeros(arms)


def highest_bound(tallies, t, rng):
    pulls, totals = tallies
    best, highest = 0, -1.0
    for arm in range(len(pulls)):
        bound = (totals[arm] + sqrt(pulls[arm] * log(max(t, 3)))) / pulls[arm] if pulls[arm] else 99
        bound += 1e-9 * rng.random()
        if bound > highest:
            best, highest = arm, bound
    return best


def add_reward(tallies, arm, reward):
    tallies[0][arm] += 1
    tallies[1][arm] += reward


STATEFUL = spectral.CompiledPolicy(new_tallies, highest_bound, add_reward)


@pytest.mark.parametrize("timing", [{}, {"batch": 7, "delay": 30}])
def test_own_ucb_has_the_law_of_the_built_in_one(timing):
    policies = [spectral.UCB1(alpha=1), spectral.IndexPolicy(ucb, 1), STATEFUL]
    results = REFERENCE["C"].simulate(policies, 500, 400, **timing)
    assert list(results.policy) == ["ucb1(alpha=1)", "ucb(1)", "highest_bound"]
    assert_same_law(results.pulls[0], results.pulls[1])
    assert_same_law(results.pulls[0], results.pulls[2])


def test_compiled_and_plain_python_make_the_same_runs():
    policies = {"a": spectral.IndexPolicy(ucb, 1), "b": spectral.IndexPolicy(ucb, 1, compile=False)}
    results = REFERENCE["C"].simulate(policies, 200, 2)
    np.testing.assert_array_equal(*results.regret)


@pytest.mark.parametrize("timing", [{}, {"batch": 3, "delay": 10}])
def test_a_rising_index_is_called_less_often_for_the_same_choices(timing):
    # No two arms share an outcome, so there are no ties to break.
    values = np.sort(np.random.default_rng(0).random(10))
    instance, calls = classical(values, np.kron(np.eye(5), [0.5, 0.5])), []

    def index(counts, values, t):
        calls.append(t)
        return ucb(counts, values, t, 0.1)

    def run(rising):
        calls.clear()
        policy = spectral.IndexPolicy(index, rising=rising, compile=False)
        return instance.simulate(policy, 3000, 1, **timing), len(calls)

    (plain, every), (lazy, fewer) = run(False), run(True)
    np.testing.assert_array_equal(lazy.regret, plain.regret)
    assert fewer < every / 3


def test_a_changed_global_is_not_served_from_the_cache_or_the_store(monkeypatch, tmp_path):
    policy, instance = spectral.IndexPolicy(ucb, 1), bernoulli(1.0, 0.0)
    first = instance.simulate(policy, 1000, 2, store=tmp_path)
    xr.testing.assert_identical(first, instance.simulate(policy, 1000, 2, store=tmp_path))
    monkeypatch.setitem(globals(), "WIDTH", 0.0)
    assert first.regret[0, 0, -1] > 1
    assert instance.simulate(policy, 1000, 2, store=tmp_path).regret[0, 0, -1] == 1


def test_an_index_may_use_the_kl_index():
    def index(counts, values, t):
        return spectral.kl_ucb_index(counts, values, log(t) + log(log(t)))

    results = REFERENCE["C"].simulate(["kl-ucb-log", spectral.IndexPolicy(index)], 300, 300)
    assert_same_law(*results.pulls)


def test_a_line_that_numba_cannot_compile_is_named():
    def index(counts, values, t):
        pulls = counts.sum()
        return special.betaincinv(1 + counts[1], 1 + pulls - counts[1], 1 - 1 / t)

    with pytest.raises(InputError, match="compile=False") as refusal:
        REFERENCE["A"].simulate(spectral.IndexPolicy(index))
    assert f"index at line {index.__code__.co_firstlineno + 2} of" in str(refusal.value)
    assert "\n" not in str(refusal.value)
    results = REFERENCE["A"].simulate(spectral.IndexPolicy(index, compile=False), 200, 2)
    assert results.regret[..., -1].max() < 10


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (spectral.IndexPolicy(lambda counts, values, t: np.nan, compile=False), "NaN"),
        (
            spectral.CompiledPolicy(new_tallies, lambda *_: -1, add_reward, compile=False),
            "must return an arm",
        ),
        (spectral.CompiledPolicy(lambda *_: {}, highest_bound, add_reward), "tuple of arrays"),
    ],
)
def test_a_faulty_function_is_reported(policy, message):
    with pytest.raises(InputError, match=message):
        REFERENCE["A"].simulate(policy, 10, 1)


def test_an_index_policy_is_saved_by_its_counts_and_a_stateful_one_is_refused():
    policy = spectral.IndexPolicy(ucb, 1)
    learner = spectral.Learner(policy, 2, [0, 1])
    learner.update(0, 1, copies=50)
    assert learner.select() == 1
    learner.update(1, 0, copies=50)
    assert spectral.Learner.from_dict(learner.to_dict(), policy).select() == 0
    with pytest.raises(InputError, match="again, as policy="):
        spectral.Learner.from_dict(learner.to_dict())
    with pytest.raises(InputError, match="memory of its own"):
        spectral.Learner(STATEFUL, 2, [0, 1]).to_dict()
