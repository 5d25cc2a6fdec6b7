"""Small networks that several tests share."""

import networkx as nx

from bandits import qdn


def chain(links, **settings):
    """One path of `links` links."""
    return qdn.Network(nx.path_graph(links + 1), 0, links, **settings)


def fan(probabilities, **settings):
    """A disjoint path of two links for each probability."""
    graph, paths = nx.Graph(), []
    for number, probability in enumerate(probabilities):
        paths.append(["s", number, "t"])
        nx.add_path(graph, paths[-1], probability=probability)
    return qdn.Network(graph, paths=paths, **{"qubits": 4} | settings)


def final(results, variable="reward"):
    """The mean over runs at the horizon, by agent."""
    return results[variable].isel(time=-1).mean("run").to_series()


def fixed_paths(successes):
    """Disjoint paths with these successes, each a rate or a schedule, and nothing to allocate."""
    graph, paths = nx.Graph(), []
    for number, success in enumerate(successes):
        paths.append(["s", number, "t"])
        graph.add_edge("s", number, probability=success)
    graph.add_edges_from((path[1], "t") for path in paths)
    return qdn.Network(graph, paths=paths, channels=1, probability=1.0)


def shared_links():
    """Paths 0 and 1 share the link from s to a, and paths 1 and 2 the link from b to t."""
    paths = [["s", "a", "t"], ["s", "a", "b", "t"], ["s", "b", "t"], ["s", "c", "t"]]
    graph = nx.compose_all(map(nx.path_graph, paths))
    return qdn.Network(graph, paths=paths, probability=0.5, qubits=4)
