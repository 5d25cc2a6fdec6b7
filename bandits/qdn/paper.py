"""The network and the six scenarios of section VI of arXiv:2411.00316."""

from functools import cache

import networkx as nx

from bandits.qdn.attackers import Adaptive, Markov
from bandits.qdn.network import Network
from bandits.qdn.scenario import Scenario

SCENARIOS = ("all-busy", "all-idle", "half-half", "state-shift", "adaptive", "attack-shift")
SHIFT_SLOT = 3000

# Table I: repeaters, success of one attempt, and each repeater's qubits when busy and when idle.
_TABLE_I = [(1, 1.5e-4, 8, 9), (1, 1e-4, 10, 11), (2, 2e-4, 5, 11), (2, 1.5e-4, 6, 12)]
_OBLIVIOUS = [[0.35, 0.15, 0.35, 0.15], [0.3, 0.2, 0.3, 0.2]] * 2
_BEFORE_SHIFT = [[0.2, 0.3, 0.2, 0.3], [0.15, 0.35, 0.15, 0.35]] * 2
_AFTER_SHIFT = [[0.35, 0.15, 0.45, 0.05], [0.3, 0.2, 0.4, 0.1]] * 2


def paper_network() -> Network:
    """The network of Figure 3 and Table I of arXiv:2411.00316.

    Returns
    -------
    Network
        Four disjoint paths, in the states "busy" and "idle".

    Examples
    --------
    >>> from bandits import qdn
    >>> qdn.paper_network().best_success.round(3)
    array([[0.827, 0.748, 0.66 , 0.582],
           [0.864, 0.786, 0.966, 0.922]])
    """
    graph, paths = nx.Graph(), []
    for number, (count, probability, busy, idle) in enumerate(_TABLE_I, start=1):
        repeaters = [f"R{number}{letter}" for letter in "ab"[:count]]
        graph.add_nodes_from(repeaters, qubits={"busy": busy, "idle": idle})
        paths.append(["Alice", *repeaters, "Bob"])
        nx.add_path(graph, paths[-1], probability=probability)
    return Network(graph, paths=paths, attempts=4000, qubits=12)


@cache
def paper_scenarios() -> dict[str, Scenario]:
    network, oblivious = paper_network(), Markov(_OBLIVIOUS)
    shifting = Markov(_BEFORE_SHIFT, changes={SHIFT_SLOT: _AFTER_SHIFT})
    scenarios = [
        Scenario(network, oblivious, states="busy", name="all-busy"),
        Scenario(network, oblivious, states="idle", name="all-idle"),
        Scenario(network, oblivious, states={"busy": 0.5, "idle": 0.5}, name="half-half"),
        Scenario(
            network,
            oblivious,
            horizon=8000,
            states={"busy": 0.8, "idle": 0.2},
            changes={SHIFT_SLOT: {"busy": 0.2, "idle": 0.8}},
            name="state-shift",
        ),
        Scenario(network, Adaptive(), states="idle", name="adaptive"),
        Scenario(network, shifting, horizon=8000, states="idle", name="attack-shift"),
    ]
    return {scenario.name: scenario for scenario in scenarios}
