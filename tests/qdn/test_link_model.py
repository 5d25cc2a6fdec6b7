import copy
from collections import Counter, defaultdict
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from scipy.optimize import brentq, linprog, minimize

from bandits import qdn
from bandits.qdn.agents.link_model import allocations, forecast, paths, posterior, tactics
from quantumkinf.base.errors import InputError
from tests.qdn.networks import chain, fan, final, fixed_paths

ROUTES = qdn.paper_network().routes
FILES = Path(__file__).parents[1] / "data" / "files"
#: Of EXPNeuralUCB, from an independent prototype.
REGRETS = dict(zip(qdn.SCENARIOS, [371, 427, 257, 427, 329, 676], strict=True))


def reward(scenario, runs=5, **options):
    return final(qdn.simulate(scenario, "link-model", runs, points=1, **options)).item()


def predicted(model, path, allocation):
    slopes = np.zeros(len(allocation) + 2)
    return posterior.predict(model, path, np.array(allocation), slopes), slopes


def arms_of(rows):
    """Rows of (path, allocation, trials, successes)."""
    numbers, counts, trials, successes = zip(*rows, strict=True)
    padded = np.array([[*each, 0][:3] for each in counts])
    return posterior.Arms(np.array(numbers), padded, *np.array([trials, successes], dtype=float))


def test_without_crosstalk_the_model_is_eq_1():
    model = posterior.new_posterior(ROUTES)
    model.mean[model.members[2]] = [*[np.log(-4000 * np.log1p(-2e-4))] * 3, 9, 0]
    assert predicted(model, 2, [3, 2, 3])[0] == pytest.approx(0.659925, abs=5e-7)


@pytest.mark.parametrize("seed", range(4))
def test_slopes_agree_with_finite_differences(seed):
    model = posterior.new_posterior(ROUTES)
    model.mean[:] += np.random.default_rng(seed).normal(0, 0.7, len(model.mean))
    success, slopes = predicted(model, 3, [5, 2, 7])
    for member, slope in zip(model.members[3], slopes, strict=True):
        model.mean[member] += 1e-7
        moved = predicted(model, 3, [5, 2, 7])[0]
        model.mean[member] -= 1e-7
        assert np.log(moved / success) / 1e-7 == pytest.approx(slope, abs=1e-5)


def test_refitting_finds_the_mode_that_scipy_finds():
    model = posterior.new_posterior(ROUTES)
    data = [(0, [4, 4], 50, 41), (0, [2, 6], 9, 3), (2, [3, 2, 3], 200, 70), (3, [1, 1, 1], 5, 0)]

    def cost(point):
        rates = np.array([predicted(model._replace(mean=point), *row[:2])[0] for row in data])
        trials, wins = np.array([row[2:] for row in data]).T
        offset = point - model.prior_mean
        fit = wins @ np.log(rates) + (trials - wins) @ np.log1p(-rates)
        return offset @ model.prior_precision @ offset / 2 - fit

    for _ in range(20):
        posterior.refit(model, arms_of(data))
    np.testing.assert_allclose(model.mean, minimize(cost, model.prior_mean).x, atol=1e-3)


def test_a_shared_link_is_learnt_for_every_path_that_has_it():
    nodes = [["s", "a", "t"], ["s", "a", "b", "t"], ["s", "c", "d", "t"]]
    graph = nx.compose_all(map(nx.path_graph, nodes))
    model = posterior.new_posterior(
        qdn.Network(graph, paths=nodes, probability=0.5, qubits=4).routes
    )
    for _ in range(3):
        posterior.refit(model, arms_of([(0, [1, 3], 1000, 50), (0, [3, 1], 1000, 130)]))
    shared, unseen = model.mean[model.members[1, 0]], model.mean[model.members[2, 0]]
    assert shared < unseen - 0.3
    assert predicted(model, 1, [2, 2, 2])[0] < predicted(model, 2, [2, 2, 2])[0]


@pytest.mark.parametrize("seed", range(12))
def test_maximin_is_the_value_of_the_game(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(1, 8))
    values = rng.random(count) * np.append(1, rng.random(count - 1) < 0.8)
    payoffs = values * (1 - np.eye(count))
    game = linprog(
        [0] * count + [-1],
        np.column_stack([-payoffs, np.ones(count)]),
        np.zeros(count),
        [[1] * count + [0]],
        [1],
    )
    law = np.zeros(count)
    assert paths.maximin(values, law) == pytest.approx(-game.fun, abs=1e-9)
    assert law.sum() == pytest.approx(1)
    assert (payoffs @ law).min() == pytest.approx(-game.fun, abs=1e-9)


