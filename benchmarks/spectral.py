"""`spectral.simulate` beside SMPyBandits' klUCB and a hand-written loop, on one core.

    python -m benchmarks.spectral [peer] [own] [corners] [long] [regrets] [--earlier FOLDER]

With no names, every part but `corners` runs. `corners` compares the hardest instances with an
earlier release, checked out in FOLDER.

SMPyBandits' own use of numba no longer works, so its four kl functions are compiled here, which is
the best that it can do. It is driven by a bare loop, without its evaluator's bookkeeping.
"""

import argparse
import contextlib
import io
import json
import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import cache, partial
from math import log, sqrt
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
import scipy.special
import scipy.stats

from bandits import spectral
from benchmarks.timing import best_time, duration, print_table


class Instance(NamedTuple):
    values: np.ndarray
    laws: np.ndarray

    def simulate(self, *arguments: Any, **options: Any) -> Any:
        arms = [np.diag(law) for law in self.laws]
        return spectral.simulate(arms, np.diag(self.values), *arguments, progress=False, **options)


def bernoulli(*means: float) -> Instance:
    return Instance(np.array([0.0, 1.0]), np.array([(1 - mean, mean) for mean in means]))


def three_levels(*laws: tuple[float, float, float]) -> Instance:
    return Instance(np.array([0, 0.5, 1]), np.array(laws, dtype=float))


REFERENCE = {
    "A": bernoulli(0.95, 0.5),
    "B": bernoulli(0.1, *[0.05, 0.02, 0.01] * 3),
    "C": three_levels(
        (0.1, 0.3, 0.6), (0.05, 0.55, 0.4), (0.3, 0.1, 0.6), (0.2, 0.5, 0.3), (0.5, 0.3, 0.2)
    ),
}
LARGE = {
    "1000 arms": bernoulli(*np.random.default_rng(0).uniform(0.05, 0.95, 1000)),
    "64 eigenvalues": Instance(
        np.linspace(0, 1, 64), np.random.default_rng(0).dirichlet(np.full(64, 0.3), 5)
    ),
}
HARD = LARGE | {
    "1000 arms, 3 eigenvalues": three_levels(*np.random.default_rng(1).dirichlet([2] * 3, 1000)),
    "Bernoulli 1e-6, 2e-6": bernoulli(1e-6, 2e-6),
    "Bernoulli 0.5, 0.499": bernoulli(0.5, 0.499),
    "always ½, against mean 0.45": three_levels((0, 1, 0), (0.55, 0, 0.45)),
    "C": REFERENCE["C"],
}
#: The instance, the policy, the horizon and the runs.
CORNERS = [
    ("1000 arms", "kl-ucb", 10**5, 4),
    ("1000 arms", "imed", 10**5, 4),
    ("1000 arms", "thompson", 10**5, 1),
    ("1000 arms, 3 eigenvalues", "kl-ucb", 10**5, 4),
    ("Bernoulli 1e-6, 2e-6", "kl-ucb", 10**8, 1),
    ("Bernoulli 1e-6, 2e-6", "imed", 10**8, 1),
    ("Bernoulli 1e-6, 2e-6", "thompson", 10**7, 1),
    ("Bernoulli 0.5, 0.499", "thompson", 10**7, 1),
    ("always ½, against mean 0.45", "thompson", 10**7, 1),
    ("C", "adaptive-basis", 10**4, 5),
    ("C", "fixed-complete", 10**4, 5),
]


