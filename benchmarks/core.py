"""The divergences beside QICS and QuTiP, on one thread: python -m benchmarks.core [TABLE...]

The tables are qics, uncompiled, cold, singular, large and qutip. By default all are printed.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

import numba
import numpy as np
import qutip
from threadpoolctl import threadpool_limits

import quantumkinf as qk
from benchmarks import qics_baseline
from benchmarks.problems import half_space, states
from benchmarks.timing import best_time, duration, print_table

INSTANCES = 3
#: A time budget in which only one call fits.
ONCE = 1e-9
CALLS = {
    "D_M": "partial(qk.measured_relative_entropy, states({d}), states({d}, seed=1))",
    "D_inf": "partial(qk.d_inf, *half_space({d}))",
}


def pair(dimension: int, rank: int | None = None, seed: int = 0, count: int | None = None) -> tuple:
    return states(dimension, rank, seed, count), states(dimension, None, seed + 1000, count)


QUANTITIES: dict[str, tuple[Callable, Callable, Callable]] = {
    "D_M": (pair, qk.measured_relative_entropy, qics_baseline.measured),
    "D_inf": (half_space, qk.d_inf, qics_baseline.d_inf),
}


def beside_qics() -> Iterator[list[str]]:
    qk.compile_solver()
    for name, (pose, ours, theirs) in QUANTITIES.items():
        theirs(*pose(2))  # QICS compiles on its first call
        for dimension in 2, 4, 8, 16, 32:
            problems = [pose(dimension, seed=s) for s in range(INSTANCES if dimension < 32 else 1)]
            mine = other = least = error = 0.0
            for problem in problems:
                mine += best_time(partial(ours, *problem), 0.1) / len(problems)
                values: list[float] = []
                other += best_time(partial(_keep, values, theirs, problem), 0.1) / len(problems)
                found = ours(*problem)
                least += floor(found, dimension) / len(problems)
                error = max(error, abs(values[0] - found.value))
            yield [
                name,
                f"d = {dimension}",
                duration(least),
                *_compare(mine, other),
                f"{error:.0e}",
            ]
        stack = pose(2, count=1000)
        found, some = ours(*stack), list(zip(*(part[:10] for part in stack), strict=True))
        mine = best_time(partial(ours, *stack)) / 1000
        other = np.mean([best_time(partial(theirs, *problem), 0.05) for problem in some])
        error = abs(found.value[:10] - [theirs(*problem) for problem in some]).max()
        least = floor(found, 2)
        yield [name, "1000 qubits, each", duration(least), *_compare(mine, other), f"{error:.0e}"]


def floor(found: qk.DInf | qk.MeasuredRelativeEntropy, dimension: int) -> float:
    """What LAPACK takes for the solver's eigendecompositions and the two of the input."""
    one = best_time(partial(np.linalg.eigh, states(dimension, count=20)), 0.02) / 20
    return (2 + np.mean(found.statistics.eigendecompositions)) * one


def uncompiled() -> Iterator[list[str]]:
    """Each in a new process, which has had too little work to load the compiled solver."""
    for dimension in 2, 8, 32:
        times = (_in_new_process(call.format(d=dimension), 0.05)[0] for call in CALLS.values())
        yield [dimension, *map(duration, times)]


def cold() -> Iterator[list[str]]:
    """The first call of a new process, with a cache of compiled code that starts empty."""
    stacks = {
        "D_M": "partial(qk.measured_relative_entropy, *states(2, count=2000).reshape(2, -1, 2, 2))",
        "D_inf": "partial(qk.d_inf, *half_space(2, count=1000))",
    }
    with tempfile.TemporaryDirectory() as folder:
        for cache in "empty", "filled":
            for name, call in stacks.items():
                seconds = _in_new_process(call, ONCE, NUMBA_CACHE_DIR=folder)[0]
                yield [f"{name} of 1000 qubits", cache, duration(seconds)]
            seconds = _in_new_process("qk.compile_solver", ONCE, NUMBA_CACHE_DIR=folder)[0]
            yield ["`compile_solver`", cache, duration(seconds)]


