"""Routing agents beside dense algebra: python -m benchmarks.qdn [--paper].

With --paper it also times all six scenarios, with all agents and 10 runs, on two workers.
"""

import sys
import time
import timeit
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bandits import qdn
from bandits.qdn.costs import seconds_per_slot
from benchmarks.qdn_networks import long_paths
from benchmarks.timing import duration, print_table
from tests.qdn.dense import DenseNeuralUCB

IDLE, FOURTH_PATH = 1, 3
PAPERS_ROUND = 0.06275


def dense_evaluation(routes: qdn.Routes) -> float:
    """CPU seconds for Eq. 11 over path 4's 506 arms and 1152 parameters, with V⁻¹ at hand."""
    learner = DenseNeuralUCB(routes, FOURTH_PATH, 4000, np.random.default_rng(0))
    inputs = learner.encode(routes.allocations(IDLE, FOURTH_PATH))
    network = learner.network
    gradients = network.evaluate(inputs)[1]
    assert gradients.shape == (506, 1152)
    inverse = np.linalg.inv(learner.design + gradients.T @ gradients / network.width)

    def best_arm() -> int:
        outputs, gradients = network.evaluate(inputs)
        variances = np.vecdot(gradients @ inverse, gradients) / network.width
        return int(np.argmax(outputs + np.sqrt(variances)))

    return min(timeit.repeat(best_arm, timer=time.process_time, repeat=20, number=1))


def rounds() -> Iterator[list[str]]:
    idle = qdn.load_scenario("all-idle")
    cases = {name: (idle, factory) for name, factory in reversed(qdn.AGENTS.items())}
    scripted = replace(idle, attacker=lambda past, rng: len(past) % 4)
    cases["link-model, attacker in Python"] = scripted, qdn.LinkModel
    cases["link-model, ten long paths"] = qdn.Scenario(long_paths(100), "most-used"), qdn.LinkModel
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
        print_table("Five agents, 10 runs, two workers", ["scenario", "wall time"], whole_paper())