def cpu_seconds(call: Callable[[], object], repeats: int = 1) -> float:
    """The least of `repeats` timings, which stop early once they have taken two seconds."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < 2:
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def speed(instance: Instance, policy: Any, horizon: int, runs: int) -> float:
    """Pulls per CPU-second, without compilation."""
    instance.simulate(policy, 1, 1)
    return horizon * runs / cpu_seconds(partial(instance.simulate, policy, horizon, runs), 3)


@cache
def peer_policy() -> Callable[[int], Any]:
    scipy.special.btdtri = scipy.special.betaincinv
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        from SMPyBandits.Policies import klUCB, kullback
    for name in ("klBern", "klucbGauss", "klucb", "klucbBern"):
        function = getattr(kullback, name)
        setattr(kullback, name, numba.njit(getattr(function, "py_func", function)))
    return partial(klUCB, klucb=kullback.klucbBern)


def run_peer(instance: Instance, horizon: int) -> None:
    rng = np.random.default_rng(0)
    policy = peer_policy()(len(instance.laws))
    policy.startGame()
    rewards = [rng.choice(instance.values, horizon, p=law).tolist() for law in instance.laws]
    for round_ in range(horizon):
        arm = policy.choice()
        policy.getReward(arm, rewards[arm][round_])


def peer_speed(instance: Instance, horizon: int) -> float:
    run_peer(instance, 20)
    return horizon / cpu_seconds(partial(run_peer, instance, horizon), repeats=2)


def compare(title: str, instances: dict[str, Instance], runs: int, peer_rounds: list[int]) -> None:
    peers = list(map(peer_speed, instances.values(), peer_rounds, strict=True))

    def row(policy: str) -> list[str]:
        speeds = [speed(instance, policy, 10**5, runs) for instance in instances.values()]
        cells = zip(speeds, peers, strict=True)
        return [f"`{policy}`", *(f"{ours:.2g} ({ours / peer:,.0f}×)" for ours, peer in cells)]

    rows = [["SMPyBandits klUCB", *(f"{peer:.2g}" for peer in peers)], *map(row, spectral.POLICIES)]
    print_table(f"{title}: pulls per second, {runs} runs of T = 1e5", ["", *instances], rows)


def beside_the_peer() -> None:
    compare("Reference instances", REFERENCE, runs=100, peer_rounds=[20_000] * 3)
    compare("Large instances", LARGE, runs=4, peer_rounds=[2000, 20_000])


def ucb_v(counts: np.ndarray, values: np.ndarray, t: float) -> float:
    """UCB-V for rewards in [0, 1], with a loop over the eigenvalues."""
    pulls = total = squares = 0.0
    for level in range(len(counts)):
        pulls += counts[level]
        total += counts[level] * values[level]
        squares += counts[level] * values[level] ** 2
    mean, radius = total / pulls, log(t) / pulls
    return mean + sqrt(2 * max(squares / pulls - mean**2, 0.0) * radius) + 3 * radius


def ucb_v_with_arrays(counts: np.ndarray, values: np.ndarray, t: float) -> float:
    """The same with NumPy's operations, of which some allocate an array."""
    pulls = counts.sum()
    mean, radius = counts @ values / pulls, log(t) / pulls
    return mean + sqrt(2 * (counts @ (values - mean) ** 2) / pulls * radius) + 3 * radius


class PythonUCBV:
    """UCB-V as a plain Python policy, with running sums."""

    def __init__(self, problem: Any, rng: np.random.Generator) -> None:
        self.pulls, self.totals, self.squares = np.zeros((3, problem.arms))
        self.time = 1

    def select(self) -> int:
        if self.time <= len(self.pulls):
            return self.time - 1
        means, radii = self.totals / self.pulls, log(self.time) / self.pulls
        variances = np.maximum(self.squares / self.pulls - means**2, 0)
        return int(np.argmax(means + np.sqrt(2 * variances * radii) + 3 * radii))

    def update(self, arm: int, outcome: float) -> None:
        self.pulls[arm] += 1
        self.totals[arm] += outcome
        self.squares[arm] += outcome**2
        self.time += 1


@numba.njit(error_model="numpy")
def hand_written_ucb_v(
    values: np.ndarray, cumulative: np.ndarray, horizon: int, rng: np.random.Generator
) -> np.ndarray:
    """Each arm's pulls in one run of UCB-V, with running sums and nothing else recorded."""
    arms = len(cumulative)
    pulls, totals, squares = np.zeros(arms), np.zeros(arms), np.zeros(arms)
    for t in range(1, horizon + 1):
        best, highest, log_time = t - 1, -1.0, log(t)
        for arm in range(arms if t > arms else 0):
            mean, radius = totals[arm] / pulls[arm], log_time / pulls[arm]
            variance = max(squares[arm] / pulls[arm] - mean**2, 0.0)
            index = mean + sqrt(2 * variance * radius) + 3 * radius
            if index > highest:
                best, highest = arm, index
        uniform, level = rng.random(), 0
        while level < len(values) - 1 and uniform >= cumulative[best, level]:
            level += 1
        pulls[best] += 1
        totals[best] += values[level]
        squares[best] += values[level] ** 2
    return pulls


def own_policy() -> None:
    def column(instance: Instance) -> list[str]:
        rng, means = np.random.default_rng(0), instance.laws @ instance.values
        by_hand = partial(hand_written_ucb_v, instance.values, instance.laws.cumsum(1))
        expected = [by_hand(10_000, rng) @ (means.max() - means) for _ in range(300)]
        found = instance.simulate(spectral.IndexPolicy(ucb_v), 10_000, 300).regret[0, :, -1]
        python = 1 / speed(instance, PythonUCBV, 20_000, 1)
        hand = cpu_seconds(partial(by_hand, 3 * 10**6, rng), 3) / (3 * 10**6)
        cells = [duration(python), duration(hand)]
        for index, rising in (ucb_v, False), (ucb_v_with_arrays, False), (ucb_v_with_arrays, True):
            ours = 1 / speed(instance, spectral.IndexPolicy(index, rising=rising), 10**6, 3)
            cells.append(f"{duration(ours)} ({python / ours:.0f}×; {ours / hand:.1f})")
        same = scipy.stats.ks_2samp(np.round(expected, 6), found.round(6)).pvalue
        return [*cells, f"{found.mean():.1f}, {np.mean(expected):.1f} (p = {same:.2f})"]

    names = [
        "a plain Python policy",
        "a hand-written numba loop",
        "`IndexPolicy`, with a loop",
        "`IndexPolicy`, with array operations",
        "the same with `rising=True`",
        "regret at T = 1e4: ours, by hand",
    ]
    title = "A round of UCB-V (speed over plain Python; time over the hand-written loop)"
    print_table(title, ["", *REFERENCE], zip(names, *map(column, REFERENCE.values()), strict=True))
    other_interfaces()


