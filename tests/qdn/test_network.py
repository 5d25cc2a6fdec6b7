import math
from itertools import pairwise, product

import networkx as nx
import numpy as np
import pytest

from bandits import qdn
from quantumkinf.base.errors import InputError, LimitError
from tests.qdn.networks import chain, fan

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


def test_a_large_network_is_solved_by_compiled_code():
    states = {f"state {number}": 1000 - 2 * number for number in range(30)}
    network = chain(20, probability=0.01, qubits=states)
    assert network._is_large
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
