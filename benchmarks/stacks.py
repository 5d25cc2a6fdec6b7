"""Stacks of small problems beside an earlier release: python -m benchmarks.stacks FOLDER

FOLDER is a checkout of that release. The two take turns, in processes of their own, so that a
change in the machine's speed meets both.
"""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

import quantumkinf as qk
from benchmarks.timing import best_time, duration, print_table

COUNT, TURNS = 1000, 3
#: Dimensions and ranks of ρ.
SIZES = (2, 2), (2, 1), (4, 4), (4, 1), (8, 8)


def seconds_each() -> list[float]:
    """For each size, D_M and then D_inf. It uses only what every release has."""
    getattr(qk, "compile_solver", lambda: None)()
    rng, times = np.random.default_rng(0), []

    def states(dimension: int, rank: int) -> np.ndarray:
        factors = rng.normal(size=(COUNT, dimension, rank, 2)) @ [1, 1j]
        factors /= np.linalg.norm(factors, axis=(1, 2), keepdims=True)
        return factors @ factors.conj().mT

    for dimension, rank in SIZES:
        rho, other = states(dimension, rank), states(dimension, dimension)
        halfway = (np.einsum("nij,nji->n", rho, other).real + np.linalg.eigvalsh(other)[:, -1]) / 2
        for call in (
            partial(qk.measured_relative_entropy, rho, other),
            partial(qk.d_inf, rho, other, halfway),
        ):
            call()
            times.append(best_time(call) / COUNT)
    return times


def measure_in(folder: Path) -> list[float]:
    script = f"import runpy; print(runpy.run_path({__file__!r})['seconds_each']())"
    environment = os.environ | {"PYTHONPATH": str(folder.resolve())}
    command = [sys.executable, "-c", script]
    return json.loads(subprocess.check_output(command, cwd=folder, env=environment))


if __name__ == "__main__":
    folders = Path(sys.argv[1]), Path(__file__).parents[1]
    earlier, now = np.min([list(map(measure_in, folders)) for _ in range(TURNS)], axis=0)
    cells = [f"{duration(new)} ({old / new:.2f}×)" for old, new in zip(earlier, now, strict=True)]
    rows = ([*size, *cells[2 * row : 2 * row + 2]] for row, size in enumerate(SIZES))
    print_table("Stacks", ["d", "rank of ρ", "D_M", "D_inf"], rows)
