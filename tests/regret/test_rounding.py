"""Constants of input that is in float32, offset, rounded, or known only in part."""

import json

import numpy as np
import pytest
from pytest import approx
from scipy.special import rel_entr

import quantumkinf as qk
from quantumkinf.base.observables import as_observable, merge_levels, spectral_laws
from quantumkinf.base.states import PartialState
from tests.problems import I2, RUNNING, RUNNING_K_INF, X, Z, rotated, state, unitary


def coin_constant(worse, best):
    return (best - worse) / (rel_entr(worse, best) + rel_entr(1 - worse, 1 - best))


def with_fidelity(projector, fidelity):
    rest = np.eye(len(projector)) - projector
    return fidelity * projector / projector.trace() + (1 - fidelity) * rest / rest.trace()


def random_projector(seed, dimension=8, rank=1):
    return rotated(np.random.default_rng(seed), np.arange(dimension) < rank)


@pytest.mark.parametrize("qubits", [4, 8])
def test_float32_states_of_high_fidelity(qubits):
    ghz = np.zeros((2**qubits,) * 2)
    ghz[:: len(ghz) - 1, :: len(ghz) - 1] = 0.5
    arms = [with_fidelity(ghz, fidelity).astype(np.float32) for fidelity in (0.999, 0.9999)]
    found = qk.regret_constants(arms, ghz)
    assert found.single_copy == approx(coin_constant(0.999, 0.9999), rel=1e-3)
    assert found.single_copy == approx(0.6415, abs=1e-3)
    assert not found.notes


@pytest.mark.parametrize("offset", [5e9, -5e9, 1e14])
def test_an_offset_costs_no_digits(offset):
    arms, effect = [RUNNING[0], np.diag([0.95, 0.05])], np.diag([offset + 1, offset])
    found = qk.regret_constants(arms, effect)
    assert found.single_copy == approx(0.45 / RUNNING_K_INF, abs=1e-14)
    assert found.arms[0].gap == approx(0.45, abs=1e-15)
    assert qk.k_inf(arms[0], effect, offset + 0.75).value == approx(0.5 * np.log(4 / 3), abs=1e-15)


def test_an_offset_of_a_dense_effect_costs_no_digits():
    found = qk.regret_constants([I2 / 2, (I2 + 0.9 * X) / 2], 5e9 * I2 + X / 2)
    assert found.single_copy == approx(0.45 / RUNNING_K_INF, abs=1e-14)


@pytest.mark.parametrize("decimals", range(4, 15))
@pytest.mark.parametrize(("dimension", "rank"), [(2, 1), (8, 1), (8, 3), (32, 1)])
def test_a_rounded_projector_behaves_as_the_exact_one(decimals, dimension, rank):
    exact = random_projector(decimals, dimension, rank)
    arms = [with_fidelity(exact, fidelity) for fidelity in (0.9, 0.9999)]
    arms.append(state(np.random.default_rng(0), dimension, 1))
    effect = exact.round(decimals)
    assert spectral_laws(arms, effect).values == approx([0, 1], abs=2 * 10.0**-decimals)
    assert len(merge_levels(as_observable(effect, "effect")).level_starts) == 2
    found, expected = qk.regret_constants(arms, effect), qk.regret_constants(arms, exact)
    assert found.single_copy == approx(expected.single_copy, rel=10.0 ** (1 - decimals) + 1e-10)
    assert [arm.commutes for arm in found.arms] == [True, True, False]
    if decimals <= 12:
        assert f"rounded to {decimals} decimals" in repr(found)
    assert not expected.notes


def test_significant_digits_and_float32_are_recognised_too():
    exact = random_projector(0).real
    exact = np.outer(exact[0], exact[0]) / (exact[0] @ exact[0])
    printed = np.array([[float(f"{entry:.5g}") for entry in row] for row in exact])
    for effect in printed, exact.round(4).astype(np.float32), exact.round(4) * 2 - np.eye(8):
        assert len(spectral_laws([np.eye(8) / 8, exact], effect).values) == 2


@pytest.mark.parametrize("seed", range(5))
def test_ties_and_the_top_survive_rounding(seed):
    exact = random_projector(seed)
    ket, other = np.linalg.eigh(exact)[1].T[[-1, 0]]
    twins = [with_fidelity(exact, 0.9), np.sqrt(0.9) * ket + np.sqrt(0.1) * other]
    tied = qk.regret_constants(twins, exact.round(4))
    assert tied.single_copy == 0 and "Taken as tied" in tied.notes[-1]
    on_top = qk.regret_constants([*twins, ket], exact.round(4))
    assert on_top.single_copy == 0 and "top of the spectrum" in on_top.notes[-1]


