"""Load every Topology Zoo network of topohub, and route on it: python -m benchmarks.qdn_zoo."""

import time
from collections import Counter

import networkx as nx
import topohub

from bandits import qdn
from benchmarks.qdn_scenarios import ZOO
from benchmarks.timing import duration, print_table


def outcome(name: str) -> str:
    """Route between two nodes that are far apart, with a loss low enough to cross an ocean."""
    graph = qdn.load_graph(topohub.get(f"topozoo/{name}"))
    if not nx.is_connected(graph):
        return "loaded, and not connected"
    source = list(nx.bfs_tree(graph, next(iter(graph))))[-1]
    target = list(nx.bfs_tree(graph, source))[-1]
    network = qdn.Network(graph, source, target, length_key="dist", loss=5e-4, qubits=8)
    scenario = qdn.Scenario(network, "adaptive" if len(network.paths) > 1 else "none", 200)
    reward = qdn.simulate(scenario, "link-model", runs=1, points=1).reward.item()
    return "loaded, and routed" if reward > 0 else "loaded, and earned nothing"


if __name__ == "__main__":
    start = time.process_time()
    counts = Counter(map(outcome, ZOO))
    title = f"The Topology Zoo, in {duration(time.process_time() - start)} of CPU time"
    print_table(title, ["outcome", "networks"], counts.items())