class Uniform:
    """As cheap as a policy can be, to show the cost of the loop around it."""

    def __init__(self, problem: Any, rng: np.random.Generator) -> None:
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

    late = partial(instance.simulate, "kl-ucb", 10**9, 2, batch=100, delay=1000)
    bound = partial(spectral.regret_bound, instance.laws, instance.values, 10**12)
    calls = [
        ("a round of `Learner`", step_by_step, rounds),
        ("a round of a Python policy", partial(instance.simulate, Uniform, rounds, 1), rounds),
        ("a run of `kl-ucb` with `batch=100, delay=1000`, T = 1e9", late, 2),
        ("`regret_bound`, T = 1e12", bound, 1),
    ]
    late()
    rows = ([name, duration(cpu_seconds(call, 2) / count)] for name, call, count in calls)
    print_table("Other interfaces, on C", ["", "time"], rows)


def corner_seconds() -> list[float]:
    return [size / speed(HARD[name], policy, size, runs) for name, policy, size, runs in CORNERS]


def corners(earlier: Path) -> None:
    """The earlier release runs this same file, in a process that imports its packages."""
    script = (
        f"import json, runpy; print(json.dumps(runpy.run_path({__file__!r})['corner_seconds']()))"
    )
    environment = os.environ | {"PYTHONPATH": str(earlier.resolve())}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=earlier, env=environment)
    rows = (
        [name, f"`{policy}`", f"{size:.0e}", duration(old), duration(new), f"{old / new:,.1f}×"]
        for (name, policy, size, _), old, new in zip(
            CORNERS, json.loads(output), corner_seconds(), strict=True
        )
    )
    print_table("One run on hard instances", ["", "policy", "T", "earlier", "now", "gain"], rows)


def long_runs() -> None:
    def row(policy: str) -> list[str]:
        seconds = [10**9 / speed(instance, policy, 10**9, 2) for instance in REFERENCE.values()]
        return [f"`{policy}`", *map(duration, seconds)]

    print_table("One run of T = 1e9", ["", *REFERENCE], map(row, spectral.POLICIES))
    two_workers()


def two_workers() -> None:
    def row(horizon: int, runs: int) -> list[str]:
        simulate = partial(REFERENCE["C"].simulate, "kl-ucb", horizon, runs)
        one, two = (best_time(partial(simulate, workers=workers), 2) for workers in (1, 2))
        name = f"{runs} runs of T = {horizon:.0e}"
        return [name, duration(one), duration(two), f"{one / two:.2f}×"]

    start = time.perf_counter()
    REFERENCE["C"].simulate("kl-ucb", 1, 4, workers=2)
    starting = duration(time.perf_counter() - start)
    title = f"`kl-ucb` on C, wall time (the workers start once, in {starting})"
    sizes = [(10**5, 100), (10**5, 4000), (10**8, 100)]
    print_table(title, ["", "1 worker", "2 workers", "gain"], (row(*size) for size in sizes))


def regrets() -> None:
    def cell(instance: Instance, policy: str) -> str:
        (row,) = spectral.summarise(instance.simulate(policy, 10_000, 2000)).policies
        return f"{row.regret:.2f} ({row.standard_error:.2f})"

    def row(policy: str) -> list[str]:
        return [f"`{policy}`", *(cell(instance, policy) for instance in REFERENCE.values())]

    title = "Mean regret at T = 1e4 over 2000 runs (standard error)"
    print_table(title, ["", *REFERENCE], map(row, spectral.POLICIES))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["peer", "own", "long", "regrets"])
    parser.add_argument("--earlier", type=Path, help="a checkout of an earlier release")
    options = parser.parse_args()
    parts = {"peer": beside_the_peer, "own": own_policy, "long": long_runs, "regrets": regrets}
    if options.earlier:
        parts["corners"] = partial(corners, options.earlier)
    if not set(options.parts) <= set(parts):
        parser.error("the parts are peer, own, long, regrets, and corners with --earlier")
    for part in options.parts:
        parts[part]()
