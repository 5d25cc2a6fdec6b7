import math
from itertools import pairwise, product

import networkx as nx
import numpy as np
import pytest

from bandits import qdn
from quantumkinf.base.errors import InputError, LimitError
from tests.qdn.networks import chain, fan, fixed_paths

#: The counts, best allocations and successes found by a separately written prototype.
EXACT = {
    "busy": [
        (28, (4, 4), 0.826824),
        (45, (5, 5), 0.747668),
        (30, (3, 2, 3), 0.659925),
        (55, (3, 3, 3), 0.581605),
    ],
    "idle": [
        (36, (4, 5), 0.864037),
        (55, (5, 6), 0.786246),
        (385, (6, 5, 6), 0.965608),
        (506, (7, 5, 7), 0.921948),
    ],
}


@pytest.mark.parametrize("name", EXACT)
def test_the_papers_network_has_its_exact_table(name):
    network = qdn.paper_network()
    state = network.states.index(name)
    for path, (arms, best, success) in enumerate(EXACT[name]):
        assert len(network.routes.allocations(state, path)) == arms
        assert network.best_allocations[state][path] == best
        assert network.best_success[state, path] == pytest.approx(success, abs=5e-7)


@pytest.mark.parametrize("seed", range(25))
def test_allocations_and_the_best_of_them_agree_with_brute_force(seed):
    rng = np.random.default_rng(seed)
    hops = int(rng.integers(1, 5))
    qubits, channels = rng.integers(2, 8, hops + 1), rng.integers(1, 6, hops)
    chances, swaps = rng.uniform(0.05, 0.9, hops), rng.uniform(0.5, 1, hops + 1)
    crosstalk = 0.3 * (seed % 2)
    graph = nx.Graph()
    for node in range(hops + 1):
        graph.add_node(node, qubits=qubits[node], swap=swaps[node])
    for hop in range(hops):
        graph.add_edge(hop, hop + 1, channels=channels[hop], probability=chances[hop])
    network = qdn.Network(graph, 0, hops, crosstalk=crosstalk)

    def success(counts):
        each = chances * (1 - crosstalk) ** (np.array(counts) - 1)
        return np.prod(1 - (1 - each) ** counts) * swaps[1:-1].prod()

    feasible = [
        counts
        for counts in product(*(range(1, most + 1) for most in channels))
        if (np.convolve(counts, [1, 1]) <= qubits).all()
    ]
    routes = network.routes
    assert sorted(map(tuple, routes.allocations(0, 0).tolist())) == feasible
    assert routes.allocation_count(0, 0) == len(feasible)
    assert [q for q in product(range(7), repeat=hops) if routes.allows(0, 0, q)] == feasible
    assert network.best_success[0, 0] == pytest.approx(max(map(success, feasible)))
    assert network.success(0, feasible[-1]) == pytest.approx(success(feasible[-1]))


def test_probability_from_length_loss_and_attempts():
    graph = nx.Graph([("a", "b", {"km": 50})])
    network = qdn.Network(graph, "a", "b", length_key="km", efficiency=0.01, attempts=30, qubits=2)
    assert network.success(0, [2]) == pytest.approx(1 - (1 - 0.001) ** 60)


def test_a_large_network_is_solved():
    states = {f"state {number}": 1000 - 2 * number for number in range(28, 30)}
    network = chain(20, probability=0.01, qubits=states)
    assert network.best_success[-1, 0] >= (1 - 0.99**471) ** 20 > 0.99 * network.best_success[-1, 0]


def test_tiny_and_perfect_links_keep_their_digits():
    assert chain(1, probability=1e-18, qubits=3).success(0, [3]) * 1e18 == pytest.approx(3)
    assert chain(2, probability=1.0, qubits=3).best_success[0, 0] == 1


def test_the_best_paths_are_the_likeliest_and_share_link_numbers():
    graph, rng = nx.grid_2d_graph(3, 3), np.random.default_rng(0)
    nx.set_edge_attributes(graph, {e: rng.uniform(0.2, 0.9) for e in graph.edges}, "probability")
    network = qdn.Network(graph, (0, 0), (2, 2), paths=5, qubits=4)

    def chance(path):
        return math.prod(1 - (1 - graph.edges[e]["probability"]) ** 2 for e in pairwise(path))

    ranked = sorted(nx.all_simple_paths(graph, (0, 0), (2, 2)), key=chance, reverse=True)
    assert network.paths == [tuple(path) for path in ranked[:5]]
    links = {frozenset(link) for path in network.paths for link in pairwise(path)}
    assert network.routes.links.max() + 1 == len(links) < network.routes.hops.sum()


