"""Files as Octave, MATLAB, Julia, NumPy's print, OpenFermion and spreadsheets save them."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

from quantumkinf.base.errors import InputError
from quantumkinf.files import array_files, load_instance, read_observable, read_states
from quantumkinf.files.tables import read_tables

from .samples import DATA, PAULI, RHO, assert_same, only_state, random_state

UP = np.diag([1.0, 0.0])


@pytest.mark.parametrize(
    ("name", "effect", "means"),
    [
        ("octave.h5", "Y", [0.8]),
        ("struct-array.mat", "Z", [0, 0.8, 0.2]),
        ("empty-variable.mat", "Z", [0.8]),
        ("octave-text.mat", "Y", [0.8]),
        ("interleaved.txt", "Y", [0.8]),
        ("blocks.csv", "Y", [0.8]),
        ("printed.txt", "Y", [0.8]),
        ("literal.txt", "Y", [0.8]),
        ("probe.csv", DATA / "indexed-sum.txt", [0.88]),
        ("probe.csv", DATA / "term-lines.txt", [-0.1]),
    ],
)
def test_means_of_sample_files(name, effect, means):
    instance = load_instance(DATA / name, effect=effect)
    found = [np.trace(state @ instance.effect) for state in instance.arms.values()]
    assert found == pytest.approx(means, abs=1e-15)


def test_an_array_of_structures_is_named_as_in_older_matlab_files():
    assert list(read_states(f"{DATA}/struct-array.mat:runs")) == ["runs[0]/rho", "runs[1]/rho"]


def test_structures_in_a_matlab_cell_are_not_lost(tmp_path):
    with h5py.File(tmp_path / "lab.mat", "w") as file:
        file["#refs#/a/rho"], file["up"] = RHO.T, UP
        file["runs"] = np.array([[file["#refs#/a"].ref]], dtype=h5py.ref_dtype)
        for name, kind in {"#refs#/a": "struct", "#refs#/a/rho": "double", "runs": "cell"}.items():
            file[name].attrs["MATLAB_class"] = np.bytes_(kind)
    states = read_states(tmp_path / "lab.mat")
    assert list(states) == ["lab/runs[0]/rho", "lab/up"]
    assert_same(list(states.values()), [RHO, UP])


def test_octave_hdf5_with_a_cell_and_text(tmp_path):
    shutil.copy(DATA / "octave.h5", tmp_path / "lab.mat")
    with h5py.File(tmp_path / "lab.mat", "r+") as file:
        file["runs/value/dims"], file["note/value"] = [1, 1], np.int8([[72], [105]])
        file.copy("rho", "runs/value/_0")
        for name, kind in {"runs": "cell", "note": "string"}.items():
            file[f"{name}/type"] = np.bytes_(kind)
            file[name].attrs["OCTAVE_NEW_FORMAT"] = 1
    states = read_states(tmp_path / "lab.mat")
    assert list(states) == ["lab/rho", "lab/runs/_0"]
    assert_same([state[1, 0] for state in states.values()], [0.4j, 0.4j])


OCTAVE_BODIES = {
    "diagonal matrix\n# rows: 2\n# columns: 2\n1\n0": UP,
    "diagonal matrix\n# rows: 2\n# columns: 2\n0.75\n0.25": np.diag([0.75, 0.25]),
    "complex diagonal matrix\n# rows: 2\n# columns: 2\n(0.75,0)\n(0.25,0)": np.diag([0.75, 0.25]),
    "complex matrix\n# ndims: 3\n 2 2 1\n (0.5,0)\n (0,0.45)\n (0,-0.45)\n (0.5,0)": RHO,
    "sparse complex matrix\n# nnz: 4\n# rows: 2\n# columns: 2\n"
    "1 1 (0.5,0)\n2 1 (0,0.45)\n1 2 (0,-0.45)\n2 2 (0.5,0)": RHO,
    "scalar struct\n# ndims: 2\n 1 1\n# length: 2\n# name: by\n# type: sq_string\n# elements: 1\n"
    "# length: 3\nAda\n\n\n# name: fits\n# type: cell\n# rows: 1\n# columns: 1\n"
    "# name: <cell-element>\n# type: matrix\n# rows: 2\n# columns: 2\n 1 0\n 0 0": UP,
}


@pytest.mark.parametrize("name", ["rho.mat", "rho.txt"])
@pytest.mark.parametrize("body", OCTAVE_BODIES, ids=range(len(OCTAVE_BODIES)))
def test_octave_text(write, name, body):
    text = f"# Created by Octave\n# name: rho\n# type: {body}\n\n\n# name: n\n# type: scalar\n9\n"
    assert_same(only_state(write(text, name)), OCTAVE_BODIES[body])


def test_octave_text_that_is_cut_short(write):
    with pytest.raises(InputError, match="is damaged"):
        read_states(write((DATA / "octave-text.mat").read_text()[:-25], "rho.mat"))


@pytest.mark.parametrize("dimension", [2, 3, 4])
@pytest.mark.parametrize(
    "arrange",
    [
        lambda m: np.hstack([m.real, m.imag]),
        lambda m: np.vstack([m.real, m.imag]),
        lambda m: np.vstack([m.imag, m.real]),
        lambda m: m.view(float),
    ],
)
def test_real_and_imaginary_parts_in_one_table(tmp_path, dimension, arrange):
    for rank in 1, dimension:
        state = random_state(np.random.default_rng(rank), dimension, rank)
        np.savetxt(tmp_path / "rho.txt", arrange(state))
        assert_same(only_state(tmp_path / "rho.txt"), state)
        assert_same(read_observable(tmp_path / "rho.txt"), state)


@pytest.mark.parametrize(
    "text",
    [
        "Re,,,Im,\n0.5,0,,0,-0.45\n0,0.5,,0.45,0\n",
        "rho = [0.5, -0.45i; 0.45i, 0.5];",
        "[0.5 -0.45i\n 0.45i 0.5]",
        "[0.5 + 0.0im 0.0 - 0.45im; 0.0 + 0.45im 0.5 + 0.0im]",
        "[\n  0.5, -0.45i;\n  0.45i, 0.5;\n]",
        str(RHO),
    ],
)
def test_literals_and_labelled_parts(write, text):
    assert_same(only_state(write(text)), RHO)


@pytest.mark.parametrize("dimension", [2, 3, 8])
def test_what_numpy_prints(write, dimension):
    state = random_state(np.random.default_rng(0), dimension)
    for matrix in state, state.real, state * 1e-9, state.round(2):
        assert_same(read_observable(write(str(matrix))), matrix, 1e-8 * abs(matrix).max() / 0.1)
    ket = np.array([0.5, -0.5j, 0.5j, -0.5, *[0] * dimension * 4])
    for amplitudes in ket, abs(ket[:8]):
        assert_same(only_state(write(str(amplitudes))), np.outer(amplitudes, amplitudes.conj()))


@pytest.mark.parametrize(
    "text",
    [
        "DensityMatrix([[0.5+0.j , 0. -0.4j],\n   [0. +0.4j, 0.5+0.j ]],\n   dims=(2,))",
        "SparsePauliOp(['ZI', 'XZ'],\n   coeffs=[ 0.5 +0.j, -0.25+0.j])",
        "0.5 * Z(0) + -0.25 * (X(0) @ Z(1))",
        "ComplexF64[0.5 + 0.0im 0.0 - 0.4im; 0.0 + 0.4im 0.5 + 0.0im]",
        "Quantum object: dims=[[2], [2]], shape=(2, 2)\nQobj data =\n[[1. 0.]\n [0. 0.]]",
    ],
)
@pytest.mark.parametrize("read", [read_states, read_observable])
def test_printouts_of_objects_say_how_to_save_the_array(write, text, read):
    with pytest.raises(InputError, match=r"printout of an object.*numpy\.save"):
        read(write(text, "printed.txt"))


def test_a_key_whose_slashes_windows_has_reversed(tmp_path, monkeypatch):
    with h5py.File(tmp_path / "lab.h5", "w") as file:
        file["run1/rho"], file["run2/rho"] = RHO, UP
    monkeypatch.setattr(array_files, "sep", "\\")
    assert_same(read_states(Path(f"{tmp_path}/lab.h5:run1\\rho"))["run1/rho"], RHO)


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        with pd.ExcelWriter(tmp_path / "lab.xlsx") as writer:
            for name, rows in sheets.items():
                table = pd.DataFrame(map(pd.Series, rows), dtype=object)  # Rows differ in length.
                table.to_excel(writer, sheet_name=name, header=False, index=False)
        return tmp_path / "lab.xlsx"

    return save


def test_each_sheet_of_a_workbook_is_read(workbook):
    path = workbook(
        notes=[["Bell pairs, measured by Ada"]],
        empty=[],
        a=[["Run 3"], [], [None, 0.5, "-0.45i"], [None, "0.45i", 0.5]],
        b=[["word", "mean"], ["X", 0], ["Y", 0.9], ["Z", 0]],
        c_re=RHO.real,
        c_im=RHO.imag,
        F=PAULI["Z"],
    )
    instance = load_instance(path, effect=f"{path}:F")
    assert list(instance.arms) == ["lab/a", "lab/b", "lab/c"]
    assert_same(list(instance.arms.values()), [RHO] * 3)
    assert_same(instance.effect, PAULI["Z"])
    assert_same(only_state(f"{path}:b"), RHO)
    with pytest.raises(InputError, match="no sheet 'f'; did you mean 'F'"):
        read_observable(f"{path}:f")


def test_the_advice_on_choosing_a_column_of_a_sheet_works(workbook):
    path = workbook(run=[["word", "first", "second"], ["X", 0, 0], ["Y", 0.9, 0], ["Z", 0, 1]])
    with pytest.raises(InputError, match=r"choose one as .*lab\.xlsx:run:NAME"):
        read_states(path)
    assert_same(only_state(f"{path}:run:first"), RHO)


@pytest.mark.parametrize("cell", [None, "#N/A", "=1/2", pd.Timestamp("2024-01-02"), True])
def test_a_cell_without_a_number_is_named(workbook, cell):
    with pytest.raises(InputError, match=r"lab\.xlsx:rho: line 3: column 1 is"):
        read_states(workbook(rho=[[], [0.5, 0], [cell, 0.5]]))


def test_text_and_workbooks_give_the_same_rows(workbook, write):
    rows = [["setting", "00", "11"], ["ZZ", 480, 506.5]]
    for path in workbook(counts=rows), write("setting;00;11\nZZ;480;506.5\n"):
        (table,) = read_tables(path).values()
        assert [row.cells for row in table] == [list(map(str, row)) for row in rows]


def test_a_file_that_is_no_workbook(write):
    with pytest.raises(InputError, match=r"is damaged, or is no \.xlsx file"):
        read_states(write("1,0\n0,0\n", "rho.xlsx"))
