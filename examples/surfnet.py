"""Route entanglement from Delft to Amsterdam over SURFnet, the Dutch research network.

The topology is the Internet Topology Zoo's, as packaged by topohub (`pip install topohub`). Its
lengths are distances between cities; the quantum hardware on it is made up.
"""

import topohub

from bandits import qdn

graph = qdn.load_graph(topohub.get("topozoo/Surfnet"))
network = qdn.Network(
    graph,
    "Delft",
    "Amsterdam",
    paths=6,
    length_key="dist",
    loss=0.2,
    efficiency=1e-3,
    attempts=4000,
    qubits={"busy": 8, "idle": 16},
    swap=0.98,
)
for path, success in zip(network.paths, network.best_success.T, strict=True):
    print(f"busy {success[0]:.3f}  idle {success[1]:.3f}  {' - '.join(path)}")

# The longer paths have too many allocations for the paper's agents to list.
for attacker in ["none", "adaptive", "most-used"]:
    scenario = qdn.Scenario(
        network, attacker, states={"busy": 0.5, "idle": 0.5}, name=f"attacker {attacker}"
    )
    print(qdn.summarise(qdn.simulate(scenario, ["link-model"], runs=10)))
