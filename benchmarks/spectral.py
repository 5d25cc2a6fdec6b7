"""`spectral.simulate` beside SMPyBandits' klUCB, in pulls per CPU-second on one core.

SMPyBandits' own use of numba no longer works, so its four kl functions are compiled here, which is
the best that it can do. It is driven by a bare loop, without its evaluator's bookkeeping.
"""

import contextlib
import io
import time
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numba
import numpy as np
import scipy.special

from bandits import spectral
from benchmarks.timing import best_time, duration, print_table
from tests.spectral.instances import REFERENCE, Classical, bernoulli, classical

LARGE = {
    "1000 arms": bernoulli(*np.random.default_rng(0).uniform(0.05, 0.95, 1000)),
    "64 eigenvalues": classical(
        np.linspace(0, 1, 64), np.random.default_rng(0).dirichlet(np.full(64, 0.3), 5)
    ),
}


@cache
def peer_policy() -> Callable[[int], Any]:
    scipy.special.btdtri = scipy.special.betaincinv
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        from SMPyBandits.Policies import klUCB, kullback
    for name in ("klBern", "klucbGauss", "klucb", "klucbBern"):
        function = getattr(kullback, name)
        setattr(kullback, name, numba.njit(getattr(function, "py_func", function)))
    return partial(klUCB, klucb=kullback.klucbBern)


def run_peer(instance: Classical, horizon: int) -> None:
    rng = np.random.default_rng(0)
    policy = peer_policy()(len(instance.laws))
    policy.startGame()
    rewards = [rng.choice(instance.values, horizon, p=law).tolist() for law in instance.laws]
    for round_ in range(horizon):
        arm = policy.choice()
        policy.getReward(arm, rewards[arm][round_])


def cpu_seconds(call: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def peer_speed(instance: Classical, horizon: int) -> float:
    run_peer(instance, 20)
    return horizon / cpu_seconds(partial(run_peer, instance, horizon), repeats=2)


def speed(instance: Classical, policy: str, horizon: int, runs: int) -> float:
    instance.simulate(policy, 1, 1)
    return horizon * runs / cpu_seconds(partial(instance.simulate, policy, horizon, runs), 2)


def compare(title: str, instances: dict[str, Classical], runs: int, peer_rounds: list[int]) -> None:
    peers = list(map(peer_speed, instances.values(), peer_rounds))

    def row(policy: str) -> list[str]:
        speeds = [speed(instance, policy, 10**5, runs) for instance in instances.values()]
        cells = zip(speeds, peers, strict=True)
        return [f"`{policy}`", *(f"{ours:.2g} ({ours / peer:,.0f}×)" for ours, peer in cells)]

    rows = [["SMPyBandits klUCB", *(f"{peer:.2g}" for peer in peers)], *map(row, spectral.POLICIES)]
    print_table(f"{title}: pulls per second, {runs} runs of T = 1e5", ["", *instances], rows)


def long_runs() -> None:
    def row(policy: str) -> list[str]:
        seconds = [10**9 / speed(instance, policy, 10**9, 5) for instance in REFERENCE.values()]
        return [f"`{policy}`", *map(duration, seconds)]

    print_table("One run of T = 1e9", ["", *REFERENCE], map(row, spectral.POLICIES))


def regrets() -> None:
    def cell(instance: Classical, policy: str) -> str:
        (row,) = spectral.summarise(instance.simulate(policy, 10_000, 2000)).policies
        return f"{row.regret:.2f} ({row.standard_error:.2f})"

    def row(policy: str) -> list[str]:
        return [f"`{policy}`", *(cell(instance, policy) for instance in REFERENCE.values())]

    title = "Mean regret at T = 1e4 over 2000 runs (standard error)"
    print_table(title, ["", *REFERENCE], map(row, spectral.POLICIES))


def two_workers() -> None:
    def row(horizon: int, runs: int) -> list[str]:
        simulate = partial(REFERENCE["C"].simulate, "kl-ucb", horizon, runs)
        one, two = (best_time(partial(simulate, workers=workers), 2) for workers in (1, 2))
        return [
            f"{runs} runs of T = {horizon:.0e}",
            duration(one),
            duration(two),
            f"{one / two:.2f}×",
        ]

    start = time.perf_counter()
    REFERENCE["C"].simulate("kl-ucb", 1, 4, workers=2)
    starting = duration(time.perf_counter() - start)
    title = f"`kl-ucb` on C, wall time (the workers start once, in {starting})"
    sizes = [(10**5, 100), (10**5, 4000), (10**8, 100)]
    print_table(title, ["", "1 worker", "2 workers", "gain"], (row(*size) for size in sizes))


class Uniform:
    """As cheap as a policy can be, to show the cost of the loop around it."""

    def __init__(self, problem: spectral.Problem, rng: np.random.Generator) -> None:
        self.arms, self.time = problem.arms, 0

    def select(self) -> int:
        return self.time % self.arms

    def update(self, arm: int, outcome: float) -> None:
        self.time += 1


def other_interfaces() -> None:
    instance, rounds = REFERENCE["C"], 20_000

    def step_by_step() -> None:
        rng = np.random.default_rng(0)
        outcomes = [rng.choice(instance.values, rounds, p=law) for law in instance.laws]
        learner = spectral.Learner("kl-ucb", len(outcomes), instance.values, seed=0)
        for round_ in range(rounds):
            arm = learner.select()
            learner.update(arm, outcomes[arm][round_])

    arms, effect = instance.arms, instance.effect
    calls = [
        ("a round of `Learner`", step_by_step, rounds),
        ("a round of a Python policy", partial(instance.simulate, Uniform, rounds, 1), rounds),
        (
            "a run of `adaptive-basis`, T = 1e4",
            partial(instance.simulate, "adaptive-basis", 10**4, 3),
            3,
        ),
        ("`regret_bound`, T = 1e12", partial(spectral.regret_bound, arms, effect, 10**12), 1),
    ]
    rows = ([name, duration(cpu_seconds(call, 2) / count)] for name, call, count in calls)
    print_table("Other interfaces, on C", ["", "time"], rows)


if __name__ == "__main__":
    compare("Reference instances", REFERENCE, runs=100, peer_rounds=[10**5] * 3)
    compare("Large instances", LARGE, runs=4, peer_rounds=[2000, 20_000])
    long_runs()
    two_workers()
    other_interfaces()
    regrets()
