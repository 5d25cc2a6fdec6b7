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
