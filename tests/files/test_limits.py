"""Each limit is refused from a declared size, before the data is unpacked."""

import json
import struct
import tracemalloc
import zipfile
import zlib

import h5py
import numpy as np
import pytest
from numpy.lib import format as npy
from scipy.io import savemat

from quantumkinf.base.errors import LimitError
from quantumkinf.files import limits, load_instance, read_observable, read_states, write_instance


def npy_header(file, shape):
    npy.write_array_header_1_0(file, {"descr": "<c16", "fortran_order": False, "shape": shape})


def declare_npy(path, shape):
    with path.open("wb") as file:
        npy_header(file, shape)


def declare_npz(path, shape):
    with zipfile.ZipFile(path, "w") as archive, archive.open("rho.npy", "w") as file:
        npy_header(file, shape)


def declare_hdf5(path, shape):
    with h5py.File(path, "w") as file:
        file.create_dataset("rho", shape, dtype=complex, chunks=True)


def assert_refused_in_little_memory(path, message):
    tracemalloc.start()
    try:
        with pytest.raises(LimitError, match=message):
            read_states(path)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("suffix", "declare"), [(".npy", declare_npy), (".npz", declare_npz), (".h5", declare_hdf5)]
)
@pytest.mark.parametrize(
    ("shape", "message"),
    [((2048, 2048), "dimension 2048; the limit is 1024"), ((10**8, 8, 8), "matrix entries")],
)
def test_declared_shapes(tmp_path, suffix, declare, shape, message):
    declare(tmp_path / f"rho{suffix}", shape)
    assert_refused_in_little_memory(tmp_path / f"rho{suffix}", message)


def test_a_compressed_matlab_variable(tmp_path):
    packed = zlib.compress(struct.pack("<II", 14, 2**31))
    header = b"MATLAB 5.0 MAT-file".ljust(124) + b"\x00\x01IM"
    (tmp_path / "rho.mat").write_bytes(header + struct.pack("<II", 15, len(packed)) + packed)
    assert_refused_in_little_memory(tmp_path / "rho.mat", "bytes unpacked")


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((10**5,), "dimension 100000"),
        ((100_001, 2, 1), "100,000 states"),
        ((99, 512, 1), "entries"),
    ],
)
def test_kets_count_as_their_matrices(tmp_path, shape, message):
    np.save(tmp_path / "kets.npy", np.ones(shape))
    assert_refused_in_little_memory(tmp_path / "kets.npy", message)


@pytest.mark.parametrize("name", ["rho.csv", "rho.json"])
def test_bytes_of_text(tmp_path, name):
    with (tmp_path / name).open("wb") as file:
        file.truncate(limits.MAX_TEXT_BYTES + 1)
    with pytest.raises(LimitError, match="bytes of text"):
        read_states(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "piece", "count", "message"),
    [
        ("rho.csv", "0\n", limits.MAX_TEXT_LINES + 1, "lines"),
        ("rho.csv", "0\n", 1025, "dimension 1025"),
        ("rho.csv", "0,", limits.MAX_TEXT_VALUES + 1, "values"),
        ("rho.json", "0,", limits.MAX_TEXT_VALUES + 1, "values"),
        ("rho.toml", "0,", limits.MAX_TOML_VALUES + 1, "values"),
        ("rho.txt", "+Z", limits.MAX_TOML_VALUES + 1, "terms"),
    ],
)
def test_counts_in_text(write, name, piece, count, message):
    with pytest.raises(LimitError, match=message):
        read_states(write(piece * count, name))


@pytest.mark.parametrize(
    ("arms", "message"),
    [([0] * 100_001, "100,000 states"), ([[["?"] * 1025, *[[]] * 1024]], "dimension 1025")],
)
def test_a_document_is_measured_before_its_numbers_are_read(write, arms, message):
    with pytest.raises(LimitError, match=message):
        load_instance(write(json.dumps({"effect": "Z", "arms": arms}), "large.json"))


def test_long_pauli_words(write):
    with pytest.raises(LimitError, match="10 qubits"):
        read_observable("Z" * 40)
    with pytest.raises(LimitError, match="10 qubits"):
        read_states(write("Z" * 40 + ",1\n"))


def test_small_files_add_up(write):
    arms = "".join(f'a{n} = {{ file = "ket.csv" }}\n' for n in range(1000))
    write("1" + "\n0" * 1023, "ket.csv")
    with pytest.raises(LimitError, match="matrix entries"):
        load_instance(write(f'effect = "{"Z" * 10}"\n[arms]\n{arms}', "many.toml"))


def test_nothing_is_written_that_could_not_be_read(tmp_path):
    with pytest.raises(LimitError, match="values"):
        write_instance(tmp_path / "large.toml", [np.eye(256) / 256], np.eye(256))
    assert not list(tmp_path.iterdir())


def test_arrays_are_counted_before_they_are_opened(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ARRAYS", 3)
    kets = {f"a{place}": np.array([1.0, 0.0]) for place in range(4)}
    np.savez(tmp_path / "lab.npz", **kets)
    savemat(tmp_path / "lab.mat", {"cell": np.fromiter(kets.values(), dtype=object)})
    with h5py.File(tmp_path / "lab.h5", "w") as file:
        file.update(kets)
    for path in tmp_path.iterdir():
        with pytest.raises(LimitError, match="3 arrays; save the states as one stack"):
            read_states(path)
    assert list(read_states(f"{tmp_path / 'lab.h5'}:a3")) == ["a3"]
