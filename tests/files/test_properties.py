"""Seeded properties: every form reads back the same, and other text gets a clean error."""

import json
from contextlib import suppress
from itertools import product

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from quantumkinf.base.errors import InputError
from quantumkinf.files import load_instance, read_observable

from .samples import assert_same, only_state, random_state, word_matrix


def as_text(cell, separator, newline="\n"):
    def save(path, matrix):
        rows = (separator.join(cell(entry) for entry in row) for row in matrix.tolist())
        path.write_bytes(newline.join(rows).encode())

    return save


def matlab(entry):
    return f"{entry.real:.17g}{entry.imag:+.17g}i"


def mathematica(entry):
    sign = "-" if entry.imag < 0 else "+"
    return f'"{entry.real:.16e} {sign} {abs(entry.imag):.16e}*I"'.replace("e", "*^")


def save_hdf5(path, matrix):
    with h5py.File(path, "w") as file:
        file.create_dataset("run/rho", data=matrix, compression="gzip")


def save_json(path, matrix):
    path.write_text(json.dumps({"re": matrix.real.tolist(), "im": matrix.imag.tolist()}))


FORMS = {
    "savetxt.txt": np.savetxt,
    "savetxt.csv": lambda path, matrix: np.savetxt(path, matrix, delimiter=","),
    "matlab.csv": as_text(matlab, ","),
    "matlab.tsv": as_text(matlab, "\t"),
    "mathematica.csv": as_text(mathematica, ","),
    "european.csv": as_text(lambda entry: matlab(entry).replace(".", ","), ";", "\r\n"),
    "python.txt": as_text(repr, " "),
    "list.txt": lambda path, matrix: path.write_text(str(matrix.tolist())),
    "parts.npz": lambda path, matrix: np.savez(path, rho_re=matrix.real, rho_im=matrix.imag),
    "rho.json": save_json,
    "rho.npy": np.save,
    "rho.npz": np.savez_compressed,
    "rho.mat": lambda path, matrix: savemat(path, {"rho": matrix}, do_compression=True),
    "old.mat": lambda path, matrix: savemat(path, {"rho": matrix}, format="4"),
    "rho.h5": save_hdf5,
}


@pytest.mark.parametrize("name", FORMS)
def test_matrices_read_back_exactly(tmp_path, name):
    rng = np.random.default_rng(7)
    for dimension in [2, 2, 3, 4, 5, 8, 9, 17]:
        state = random_state(rng, dimension, rng.integers(1, dimension + 1))
        state = state.real if rng.random() < 0.3 else state
        effect = random_state(rng, dimension) * 10.0 ** rng.integers(-12, 12)
        for matrix, read in [(state, only_state), (effect, read_observable)]:
            FORMS[name](tmp_path / name, matrix)
            assert np.array_equal(read(tmp_path / name), matrix)


@pytest.mark.parametrize("qubits", [1, 2, 3])
def test_pauli_forms_read_back(write, qubits):
    rng = np.random.default_rng(qubits)
    state = random_state(rng, 2**qubits)
    words = rng.permutation(list(map("".join, product("IXYZ", repeat=qubits))))
    means = {word: float(np.trace(state @ word_matrix(word)).real) for word in words}

    def indexed(word):
        return " ".join(f"{letter}{n}" for n, letter in enumerate(word) if letter != "I") or "I"

    for text in [
        "\n".join(f"{word},{mean}" for word, mean in means.items()),
        "\n".join(f"{indexed(word)},{mean}" for word, mean in means.items()),
        ",".join(means) + "\n" + ",".join(map(str, means.values())),
        " + ".join(f"{mean / 2**qubits}*{word}" for word, mean in means.items()),
    ]:
        assert_same(only_state(write(text)), state)


WORDS = "0 1 0.5 -0.45 1e308 1e-320 nan i j I X Y ZZ X0 e E sqrt( *^ 1/2 mean é \0 # % → ` _"
PIECES = [
    *WORDS.split(),
    *"+-*/()[]{}<>=.:|\"'\\,,,;;\t  \n\n\n\r",
]
SEEDS = {
    "a.csv": "title\n0.5,-0.45j\n0.45j,0.5\n",
    "b.csv": ",0,1\n0,1,0\n1,0,0\n",
    "c.csv": "word;mean\nX;0\nY;0,9\nZ;0\n",
    "d.csv": "name X Y Z\na 0 0.9 0\n",
    "e.txt": "0.5*(I + 0.9*Y)",
    "e2.txt": "[[0.5, -0.45j],\n [0.45j, 0.5]]",
    "e3.csv": "re,im\n0.6,0\n0,0.8\n",
    "f.toml": 'effect = "Z"\n[arms]\na = { bloch = [0, 1, 0] }\nb = [[1, 0], [0, "0j"]]\n',
    "g.json": '{"effect": {"ket": [1, 0]}, "arms": [{"re": [1, 0], "im": [0, 0]}, "I/2"]}',
}


@pytest.mark.parametrize("name", SEEDS)
def test_other_text_gives_states_or_a_clean_error(write, name):
    rng = np.random.default_rng(11)
    refused = 0
    for _ in range(300):
        text = SEEDS[name] if rng.random() < 0.8 else ""
        for _ in range(rng.integers(1, 4 if text else 20)):
            start = rng.integers(len(text) + 1)
            piece = PIECES[rng.integers(len(PIECES))]
            text = text[:start] + piece + text[start + rng.integers(3) :]
        path = write(text, name)
        with suppress(InputError):
            read_observable(path)
        try:
            instance = load_instance(path, effect="Z" if name < "f" else None)
        except InputError:
            refused += 1
            continue
        for arm in instance.arms.values():
            state = getattr(arm, "matrix", arm)
            assert np.trace(state) == pytest.approx(1, abs=1e-11)
            assert np.linalg.eigvalsh(state)[0] > -1e-11
    assert refused > 100
