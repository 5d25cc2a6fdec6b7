"""Candidate paths: those given, or the k best."""

import math
from collections.abc import Hashable, Iterable
from itertools import islice, pairwise

import networkx as nx
import numpy as np

from bandits.qdn.checks import MAX_CAPACITY, MAX_HOPS, MAX_LINKS, MAX_PATHS
from bandits.qdn.hardware import Hardware, link_name
from quantumkinf.base.conversion import as_count
from quantumkinf.base.errors import InputError, LimitError
from quantumkinf.files.documents import suggestion

Path = tuple[Hashable, ...]


def best_paths(hardware: Hardware, source: Hashable, target: Hashable, count: int) -> list[Path]:
    """Up to `count` simple paths, by falling success when repeaters split their qubits evenly.

    A link's success is averaged over the states of the network.
    """
    count = as_count(count, "paths", 1, MAX_PATHS)
    graph, states = hardware.graph, hardware.states()
    for name, node in [("source", source), ("target", target)]:
        if node is None:
            raise InputError(f"give the {name}, or else list the nodes of each path")
        _check_node(graph, node, name)
    if source == target:
        raise InputError(f"source and target are both {source!r}")
    swaps = {node: hardware.swap(node) for node in graph} | {source: 1.0, target: 1.0}
    shares = {
        node: hardware.qubits(node, states) / (1 if node in (source, target) else 2)
        for node in graph
    }
    usable = nx.Graph()
    usable.add_nodes_from([source, target])
    for link in graph.edges:
        most = np.minimum(hardware.channels(link, states), shares[link[0]])
        counts = np.minimum(most, shares[link[1]]).clip(max=MAX_CAPACITY).astype(int)
        successes = np.maximum.accumulate(hardware.link_success(link, counts.max()))
        chance = successes[counts].mean() * math.sqrt(swaps[link[0]] * swaps[link[1]])
        if chance > 0:
            # The small constant ranks perfect paths by their number of links.
            usable.add_edge(*link, cost=1e-12 - math.log(chance))
    if not nx.has_path(usable, source, target):
        raise InputError(f"no path of working links and repeaters joins {source!r} to {target!r}")
    ranked = islice(nx.shortest_simple_paths(usable, source, target, weight="cost"), count)
    return checked_paths(graph, ranked, source, target)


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
        _check_node(graph, node, name)
    if len(path) < 2 or len(set(path)) < len(path):
        raise InputError(f"{name} must have two or more nodes, none of them twice")
    for link in pairwise(path):
        if not graph.has_edge(*link):
            raise InputError(f"{name}: the network has no {link_name(link)}")


def _check_node(graph: nx.Graph, node: Hashable, name: str) -> None:
    if node not in graph:
        raise unknown_node(graph, node, name)


def unknown_node(graph: nx.Graph, node: Hashable, name: str) -> InputError:
    hint = suggestion(str(node), map(str, graph))
    return InputError(f"{name}: the network has no node {node!r}; {hint:.300}")
