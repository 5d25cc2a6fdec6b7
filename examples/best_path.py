"""Choose the path of a network that delivers Bell pairs of the highest fidelity.

The two ends are far apart, so they can only measure locally. For each pair they agree on XX, YY or
ZZ at random, and compare their outcomes. A pair of fidelity f passes with the chance (1 + 2f)/3,
so scoring a pass as 1 and a failure as −1/2 gives the mean f.
"""

import networkx as nx
import numpy as np

from bandits import qdn, spectral

PASS, FAIL = 1.0, -0.5
PAIRS_PER_ROUND = 1000

graph = nx.Graph()
for first, second, fidelity in [
    ("Alice", "north", 0.99),
    ("north", "Bob", 0.94),
    ("Alice", "south", 0.95),
    ("south", "Bob", 0.992),
    ("north", "south", 0.985),
]:
    graph.add_edge(first, second, fidelity=fidelity)
network = qdn.Network(graph, "Alice", "Bob", paths=4, probability=0.5, qubits=4)
# The simulated network knows these. The learner sees only passes and failures.
fidelities = dict(zip(map("-".join, network.paths), network.fidelities, strict=True))

rng = np.random.default_rng(0)
learner = spectral.Learner(spectral.BestArm(delta=0.01, epsilon=0.005), fidelities, [FAIL, PASS])
while not (decision := learner.decision()).decided:
    for path, pairs in learner.select(shots=PAIRS_PER_ROUND).items():
        passes = rng.binomial(pairs, (1 + 2 * fidelities[path]) / 3)
        learner.update(path, {PASS: passes, FAIL: pairs - passes})
print(decision)

# The best path is not the shortest.
assert decision.best == max(fidelities, key=fidelities.__getitem__) == "Alice-north-south-Bob"