@pytest.mark.parametrize(("split", "decimals"), [(1e-6, None), (1e-11, None), (1e-6, 9), (2e-3, 4)])
def test_levels_that_really_are_close_stay_apart(split, decimals):
    basis = unitary(np.random.default_rng(1), 64 if decimals == 4 else 3)
    values = np.zeros(len(basis))
    values[:2] = 1, 1 - split
    effect = (basis * values) @ basis.conj().T
    arms = [
        (basis[:, :3] * law) @ basis[:, :3].conj().T for law in ([0.8, 0.1, 0.1], [0.1, 0.8, 0.1])
    ]
    bandit = spectral_laws(arms, effect if decimals is None else effect.round(decimals))
    assert len(bandit.values) == 3
    assert bandit.gaps == approx([0, 0.7 * split], rel=0.1, abs=0)


@pytest.mark.parametrize("effect", ["ZZ + 0.0001*XX", np.diag([1, 0.9999, 0.0001, 0])])
def test_a_small_term_that_was_typed_is_no_rounding(effect):
    assert len(spectral_laws([np.eye(4) / 4], effect).values) == 4


def test_sixteenths_are_exact():
    plus = np.full((16, 16), 0.0625)
    assert not qk.regret_constants([with_fidelity(plus, 0.9), np.eye(16) / 16], plus).notes


@pytest.mark.parametrize("x", [0.3, np.sqrt(1 - 0.89999999**2)])
def test_printed_digits_are_supported_by_the_bracket(x):
    arms = [(I2 + x * X + 0.89999999 * Z) / 2, (I2 + 0.9 * Z) / 2]
    found, proved = qk.regret_constants(arms, Z), qk.certify.regret_constants(arms, Z)
    for name in "single_copy", "memory_floor":
        text, truth = found.printed(name), getattr(proved, name).lower
        lower, upper = getattr(found, f"{name}_bounds")
        assert lower <= truth <= upper and text in repr(found)
        if text.startswith("["):
            low, high = map(float, text[1:-1].split(","))
            assert low <= truth <= high
        else:
            digits = len(text.split("e")[0].replace(".", ""))
            assert float(text) == approx(truth, rel=15 * 10.0**-digits)


def test_an_arm_known_only_by_its_spectral_law():
    arms = {"law": PartialState(I2 / 2, Z), "best": PartialState(np.diag([0.95, 0.05]), Z)}
    found = qk.regret_constants(arms, RUNNING[1])
    assert found.single_copy == approx(0.45 / RUNNING_K_INF)
    data = json.loads(found.to_json())
    assert data["memory_floor"] is data["memory_floor_bounds"] is None
    assert [data["arms"][0][key] for key in ("d_inf", "ratio", "commutes")] == [None] * 3
    assert "memory_floor undetermined" in repr(found)
    # The best arm enters only through its mean.
    found = qk.regret_constants(arms | {"law": RUNNING[0]}, RUNNING[1])
    assert found.memory_floor == approx(0.402746, abs=1e-6)
    with pytest.raises(qk.InputError, match="only by its spectral law"):
        qk.d_inf(arms["law"], *RUNNING[1:])


def test_a_spectral_law_holds_only_for_functions_of_its_observable():
    arms = [PartialState(np.diag(law), "ZI + IZ") for law in ([0.25] * 4, [0.7, 0.1, 0.1, 0.1])]
    assert qk.regret_constants(arms, "ZZ").arms[1].mean == approx(0.6)
    for effect in "ZI", "XX":
        with pytest.raises(qk.InputError, match="under another observable"):
            qk.regret_constants(arms, effect)


def test_a_state_keeps_its_exact_spectrum_among_dense_ones():
    basis = unitary(np.random.default_rng(0), 2)
    found = qk.relative_entropy(I2 / 2, [qk.Spectrum([1e-40, 1], basis), RUNNING[0]])
    assert found[0] == approx(0.5 * np.log(0.25e40))


def test_kets_with_repeated_amplitudes_whose_rounding_errors_add_up():
    rng = np.random.default_rng(0)
    for _ in range(300):
        ket = rng.integers(0, 3, 16) * np.exp(0.25j * np.pi * rng.integers(0, 8, 16))
        ket[:2] = 1, 0.7
        effect = (np.outer(ket, ket.conj()) / np.vdot(ket, ket).real).round(rng.integers(4, 15))
        assert len(merge_levels(as_observable(effect, "effect")).level_starts) == 2
