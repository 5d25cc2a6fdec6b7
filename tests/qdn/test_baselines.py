from collections import Counter

import networkx as nx
import numpy as np
import pytest
from scipy.stats import chisquare

from bandits import qdn
from bandits.qdn.episode import play
from tests.qdn.networks import chain, final, fixed_paths

BASELINES = ["random", "even-thompson", "even-exp3"]


def test_random_draws_every_allocation_equally_often():
    network = chain(3, probability=0.5, qubits=5, channels=3)
    scenario, times = qdn.Scenario(network, horizon=20_000), np.array([20_000])
    trace, _ = play(scenario, qdn.AGENTS["random"], times, np.random.default_rng(0))
    counts = Counter(map(tuple, trace.allocations.tolist()))
    assert set(counts) == set(map(tuple, network.routes.allocations(0, 0).tolist()))
    assert chisquare(list(counts.values())).pvalue > 0.01


@pytest.mark.parametrize("seed", range(20))
def test_the_even_split_is_feasible_and_leaves_no_usable_qubit(seed):
    rng, graph = np.random.default_rng(seed), nx.path_graph(5)
    nx.set_node_attributes(graph, {node: rng.integers(2, 12) for node in graph}, "qubits")
    nx.set_edge_attributes(graph, {link: rng.integers(1, 9) for link in graph.edges}, "channels")
    routes = qdn.Network(graph, 0, 4, probability=0.5).routes
    split = routes.even_split()[0, 0]
    assert routes.allows(0, 0, split)
    assert not any(routes.allows(0, 0, split + step) for step in np.eye(4, dtype=int))
    assert routes.even_split(1).tolist() == [[[1] * 4]]


@pytest.mark.parametrize(("agent", "regret"), [("even-thompson", 40), ("even-exp3", 298)])
def test_the_learning_baselines_find_the_best_path(agent, regret):
    """298 is EXP3's bound 2 √(T K ln K); Thompson's regret is about Σ gap × ln T / KL, or 16."""
    scenario = qdn.Scenario(fixed_paths([0.9, 0.4, 0.3, 0.3]))
    assert 0 < final(qdn.simulate(scenario, agent, points=1), "regret").item() < regret


def test_baselines_run_where_allocations_cannot_be_listed():
    network = chain(40, probability=0.3, qubits=40)
    results = qdn.simulate(qdn.Scenario(network, horizon=50), [*BASELINES, "oracle"], runs=1)
    assert (results.allocation.sel(agent="even-exp3") == 20).all()
    assert final(results)["even-thompson"] == pytest.approx(50 * (1 - 0.7**20) ** 40)
    assert final(results)["random"] < final(results)["even-exp3"] <= final(results)["oracle"]


def test_a_subclass_of_a_compiled_agent_plays_by_its_own_methods():
    class Stubborn(qdn.LinkModel):
        def select(self, state):
            return 1, [1, 1]

        def update(self, success, attacked):
            pass

    scenario = qdn.Scenario(fixed_paths([0.9, 0.4]), horizon=10)
    assert final(qdn.simulate(scenario, Stubborn, runs=1)).item() == pytest.approx(4)