def test_a_weak_direct_link_with_many_channels_beats_a_better_one_with_few():
    graph = nx.Graph([("s", "t", {"probability": 0.3}), ("s", "r"), ("r", "t")])
    graph.nodes["r"]["qubits"] = 2
    assert qdn.Network(graph, "s", "t", 1, probability=0.8, qubits=8).paths == [("s", "t")]


def test_capacities_vary_by_state_and_can_close_a_path():
    graph = nx.Graph([("s", "t", {"channels": {"day": 0, "night": 2}}), ("s", "r"), ("r", "t")])
    paths = [["s", "t"], ["s", "r", "t"]]
    network = qdn.Network(graph, paths=paths, probability=0.5, qubits={"day": 2, "night": 4})
    assert network.states == ("day", "night")
    np.testing.assert_allclose(network.best_success, [[0, 0.25], [0.75, 0.5625]])


def test_a_success_function_replaces_eq_1():
    network = fan([0.5, 0.5], success=lambda path, q: 0.9 if (path, q) == (1, (1, 2)) else 0.1)
    assert network.best_allocations[0][1] == (1, 2)
    assert network.best_success.tolist() == [[0.1, 0.9]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"probability": 1.5}, "probability of link 0 to 1 must be a number from 0 to 1"),
        ({"probability": math.nan}, "probability"),
        ({"probability": None}, "neither 'probability' nor 'length'"),
        ({"probability": 0}, "no path of working links"),
        ({"qubits": None}, "nothing limits the link"),
        ({"qubits": 2.5}, "whole number"),
        ({"qubits": {"a": 4, "b": 1}}, "no path can be used in the state 'b'"),
        ({"qubits": {"a": 4}, "channels": {"b": 1}}, "no value for the state 'b'"),
        ({"paths": [[0, 2]]}, "no link 0 to 2"),
        ({"paths": [[0, 1]]}, "must run from 0 to 2"),
        ({"paths": [[0, 1, 2]] * 2}, "repeats"),
        ({"paths": [[0, 7, 2]]}, "no node 7"),
        ({"paths": []}, "at least one"),
        ({"success": lambda path, allocation: 2}, "from 0 to 1"),
        ({"success": lambda path, allocation, slot: 0.5}, "a function for each period"),
        ({"probability": {5: 0.5}}, "needs a value for slot 0"),
        ({"probability": {0: 0.5, "noon": 0.1}}, "must be a whole number"),
        ({"fidelity": 0.1}, "fidelity of link 0 to 1"),
        ({"fidelity": 0.9, "min_fidelity": 0.9}, "the best has 0.813333"),
        ({"fidelity": 0.9, "min_fidelity": 0.9, "paths": [[0, 1, 2]]}, "below the min_fidelity"),
        ({"disjoint": True}, "disjoint must be"),
        ({"success": 0.5}, "success must be a function"),
    ],
)
def test_bad_networks_name_the_cause(settings, message):
    with pytest.raises(InputError, match=message):
        chain(2, **{"probability": 0.5, "qubits": 4} | settings)


@pytest.mark.parametrize(
    ("links", "settings"),
    [(65, {}), (2, {"qubits": 1001}), (2, {"paths": 101}), (20, {"success": lambda *_: 0.5})],
)
def test_limits(links, settings):
    with pytest.raises(LimitError):
        chain(links, **{"probability": 0.5, "qubits": 8} | settings)


@pytest.mark.parametrize("allocation", [(3, 2), (0, 1), (1,), (1.5, 1), "ab", 3])
def test_success_refuses_what_is_not_feasible(allocation):
    with pytest.raises(InputError, match="never feasible"):
        chain(2, probability=0.5, qubits=4).success(0, allocation)


def repaired(path, allocation):
    return [0.95, 0.4][path]


@pytest.mark.parametrize(
    "network",
    [
        fixed_paths([{0: 0.05, 30: 0.95}, 0.4]),
        fan([0.5, 0.5], success={0: lambda path, q: [0.05, 0.4][path], 30: repaired}),
    ],
    ids=["link rates", "success functions"],
)
def test_the_oracle_follows_rates_that_change(network):
    scenario = qdn.Scenario(network, horizon=100)
    assert [network.success(0, [1, 1], slot) for slot in (29, 30)] == pytest.approx([0.05, 0.95])
    assert qdn.informed_reward(scenario) == pytest.approx(30 * 0.4 + 70 * 0.95)
    results = qdn.simulate(scenario, "oracle", runs=1, points=100).isel(agent=0, run=0)
    assert results.reward[-1] == pytest.approx(30 * 0.4 + 70 * 0.95)
    assert results.oracle.sel(time=[30, 100]).values == pytest.approx([12, 1.5 + 66.5])
    assert results.best_success.values[0] == pytest.approx([0.68, 0.4])