def singular_ratios() -> Iterator[list[str]]:
    qk.compile_solver()
    for name, (pose, ours, _) in QUANTITIES.items():
        for dimension in 8, 32, 64:
            full, pure, low = (
                median(
                    best_time(partial(ours, *pose(dimension, rank, seed)), 0.1)
                    for seed in range(INSTANCES)
                )
                for rank in (dimension, 1, 3)
            )
            yield [name, dimension, duration(full), f"{pure / full:.1f}×", f"{low / full:.1f}×"]


def large() -> Iterator[list[str]]:
    for name, call in CALLS.items():
        seconds, kilobytes = _in_new_process(call.format(d=256), ONCE)
        yield [name, duration(seconds), f"{kilobytes / 1024:.0f} MB"]


def _in_new_process(call: str, budget: float, **variables: str) -> list[float]:
    """The time of a call, and the peak memory in kilobytes, with these environment variables."""
    script = (
        "import re, pathlib, quantumkinf as qk, threadpoolctl\n"
        "from functools import partial\n"
        "from benchmarks.problems import half_space, states\n"
        "from benchmarks.timing import best_time\n"
        "threadpoolctl.threadpool_limits(1)\n"
        f"print(best_time({call}, {budget}))\n"
        "print(re.search(r'VmHWM:\\s*(\\d+)', pathlib.Path('/proc/self/status').read_text())[1])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | variables)
    return list(map(float, printed.split()))


def beside_qutip() -> Iterator[list[str]]:
    for dimension in 2, 4, 8, 32, 128, 512:
        arrays = pair(dimension)
        objects = [qutip.Qobj(array) for array in arrays]
        other = best_time(partial(qutip.entropy_relative, *objects), 0.3)
        mine = best_time(partial(qk.relative_entropy, *arrays), 0.3)
        yield [f"d = {dimension}", *_compare(mine, other)]
    stack = pair(2, count=1000)
    pairs = [[qutip.Qobj(array) for array in both] for both in zip(*stack, strict=True)]
    other = best_time(lambda: [qutip.entropy_relative(*both) for both in pairs]) / 1000
    mine = best_time(partial(qk.relative_entropy, *stack)) / 1000
    yield ["1000 qubits, each", *_compare(mine, other)]


def _keep(values: list[float], solve: Callable, problem: tuple) -> None:
    values.append(solve(*problem))


def _compare(mine: float, other: float) -> list[str]:
    ratio = other / mine
    return [duration(mine), duration(other), f"{ratio:.1f}×" if ratio < 10 else f"{ratio:.0f}×"]


#: The title, the header and the rows of each table.
TABLES = {
    "qics": (
        "Beside QICS",
        ["quantity", "size", "floor", "quantumkinf", "QICS", "speed-up", "difference"],
        beside_qics,
    ),
    "uncompiled": ("Before the solver is compiled", ["d", *CALLS], uncompiled),
    "cold": ("The first call of a process", ["call", "cache", "time"], cold),
    "singular": (
        "Singular states",
        ["quantity", "d", "full rank", "pure", "rank 3"],
        singular_ratios,
    ),
    "large": ("Full rank at d = 256", ["quantity", "time", "peak memory"], large),
    "qutip": (
        "`relative_entropy` beside QuTiP",
        ["size", "quantumkinf", "QuTiP", "speed-up"],
        beside_qutip,
    ),
}

if __name__ == "__main__":
    if unknown := sorted(set(sys.argv[1:]) - set(TABLES)):
        sys.exit(f"there is no table {unknown[0]!r}; the tables are {', '.join(TABLES)}")
    numba.set_num_threads(1)  # QICS has parallel loops
    with threadpool_limits(1):
        for table in sys.argv[1:] or TABLES:
            title, header, rows = TABLES[table]
            print_table(title, header, rows())