@pytest.mark.parametrize(("mean", "trials"), [(0.0, 3), (0.3, 0.5), (0.9, 200)])
def test_the_upper_bound_is_wilsons(mean, trials):
    root = brentq(lambda p: trials * (p - mean) ** 2 - 4 * p * (1 - p), mean + 1e-9, 1)
    assert allocations.upper_bound(mean, trials, 4.0) == pytest.approx(root)


@pytest.mark.parametrize("model", [0.0, 0.3, 1.0])
def test_whatever_the_model_says_a_well_tried_arms_index_is_near_its_mean(model):
    assert 0.4 <= allocations.clipped_index(model, 0.4, 1000, 4000, 10) < 0.43
    assert 0.37 < allocations.clipped_index(model, 0.4, 1000, 4000, 0) < 0.43
    assert allocations.clipped_index(model, 0.0, 0, 4000, 10) == 1


def test_the_experts_weights_are_those_of_exp4_with_a_fixed_share():
    rng, experts, belief = (
        np.random.default_rng(0),
        paths.new_experts(3, 100),
        forecast.new_forecast(3),
    )
    weights, law = experts.prior.copy(), np.zeros(3)
    for _ in range(100):
        index = rng.uniform(0.1, 0.9, 3)
        forecast.predict_attacks(belief)
        paths.path_law(experts, tactics.DIRECT, index, belief, law)
        advice, values = np.vstack([experts.advice, np.eye(3)]), index / index.max()
        np.testing.assert_allclose(law, weights @ advice)
        played, attacked = rng.choice(3, p=law), rng.random() < 0.3
        paths.weigh_experts(experts, tactics.DIRECT, law, played, attacked)
        losses = 1 - values + attacked * np.eye(3)[played] * values / law
        weights *= np.exp(-experts.learning_rate * advice @ losses)
        weights = (1 - experts.share) * weights / weights.sum() + experts.share * experts.prior


def test_the_forecast_learns_an_attacker_with_a_lag():
    belief, played = forecast.new_forecast(4), np.random.default_rng(0).integers(4, size=200)
    for slot, path in enumerate(played):
        forecast.predict_attacks(belief)
        forecast.record_attack(belief, path, slot > 2 and path == played[slot - 3])
    forecast.predict_attacks(belief)
    np.testing.assert_allclose(belief.attack, np.eye(4)[played[-3]], atol=0.05)


@pytest.mark.parametrize("name", qdn.SCENARIOS)
@pytest.mark.slow
def test_the_six_scenarios(name):
    results = qdn.simulate(name, "link-model", runs=40, seed=11, points=1)
    assert final(results, "regret").item() < REGRETS[name] / 4
    assert final(results).item() > 0.97 * qdn.informed_reward(qdn.load_scenario(name))


class HabitLearner:
    """Attacks the path that has most often followed the agent's last three."""

    def __init__(self):
        self.followers = defaultdict(Counter)

    def __call__(self, past, rng):
        self.followers[tuple(past[-4:-1])].update(past[-1:])
        return next((path for path, _ in self.followers[tuple(past[-3:])].most_common(1)), None)


def unequal_links():
    graph, rng = nx.grid_2d_graph(4, 4), np.random.default_rng(200)
    for link in graph.edges.values():
        link["probability"] = rng.uniform(0.2, 0.7)
    return qdn.Network(graph, (0, 0), (3, 3), paths=10, qubits=12)


@pytest.mark.parametrize(
    "attacker",
    [qdn.Informed(lambda past, law, rng: law.argmax()), HabitLearner()],
    ids=["knows its law", "learns its habits"],
)
def test_it_keeps_the_value_of_the_game_against_an_attacker_that_outwits_it(attacker):
    value = 3 / (1 / qdn.paper_network().best_success[1]).sum()
    assert reward("all-idle", attacker=attacker) > 0.97 * 4000 * value


@pytest.mark.parametrize(("window", "delay"), [(1, 1), (5, 0), (20, 2), (50, 1)])
def test_it_rests_on_a_worthless_path_when_that_draws_the_attacker_away(window, delay):
    scenario = qdn.Scenario(fan([0.3, 1e-3], qubits=4), qdn.MostUsed(window, delay=delay))
    ours, *others = final(
        qdn.simulate(scenario, ["link-model", "random", "even-exp3"], 8, points=1)
    )
    assert ours > 0.85 * max(others)


