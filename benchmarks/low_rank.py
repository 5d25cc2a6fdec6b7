"""States of low rank and sparse effects, through the public functions.

Run with `python -m benchmarks.low_rank`. Times are CPU times.
"""

import resource
import sys
import time
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np

import quantumkinf as qk
from benchmarks.timing import duration, print_table
from quantumkinf.base.linear_algebra import from_spectrum, random_isometry, random_state
from quantumkinf.base.observables import basis_effects

Row = tuple[object, ...]


def timed(call: Callable[..., Any], *arguments: object, repeats: int = 1) -> tuple[Any, float]:
    """The result, and the least CPU time of the calls."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = call(*arguments)
        times.append(time.process_time() - start)
    return result, min(times)


def half_space(rng: np.random.Generator, dimension: int, rank: int) -> tuple[Any, Any, float]:
    """A random state and effect, with the threshold halfway from the mean to the top."""
    rho = random_state(rng, dimension, rank)
    effect = from_spectrum(np.linspace(0, 1, dimension), random_isometry(rng, dimension, dimension))
    return rho, effect, (np.vdot(rho, effect).real + 1) / 2


def ising_chain(qubits: int) -> dict[str, float]:
    """Σ ZᵢZᵢ₊₁ + Σ Xᵢ on an open chain."""
    places = [("ZZ", place) for place in range(qubits - 1)] + [("X", q) for q in range(qubits)]
    return {("I" * place + letters).ljust(qubits, "I"): 1.0 for letters, place in places}


def sparse_rows() -> Iterator[Row]:
    rng, qubits = np.random.default_rng(0), 16
    product = reduce(np.kron, ([np.cos(0.3 * j), np.sin(0.3 * j)] for j in range(1, qubits + 1)))
    kets = {"product": product, "random": random_isometry(rng, 2**qubits, 1)[:, 0]}
    for ket, function, threshold in [
        ("product", qk.d_inf, 13),
        ("product", qk.k_inf, 13),
        ("random", qk.d_inf, 19),
    ]:
        found, spent = timed(function, kets[ket], ising_chain(qubits), threshold)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # bytes on macOS, else kB
        memory = f"{peak / (1e6 if sys.platform == 'darwin' else 1e3):.0f} MB"
        figures = f"{found.value:.10f}", f"{found.upper - found.lower:.0e}", duration(spent), memory
        yield f"`{function.__name__}`", ket, threshold, *figures


def dense_rows() -> Iterator[Row]:
    for dimension, rank, repeats in (256, 1, 5), (1024, 4, 1):
        rng = np.random.default_rng(dimension)
        problem = half_space(rng, dimension, rank)
        sigma = random_state(rng, dimension, 2 * dimension)
        floor = timed(np.linalg.eigh, problem[1], repeats=repeats)[1]
        calls = (qk.d_inf, problem), (qk.measured_relative_entropy, (problem[0], sigma))
        for function, arguments in calls:
            found, spent = timed(function, *arguments, repeats=repeats)
            width, size = f"{found.upper - found.lower:.0e}", found.statistics.dimension
            times = duration(spent), duration(floor), f"{spent / floor:.1f}"
            yield f"`{function.__name__}`", dimension, rank, size, width, *times


def corner_rows() -> Iterator[Row]:
    rng = np.random.default_rng(1)
    weights = np.geomspace(1e-8, 1, 96)
    sigma = qk.Spectrum(weights / weights.sum(), random_isometry(rng, 96, 96))
    found, spent = timed(qk.measured_relative_entropy, random_state(rng, 96, 1), sigma)
    width = f"width {found.upper - found.lower:.0e}"
    yield "D_M of a pure state against a σ of condition 1e8, d = 96", duration(spent), width

    report, spent = timed(qk.verify_collapse, *half_space(rng, 128, 1))
    verdict = f"holds: {report.holds}; distance {report.witness_distance:.0e}"
    yield "`verify_collapse` of a pure state, d = 128", duration(spent), verdict

    effects = basis_effects(random_isometry(rng, 400, 16).T)
    worst, spent = timed(qk.worst_case, effects, *half_space(rng, 16, 16), repeats=2)
    width = f"width {worst.value - worst.lower:.0e}"
    yield "`worst_case` of 400 outcomes on one copy, d = 16", duration(spent), width

    problem = half_space(rng, 16, 16)
    proved, spent = timed(lambda: qk.certify.d_inf(*problem, digits=50))
    yield "`certify.d_inf` with `digits=50`, full rank, d = 16", duration(spent), proved.digits


def main() -> None:
    # This comes first, so that the peak of memory is its own.
    header = "function", "ket", "μ", "value", "width", "time", "peak memory"
    print_table("Sixteen qubits under an Ising chain", header, sparse_rows())
    qk.compile_solver()
    header = "function", "d", "rank", "subspace", "width", "time", "one `eigh`", "ratio"
    print_table("Dense states of low rank", header, dense_rows())
    print_table("Other hard cases", ("problem", "time", "result"), corner_rows())


if __name__ == "__main__":
    main()
