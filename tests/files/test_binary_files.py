import pickle

import h5py
import numpy as np
import pytest
from scipy.io import savemat
from scipy.sparse import csc_array

from quantumkinf import relative_entropy
from quantumkinf.base.errors import InputError
from quantumkinf.files import load_instance, read_observable, read_states

from .samples import RHO, assert_same, only_state, random_state

UP = np.diag([1.0, 0.0])


@pytest.mark.parametrize("count", [1, 2, 3, 5])
@pytest.mark.parametrize("pages", [False, True])
def test_a_stack_may_run_along_its_first_or_last_axis(tmp_path, count, pages):
    rng = np.random.default_rng(count)
    stack = np.array([random_state(rng, 3) for _ in range(count)])
    savemat(tmp_path / "lab.mat", {"rho": np.moveaxis(stack, 0, -1) if pages else stack})
    states = read_states(tmp_path / "lab.mat")
    assert list(states) == [f"lab[{place}]" for place in range(count)]
    assert_same(list(states.values()), stack)


@pytest.mark.parametrize("arrange", [np.array, np.transpose, lambda kets: kets[:, :, None]])
def test_stacks_of_kets(tmp_path, arrange):
    kets = np.array([[1, 0], [0.6, 0.8j], [0, 1]])
    np.save(tmp_path / "kets.npy", arrange(kets))
    expected = [np.outer(ket, ket.conj()) for ket in kets]
    assert_same(list(read_states(tmp_path / "kets.npy").values()), expected)


def test_arrays_of_an_archive_are_arms_except_the_effect(tmp_path):
    path = tmp_path / "lab.npz"
    np.savez_compressed(path, a=RHO, F=np.diag([0, 1]), b=UP, shots=1000, note="run 3")
    instance = load_instance(path, effect=f"{path}:F")
    assert list(instance.arms) == ["lab/a", "lab/b"]
    assert_same(instance.effect, np.diag([0, 1]))
    assert_same(read_states(f"{path}:a")["a"], RHO)
    with pytest.raises(InputError, match="holds 3 arrays"):
        read_observable(path)
    with pytest.raises(InputError, match="no array 'f'; did you mean 'F'"):
        read_observable(f"{path}:f")


def test_a_real_part_is_not_taken_for_the_state(tmp_path):
    np.savez(tmp_path / "lab.npz", a=RHO.real, b=RHO.imag)
    with pytest.raises(InputError, match=r"lab\.npz:b has trace 0.*lab\.npz:NAME"):
        read_states(tmp_path / "lab.npz", repair=True)


@pytest.mark.parametrize("compress", [False, True])
def test_matlab_cells_structures_and_sparse_matrices(tmp_path, compress):
    cell = np.empty(2, dtype=object)
    cell[:] = [RHO, UP]
    variables = {"runs": cell, "fit": {"rho": RHO, "by": "Ada"}, "thin": csc_array(RHO)}
    savemat(tmp_path / "lab.mat", variables, do_compression=compress)
    states = read_states(tmp_path / "lab.mat")
    assert list(states) == ["lab/runs[0]", "lab/runs[1]", "lab/fit/rho", "lab/thin"]
    assert_same(list(states.values()), [RHO, UP, RHO, RHO])
    assert list(read_states(f"{tmp_path}/lab.mat:runs")) == ["runs[0]", "runs[1]"]


def test_matlab_hdf5_keeps_the_sign_of_y(tmp_path):
    path = tmp_path / "lab.mat"
    with h5py.File(path, "w", userblock_size=512) as file:
        for name in ["rho", "#refs#/a"]:
            file[name] = np.rec.fromarrays([RHO.T.real, RHO.T.imag], names="real,imag")
            file[name].attrs["MATLAB_class"] = np.bytes_("double")
        file["runs"] = np.array([[file["#refs#/a"].ref]], dtype=h5py.ref_dtype)
        file["runs"].attrs["MATLAB_class"] = np.bytes_("cell")
        file["note"] = np.array([[72], [105]], dtype=np.uint16)
        file["note"].attrs["MATLAB_class"] = np.bytes_("char")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    assert_same(list(read_states(path).values()), [RHO, RHO])


def test_hdf5_groups(tmp_path):
    with h5py.File(tmp_path / "lab.h5", "w") as file:
        file["fits/a"], file["fits/b"], file["counts"] = RHO, UP, np.arange(6)
    states = read_states(f"{tmp_path}/lab.h5:fits")
    assert list(states) == ["fits/a", "fits/b"]
    assert_same(list(states.values()), [RHO, UP])


@pytest.mark.parametrize("dtype", ["<c8", ">c8"])
def test_single_precision_keeps_its_wider_round_off(tmp_path, dtype):
    np.save(tmp_path / "pure.npy", random_state(np.random.default_rng(0), 8, 1).astype(dtype))
    state = only_state(tmp_path / "pure.npy")
    assert state.dtype == np.complex64
    assert relative_entropy(np.eye(8) / 8, state) == np.inf


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was opened",)


@pytest.mark.parametrize("name", ["rho.npy", "rho.npz", "rho.qu"])
def test_pickles_are_refused_unopened(tmp_path, name):
    path = tmp_path / name
    if path.suffix == ".qu":
        path.write_bytes(pickle.dumps(Trap()))
    else:
        (np.save if path.suffix == ".npy" else np.savez)(path, np.array(Trap()))
    with pytest.raises(InputError, match=r"is a pickle.*numpy\.save"):
        read_states(path)


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".mat", ".h5"])
def test_damaged_and_missing_files(write, suffix):
    path = write("0.5,0\n0,0.5\n" * 20, "rho" + suffix)
    with pytest.raises(InputError, match="is damaged"):
        read_states(path)
    with pytest.raises(FileNotFoundError):
        read_states(path.with_stem("absent"))


@pytest.mark.parametrize(
    ("real", "imaginary", "key"),
    [("re", "im", ""), ("rho_real", "rho_imag", ":rho"), ("rho/Re", "rho/Im", ":rho")],
)
def test_real_and_imaginary_parts_are_one_state(tmp_path, real, imaginary, key):
    with h5py.File(tmp_path / "lab.h5", "w") as file:
        file[real], file[imaginary] = RHO.real, RHO.imag
    assert_same(only_state(tmp_path / "lab.h5"), RHO)
    assert_same(only_state(f"{tmp_path / 'lab.h5'}{key}"), RHO)


def test_names_that_only_contain_re_and_im_stay_apart(tmp_path):
    np.savez(tmp_path / "lab.npz", pre=RHO, pim=UP)
    assert list(read_states(tmp_path / "lab.npz")) == ["lab/pre", "lab/pim"]
