"""Candidate paths: those given, or the k best that are disjoint or of high enough fidelity."""

import heapq
import math
from collections.abc import Hashable, Iterable, Iterator
from itertools import islice, pairwise
from typing import Literal

import networkx as nx
import numpy as np

from bandits.qdn.checks import MAX_CAPACITY, MAX_HOPS, MAX_LINKS, MAX_PATHS
from bandits.qdn.hardware import Hardware, link_name
from quantumkinf.base.conversion import as_count
from quantumkinf.base.errors import InputError, LimitError
from quantumkinf.files.documents import suggestion

Path = tuple[Hashable, ...]
Disjoint = Literal["links", "nodes"] | None

#: Added to each link's cost, so that perfect paths are ranked by their number of links.
COST_OF_A_HOP = 1e-12
#: A path whose fidelity equals the least one, up to round-off, is accepted.
FIDELITY_ROUND_OFF = 1e-12
#: Partial paths that the search under a least fidelity may extend: a few seconds' work.
MAX_PARTIAL_PATHS = 200_000


def best_paths(
    hardware: Hardware,
    source: Hashable,
    target: Hashable,
    count: int,
    disjoint: Disjoint,
    min_fidelity: float,
) -> list[Path]:
    """Up to `count` simple paths, by falling success when repeaters split their qubits evenly."""
    count = as_count(count, "paths", 1, MAX_PATHS)
    for name, node in [("source", source), ("target", target)]:
        if node is None:
            raise InputError(f"give the {name}, or else list the nodes of each path")
        check_node(hardware.graph, node, name)
    if source == target:
        raise InputError(f"source and target are both {source!r}")
    usable = _usable_links(hardware, source, target)
    if not nx.has_path(usable, source, target):
        raise InputError(f"no path of working links and repeaters joins {source!r} to {target!r}")
    most_noise = _noise((4 * (min_fidelity - FIDELITY_ROUND_OFF) - 1) / 3)
    if disjoint is None:
        paths = list(islice(_ranked(usable, source, target, most_noise), count))
    else:
        paths = _disjoint_by_flow(usable, source, target, count, disjoint)
        if any(nx.path_weight(usable, path, "noise") > most_noise for path in paths):
            paths = _disjoint_in_turn(usable.copy(), source, target, count, disjoint, most_noise)
    if not paths:
        best = path_fidelity(hardware, nx.shortest_path(usable, source, target, "noise"))
        raise InputError(f"no path has the min_fidelity {min_fidelity:g}; the best has {best:.6g}")
    return checked_paths(hardware.graph, paths, source, target)


def path_fidelity(hardware: Hardware, path: Path) -> float:
    """The fidelity of a pair made by swapping Werner states: 1/4 + 3/4 Π (4F − 1)/3."""
    return (1 + 3 * math.prod(map(hardware.werner_parameter, pairwise(path)))) / 4


def check_requirements(
    hardware: Hardware, paths: list[Path], disjoint: Disjoint, min_fidelity: float
) -> None:
    """Raise if paths that the user has listed break the user's own requirements."""
    owners: dict[Hashable, int] = {}
    for number, path in enumerate(paths):
        if (fidelity := path_fidelity(hardware, path)) < min_fidelity - FIDELITY_ROUND_OFF:
            raise InputError(
                f"paths[{number}] has the fidelity {fidelity:.6g}, "
                f"below the min_fidelity {min_fidelity:g}"
            )
        parts = {None: (), "nodes": path[1:-1], "links": map(frozenset, pairwise(path))}[disjoint]
        for part in parts:  # type: ignore[attr-defined]
            if owners.setdefault(part, number) != number:
                raise InputError(
                    f"paths[{owners[part]}] and paths[{number}] share {disjoint}, "
                    "but must be disjoint"
                )


def _noise(werner_parameter: float) -> float:
    """A measure of infidelity that adds up along a path."""
    return -math.log(werner_parameter) if werner_parameter > 0 else math.inf


def _usable_links(hardware: Hardware, source: Hashable, target: Hashable) -> nx.Graph:
    """The links that can work, with their `noise`, and minus the log of their success as `cost`.

    The success is averaged over the states of the network, and over the link's changes in time.
    """
    graph, states = hardware.graph, hardware.states()
    swaps = {node: hardware.swap(node) for node in graph} | {source: 1.0, target: 1.0}
    shares = {
        node: hardware.qubits(node, states) / (1 if node in (source, target) else 2)
        for node in graph
    }
    usable = nx.Graph()
    usable.add_nodes_from([source, target])
    for link in graph.edges:
        if link[0] == link[1]:
            continue
        most = np.minimum(hardware.channels(link, states), shares[link[0]])
        counts = np.minimum(most, shares[link[1]]).clip(max=MAX_CAPACITY).astype(int)
        slots = np.array(sorted(hardware.change_slots(link)))
        successes = hardware.link_success(link, states, counts.max(), slots)
        chance = np.maximum.accumulate(successes, axis=1)[:, counts].mean()
        chance *= math.sqrt(swaps[link[0]] * swaps[link[1]])
        if chance > 0:
            noise = _noise(hardware.werner_parameter(link))
            usable.add_edge(*link, cost=COST_OF_A_HOP - math.log(chance), noise=noise)
    return usable


