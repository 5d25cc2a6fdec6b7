"""Timings of every kind of call, on small and large input: python -m benchmarks.sweep"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

import quantumkinf as qk
from bandits import experiments, plots, qdn, spectral
from benchmarks.problems import half_space, states
from benchmarks.timing import best_time, duration, print_table

#: Not the seed of the other benchmarks, so that no solver has been tuned to these inputs.
SEED = 77
#: Dimension, rank, whether real, and the size of the stack.
INPUTS = {
    "qubit": (2, None, False, None),
    "pure qubit": (2, 1, False, None),
    "d = 16, real": (16, None, True, None),
    "d = 16, pure": (16, 1, False, None),
    "d = 128": (128, None, False, None),
    "d = 128, pure": (128, 1, False, None),
    "10,000 qubits": (2, None, False, 10_000),
}


def timed(call: Callable[[], object]) -> str:
    """A call that takes seconds is not repeated, unless it may have been compiling."""
    first = best_time(call, 1e-9)
    return duration(min(first, best_time(call, 0.2)) if first < 10 else first)


def core_calls(
    dimension: int, rank: int | None, real: bool, count: int | None
) -> dict[str, Callable[[], object] | None]:
    rho, effect, threshold = half_space(dimension, rank, SEED, count)
    sigma = states(dimension, None, SEED + 1, count)
    if real:
        rho, sigma, effect = rho.real, sigma.real, effect.real
    problem, basis = (rho, effect, threshold), np.eye(dimension)
    law, values = np.diagonal(rho, 0, -1, -2).real, np.arange(dimension)
    arms = list(rho) if count else states(dimension, rank, SEED, 3)
    return {
        "relative_entropy": partial(qk.relative_entropy, rho, sigma),
        "measured_relative_entropy": partial(qk.measured_relative_entropy, rho, sigma),
        "k_inf": partial(qk.k_inf, *problem),
        "d_inf": partial(qk.d_inf, *problem),
        "classical_k_inf": partial(qk.classical_k_inf, law, values, 0.9 * values[-1]),
        "nearest_state": partial(qk.nearest_state, rho),
        "outcome_law": partial(qk.outcome_law, basis[:, None] * basis[..., None], rho),
        "regret_constants": partial(qk.regret_constants, arms, effect[0] if count else effect),
        "verify_collapse": None if count else partial(qk.verify_collapse, *problem),
    }


def core_rows() -> Iterator[list[str]]:
    columns = [core_calls(*size) for size in INPUTS.values()]
    for name in columns[0]:
        calls = (column[name] for column in columns)
        yield [f"`{name}`", *(timed(call) if call else "" for call in calls)]


def other_calls(folder: Path, dimension: int, count: int, copies: int, horizon: int) -> dict:
    arms, (rho, effect, threshold) = states(dimension, None, SEED, count), half_space(dimension, 2)
    qubit = half_space(2, seed=SEED)
    joint = qk.measured_relative_entropy(states(2**copies), states(2**copies, seed=1)).measurement
    results = spectral.simulate(arms, effect, horizon=horizon, runs=20)
    instance, stack, saved = (folder / f"{count}.{suffix}" for suffix in ("json", "npy", "nc"))
    np.save(stack, arms)
    return {
        "certify.regret_constants": partial(qk.certify.regret_constants, arms, effect),
        "files.write_instance": partial(qk.files.write_instance, instance, arms, effect),
        "files.load_instance": partial(qk.files.load_instance, instance),
        "files.read_states": partial(qk.files.read_states, stack),
        "plots.plot_thresholds": partial(qk.plots.plot_thresholds, rho, effect, threshold),
        "worst_case": partial(qk.worst_case, joint, *qubit),
        "orbit(…).average": lambda: qk.orbit(*qubit).average(joint),
        "max_min_search": partial(qk.max_min_search, *qubit, copies),
        "block_envelope": partial(qk.block_envelope, *qubit, copies),
        "spectral.simulate": partial(spectral.simulate, arms, effect, horizon=horizon, runs=20),
        "spectral.regret_bound": partial(spectral.regret_bound, arms, effect, horizon),
        "spectral.measurement_constants": partial(
            spectral.measurement_constants, arms, effect, spectral.complete_povm(effect)
        ),
        "spectral.summarise": partial(spectral.summarise, results),
        "qdn.simulate": partial(qdn.simulate, "adaptive", ["link-model"], 1, horizon=horizon // 10),
        "experiments.save": partial(experiments.save, results, saved),
        "experiments.load": partial(experiments.load, saved),
        "bandits.plots.figures": partial(plots.figures, results),
    }


def other_rows(folder: Path) -> Iterator[list[str]]:
    small, large = other_calls(folder, 2, 5, 2, 10**4), other_calls(folder, 8, 100, 3, 10**6)
    for name in small:
        yield [f"`{name}`", timed(small[name]), timed(large[name])]


def command_rows(folder: Path) -> Iterator[list[str]]:
    np.save(folder / "arms.npy", states(8, 3, SEED, 100))
    large = "arms.npy --effect XII+IXX-IYY+IZZ"

    def run(line: str, **environment: str) -> None:
        command = [sys.executable, "-m", "quantumkinf_cli", *line.split()]
        variables = os.environ | environment
        subprocess.run(command, cwd=folder, env=variables, check=True, capture_output=True)

    cold = best_time(partial(run, "analyze", NUMBA_CACHE_DIR=str(folder / "empty")), 1e-9)
    yield ["`analyze`, compiling", duration(cold)]
    run("simulate --policy all --out stored")
    for line in [
        "--help",
        "constants",
        "constants --certify",
        "verify",
        "analyze",
        "simulate --policy all",
        "plot stored",
        "search",
        "qdn --runs 2",
        f"constants {large}",
        f"constants {large} --certify",
        f"verify {large}",
        f"analyze {large}",
        "check",
    ]:
        yield [f"`{line.replace(large, 'LARGE')}`", timed(partial(run, line))]


if __name__ == "__main__":
    with threadpool_limits(1), TemporaryDirectory() as name:
        print_table("The core", ["function", *INPUTS], core_rows())
        print_table("The rest", ["function", "small", "large"], other_rows(Path(name)))
        print_table("Commands", ["command", "time"], command_rows(Path(name)))
