"""Shots, error rates and speed of the best-arm rule: `python -m benchmarks.identification`."""

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import quantumkinf as qk
from bandits import spectral
from benchmarks.timing import duration, print_table
from quantumkinf.base.settings import PauliSettings

BELL = np.outer([1, 0, 0, 1], [1, 0, 0, 1]) / 2
THREE_LEVELS = [
    [0.1, 0.3, 0.6],
    [0.05, 0.55, 0.4],
    [0.3, 0.1, 0.6],
    [0.2, 0.5, 0.3],
    [0.5, 0.3, 0.2],
]
BASELINES = ["uniform", "elimination", "lucb", "kl-lucb"]


def white(fidelity: float) -> np.ndarray:
    return fidelity * BELL + (1 - fidelity) * (np.eye(4) - BELL) / 3


def instances() -> Iterator[tuple[str, dict]]:
    for means in (
        [0.99, 0.98],
        [0.999, 0.998],
        [0.99, 0.98, 0.97, 0.96, 0.95],
        [0.5, 0.45, 0.43, 0.4],
    ):
        yield ", ".join(map(str, means)), {"arms": means, "effect": [0, 1]}
    yield "five arms on three levels", {"arms": THREE_LEVELS, "effect": [0, 0.5, 1]}
    if folder := os.environ.get("QUANTUMKINF_LAB_DATA"):
        states, effect = np.load(Path(folder) / "ion-trap/states-024.npy"), "XII + IXX - IYY + IZZ"
        yield "ten ion-trap states, jobs of 1", {"arms": states, "effect": effect, "batch": 1}
        yield "the same without the best", {"arms": states[1:], "effect": effect}
    tied = {"arms": [0.99, 0.99, 0.98], "effect": [0, 1], "epsilon": 0.005}
    yield "0.99, 0.99, 0.98; ε = 0.005", tied
    local = {"arms": [white(0.99), white(0.98)], "effect": BELL, "settings": "pauli"}
    yield "Bell 0.99, 0.98, in XX, YY, ZZ", local


def shots() -> Iterator[list[str]]:
    spectral.identify([0.9, 0.1], [0, 1], runs=1, rules="all")
    for name, arguments in instances():
        start = time.process_time()
        ours = spectral.identify(**arguments, runs=1000, progress=False)
        seconds = (time.process_time() - start) / 1000
        others = spectral.identify(**arguments, runs=100, rules=BASELINES, progress=False)
        mean, least = ours.shots.mean().item(), ours.least_shots.item()
        yield [
            name,
            "-" if np.isnan(least) else f"{least:,.0f}",
            f"{mean:,.0f} ± {ours.shots.std().item() / 1000**0.5:,.0f}",
            str(ours.wrong.sum().item()),
            *(
                f"{ratio:,.{1 if ratio < 20 else 0}f}"
                for ratio in others.shots.mean("run").values / mean
            ),
            duration(seconds),
        ]


def approach() -> Iterator[list[str]]:
    means, deltas = [0.99, 0.98, 0.97, 0.96, 0.95], [0.05, 1e-6, 1e-100]
    results = spectral.identify(means, [0, 1], deltas, runs=200, progress=False)
    ratios = (results.shots.mean(["rule", "run"]) / results.least_shots).values
    yield [", ".join(map(str, means)), *(f"{ratio:.2f}" for ratio in ratios)]


def errors() -> Iterator[list[str]]:
    cases = [([0.9, 0.9], 0.0), ([0.9, 0.8995], 0.0), ([0.9, 0.8899999], 0.01), ([0.9] * 4, 0.0)]
    for fidelities, epsilon in cases:
        row = [", ".join(f"{fidelity:.4g}" for fidelity in fidelities), f"{epsilon:g}"]
        for settings in None, "pauli":
            results = spectral.identify(
                *(list(map(white, fidelities)), BELL, 0.05, epsilon, 500, 1000, 0, 200_000),
                settings=settings,
                every_job=True,
                progress=False,
            )
            row.append(f"{results.wrong.mean().item():.1%}")
        yield row


def least_cpu_time(call: Callable[[], object], clock: Callable[[], float]) -> str:
    times = []
    for _ in range(5):
        start = clock()
        call()
        times.append(clock() - start)
    return duration(min(times))


def speed() -> Iterator[list[str]]:
    rng, settings = np.random.default_rng(0), PauliSettings(("XX", "YY", "ZZ"))
    fidelities = {f"source {k}": f for k, f in enumerate(np.linspace(0.99, 0.9, 10))}
    passes = {name: int(rng.binomial(3000, f)) for name, f in fidelities.items()}
    by_eigenvalue = {name: {1: count, 0: 3000 - count} for name, count in passes.items()}
    tables = {
        k: rng.multinomial(1000, settings.probabilities(white(f))) for k, f in fidelities.items()
    }
    in_settings = {k: dict(zip(settings.names, v.tolist(), strict=True)) for k, v in tables.items()}
    checked = {name: qk.Counts(counts) for name, counts in in_settings.items()}
    for name, counts, given, options in [
        ("by eigenvalue", by_eigenvalue, by_eigenvalue, ["--eigenvalues", "0,1"]),
        ("in XX, YY, ZZ", in_settings, checked, ["--effect", "(II + XX - YY + ZZ)/4"]),
    ]:
        with TemporaryDirectory() as folder:
            (path := Path(folder) / "counts.json").write_text(json.dumps(counts))
            command = [sys.executable, "-m", "quantumkinf_cli", "decide", str(path), *options]
            yield [
                name,
                least_cpu_time(lambda given=given: spectral.decide(given, BELL), time.process_time),
                least_cpu_time(
                    lambda command=command: subprocess.run(
                        command, check=True, capture_output=True
                    ),
                    lambda: sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]),
                ),
            ]


if __name__ == "__main__":
    header = ["means", "lower bound", "shots", "wrong", *BASELINES, "time a run"]
    print_table("Shots to find the best arm", header, shots())
    print_table("Shots over the lower bound", ["means", "δ = 0.05", "1e-6", "1e-100"], approach())
    print_table("Wrong answers at ties", ["fidelities", "ε", "spectral", "XX, YY, ZZ"], errors())
    print_table("Deciding among ten arms", ["counts", "`decide`", "the command"], speed())
