from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from bandits import qdn
from bandits.qdn.episode import play
from bandits.qdn.oracle import hindsight_reward
from quantumkinf.base.errors import InputError
from tests.qdn.networks import fan, final, fixed_paths, shared_links


def trace_of(attacker, horizon=400, network=None):
    scenario = qdn.Scenario(network or fan([0.5] * 3), attacker, horizon)
    policy = qdn.AGENTS["exp-ucb"]
    return play(scenario, policy, np.array([horizon]), np.random.default_rng(0))[0]


def targets_of(trace):
    return np.where(trace.hit.any(axis=1), trace.hit.argmax(axis=1), -1)


def paths_hit(trace):
    return [np.flatnonzero(row).tolist() for row in trace.hit]


def test_the_papers_chain_has_its_stationary_law():
    targets = qdn.load_scenario("all-busy").attacker.schedule(100_000, np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(targets) / 1e5, np.array([2, 1, 2, 1]) / 6, atol=0.005)


def test_a_chain_changes_at_its_slots():
    forward, stay = np.roll(np.eye(3), 1, axis=1), np.eye(3)
    targets = targets_of(trace_of(qdn.Markov(forward, {7: forward.T, 4: stay, 99: stay}), 10))
    assert (np.diff(targets) % 3).tolist() == [1, 1, 1, 0, 0, 0, 2, 2, 2]


@pytest.mark.parametrize("window", [1, 2, 7, 1000])
def test_most_used_counts_its_window_and_breaks_ties_by_recency(window):
    trace = trace_of(qdn.MostUsed(window))
    paths = trace.paths.tolist()
    expected = [Counter(paths[:t][::-1][:window]).most_common(1)[0][0] for t in range(1, 400)]
    assert targets_of(trace).tolist() == [-1, *expected]


def test_an_attack_takes_the_whole_reward_and_none_takes_nothing():
    trace = trace_of("adaptive")
    assert ((trace.rewards == 0) == (trace.paths == targets_of(trace))).all()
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


def test_a_memory_that_would_carry_over_to_the_next_run_is_refused():
    calls = []

    def ten_slots(past, rng):
        calls.append(None)
        return 0 if len(calls) <= 10 else None

    with pytest.raises(InputError, match="make it an object with __call__"):
        qdn.simulate(qdn.Scenario(fan([0.5]), ten_slots, 30), "exp-ucb", runs=2)


def test_an_informed_attacker_defeats_a_deterministic_agent():
    informed = qdn.Informed(lambda past, law, rng: law.argmax())
    results = qdn.simulate("all-busy", "g-neural-ucb", runs=1, horizon=50, attacker=informed)
    assert final(results).item() == 0


@pytest.mark.parametrize("target", [3, -1, 0.5, "0", True])
def test_a_target_that_is_no_path_is_refused(target):
    with pytest.raises(InputError, match=r"in slot 0: .* a path from 0 to 2"):
        trace_of(lambda past, rng: target)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: qdn.Markov([[0.5, 0.4], [0.5, 0.5]]), "row 0 of transitions must sum to 1"),
        (lambda: qdn.Markov([[1, 0]]), "square"),
        (lambda: qdn.Markov(np.eye(2)), "2 × 2, but the network has 3 paths"),
        (lambda: qdn.MostUsed(0), "window"),
        (lambda: qdn.Periodic([0, 1], [3]), "one duration for each"),
        (lambda: qdn.Periodic([qdn.Link("s", "t")]), "link 's' to 't', is not in the network"),
        (lambda: qdn.Periodic([qdn.Node("S")]), "did you mean 's'"),
        (lambda: qdn.Markov(np.eye(2), targets=[0]), "2 × 2, but it has 1 targets"),
        (lambda: qdn.MostUsed(on="fibres"), "on must be"),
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
    hit = np.array([[1, 0], [0, 0], [1, 0], [0, 1]], dtype=bool)
    totals = hindsight_reward(success[None], np.zeros(4, int), states, hit)
    np.testing.assert_allclose(totals, [0.5, 1.0, 1.6, 1.6])


