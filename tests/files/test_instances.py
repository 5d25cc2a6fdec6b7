import subprocess
import sys

import numpy as np
import pytest

from quantumkinf.base.errors import InputError
from quantumkinf.base.observables import spectral_laws
from quantumkinf.base.states import Spectrum
from quantumkinf.files import load_instance, read_states, write_instance

from .samples import DATA, RHO, assert_same, only_state, random_state

HEAD = 'effect = "0.5*I + 0.5*Z"\n[arms]\n'


@pytest.mark.parametrize(
    "arm",
    [
        '[["1/2", "-0.45j"], ["0.45j", "1/2"]]',
        "{ bloch = [0, 0.9, 0] }",
        "{ re = [[0.5, 0], [0, 0.5]], im = [[0, -0.45], [0.45, 0]] }",
        "{ means = { X = 0, Y = 0.9, Z = 0 } }",
        '"(I + 0.9*Y)/2"',
        '{ file = "data/rho.csv" }',
        '{ file = "data/rho.json" }',
        '{ file = "lab.npz", key = "rho" }',
        '{ file = "lab.npz:rho" }',
    ],
)
def test_ways_to_give_an_arm(write, tmp_path, arm):
    write("0.5,-0.45i\n0.45i,0.5", "data/rho.csv")
    write('[[0.5, "-0.45j"], ["0.45j", 0.5]]', "data/rho.json")
    np.savez(tmp_path / "lab.npz", rho=RHO, counts=[1, 2, 3])
    instance = load_instance(write(f"{HEAD}lab = {arm}", "instance.toml"))
    assert_same(instance.arms["lab"], RHO)
    assert_same(instance.effect, np.diag([1, 0]))
    assert instance.adjustments == ()


def test_json_with_a_list_of_arms_and_a_ket_as_the_effect(write):
    text = '{"effect": {"ket": [0.6, "0.8i"]}, "threshold": 0.9, "arms": [[1, 0], {"ket": [0, 1]}]}'
    instance = load_instance(write(text, "instance.json"))
    assert_same(instance.effect, [[0.36, -0.48j], [0.48j, 0.64]])
    assert_same([instance.arms["0"], instance.arms["1"]], [np.diag([1, 0]), np.diag([0, 1])])
    assert instance.threshold == 0.9


def test_an_effect_and_more_files_beside_an_instance_file(write):
    instance = load_instance(write(HEAD + "a = [1, 0]", "i.toml"), write("0,1"), effect="X")
    assert list(instance.arms) == ["a", "rho"]
    assert_same(instance.effect, [[0, 1], [1, 0]])


def test_files_of_one_name_stay_apart(write):
    first, second = write("1,0", "a/rho.csv"), write("0,1", "b/rho.csv")
    assert list(load_instance(first, second, effect="Z").arms) == [str(first), str(second)]
    with pytest.raises(InputError, match="two arms are named"):
        load_instance(first, first, effect="Z")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('efect = "Z"\n[arms]\na = [1, 0]', "unknown key 'efect'; did you mean 'effect'"),
        (HEAD + "a = { blcoh = [0, 0, 1] }", "arms.a: unknown key 'blcoh'; did you mean 'bloch'"),
        (HEAD + "a = { bloch = [0, 1] }", r"arms.a.bloch\[2\]: this is required"),
        (HEAD + "a = { bloch = [0, 0, 1], ket = [1, 0] }", "arms.a: give exactly one of"),
        (HEAD + 'a = [[1, 0], [0, "o"]]', r"arms.a: at \[1\]\[1\], 'o' is not a number"),
        (HEAD + "a = [[1, 0], [0, false]]", "False is not a number"),
        (HEAD + "a = [[1, 0], [0]]", "arms.a: the array is ragged"),
        (HEAD + "a = [[1, 0], [0, nan]]", "not finite"),
        (HEAD + 'a = "rho.csv"', 'write { file = "rho.csv" }'),
        (HEAD + "a = [1, 0]\nb = [1, 0, 0]", r"arms.b has dimension 3, but .*arms.a has 2"),
        (HEAD + "a = [1, 0, 0]", "the effect has dimension 2, but the arm a has 3"),
        (HEAD + "a = [1, 0]\nthreshold = 0.9", r"threshold .*above \[arms\]"),
        ('[arms]\na = [1, 0]\neffect = "Z"', r"effect .*above \[arms\]"),
        (HEAD + 'a = [1, 0]\nthreshold = "0.5"', r"threshold .*above \[arms\]"),
        (HEAD + "a = [1, 0", "not valid TOML"),
        (HEAD, "arms: .*at least 1"),
        ("format = 2\n" + HEAD + "a = [1, 0]", "format: expected 1, found 2"),
        ("[arms]\na = [1, 0]", "no reward observable"),
        ("effect = [1, 0]\n[arms]\na = [1, 0]", "effect has shape"),
    ],
)
def test_faults_name_their_place(write, text, message):
    with pytest.raises(InputError, match=message):
        load_instance(write(text, "instance.toml"))