def test_the_best_allocation_follows_the_weak_link():
    graph = nx.Graph([(0, 1, {"probability": {0: 0.9, 10: 0.2}})])
    graph.add_edge(1, 2, probability={0: 0.2, 10: 0.9})
    network = qdn.Network(graph, 0, 2, qubits=4)
    assert network.best_allocations_by_period[:, 0, 0].tolist() == [[1, 3], [3, 1]]


@pytest.mark.parametrize("after", [[0.1, 0.4], [0.9, 0.95]], ids=["played", "not played"])
def test_a_success_function_that_changes_with_time_is_refused(after):
    calls = []

    def success(path, allocation):
        calls.append(None)
        return ([0.9, 0.4] if len(calls) < 100 else after)[path]

    scenario = qdn.Scenario(fan([0.5, 0.5], success=success), horizon=200)
    with pytest.raises(InputError, match=r"has changed between calls.*success=\{0: before"):
        qdn.simulate(scenario, "oracle", runs=1)


def random_grid(seed):
    graph, rng = nx.grid_2d_graph(3, 4), np.random.default_rng(seed)
    for link in graph.edges.values():
        link.update(probability=rng.uniform(0.1, 0.9), fidelity=rng.uniform(0.9, 1))
    return graph, list(map(tuple, nx.all_simple_paths(graph, (1, 0), (1, 3))))


def chance(graph, *paths):
    return math.prod(graph.edges[e]["probability"] for path in paths for e in pairwise(path))


def fidelity(graph, path):
    """Swapping two Werner pairs gives F F' + (1 − F)(1 − F')/3."""
    result = 1.0
    for link in pairwise(path):
        other = graph.edges[link]["fidelity"]
        result = result * other + (1 - result) * (1 - other) / 3
    return result


@pytest.mark.parametrize("seed", range(6))
def test_the_best_paths_of_a_least_fidelity_agree_with_brute_force(seed):
    graph, paths = random_grid(seed)
    least = sorted(fidelity(graph, path) for path in paths)[-2 - 2 * seed]
    good = [path for path in paths if fidelity(graph, path) >= least]
    network = qdn.Network(graph, (1, 0), (1, 3), 5, min_fidelity=least, channels=1)
    assert network.paths == sorted(good, key=lambda path: -chance(graph, path))[:5]
    assert network.fidelities == pytest.approx([fidelity(graph, path) for path in network.paths])


@pytest.mark.parametrize("disjoint", ["links", "nodes"])
@pytest.mark.parametrize("seed", range(4))
def test_disjoint_paths_agree_with_brute_force(seed, disjoint):
    graph, paths = random_grid(seed)

    def parts(path):
        return set(path[1:-1]) if disjoint == "nodes" else set(map(frozenset, pairwise(path)))

    pairs = [pair for pair in product(paths, paths) if parts(pair[0]).isdisjoint(parts(pair[1]))]
    ends, settings = [(1, 0), (1, 3)], {"disjoint": disjoint, "channels": 1}
    one, other = qdn.Network(graph, *ends, 2, **settings).paths
    assert parts(one).isdisjoint(parts(other))
    assert chance(graph, one, other) == pytest.approx(max(chance(graph, *pair) for pair in pairs))
    assert len(qdn.Network(graph, *ends, 9, **settings).paths) == 3
    picky = qdn.Network(graph, *ends, 9, min_fidelity=0.78, **settings)
    qdn.Network(graph, paths=picky.paths, min_fidelity=0.78, **settings)
    with pytest.raises(InputError, match="must be disjoint"):
        qdn.Network(graph, paths=paths[:9], **settings)


def test_parallel_fibres_are_channels_of_one_link_and_the_best_are_used_first():
    graph = nx.MultiGraph()
    graph.add_edge("a", "b", probability=0.2, channels=2)
    graph.add_edge("b", "a", probability=0.5, channels=1)
    network = qdn.Network(graph, "a", "b")
    assert [network.success(0, [q]) for q in (1, 2, 3)] == pytest.approx([0.5, 0.6, 0.68])
    graph.edges["a", "b", 0]["channels"] = {"day": 1, "night": 2}
    with pytest.raises(InputError, match="cannot depend on the state"):
        qdn.Network(graph, "a", "b")
