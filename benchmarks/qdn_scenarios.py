"""A generator of routing scenarios. The seed decides everything, the family included.

A family fixes one feature of a scenario. The others are drawn at random, so that, for example,
crosstalk meets every kind of topology and attacker.
"""

import math
from collections.abc import Callable
from importlib.resources import files

import networkx as nx
import numpy as np
import topohub

from bandits import qdn
from bandits.qdn.attackers import Attacker, BuiltIn, paths_hit
from benchmarks.qdn_attackers import Reactions, Rotation, Tally
from quantumkinf.base.errors import InputError

FAMILIES = (
    "random topologies",
    "real topologies",
    "crosstalk",
    "other wrong models",
    "drift",
    "oblivious attackers",
    "periodic attackers",
    "short-memory attackers",
)
HORIZON = 2000
#: Below this success on the best path, a run has too few pairs to compare agents by.
LEAST_SUCCESS = 0.05
#: A `success` function is evaluated on every allocation.
MOST_LISTED = 10_000
ZOO = sorted(
    file.name.removesuffix(".json") for file in (files("topohub") / "data" / "topozoo").iterdir()
)

Generator = np.random.Generator
Topology = tuple[nx.Graph, dict]


def draw_scenario(seed: int) -> tuple[str, qdn.Scenario]:
    """The family, and a scenario of it whose name describes it."""
    rng, family = np.random.default_rng(seed), FAMILIES[seed % len(FAMILIES)]
    while True:
        try:
            network, description = _network(family, rng)
        except InputError:  # The end nodes are not joined, or the paths are too long to list.
            continue
        if len(network.paths) < 2 or network.best_success.max() < LEAST_SUCCESS:
            continue
        kinds = [_no_attacker, _oblivious, _periodic, _short_memory]
        kind = dict(zip(FAMILIES[-3:], kinds[1:], strict=True)).get(family) or _pick(kinds, rng)
        attacker = kind(network, rng)
        if isinstance(attacker, BuiltIn) and attacker.covers(network).all(axis=1).any():
            continue  # One target that cuts every path leaves nothing to decide.
        states = dict(zip(network.states, rng.dirichlet([2] * len(network.states)), strict=True))
        name = f"{description}; {kind.__name__.strip('_').replace('_', ' ')}"
        return family, qdn.Scenario(network, attacker, HORIZON, states=states, name=name)


def allocation_count(network: qdn.Network) -> int:
    routes = network.routes
    return sum(routes.allocation_count(*pair) for pair in np.argwhere(routes.is_open))


def _pick(options, rng: Generator):
    return options[rng.integers(len(options))]


