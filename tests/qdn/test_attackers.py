from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from bandits import qdn
from bandits.qdn.episode import play
from bandits.qdn.oracle import hindsight_reward
from quantumkinf.base.errors import InputError
from tests.qdn.networks import fan, final

WANDERER = qdn.Composed(qdn.Uniform, qdn.LinUCB)


def trace_of(attacker, horizon=400):
    scenario = qdn.Scenario(fan([0.5] * 3), attacker, horizon)
    return play(scenario, WANDERER, np.array([horizon]), np.random.default_rng(0))


def test_the_papers_chain_has_its_stationary_law():
    targets = qdn.load_scenario("all-busy").attacker.targets(100_000, np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(targets) / 1e5, np.array([2, 1, 2, 1]) / 6, atol=0.005)


def test_a_chain_changes_at_its_slots():
    forward, stay = np.roll(np.eye(3), 1, axis=1), np.eye(3)
    targets = trace_of(qdn.Markov(forward, {7: forward.T, 4: stay, 99: stay}), 10).targets
    assert (np.diff(targets) % 3).tolist() == [1, 1, 1, 0, 0, 0, 2, 2, 2]


@pytest.mark.parametrize("window", [1, 2, 7, 1000])
def test_most_used_counts_its_window_and_breaks_ties_by_recency(window):
    trace = trace_of(qdn.MostUsed(window))
    paths = trace.paths.tolist()
    expected = [Counter(paths[:t][::-1][:window]).most_common(1)[0][0] for t in range(1, 400)]
    assert trace.targets.tolist() == [-1, *expected]


def test_an_attack_takes_the_whole_reward_and_none_takes_nothing():
    trace = trace_of("adaptive")
    assert ((trace.rewards == 0) == (trace.paths == trace.targets)).all()
    assert trace_of("none").rewards.min() > 0


@pytest.mark.parametrize("agent", ["link-model", "exp-ucb"])
def test_a_users_function_plays_like_the_built_in_one(agent):
    own, built_in = (
        qdn.simulate("half-half", agent, runs=2, horizon=300, attacker=attacker)
        for attacker in (lambda past, rng: past[-1] if past else None, "adaptive")
    )
    for variable in ("reward", "regret", "probability"):
        np.testing.assert_allclose(own[variable], built_in[variable], atol=1e-9)


def test_an_attacker_object_starts_each_run_afresh():
    class TenSlots:
        calls = 0

        def __call__(self, past, rng):
            self.calls += 1
            return 0 if self.calls <= 10 else None

    results = qdn.simulate(qdn.Scenario(fan([0.5]), TenSlots(), 30), "exp-ucb", runs=3)
    assert (results.attacked.isel(time=-1) == 10).all()


def test_an_informed_attacker_defeats_a_deterministic_agent():
    informed = qdn.Informed(lambda past, law, rng: law.argmax())
    results = qdn.simulate("all-busy", "g-neural-ucb", runs=1, horizon=50, attacker=informed)
    assert final(results).item() == 0


@pytest.mark.parametrize("target", [3, -1, 0.5, "0", True])
def test_a_target_that_is_no_path_is_refused(target):
    with pytest.raises(InputError, match="from 0 to 2, or None; in slot 0"):
        trace_of(lambda past, rng: target)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: qdn.Markov([[0.5, 0.4], [0.5, 0.5]]), "row 0 of transitions must sum to 1"),
        (lambda: qdn.Markov([[1, 0]]), "square"),
        (lambda: qdn.Markov(np.eye(2)), "2 × 2, but the network has 3 paths"),
        (lambda: qdn.MostUsed(0), "window"),
        (lambda: "adaptiv", "did you mean 'adaptive'"),
        (lambda: qdn.MostUsed, "such as MostUsed"),
        (lambda: lambda past: 0, r"\(past_paths, rng\)"),
    ],
)
def test_bad_attackers_name_the_cause(make, message):
    with pytest.raises(InputError, match=message):
        trace_of(make())


def test_the_oracle_keeps_one_path_in_hindsight():
    success, states = np.array([[0.9, 0.5], [0.1, 0.6]]), np.array([0, 0, 1, 1])
    totals = hindsight_reward(success, states, targets=np.array([0, -1, 0, 1]))
    np.testing.assert_allclose(totals, [0.5, 1.0, 1.6, 1.6])


@pytest.mark.parametrize(
    ("name", "path", "per_slot"),
    [("all-busy", 1, 0.62306), ("all-idle", 3, 0.76829), ("half-half", 1, 0.63913)],
)
def test_the_best_fixed_path(name, path, per_slot):
    scenario = replace(qdn.load_scenario(name), horizon=200_000)
    rates = scenario.phases()[0][2] @ scenario.network.best_success * np.array([4, 5, 4, 5]) / 6
    assert (rates.argmax(), rates.max()) == (path, pytest.approx(per_slot, abs=5e-6))
    results = qdn.simulate(scenario, "link-model", runs=1)
    assert final(results, "oracle").item() / 200_000 == pytest.approx(per_slot, abs=0.003)


def test_the_player_told_all_rates():
    totals = [qdn.informed_reward(qdn.load_scenario(name)) for name in qdn.SCENARIOS]
    np.testing.assert_allclose(totals, [2492, 3073, 2783, 5652, 3775, 6742], atol=0.6)


def test_regret_is_not_clipped():
    results = qdn.simulate("adaptive", "link-model", runs=2)
    assert (results.regret == results.oracle - results.reward).all()
    assert final(results, "regret").item() < -100
