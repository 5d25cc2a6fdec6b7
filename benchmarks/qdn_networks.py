"""Networks beyond the paper's, on which `link-model` is evaluated."""

from itertools import islice

import networkx as nx
import numpy as np

from bandits import qdn


def unequal_links(seed: int, **settings: object) -> qdn.Network:
    """Four disjoint paths of two or three links, each with a success from 0.15 to 0.7."""
    rng, graph, paths = np.random.default_rng(seed), nx.Graph(), []
    for number in range(4):
        repeaters = [f"{number}{letter}" for letter in "ab"[: rng.integers(1, 3)]]
        graph.add_nodes_from((name, {"qubits": rng.integers(5, 13)}) for name in repeaters)
        paths.append(["source", *repeaters, "target"])
        nx.add_path(graph, paths[-1])
    for link in graph.edges.values():
        link["probability"] = rng.uniform(0.15, 0.7)
    return qdn.Network(graph, paths=paths, qubits=12, **settings)


def long_paths(seed: int) -> qdn.Network:
    """Ten paths of six or eight links that share the links of a 4 × 4 grid."""
    rng, graph = np.random.default_rng(seed), nx.grid_2d_graph(4, 4)
    for link in graph.edges.values():
        link["probability"] = rng.uniform(0.2, 0.7)
    for node in graph.nodes.values():
        node["qubits"] = rng.integers(8, 17)
    candidates = list(islice(nx.all_simple_paths(graph, (0, 0), (3, 3), cutoff=8), 1000))
    chosen = rng.choice(len(candidates), 10, replace=False)
    return qdn.Network(graph, paths=[candidates[index] for index in chosen])


def nothing_to_allocate(successes: list[float]) -> qdn.Network:
    """Paths with one allocation each, so that a model of links gives no advantage."""
    graph, paths = nx.Graph(), []
    for number, success in enumerate(successes):
        paths.append(["source", number, "target"])
        nx.add_path(graph, paths[-1], probability=success**0.5, channels=1)
    return qdn.Network(graph, paths=paths)


def random_markov(paths: int, seed: int) -> qdn.Markov:
    return qdn.Markov(np.random.default_rng(seed).dirichlet(np.full(paths, 2.0), paths))


def against_eq_1(seed: int) -> dict[str, qdn.Network]:
    """`unequal_links(seed)` under laws of success that are not products over links."""
    plain = unequal_links(seed)
    assert plain.factors is not None
    factors = plain.factors

    def weakest_link(path: int, counts: tuple[int, ...]) -> float:
        return min(factors[path, hop, count] for hop, count in enumerate(counts)) ** 2

    def overload(path: int, counts: tuple[int, ...]) -> float:
        """Past three channels a link on average, the control system fails half the time."""
        return plain.rate(path, counts) * (0.5 if sum(counts) > 3 * len(counts) else 1.0)

    def imbalance(path: int, counts: tuple[int, ...]) -> float:
        """Spare pairs wait for a partner and decohere."""
        return plain.rate(path, counts) * 0.8 ** (max(counts) - min(counts))

    laws = [weakest_link, overload, imbalance]
    return {law.__name__.replace("_", " "): unequal_links(seed, success=law) for law in laws}