def _ranked(
    usable: nx.Graph, source: Hashable, target: Hashable, most_noise: float
) -> Iterator[Path]:
    """The simple paths of at most this noise, by rising cost."""
    if not nx.has_path(usable, source, target):
        return
    if usable.size("noise") <= most_noise:
        yield from map(tuple, nx.shortest_simple_paths(usable, source, target, weight="cost"))
        return
    # An A* search. Filtering Yen's paths would never end where too few of them qualify.
    cost_left = nx.shortest_path_length(usable, target=target, weight="cost")
    noise_left = nx.shortest_path_length(usable, target=target, weight="noise")
    queue: list[tuple[float, int, float, float, Path]] = [(0.0, 0, 0.0, 0.0, (source,))]
    pushed = 0
    for _ in range(MAX_PARTIAL_PATHS):
        if not queue:
            return
        *_, cost, noise, path = heapq.heappop(queue)
        if path[-1] == target:
            yield path
            continue
        for node, link in usable[path[-1]].items():
            new_cost, new_noise = cost + link["cost"], noise + link["noise"]
            if node not in path and new_noise + noise_left[node] <= most_noise:
                # Of bounds that are equal up to round-off the newest goes first, so that a
                # regular grid is searched in depth.
                pushed += 1
                bound = round(new_cost + cost_left[node], 10)
                heapq.heappush(queue, (bound, -pushed, new_cost, new_noise, (*path, node)))
    raise LimitError(
        f"the search for paths of the min_fidelity passed {MAX_PARTIAL_PATHS:,} partial paths: "
        "ask for fewer paths, or list their nodes"
    )


def _disjoint_by_flow(
    usable: nx.Graph, source: Hashable, target: Hashable, count: int, disjoint: Disjoint
) -> list[Path]:
    """As many disjoint paths as exist, up to `count`, with the least total cost.

    Taking the best path first could block all others, so this is a minimum-cost flow. Each node
    has an entry and an exit, and the arc between them limits the paths through it.
    """
    arcs = nx.DiGraph()
    for node in usable:
        shared = disjoint == "links" or node in (source, target)
        arcs.add_edge((node, "entry"), (node, "exit"), capacity=count if shared else 1, weight=0)
    for one, other, cost in usable.to_directed().edges(data="cost"):
        weight = round(cost / COST_OF_A_HOP)  # The network simplex needs whole numbers.
        arcs.add_edge((one, "exit"), (other, "entry"), capacity=1, weight=weight)
    flow = nx.max_flow_min_cost(arcs, (source, "entry"), (target, "exit"))
    paths = []
    for _ in range(flow[source, "entry"][source, "exit"]):
        path = [source]
        while path[-1] != target:
            leaving = flow[path[-1], "exit"]
            entry = max(leaving, key=leaving.get)
            leaving[entry] -= 1
            path.append(entry[0])
        paths.append(tuple(path))
    return sorted(paths, key=lambda path: nx.path_weight(usable, path, "cost"))


def _disjoint_in_turn(
    usable: nx.Graph,
    source: Hashable,
    target: Hashable,
    count: int,
    disjoint: Disjoint,
    most_noise: float,
) -> list[Path]:
    """The best path of at most this noise, then the best that avoids it, and so on."""
    paths: list[Path] = []
    while len(paths) < count and (path := next(_ranked(usable, source, target, most_noise), ())):
        paths.append(path)
        usable.remove_edges_from(pairwise(path))
        if disjoint == "nodes":
            usable.remove_nodes_from(path[1:-1])
    return paths


def checked_paths(
    graph: nx.Graph, given: Iterable[Iterable[Hashable]], source: Hashable, target: Hashable
) -> list[Path]:
    """The paths as tuples, if they are different simple paths between the same two nodes."""
    paths: list[Path] = []
    for number, nodes in enumerate(given):
        if number == MAX_PATHS:
            raise LimitError(f"paths: the limit is {MAX_PATHS} paths")
        if isinstance(nodes, str) or not isinstance(nodes, Iterable):
            raise InputError(f"paths[{number}] must be a list of nodes, found {nodes!r:.60}")
        path = tuple(nodes)
        _check_path(graph, path, f"paths[{number}]")
        source = path[0] if source is None else source
        target = path[-1] if target is None else target
        if (path[0], path[-1]) != (source, target):
            raise InputError(f"paths[{number}] must run from {source!r} to {target!r}")
        if path in paths:
            raise InputError(f"paths[{number}] repeats paths[{paths.index(path)}]")
        paths.append(path)
    if not paths:
        raise InputError("paths: give at least one")
    links = len({frozenset(link) for path in paths for link in pairwise(path)})
    if links > MAX_LINKS:
        raise LimitError(f"the paths use {links} different links; the limit is {MAX_LINKS}")
    return paths


def _check_path(graph: nx.Graph, path: Path, name: str) -> None:
    if len(path) > MAX_HOPS + 1:
        raise LimitError(f"{name} has {len(path) - 1} links; the limit is {MAX_HOPS}")
    for node in path:
        check_node(graph, node, name)
    if len(path) < 2 or len(set(path)) < len(path):
        raise InputError(f"{name} must have two or more nodes, none of them twice")
    for link in pairwise(path):
        if not graph.has_edge(*link):
            raise InputError(f"{name}: the network has no {link_name(link)}")


def check_node(graph: nx.Graph, node: Hashable, name: str) -> None:
    """Raise, with a suggestion, unless the graph has this node."""
    if node in graph:
        return
    hint = suggestion(str(node), map(str, graph))
    labelled = [
        other
        for other, given in graph.nodes(data=True)
        if node in (given.get("name"), given.get("label")) and node is not None
    ]
    if labelled:
        hint = f"that is the label of {labelled}, so use one of those names"
    raise InputError(f"{name}: the network has no node {node!r}; {hint:.300}")
