"""Many-copy games, beside nested SciPy optimisers and a grid: `python -m benchmarks.blocks`."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.linalg import expm
from scipy.optimize import minimize
from scipy.special import rel_entr

import quantumkinf as qk
from benchmarks.timing import duration, print_table
from quantumkinf.base.linear_algebra import from_coordinates, random_isometry, random_state
from quantumkinf.base.observables import basis_effects
from quantumkinf.base.pauli import PAULIS
from quantumkinf.blocks.setting import MAX_ENVELOPE_COPIES
from quantumkinf.blocks.tensor_powers import tensor_power

HEIGHT = 0.9
RUNNING = (PAULIS[0] + 0.9 * PAULIS[1]) / 2, np.diag([1.0, 0]), (1 + HEIGHT) / 2
ACCURACY = 1e-6
BASELINE_BUDGET = 60.0


def timed(call: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return call(*arguments, **options), time.perf_counter() - start


def cap_states(coordinates: np.ndarray) -> np.ndarray:
    """The built-in instance's half-space, by Bloch height, share of the radius and angle."""
    z, share, angle = coordinates
    radius = share * np.sqrt(1 - z**2)
    bloch = np.array([np.ones_like(z), radius * np.cos(angle), radius * np.sin(angle), z])
    return np.tensordot(bloch, PAULIS, (0, 0)) / 2


def nested_scipy(k_inf: float) -> float:
    """BFGS over U(4) around L-BFGS-B over the states, both with numerical gradients.

    It is restarted until its basis is within ACCURACY of K_inf or the budget is spent, and
    returns its least shortfall, as `worst_case` judges it.
    """
    pair, deadline = tensor_power(RUNNING[0], 2), time.perf_counter() + BASELINE_BUDGET
    bounds, shortfalls = [(HEIGHT, 1 - 1e-9), (0, 1), (None, None)], [np.inf]

    def minus_worst_case(generator: np.ndarray) -> float:
        basis = expm(1j * from_coordinates(generator))

        def law(state: np.ndarray) -> np.ndarray:
            return np.vecdot(basis, state @ basis, axis=0).real.clip(1e-300)

        def divergence(point: np.ndarray) -> float:
            return rel_entr(reference, law(tensor_power(cap_states(point), 2))).sum() / 2

        reference = law(pair)
        starts = [(HEIGHT, 0.7, angle) for angle in (0.0, 2.1, 4.2)]
        return -min(minimize(divergence, start, bounds=bounds).fun for start in starts)

    def finished() -> bool:
        return min(shortfalls) <= ACCURACY or time.perf_counter() > deadline

    def judge(generator: np.ndarray) -> None:
        effects = basis_effects(expm(1j * from_coordinates(generator)))
        shortfalls.append(k_inf - qk.worst_case(effects, *RUNNING).value)
        if finished():
            raise StopIteration

    rng = np.random.default_rng(0)
    while not finished():
        minimize(minus_worst_case, rng.standard_normal(16), method="BFGS", callback=judge)
    return min(shortfalls)


def against_scipy() -> Iterator[list[str]]:
    found, ours = timed(qk.max_min_search, *RUNNING)
    yield ["`max_min_search`, 8 starts", duration(ours), f"{found.k_inf - found.value:.0e}", "1"]
    shortfall, theirs = timed(nested_scipy, found.k_inf)
    ratio = f"{'over ' * int(shortfall > ACCURACY)}{theirs / ours:.0f}"
    yield ["nested SciPy", duration(theirs), f"{shortfall:.0e}", ratio]


def searches() -> Iterator[list[str]]:
    rng, effect = np.random.default_rng(0), np.diag([0, 0.4, 1])
    for name, problem, options in [
        ("2 qubit copies, 8 outcomes", RUNNING, {"outcomes": 8}),
        ("2 qubit copies, slice y = 0", RUNNING, {"fixed": [(PAULIS[2], 0)]}),
        ("3 qubit copies", RUNNING, {"copies": 3}),
        ("4 qubit copies", RUNNING, {"copies": 4}),
        ("2 qutrit copies", (random_state(rng, 3), effect, 0.85), {}),
        ("2 copies of a pure qutrit", (random_state(rng, 3, 1), effect, 0.85), {}),
    ]:
        found, seconds = timed(qk.max_min_search, *problem, **options)
        yield [name, duration(seconds), f"{found.value - found.k_inf:+.1e}"]


def against_a_grid(measurements: int = 1000) -> Iterator[list[str]]:
    rng = np.random.default_rng(0)
    axes = np.linspace(HEIGHT, 1, 12), np.linspace(0, 1, 40), np.linspace(0, 2 * np.pi, 120)
    grid = tensor_power(cap_states(np.reshape(np.meshgrid(*axes), (3, -1))), 2).reshape(-1, 16)
    excess, seconds = [], 0.0
    for index in range(measurements):
        effects = basis_effects(random_isometry(rng, 4 + index % 3, 4).conj().T)
        laws = (grid @ effects.reshape(-1, 16).conj().T).real.clip(0)
        least = rel_entr(qk.outcome_law(effects, tensor_power(RUNNING[0], 2)), laws).sum(1).min()
        worst, spent = timed(qk.worst_case, effects, *RUNNING)
        excess.append(worst.value - least / 2)
        seconds += spent
    yield [
        str(measurements),
        f"{len(grid):,}",
        duration(seconds / measurements),
        f"{max(excess):.0e}",
    ]


def envelopes() -> Iterator[list[object]]:
    for copies in 2, 8, 16, 32, MAX_ENVELOPE_COPIES:
        found, seconds = timed(qk.block_envelope, *RUNNING, copies)
        width = copies * (found.upper - found.value)
        yield [copies, duration(seconds), f"{found.value:.10f}", f"{width:.0e}"]


def main() -> None:
    qk.max_min_search(*RUNNING, starts=1)  # imports, and numba's cache, are loaded once
    qk.block_envelope(*RUNNING, 16)
    header = ["method", "time", "short of K_inf by", "times as long"]
    print_table("The two-copy qubit search", header, against_scipy())
    print_table("Other searches, 8 starts", ["problem", "time", "value − K_inf"], searches())
    header = ["measurements", "grid states", "time for each", "greatest excess over the grid"]
    print_table("`worst_case` on two qubit copies", header, against_a_grid())
    print_table("The envelope", ["n", "time", "K^(n)", "bracket on D_M"], envelopes())


if __name__ == "__main__":
    main()
