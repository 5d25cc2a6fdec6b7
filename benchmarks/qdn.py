"""Routing agents beside dense algebra: python -m benchmarks.qdn [--paper].

With --paper it also times all six scenarios, with all agents and 10 runs, on two workers.
"""

import sys
import time
import timeit
from collections.abc import Iterator
from dataclasses import replace

import networkx as nx
import numpy as np

from bandits import qdn
from bandits.qdn.costs import seconds_per_slot
from benchmarks.timing import duration, print_table

IDLE, FOURTH_PATH, WIDTH = 1, 3, 128
PAPERS_ROUND = 0.06275


def dense_evaluation(routes: qdn.Routes) -> float:
    """CPU seconds for Eq. 11 over path 4's 506 arms and 1152 parameters, with V⁻¹ at hand."""
    rng, allocations = np.random.default_rng(0), routes.allocations(IDLE, FOURTH_PATH)
    inputs = np.tile(np.column_stack([allocations / 6, np.ones(len(allocations))]), 2)
    inputs /= np.linalg.norm(inputs, axis=1, keepdims=True)
    first, last = rng.normal(0, 0.2, (8, WIDTH)), rng.normal(0, 0.1, WIDTH)

    def evaluate() -> tuple[np.ndarray, np.ndarray]:
        """The outputs, and the gradients over √m."""
        hidden = np.maximum(inputs @ first, 0)
        by_first = inputs[:, :, None] * (last * (hidden > 0))[:, None]
        return WIDTH**0.5 * hidden @ last, np.hstack([by_first.reshape(len(inputs), -1), hidden])

    gradients = evaluate()[1]
    assert gradients.shape == (506, 1152)
    inverse = np.linalg.inv(np.eye(1152) + gradients.T @ gradients)

    def best_arm() -> int:
        outputs, gradients = evaluate()
        return int(np.argmax(outputs + np.sqrt(np.vecdot(gradients @ inverse, gradients))))

    return min(timeit.repeat(best_arm, timer=time.process_time, repeat=20, number=1))


def long_paths() -> qdn.Network:
    """Ten paths of six or more links across a 4 × 4 grid."""
    graph, rng = nx.grid_2d_graph(4, 4), np.random.default_rng(100)
    for link in graph.edges.values():
        link["probability"] = rng.uniform(0.2, 0.7)
    return qdn.Network(graph, (0, 0), (3, 3), paths=10, qubits=12)


def rounds() -> Iterator[list[str]]:
    idle = qdn.load_scenario("all-idle")
    cases = {name: (idle, policy) for name, policy in reversed(qdn.AGENTS.items())}
    ours = qdn.AGENTS["link-model"]
    scripted = replace(idle, attacker=lambda past, rng: len(past) % 4)
    cases["link-model, attacker in Python"] = scripted, ours
    cases["link-model, ten long paths"] = qdn.Scenario(long_paths(), "most-used"), ours
    times = {
        "one dense NumPy evaluation of Eq. 11": dense_evaluation(idle.network.routes),
        "EXPNeuralUCB as the paper reports it": PAPERS_ROUND,
        **{
            name: np.mean([seconds_per_slot(*case, seed) for seed in range(3)])
            for name, case in cases.items()
        },
    }
    dense, neural = next(iter(times.values())), times["exp-neural-ucb"]
    for name, seconds in times.items():
        yield [name, duration(seconds), _times(dense / seconds), _times(neural / seconds)]


def whole_paper() -> Iterator[list[str]]:
    begun = time.perf_counter()
    for name in qdn.SCENARIOS:
        start = time.perf_counter()
        qdn.simulate(name, list(qdn.AGENTS), runs=10, workers=2, progress=False)
        yield [name, duration(time.perf_counter() - start)]
    yield ["all six", duration(time.perf_counter() - begun)]


def _times(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 10 else f"{ratio:.2g}×"


if __name__ == "__main__":
    header = ["", "a whole round", "speed against dense", "against exp-neural-ucb"]
    print_table("Routing on all-idle: the mean over three runs of 4000 slots", header, rounds())
    if "--paper" in sys.argv[1:]:
        print_table("Every agent, 10 runs, two workers", ["scenario", "wall time"], whole_paper())
