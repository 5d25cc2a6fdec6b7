"""Graded random problems for a given time: python -m benchmarks.convergence [SECONDS] [FIRST_SEED]

It counts the failures to converge, and the results that break K_inf ≤ D_inf or D_M ≤ D. Each is
printed with its seed, from which `divergence_problem` or `half_space_problem` builds it again.
"""

import sys
import time
import warnings
from collections import Counter, defaultdict

import numpy as np

import quantumkinf as qk
from benchmarks.timing import print_table
from quantumkinf.base.linear_algebra import Array, dagger, from_spectrum
from quantumkinf.solver.newton import compile_solver

DIMENSIONS = 2, 3, 4, 6, 8, 12, 16, 24, 32, 48
#: Large problems are drawn less often, so that each size gets a similar share of the time.
FREQUENCIES = 1 / np.array(DIMENSIONS) ** 2


def random_spectrum(rng: np.random.Generator, dimension: int, singular: bool = True) -> Array:
    """Generic, graded, nearly pure or degenerate; or else pure or of low rank."""
    first = np.arange(dimension) == 0
    choices = [
        rng.random(dimension),
        10 ** -rng.uniform(0, 6, dimension),
        10 ** -rng.uniform(0, 13, dimension),
        first + 10 ** -rng.uniform(4, 13),
        rng.integers(1, 3, dimension),
        first,
        rng.random(dimension) * (np.arange(dimension) <= dimension // 3),
    ]
    spectrum = choices[rng.integers(7 if singular else 5)]
    return spectrum / spectrum.sum()


def random_basis(rng: np.random.Generator, dimension: int, real: bool) -> Array:
    """Haar random, or close to a permutation, or the Fourier basis."""
    matrix = rng.normal(size=(dimension, dimension, 2)) @ [1, 0 if real else 1j]
    kind = rng.random()
    if kind < 0.1:
        matrix = rng.permutation(np.eye(dimension)) + matrix * 10 ** -rng.uniform(1, 12)
    elif kind < 0.15 and not real:
        matrix = np.fft.fft(np.eye(dimension))
    return np.linalg.qr(matrix)[0]


def _random_state(seed: int) -> tuple[np.random.Generator, Array, Array]:
    """The generator, a state, and a basis for the other argument."""
    rng = np.random.default_rng(seed)
    dimension, real = rng.choice(DIMENSIONS, p=FREQUENCIES / FREQUENCIES.sum()), rng.random() < 0.3
    basis = random_basis(rng, dimension, real)
    rho = from_spectrum(random_spectrum(rng, dimension), basis @ random_basis(rng, dimension, real))
    return rng, rho, basis


def divergence_problem(seed: int) -> tuple[Array, qk.Spectrum]:
    rng, rho, basis = _random_state(seed)
    return rho, qk.Spectrum(random_spectrum(rng, len(rho), singular=False), basis)


def half_space_problem(seed: int) -> tuple[Array, Array, float]:
    """The threshold is anywhere, or near either end of its range, or in the middle of F's."""
    rng, rho, basis = _random_state(seed)
    values = [rng.normal(size=len(rho)), np.arange(len(rho)) % 2][rng.integers(2)]
    effect, top = from_spectrum(values, basis), basis[:, [values.argmax()]]
    if rng.random() < 0.2 and (dagger(top) @ rho @ top).real.item() < 0.99:
        squeeze = np.eye(len(rho)) - rng.choice([1, 1 - 1e-4]) * top @ dagger(top)
        rho = squeeze @ rho @ squeeze  # little or no population at the top
        rho = (rho + dagger(rho)) / (2 * rho.trace().real)
    share = [rng.random(), 10 ** -rng.uniform(1, 9), 1 - 10 ** -rng.uniform(1, 7)][rng.integers(3)]
    threshold = (1 - share) * np.vdot(rho, effect).real + share * values.max()
    return rho, effect, (values.min() + values.max()) / 2 if rng.random() < 0.1 else threshold


def measured(seed: int) -> tuple[qk.MeasuredRelativeEntropy, bool]:
    problem = divergence_problem(seed)
    found = qk.measured_relative_entropy(*problem)
    return found, found.lower <= qk.relative_entropy(*problem) + 1e-11


def closest(seed: int) -> tuple[qk.DInf, bool]:
    problem = half_space_problem(seed)
    found = qk.d_inf(*problem)
    return found, qk.k_inf(*problem).lower <= found.upper + 1e-11


def main(seconds: float = 60, first_seed: float = 0) -> int:
    compile_solver()
    warnings.simplefilter("error")
    counts: dict[str, Counter] = defaultdict(Counter)
    end, seed = time.monotonic() + seconds, int(first_seed)
    while time.monotonic() < end:
        for name, attempt in ("D_M", measured), ("D_inf", closest):
            count = counts[name]
            count["problems"] += 1
            try:
                found, is_ordered = attempt(seed)
            except qk.ConvergenceError as error:
                count["not converged"] += 1
                print(f"{name}, seed {seed}: {error}", flush=True)
                continue
            if not is_ordered:
                count["out of order"] += 1
                print(f"{name}, seed {seed}: out of order", flush=True)
            count["wider than 1e-10"] += found.upper > found.lower + 1e-10
            count["most steps"] = max(count["most steps"], found.statistics.steps)
        seed += 1
    columns = ["problems", "not converged", "out of order", "wider than 1e-10", "most steps"]
    rows = ([name, *(count[column] for column in columns)] for name, count in counts.items())
    print_table(f"Graded random problems, for {seconds:g} s", ["quantity", *columns], rows)
    return int(any(count["not converged"] + count["out of order"] for count in counts.values()))


if __name__ == "__main__":
    sys.exit(main(*map(float, sys.argv[1:])))