@pytest.mark.parametrize(
    ("name", "path", "per_slot"),
    [("all-busy", 1, 0.62306), ("all-idle", 3, 0.76829), ("half-half", 1, 0.63913)],
)
def test_the_best_fixed_path(name, path, per_slot):
    scenario = replace(qdn.load_scenario(name), horizon=200_000)
    rates = scenario.phases()[0][2] @ scenario.network.best_success * np.array([4, 5, 4, 5]) / 6
    assert (rates.argmax(), rates.max()) == (path, pytest.approx(per_slot, abs=5e-6))
    results = qdn.simulate(scenario, "even-exp3", runs=1)
    assert final(results, "oracle").item() / 200_000 == pytest.approx(per_slot, abs=0.003)


def test_the_player_told_all_rates():
    """The totals are those of a separately written prototype."""
    totals = [qdn.informed_reward(qdn.load_scenario(name)) for name in qdn.SCENARIOS]
    np.testing.assert_allclose(totals, [2492, 3073, 2783, 5652, 3775, 6742], atol=0.6)


def test_regret_is_not_clipped():
    results = qdn.simulate("adaptive", "link-model", runs=2)
    assert (results.regret == results.oracle - results.reward).all()
    assert final(results, "regret").item() < -100


TARGETS = [1, qdn.Link("a", "s"), qdn.Node("b"), [0, 3], [qdn.Link("c", "t"), 2], None]
HIT = [[1], [0, 1], [1, 2], [0, 3], [2, 3], []]


@pytest.mark.parametrize(
    "attacker", [qdn.Periodic(TARGETS), lambda past, rng: TARGETS[len(past) % 6]]
)
def test_an_attack_hits_every_path_through_its_target(attacker):
    trace = trace_of(attacker, 60, shared_links())
    assert paths_hit(trace) == HIT * 10
    attacked = [path in hit for path, hit in zip(trace.paths, HIT * 10, strict=True)]
    assert (trace.rewards == 0).tolist() == attacked


def test_a_periodic_attacker_keeps_its_durations():
    trace = trace_of(qdn.Periodic([0, None], [5, 15]), 100)
    assert trace.hit[:, 0].tolist() == [slot % 20 < 5 for slot in range(100)]


def test_most_used_can_be_late_and_take_several_paths():
    trace = trace_of(qdn.MostUsed(window=6, count=2, delay=3))
    paths = trace.paths.tolist()
    seen = [Counter(paths[: max(slot - 3, 0)][::-1][:6]) for slot in range(400)]
    assert paths_hit(trace) == [sorted(dict(each.most_common(2))) for each in seen]


@pytest.mark.parametrize("on", ["links", "nodes"])
def test_most_used_prefers_what_the_most_paths_share(on):
    trace = trace_of(qdn.MostUsed(1, on), 100, shared_links())
    after = {0: [0, 1], 1: [0, 1], 2: [1, 2], 3: [3]}
    assert paths_hit(trace)[1:] == [after[path] for path in trace.paths[:-1]]


@pytest.mark.parametrize(
    ("attacker", "total"),
    [
        ("none", 90),
        (qdn.Periodic([0, None], [5, 15]), 25 * 0.4 + 75 * 0.9),
        (qdn.Periodic([[0, 1]]), 30),
        ("adaptive", 50 * 0.9 + 50 * 0.4),
    ],
)
def test_the_oracle_earns_the_informed_reward(attacker, total):
    scenario = qdn.Scenario(fixed_paths([0.9, 0.4, 0.3]), attacker, 100)
    assert qdn.informed_reward(scenario) == pytest.approx(total)
    assert final(qdn.simulate(scenario, "oracle", runs=1)).item() == pytest.approx(total)


def test_the_oracle_escapes_a_long_memory_and_refuses_an_unknown_rule():
    results = qdn.simulate("all-idle", "oracle", 1, horizon=200, attacker=qdn.MostUsed(9, delay=2))
    assert final(results, "attacked").item() == 0
    with pytest.raises(InputError, match="needs a built-in attacker"):
        qdn.simulate("all-idle", "oracle", attacker=lambda past, rng: 0)
    with pytest.raises(InputError, match="needs the network's rates"):
        qdn.make_agent("oracle", qdn.paper_network().routes, 10)
