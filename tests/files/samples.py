"""States and slow, plain constructions that the file tests compare against."""

from functools import reduce
from pathlib import Path

import numpy as np

from quantumkinf.files import read_states

DATA = Path(__file__).parents[1] / "data" / "files"
PAULI = {
    "I": np.eye(2),
    "X": np.array([[0, 1], [1, 0]]),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.diag([1, -1]),
}
RHO = (PAULI["I"] + 0.9 * PAULI["Y"]) / 2


def word_matrix(word):
    return reduce(np.kron, [PAULI[letter] for letter in word])


def random_state(rng, dimension, rank=None):
    factor = rng.normal(size=(dimension, rank or dimension, 2)) @ [1, 1j]
    state = factor @ factor.conj().T
    return (state + state.conj().T) / (2 * np.trace(state).real)


def only_state(path, **options):
    (state,) = read_states(path, **options).values()
    return state


def assert_same(found, expected, tolerance=1e-15):
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)