def test_a_repeated_json_key_loses_no_arm(write):
    with pytest.raises(InputError, match="'a' appears twice"):
        load_instance(write('{"effect": "Z", "arms": {"a": [1, 0], "a": [0, 1]}}', "i.json"))


@pytest.mark.parametrize(
    ("text", "expected", "note"),
    [
        ("0.3333,0\n0,0.6666", np.diag([1 / 3, 2 / 3]), "trace was 0.9999"),
        ("0.333,0\n0,0.666", np.diag([1 / 3, 2 / 3]), "trace was 0.999"),
        ("0.7071,0.7071", np.full((2, 2), 0.5), "norm was 0.99999"),
    ],
)
def test_rounded_entries_are_renormalised_aloud(write, text, expected, note):
    with pytest.warns(UserWarning, match=f"rho: renormalised, as its {note}"):
        assert_same(only_state(write(text)), expected)


def test_a_negative_eigenvalue_needs_repair(write):
    path = write("0.5,0.5001\n0.5001,0.5")
    with pytest.raises(InputError, match=r"eigenvalue -0\.0001; --repair"):
        read_states(path)
    instance = load_instance(path, write("0.9,0\n0,0.1", "good.csv"), effect="Z", repair=True)
    assert_same(instance.arms["rho"], np.full((2, 2), 0.5))
    assert np.array_equal(instance.arms["good"], np.diag([0.9, 0.1]))
    (change,) = instance.adjustments
    assert (change.name, change.distance) == ("rho", pytest.approx(2**0.5 * 1e-4))


@pytest.mark.parametrize(
    ("text", "quantity", "expected"),
    [
        ("0.49,0\n0,0.49", "trace", np.eye(2) / 2),
        ("0.5,0.2001\n0.1999,0.5", "asymmetry", [[0.5, 0.2], [0.2, 0.5]]),
    ],
)
def test_repair_mends_small_faults_of_other_kinds(write, text, quantity, expected):
    with pytest.raises(InputError, match="--repair"):
        read_states(write(text))
    with pytest.warns(UserWarning, match=f"as its {quantity} was"):
        assert_same(only_state(write(text), repair=True), expected)


def test_a_fault_in_a_stack_names_its_state(tmp_path):
    np.save(tmp_path / "lab.npy", [RHO, np.diag([1.01, -0.01]), RHO * 0.9999])
    with pytest.raises(InputError, match=r"lab\.npy\[1\] is not positive"):
        read_states(tmp_path / "lab.npy")
    instance = load_instance(tmp_path / "lab.npy", effect="Z", repair=True)
    assert_same(list(instance.arms.values()), [RHO, np.diag([1, 0]), RHO])
    changes = {change.name: change.kind for change in instance.adjustments}
    assert changes == {"lab[1]": "repaired", "lab[2]": "renormalised"}


@pytest.mark.parametrize("text", ["0.5,0.4\n0,0.5", "0.5,0\n0,0.3", "450,0\n0,550"])
def test_repair_does_not_turn_a_mistake_into_a_state(write, text):
    with pytest.raises(InputError, match=r"not Hermitian|has trace"):
        read_states(write(text), repair=True)


