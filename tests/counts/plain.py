"""Effects by Kronecker products, and simulated counts, independent of the package's transforms."""

from functools import reduce
from itertools import product

import numpy as np

from quantumkinf import Counts

KETS = {
    "H": np.array([1, 0]),
    "V": np.array([0, 1]),
    "D": np.array([1, 1]) / np.sqrt(2),
    "A": np.array([1, -1]) / np.sqrt(2),
    "R": np.array([1, 1j]) / np.sqrt(2),
    "L": np.array([1, -1j]) / np.sqrt(2),
}
AXES = {"X": "DA", "Y": "RL", "Z": "HV"}


def projector(ket):
    ket = reduce(np.kron, map(KETS.get, ket)) if isinstance(ket, str) else np.asarray(ket)
    return np.outer(ket, ket.conj()) / np.vdot(ket, ket).real


def words(letters, length):
    return ["".join(word) for word in product(letters, repeat=length)]


def effects(setting):
    return np.array([projector("".join(word)) for word in product(*map(AXES.get, setting))])


def law(rho, setting):
    probabilities = np.einsum("oij,ji->o", effects(setting), rho).real.clip(0)
    return probabilities / probabilities.sum()


def table(rho, shots, rng=None, settings=None):
    """Counts by setting: sampled with `rng`, or else their expected values."""
    settings = settings or words("XYZ", len(rho).bit_length() - 1)
    laws = {setting: law(rho, setting) for setting in settings}
    return {s: rng.multinomial(shots, p) if rng else shots * p for s, p in laws.items()}


def measure(rho, shots, rng=None, settings=None):
    return Counts(table(rho, shots, rng, settings))


def white(target, fidelity):
    identity = np.eye(len(target))
    return fidelity * target + (1 - fidelity) * (identity - target) / (len(target) - 1)


BELL = projector([1, 0, 0, 1])