def test_long_bursts_of_attacks_do_not_drive_it_to_a_worthless_path():
    network = fan([0.3, 1e-3], qubits=4)
    scenario = qdn.Scenario(network, qdn.Periodic([0, None], [170, 170]))
    assert reward(scenario, runs=10) > 0.85 * 0.49 * 4000 * network.best_success.max()


def test_it_leaves_a_path_that_is_always_attacked():
    network = fan([0.05, 0.05, 0.05], qubits=8)
    scenario = qdn.Scenario(network, qdn.Periodic([[0, 1]]))
    assert reward(scenario) > 0.9 * 4000 * network.best_success[0, 2]


@pytest.mark.parametrize(
    ("network", "fraction"),
    [
        (unequal_links(), 0.9),
        (chain(40, probability=0.3, qubits=40), 0.9),
        (fan([0.01, 0.1], qubits=10), 0.9),
        (fan([1.0, 1e-30]), 0.98),
    ],
    ids=["ten long paths", "forty links", "weak links", "perfect and dead"],
)
def test_it_nears_the_best_path_and_allocation(network, fraction):
    assert reward(qdn.Scenario(network)) > fraction * 4000 * network.best_success.max()


def test_it_uses_fewer_channels_where_more_do_harm():
    network = chain(2, probability=0.6, qubits=16, crosstalk=0.3)
    assert network.success(0, [8, 8]) < 0.3 * network.best_success.max()
    assert reward(qdn.Scenario(network)) > 0.85 * 4000 * network.best_success.max()


def test_strong_crosstalk():
    """EXPNeuralUCB earns 1083 and 1104 here, and the best possible is 1200."""
    scenario = qdn.load_scenario(FILES / "crosstalk.toml")
    assert 4000 * scenario.network.best_success.max() == pytest.approx(1200)
    assert reward(scenario, runs=60) > 1083
    graph = nx.Graph()
    graph.add_weighted_edges_from(
        [("s", "a", 0.6), ("a", "t", 0.5), ("s", "b", 0.4), ("b", "t", 0.7)], "probability"
    )
    for crosstalk in (0.7, 1.0):
        network = qdn.Network(graph, "s", "t", qubits=16, crosstalk=crosstalk)
        assert reward(qdn.Scenario(network), runs=60) > 1104


def test_a_law_that_the_model_cannot_express():
    network = fan([0.5], qubits=32, success=lambda path, q: 0.8 if q == (2, 2) else 0.01 * min(q))
    assert reward(qdn.Scenario(network, horizon=2000), runs=2) > 0.8 * 2000 * 0.8


@pytest.mark.parametrize(("horizon", "thompsons_regret"), [(4000, 24), (40_000, 37)])
def test_a_periodic_attacker_causes_little_regret(horizon, thompsons_regret):
    """The figures are from a separately written Thompson sampler."""
    network, attacker = fixed_paths([0.9, 0.4, 0.3, 0.3]), qdn.Periodic([0, None], [5, 15])
    results = qdn.simulate(qdn.Scenario(network, attacker, horizon), "link-model", 5, points=1)
    assert final(results, "regret").item() < 2 * thompsons_regret


def test_it_returns_to_a_repaired_path_and_leaves_a_broken_one():
    """EXPNeuralUCB earns 2428 in the first."""
    repaired = qdn.Scenario(fixed_paths([{0: 0.05, 1000: 0.95}, 0.4, 0.3, 0.3]))
    results = qdn.simulate(repaired, "link-model", runs=20, points=10)
    assert final(results).item() > 2428
    assert results.probability.isel(time=-1, path=0).mean() > 0.75
    broken = qdn.Scenario(fixed_paths([{0: 0.9, 2000: 0.05}, 0.4, 0.3, 0.3]))
    assert reward(broken) > 0.94 * qdn.informed_reward(broken)


def test_a_copy_goes_on_alone_and_slots_past_the_horizon_are_refused():
    agent = qdn.LinkModel(ROUTES, 200, np.random.default_rng(0))

    def hundred_slots(player):
        return [
            (player.select(slot % 2), player.update(slot % 3 > 0, False)) for slot in range(100)
        ]

    hundred_slots(agent)
    with pytest.raises(InputError, match="state"):
        agent.select(2)
    twin = copy.deepcopy(agent)
    assert hundred_slots(agent) == hundred_slots(twin)
    with pytest.raises(InputError, match="horizon"):
        agent.select(0)
