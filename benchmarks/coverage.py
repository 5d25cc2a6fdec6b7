"""How often the 95% intervals hold the truth:  python -m benchmarks.coverage [DATA_SETS]

The default of 500 data sets in each regime takes a few minutes. The ion-trap regime needs the
folder of published data in QUANTUMKINF_LAB_DATA.
"""

import os
import sys
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import product
from pathlib import Path

import numpy as np

import quantumkinf as qk
from benchmarks.timing import print_table
from quantumkinf.base.linear_algebra import random_state
from quantumkinf.base.settings import PauliSettings, all_pauli_settings

Sampler = Callable[[np.random.Generator], qk.Counts]


def projector(ket: list[complex]) -> np.ndarray:
    return np.outer(ket, np.conj(ket)) / np.vdot(ket, ket).real


def white(target: np.ndarray, fidelity: float) -> np.ndarray:
    return fidelity * target + (1 - fidelity) * (np.eye(len(target)) - target) / (len(target) - 1)


def turned(rho: np.ndarray, angle: float) -> np.ndarray:
    """R_y(angle) on the first qubit."""
    cos, sin = np.cos(angle / 2), np.sin(angle / 2)
    unitary = np.kron([[cos, -sin], [sin, cos]], np.eye(len(rho) // 2))
    return unitary @ rho @ unitary.T


def pauli(shots: int, readout: np.ndarray | None = None) -> Callable[[np.ndarray], Sampler]:
    def sampler(rho: np.ndarray) -> Sampler:
        settings = PauliSettings(all_pauli_settings(len(rho).bit_length() - 1), readout)
        laws = settings.probabilities(rho).clip(0)
        laws /= laws.sum(-1, keepdims=True)
        return lambda rng: qk.Counts.from_arrays(settings, rng.multinomial(shots, laws))

    return sampler


def photons(letters: str, pairs: int) -> Callable[[np.ndarray], Sampler]:
    """Poisson counts of two photons. Every second projector is exposed twice as long."""
    names = ["".join(pair) for pair in product(letters, repeat=2)]
    settings = qk.Counts(dict.fromkeys(names, 2)).settings
    times = 1.0 + np.arange(len(names)) % 2

    def sampler(rho: np.ndarray) -> Sampler:
        means = pairs * times[:, None] * settings.probabilities(rho).clip(0)
        return lambda rng: qk.Counts.from_arrays(settings, rng.poisson(means), times)

    return sampler


def regimes() -> Iterator[tuple[str, list[np.ndarray], object, Callable]]:
    qubits, up = [np.array([[0.5, 0.45], [0.45, 0.5]]), np.diag([0.95, 0.05])], np.diag([1, 0])
    bell, ghz = projector([1, 0, 0, 1]), projector([1, 0, 0, 0, 0, 0, 0, 1])
    rng = np.random.default_rng(0)
    target = random_state(rng, 16, 1)
    yield "the built-in qubits; 1000", qubits, up, pauli(1000)
    yield "the same; 20", qubits, up, pauli(20)
    for best, worse, angle, shots in (
        (0.995, 0.995, 0.3, 1000),
        (0.99, 0.97, 0.5, 100),
        (0.95, 0.95, 0.1, 1000),
    ):
        arms = [white(bell, best), turned(white(bell, worse), angle)]
        yield f"Bell {best}, and {worse} turned {angle}; {shots}", arms, bell, pauli(shots)
    arms = [white(ghz, 0.98), turned(ghz, 0.5)]
    yield "GHZ₃ 0.98, and pure turned 0.5; 300", arms, ghz, pauli(300)
    arms = [white(target, 0.97), white(target, 0.86)]
    yield "a random 4-qubit target, 0.97 and 0.86; 50", arms, target, pauli(50)

    arms = [white(bell, 0.97), turned(white(bell, 0.95), 0.6)]
    yield (
        "Bell 0.97, and 0.95 turned 0.6; 16 projectors, 1000 pairs",
        arms,
        bell,
        photons("HVDR", 1000),
    )
    arms = [white(bell, 0.995), turned(white(bell, 0.99), 0.4)]
    yield (
        "Bell 0.995, and 0.99 turned 0.4; 36 projectors, 300 pairs",
        arms,
        bell,
        photons("HVDARL", 300),
    )
    energy = qk.files.read_observable("XX + YY + ZZ + 0.5*ZI")
    ground = projector(np.linalg.eigh(energy)[1][:, 0])
    arms = [white(ground, 0.95), turned(white(ground, 0.98), 0.7), random_state(rng, 4)]
    readout = reduce(np.kron, [[[0.98, 0.07], [0.02, 0.93]], [[0.97, 0.05], [0.03, 0.95]]])
    yield (
        "an energy with four levels, three arms, readout errors; 200",
        arms,
        -energy,
        pauli(200, readout),
    )
    if folder := os.environ.get("QUANTUMKINF_LAB_DATA"):
        arms = list(np.load(Path(folder) / "ion-trap/states-024.npy"))
        yield "ten ion-trap states; 1000", arms, "XII + IXX - IYY + IZZ", pauli(1000)


def rows(data_sets: int) -> Iterator[list[str]]:
    for number, (name, states, effect, measure) in enumerate(regimes()):
        exact = qk.regret_constants(states, effect)
        best, second = np.argsort([arm.gap for arm in exact.arms])[:2]
        truths = exact.best_mean, exact.arms[second].k_inf, exact.single_copy
        truths = np.array([*truths, exact.arms[second].d_inf, exact.memory_floor])
        samplers, rng = list(map(measure, states)), np.random.default_rng([12, number])
        intervals, flagged = [], []
        for seed in range(data_sets):
            found = qk.estimate_constants([sample(rng) for sample in samplers], effect, seed=seed)
            leader, rival = found.arms[best], found.arms[second]
            first_three = leader.mean_interval, rival.k_inf_interval, found.single_copy_interval
            intervals.append([*first_three, rival.d_inf_interval, found.memory_floor_interval])
            flagged += [not arm.check.passed for arm in found.arms]
        low, high = np.moveaxis(intervals, -1, 0)
        coverage = 100 * ((low <= truths) & (truths <= high)).mean(0)
        ends = (np.sort(end[:, 2])[data_sets // 2] / exact.single_copy for end in (low, high))
        figures = [f"{share:.1f}" for share in (*coverage, 100 * np.mean(flagged))]
        yield [name, *figures, "{:.2f} to {:.2f}".format(*ends)]


def main() -> None:
    data_sets = int(sys.argv[1]) if sys.argv[1:] else 500
    header = ["arms; shots a setting", "best mean", "K_inf", "C", "D_inf", "floor", "flagged"]
    title = f"Coverage in % over {data_sets} data sets"
    print_table(title, [*header, "median ends ÷ C"], rows(data_sets))


if __name__ == "__main__":
    main()