def _network(family: str, rng: Generator) -> tuple[qdn.Network, str]:
    shapes = {"random topologies": [_geometric], "real topologies": [_zoo]}
    shape = _pick(shapes.get(family, [_separate, _separate, _geometric, _zoo]), rng)
    graph, settings = shape(rng)
    description = shape.__name__.strip("_")
    # Longer links are weaker, on a scale that is drawn for the whole network.
    usual = math.exp(rng.uniform(math.log(0.08), math.log(0.7)))
    median = np.median([length for *_, length in graph.edges(data="dist")]) + 1e-9
    for *_, link in graph.edges(data=True):
        rate = usual * rng.lognormal(0, 0.3) * math.exp(0.5 * (1 - link["dist"] / median))
        link["probability"] = float(np.clip(rate, 0.01, 0.95))
    most = _pick([4, 8, 12, 24] if shape is _separate else [4, 6, 8, 12], rng)
    has_states = rng.random() < 0.3
    for _, node in graph.nodes(data=True):
        qubits = int(rng.integers(most // 2, most + 1))
        node["qubits"] = {"busy": max(qubits * 2 // 3, 2), "idle": qubits} if has_states else qubits
        node["swap"] = rng.uniform(0.85, 1)
    if family == "crosstalk":
        settings["crosstalk"] = crosstalk = float(np.clip(rng.uniform(-0.05, 1.05), 0, 1))
        description += f", crosstalk {crosstalk:.2f}"
    network = qdn.Network(graph, **settings)
    if family == "drift":
        drift = _pick([_waves, _random_walk, _repair, _failure], rng)
        drift(graph, network, rng)
        return qdn.Network(graph, paths=network.paths), f"{description}, {drift.__name__[1:]}"
    if family == "other wrong models":
        if allocation_count(network) > MOST_LISTED:
            raise InputError("too many allocations")
        name, law = _pick(list(_wrong_laws(network, rng).items()), rng)
        return qdn.Network(graph, paths=network.paths, success=law), f"{description}, {name}"
    return network, description


def _separate(rng: Generator) -> Topology:
    """Two to six paths of two or three links, which share nothing."""
    graph, paths = nx.Graph(), []
    for number in range(rng.integers(2, 7)):
        paths.append(["s", *(f"{number}{letter}" for letter in "ab"[: rng.integers(1, 3)]), "t"])
        nx.add_path(graph, paths[-1])
    for link in graph.edges.values():
        link["dist"] = rng.uniform(0.5, 1.5)
    return graph, {"paths": paths}


def _geometric(rng: Generator) -> Topology:
    graph = nx.random_geometric_graph(
        int(rng.integers(12, 30)), 0.35, seed=int(rng.integers(2**31))
    )
    for one, other, link in graph.edges(data=True):
        link["dist"] = math.dist(graph.nodes[one]["pos"], graph.nodes[other]["pos"])
    return graph, _ends(graph, rng)


def _zoo(rng: Generator) -> Topology:
    graph = qdn.load_graph(topohub.get(f"topozoo/{_pick(ZOO, rng)}"))
    return graph, _ends(graph, rng)


def _ends(graph: nx.Graph, rng: Generator) -> dict:
    source = _pick(list(graph), rng)
    hops = nx.single_source_shortest_path_length(graph, source, cutoff=3)
    return {
        "source": source,
        "target": _pick([node for node in hops if hops[node] > 1] or [source], rng),
        "paths": int(rng.integers(3, 7)),
        "disjoint": _pick([None, None, "links", "nodes"], rng),
    }


def _wrong_laws(plain: qdn.Network, rng: Generator) -> dict[str, Callable]:
    """Laws of success that the model of `link-model` cannot express."""
    factors, limit, penalty = plain.factors[0], rng.integers(1, 5), rng.uniform(0.1, 0.6)
    roughness = rng.uniform(0.5, 1, factors.shape).tolist()
    factors = factors.tolist()

    def links(path, counts):
        return [factors[path][hop][count] for hop, count in enumerate(counts)]

    def weakest_link(path, counts):
        return min(links(path, counts)) ** 2

    def overload(path, counts):
        """Past a few channels a link on average, the control system mostly fails."""
        return math.prod(links(path, counts)) * (penalty if np.mean(counts) > limit else 1.0)

    def imbalance(path, counts):
        """Spare pairs wait for a partner and decohere."""
        return math.prod(links(path, counts)) * (1 - penalty) ** (max(counts) - min(counts))

    def two_pairs(path, counts):
        """Purification needs a pair from each half of a link's channels."""
        halves = [count // 2 for count in counts]
        return math.prod(links(path, halves) + links(path, np.subtract(counts, halves)))

    def decay(path, counts):
        """Every channel on the path lengthens the slot, and the memories decay meanwhile."""
        return math.prod(links(path, counts)) * math.exp(-penalty / 3 * (sum(counts) - len(counts)))

    def rough(path, counts):
        """Each number of channels on each link has an arbitrary factor of its own."""
        extra = (roughness[path][hop][count] for hop, count in enumerate(counts))
        return math.prod(links(path, counts)) * math.prod(extra)

    laws = [weakest_link, overload, imbalance, two_pairs, decay, rough]
    return {law.__name__.replace("_", " "): law for law in laws}


def _scale_rate(graph: nx.Graph, link: tuple, slots, factors) -> None:
    rates = np.clip(graph.edges[link]["probability"] * np.asarray(factors), 0, 0.95)
    graph.edges[link]["probability"] = dict(zip(slots, rates.tolist(), strict=True))


def _waves(graph: nx.Graph, network: qdn.Network, rng: Generator) -> None:
    slots = np.arange(0, HORIZON, 25)
    for link in network.links:
        phases = 2 * np.pi * (slots / rng.uniform(500, 4000) + rng.random())
        _scale_rate(graph, link, slots, 1 + 0.7 * np.sin(phases))


def _random_walk(graph: nx.Graph, network: qdn.Network, rng: Generator) -> None:
    slots = np.arange(0, HORIZON, 25)
    for link in network.links:
        _scale_rate(graph, link, slots, np.exp(rng.normal(0, 0.08, len(slots)).cumsum()))


def _repair(graph: nx.Graph, network: qdn.Network, rng: Generator) -> None:
    slot = rng.integers(HORIZON // 8, HORIZON // 2)
    _scale_rate(graph, _link_of_best_path(network), [0, slot], [0.03, 1.5])


def _failure(graph: nx.Graph, network: qdn.Network, rng: Generator) -> None:
    slot = rng.integers(HORIZON // 8, 3 * HORIZON // 4)
    _scale_rate(graph, _link_of_best_path(network), [0, slot], [1, 0.03])


def _link_of_best_path(network: qdn.Network) -> tuple:
    """Of the best path's links, the one that the fewest other paths share."""
    path = network.best_success.sum(axis=0).argmax()
    links = [network.links[number] for number in network.routes.links[path] if number >= 0]
    return min(links, key=lambda link: paths_hit(network, qdn.Link(*link)).sum())


def _targets(network: qdn.Network, rng: Generator) -> list:
    """Paths, links, repeaters or pairs of paths, and perhaps a rest."""
    paths = range(len(network.paths))
    repeaters = dict.fromkeys(node for path in network.paths for node in path[1:-1])
    kinds = [
        list(paths),
        [qdn.Link(*link) for link in network.links],
        list(map(qdn.Node, repeaters)),
        [[path, (path + 1) % len(paths)] for path in paths],
    ]
    targets = [each for each in _pick(kinds, rng) if not paths_hit(network, each).all()]
    return (targets or list(paths)) + [None] * (rng.random() < 0.5)


def _no_attacker(network: qdn.Network, rng: Generator) -> Attacker:
    return qdn.NoAttack()


def _oblivious(network: qdn.Network, rng: Generator) -> Attacker:
    """A Markov chain that may stay on a target for long, and may change once."""
    targets = _targets(network, rng)
    staying = _pick([0, 0, 0.8, 0.98], rng)

    def matrix() -> np.ndarray:
        moves = rng.dirichlet(10 * rng.dirichlet([1] * len(targets)) + 0.05, len(targets))
        return staying * np.eye(len(targets)) + (1 - staying) * moves

    changes = {int(rng.integers(1, HORIZON)): matrix()} if rng.random() < 0.3 else {}
    return qdn.Markov(matrix(), changes, targets)


def _periodic(network: qdn.Network, rng: Generator) -> Attacker:
    """Either bursts on the best path, or a round of several targets."""
    longest = _pick([3, 10, 30, 200], rng)
    if rng.random() < 0.5:
        targets = [int(network.best_success.sum(axis=0).argmax()), None]
    else:
        targets = _targets(network, rng)
        targets = [targets[place] for place in rng.permutation(len(targets))[:5]]
    return qdn.Periodic(targets, rng.integers(1, longest + 1, len(targets)))


def _short_memory(network: qdn.Network, rng: Generator) -> Attacker:
    if rng.random() < 0.2:
        return _pick([Reactions, Rotation, Tally], rng)()
    return qdn.MostUsed(
        window=_pick([1, 1, 2, 5, 20, 50], rng),
        on=_pick(["paths", "paths", "links", "nodes"], rng),
        count=_pick([1, 1, 2], rng) if len(network.paths) > 3 else 1,
        delay=_pick([0, 0, 1, 2, 6], rng),
    )
