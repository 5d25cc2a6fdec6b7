import copy

import networkx as nx
import numpy as np
import pytest
from scipy.optimize import linprog, minimize

from bandits import qdn
from bandits.qdn.agents.link_model import attacks, posterior
from benchmarks import qdn_networks
from benchmarks.qdn_attackers import ATTACKERS
from quantumkinf.base.errors import InputError
from tests.qdn.networks import chain, fan, final

ROUTES = qdn.paper_network().routes
#: Of EXPNeuralUCB, from an independent prototype.
REGRETS = dict(zip(qdn.SCENARIOS, [371, 427, 257, 427, 329, 676], strict=True))


def reward(scenario, runs=5, **options):
    return final(qdn.simulate(scenario, "link-model", runs, points=1, **options)).item()


def predicted(model, path, allocation):
    slopes = np.zeros(len(allocation) + 2)
    return posterior.predict(model, path, np.array(allocation), slopes), slopes


def record(model, path, allocation, trials, successes):
    row = posterior.record_for(model, path, np.array(allocation))
    model.records[row, [posterior.TRIALS, posterior.SUCCESSES]] += trials, successes


def test_without_crowding_the_model_is_eq_1():
    model = posterior.new_posterior(ROUTES, 1)
    model.mean[model.members[2]] = [*[np.log(-4000 * np.log1p(-2e-4))] * 3, 9, 0]
    assert predicted(model, 2, [3, 2, 3])[0] == pytest.approx(0.659925, abs=5e-7)


@pytest.mark.parametrize("seed", range(4))
def test_slopes_agree_with_finite_differences(seed):
    model = posterior.new_posterior(ROUTES, 1)
    model.mean[:] += np.random.default_rng(seed).normal(0, 0.7, len(model.mean))
    success, slopes = predicted(model, 3, [5, 2, 7])
    for member, slope in zip(model.members[3], slopes, strict=True):
        model.mean[member] += 1e-7
        moved = predicted(model, 3, [5, 2, 7])[0]
        model.mean[member] -= 1e-7
        assert np.log(moved / success) / 1e-7 == pytest.approx(slope, abs=1e-5)


def test_refitting_finds_the_mode_that_scipy_finds():
    model = posterior.new_posterior(ROUTES, 4)
    data = [(0, [4, 4], 50, 41), (0, [2, 6], 9, 3), (2, [3, 2, 3], 200, 70), (3, [1, 1, 1], 5, 0)]
    for row in data:
        record(model, *row)

    def cost(point):
        rates = np.array([predicted(model._replace(mean=point), *row[:2])[0] for row in data])
        trials, wins = np.array([row[2:] for row in data]).T
        offset = point - model.prior_mean
        fit = wins @ np.log(rates) + (trials - wins) @ np.log1p(-rates)
        return offset @ model.prior_precision @ offset / 2 - fit

    for _ in range(10):
        posterior.refit(model)
    np.testing.assert_allclose(model.mean, minimize(cost, model.prior_mean).x, atol=1e-3)


def test_a_shared_link_is_learnt_for_every_path_that_has_it():
    paths = [["s", "a", "t"], ["s", "a", "b", "t"], ["s", "c", "d", "t"]]
    graph = nx.compose_all(map(nx.path_graph, paths))
    routes = qdn.Network(graph, paths=paths, probability=0.5, qubits=4).routes
    model = posterior.new_posterior(routes, 2)
    record(model, 0, [1, 3], 1000, 50)
    record(model, 0, [3, 1], 1000, 130)
    for _ in range(3):
        posterior.refit(model)
    assert predicted(model, 1, [2, 2, 2])[0] < 0.6 * predicted(model, 2, [2, 2, 2])[0]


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
    assert attacks.maximin(values)[0] == pytest.approx(-game.fun, abs=1e-9)


def test_the_forecast_learns_an_attacker_with_a_lag():
    belief, paths = attacks.new_forecast(4), np.random.default_rng(0).integers(4, size=200)
    for slot, path in enumerate(paths):
        attacks.foresee(belief)
        attacks.witness(belief, path, slot > 2 and path == paths[slot - 3])
    attacks.foresee(belief)
    np.testing.assert_allclose(belief.attack, np.eye(4)[paths[-3]], atol=0.05)


@pytest.mark.parametrize("name", qdn.SCENARIOS)
def test_the_six_scenarios(name):
    results = qdn.simulate(name, "link-model", runs=20, seed=11, points=1)
    assert final(results, "regret").item() < REGRETS[name] / 4
    assert final(results).item() > 0.96 * qdn.informed_reward(qdn.load_scenario(name))


@pytest.mark.parametrize(
    "attacker",
    [qdn.Informed(lambda past, law, rng: law.argmax()), ATTACKERS["longest match"]],
    ids=["knows its law", "learns its habits"],
)
def test_it_keeps_the_value_of_the_game_against_an_attacker_that_outwits_it(attacker):
    value = 3 / (1 / qdn.paper_network().best_success[1]).sum()
    assert reward("all-idle", attacker=attacker) > 0.97 * 4000 * value


@pytest.mark.parametrize(
    ("network", "fraction"),
    [
        (qdn_networks.unequal_links(200), 0.93),
        (qdn_networks.long_paths(200), 0.9),
        (chain(40, probability=0.3, qubits=40), 0.9),
        (fan([0.01, 0.1], qubits=10), 0.9),
        (fan([1.0, 1e-30]), 0.98),
    ],
    ids=["unequal links", "ten long paths", "forty links", "weak links", "perfect and dead"],
)
def test_it_nears_the_best_path_and_allocation(network, fraction):
    assert reward(qdn.Scenario(network)) > fraction * 4000 * network.best_success.max()


def test_it_uses_fewer_channels_where_more_do_harm():
    network = chain(2, probability=0.6, qubits=16, crosstalk=0.3)
    assert network.success(0, [8, 8]) < 0.3 * network.best_success.max()
    assert reward(qdn.Scenario(network)) > 0.85 * 4000 * network.best_success.max()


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
