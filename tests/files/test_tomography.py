"""Raw tomography: repairs keep the mean reward, and some means fix only the spectral law."""

from itertools import product

import numpy as np
import pytest
from scipy.special import rel_entr

import quantumkinf as qk
from quantumkinf.base.errors import InputError
from quantumkinf.files import load_instance, read_states, write_instance

from .samples import DATA, assert_same, word_matrix

BELL = "(II + XX - YY + ZZ)/4"
WORDS = list(map("".join, product("IXYZ", repeat=2)))[1:]


def bernoulli_constant(best, worse):
    return (best - worse) / rel_entr([worse, 1 - worse], [best, 1 - best]).sum()


def means_of(instance):
    return np.array([np.vdot(instance.effect, arm).real for arm in instance.arms.values()])


def test_a_repair_keeps_the_better_source_ahead():
    instance = load_instance(DATA / "raw-means.csv", effect=BELL, repair=True)
    assert_same(means_of(instance), [0.987, 0.979], 1e-14)
    found = qk.regret_constants(instance.arms, instance.effect)
    assert found.single_copy == pytest.approx(bernoulli_constant(0.987, 0.979), rel=1e-10)
    assert [change.kept for change in instance.adjustments] == ["spectral law"] * 2
    # From projecting ρ + λF onto the states, with the root λ = 0.0600341275.
    assert instance.adjustments[0].distance == pytest.approx(0.0365747307, abs=1e-10)


def test_repairs_reorder_no_simulated_tomographies(write):
    rng = np.random.default_rng(0)
    kets = np.array([[1, 0, 0, np.exp(0.2j)], [1, 0, 0, 1]])
    kets /= np.linalg.norm(kets, axis=1, keepdims=True)
    exact = np.array([[np.vdot(ket, word_matrix(w) @ ket).real for w in WORDS] for ket in kets])
    exact *= [[0.996], [0.972]]  # depolarised to the fidelities 0.987 and 0.979
    means = rng.binomial(1000, (1 + np.tile(exact, (200, 1))) / 2) / 500 - 1
    path = write("\n".join(",".join(map(str, row)) for row in [WORDS, *means.tolist()]))
    raw = (1 + means[:, [WORDS.index(word) for word in ("XX", "YY", "ZZ")]] @ [1, -1, 1]) / 4
    instance = load_instance(path, effect=BELL, repair=True)
    assert len(instance.adjustments) > 300
    assert_same(means_of(instance), raw, 1e-14)


def test_a_mean_outside_the_spectrum_is_clipped_with_a_note(write):
    instance = load_instance(write("X,0.1\nY,0\nZ,1.02\n"), effect="Z", repair=True)
    assert_same(instance.arms["rho"], np.diag([1, 0]))
    assert "its mean 1.02 lay outside the effect's spectrum" in str(*instance.adjustments)


def test_only_the_mean_is_kept_where_a_probability_is_negative(write):
    path = write("-0.01,0,0\n0,0.52,0\n0,0,0.49\n")
    instance = load_instance(path, effect="[[0,0,0],[0,1,0],[0,0,2]]", repair=True)
    assert_same(instance.arms["rho"], np.diag([0, 0.5, 0.5]), 1e-14)
    assert str(*instance.adjustments).endswith("and kept its mean")


def test_states_read_without_an_effect_say_that_their_mean_may_move(write):
    path = write("0.9,0.4\n0.4,0.1\n")
    with pytest.warns(UserWarning, match="give effect= to keep its mean reward"):
        read_states(path, repair=True)
    with pytest.warns(UserWarning, match="kept its spectral law"):
        state = read_states(path, repair=True, effect="Z")["rho"]
    assert_same(state, [[0.9, 0.3], [0.3, 0.1]], 1e-10)


def test_three_means_fix_the_single_copy_constant_and_not_the_floor(tmp_path):
    instance = load_instance(DATA / "three-means.csv", effect=BELL)
    assert instance.partial_arms == ["three-means/A", "three-means/B"]
    found = qk.regret_constants(instance.arms, instance.effect).to_dict()
    assert found["single_copy"] == pytest.approx(bernoulli_constant(0.976893875, 0.969767085))
    assert (found["memory_floor"], found["arms"][1]["d_inf"]) == (None, None)
    with pytest.raises(InputError, match="spectral law"):
        qk.d_inf(instance.arms["three-means/B"], instance.effect, 0.98)
    with pytest.raises(InputError, match="spectral law"):
        write_instance(tmp_path / "i.toml", instance.arms, instance.effect)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("name,Z\na,0.8\nb,0.6\n", "means.csv"),
        ("[arms]\na = { means = { Z = 0.8 } }\nb = { means = { X = 0.1, Z = 0.6 } }", "i.toml"),
    ],
)
def test_one_mean_fixes_the_law_of_a_qubit(write, text, name):
    instance = load_instance(write(text, name), effect="(I + Z)/2")
    found = qk.regret_constants(instance.arms, instance.effect)
    assert found.single_copy == pytest.approx(bernoulli_constant(0.9, 0.8))


def test_means_that_fix_the_mean_reward_but_not_its_law_are_refused(write):
    with pytest.raises(InputError, match="needs the mean of ZZ"):
        load_instance(write("ZI,0.5\nIZ,0.5\n"), effect="ZI + IZ")
    instance = load_instance(write("ZI,0.5\nIZ,0.5\nZZ,0.2\n"), effect="ZI + IZ")
    assert_same(instance.arms["rho"].matrix, np.diag([0.55, 0.2, 0.2, 0.05]))


def test_partial_means_that_give_a_negative_probability_need_repair(write):
    path = write("XX,1.01\nYY,-1\nZZ,1\n")
    with pytest.raises(InputError, match="--repair"):
        load_instance(path, effect=BELL)
    instance = load_instance(path, effect=BELL, repair=True)
    assert instance.partial_arms == ["rho"]
    assert instance.adjustments[0].mean_before_clipping == pytest.approx(1.0025)


@pytest.mark.parametrize("decimals", [4, 8, 12])
def test_a_rounded_effect_behaves_as_the_exact_one(tmp_path, decimals):
    ket = np.array([0.3, 0.4, 0.5, 0.7])
    effect = np.outer(ket, ket) / (ket @ ket)
    np.savetxt(tmp_path / "exact.txt", effect)
    np.savetxt(tmp_path / "rounded.txt", effect, fmt=f"%.{decimals}f")
    rows = [[0.97, 0.02, -0.03, 0.04], [0.9, 0.1, 0.01, -0.01]]  # populations of raw matrices
    basis = np.linalg.eigh(effect)[1][:, ::-1]
    np.save(tmp_path / "raw.npy", [basis @ np.diag(row) @ basis.T for row in rows])
    for name in "exact.txt", "rounded.txt":
        instance = load_instance(tmp_path / "raw.npy", effect=tmp_path / name, repair=True)
        assert [change.kept for change in instance.adjustments] == ["spectral law"] * 2
        found = qk.regret_constants(instance.arms, instance.effect).single_copy
        assert found == pytest.approx(bernoulli_constant(0.97, 0.9), rel=10.0 ** (2 - decimals))