@pytest.mark.parametrize("suffix", [".toml", ".json"])
def test_written_instances_read_back_bit_for_bit(tmp_path, suffix):
    rng = np.random.default_rng(0)
    names = ["plain", 'a "b"\n\\c', "ρ.1 🙂\x7f", "effect"]
    arms = {name: random_state(rng, 4, rank) for rank, name in enumerate(names, start=1)}
    effect = 1e-20 * random_state(rng, 4)
    instance = load_instance(write_instance(tmp_path / f"i{suffix}", arms, effect, 1e-21 / 3))
    assert list(instance.arms) == names
    assert np.array_equal(list(instance.arms.values()), list(arms.values()))
    assert np.array_equal(instance.effect, effect)
    assert (instance.threshold, instance.adjustments) == (1e-21 / 3, ())


def test_written_single_precision_needs_no_repair(tmp_path):
    pure = random_state(np.random.default_rng(0), 4, 1)
    path = write_instance(tmp_path / "i.toml", [pure.astype(np.complex64)], np.eye(4))
    assert_same(load_instance(path).arms["0"], pure, 1e-6)


def test_arms_from_a_generator_are_written_to_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_instance("~/arms.toml", (state for state in [RHO, RHO.T]), np.diag([1, 0]))
    assert_same(load_instance(tmp_path / "arms.toml").arms["1"], RHO.T)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = write_instance(tmp_path / "i.toml", [RHO], np.diag([1, 0]))
    before = path.read_bytes()
    program = (
        "import resource, sys, numpy as np; from quantumkinf.files import write_instance; "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)); "
        "write_instance(sys.argv[1], [np.eye(8) / 8], np.eye(8))"
    )
    run = subprocess.run([sys.executable, "-B", "-c", program, path], capture_output=True)
    assert b"InputError: cannot write" in run.stderr
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_instance_files_of_the_first_release_open_whole():
    folder = DATA.parent / "released" / "46a62d1"
    qubit, qutrit = load_instance(folder / "qubit.toml"), load_instance(folder / "qutrit.json")
    assert [*qubit.arms, *qutrit.arms] == ["coherent", "best", "best", "uniform", "mixed"]
    assert_same(qubit.effect, np.diag([1, 0]))
    assert_same(list(qubit.arms.values()), [[[0.5, 0.45], [0.45, 0.5]], np.diag([0.95, 0.05])])
    assert_same(qutrit.effect, np.diag([1, 0.5, 0]))
    uniform = np.outer([1, 1j, -1], [1, -1j, -1]) / 3
    mixed = [[0.4, 0.1, -0.15j], [0.1, 0.4, 0], [0.15j, 0, 0.2]]
    assert_same(list(qutrit.arms.values()), [np.diag([0.7, 0.2, 0.1]), uniform, mixed])
    assert qubit.adjustments == qutrit.adjustments == ()


@pytest.mark.parametrize("text", ["0.5,0.5", "0.95,0.05", "0.9995,0.0005"])
def test_probabilities_are_not_renormalised_into_a_ket(write, text):
    with pytest.raises(InputError, match="write probabilities as a diagonal matrix"):
        read_states(write(text), repair=True)


def test_every_form_of_a_state_is_written(tmp_path):
    arms = [Spectrum([0.9, 0.1]), {"X": 0, "Y": 0.9, "Z": 0}, [0, 1]]
    instance = load_instance(write_instance(tmp_path / "i.toml", arms, "(I + Z)/2"))
    assert_same(list(instance.arms.values()), [np.diag([0.9, 0.1]), RHO, np.diag([0, 1])])


def test_a_state_is_diagonalised_once_between_its_file_and_the_solvers(write, monkeypatch):
    diagonalised, eigh = [], np.linalg.eigh
    monkeypatch.setattr(np.linalg, "eigh", lambda given: diagonalised.append(given) or eigh(given))
    instance = load_instance(write("0.5,-0.45i\n0.45i,0.5"), effect="X")
    spectral_laws(instance.checked_arms, instance.checked_effect)
    assert_same([np.squeeze(given) for given in diagonalised], [[[0, 1], [1, 0]], RHO])
