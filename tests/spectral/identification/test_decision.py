import json
import subprocess
import sys
from contextlib import nullcontext
from math import inf

import numpy as np
import pandas as pd
import pytest

import quantumkinf as qk
from bandits import spectral
from quantumkinf.base.settings import PauliSettings, all_pauli_settings
from tests.spectral.identification.plain import BELL, BELL_PROJECTOR, white

STABILISERS = ("XX", "YY", "ZZ")


def passes(*pairs):
    return {name: {1: good, 0: bad} for name, (good, bad) in zip("ABCD", pairs, strict=False)}


def expected(state, shots, names=STABILISERS, readout=None):
    settings = PauliSettings(tuple(names), readout)
    return qk.Counts.from_arrays(settings, (shots * settings.probabilities(state)).round())


def test_a_clear_winner_an_open_case_and_a_tie():
    clear = spectral.decide(passes((940, 60), (990, 10)), [0, 1])
    assert (clear.decided, clear.best, clear.next_arm, clear.more_shots) == (True, "B", None, 0)
    close = spectral.decide(passes((990, 10), (392, 8), (50, 50)), [0, 1])
    assert (close.decided, close.best, close.leader, close.next_arm) == (False, None, "A", "B")
    assert close.beaten == {"A": False, "B": False, "C": True}
    tie = passes((99_000, 1000), (99_000, 1000))
    assert spectral.decide(tie, [0, 1]).more_shots == inf
    assert spectral.decide(tie, [0, 1], epsilon=0.005).decided
    assert json.loads(close.to_json())["intervals"]["A"] == close.intervals["A"]._asdict()


@pytest.mark.parametrize("rates", [(0.99, 0.98), (1.0, 0.99), (0.6, 0.55, 0.5, 0.5)])
def test_following_the_advice_takes_about_the_forecast_shots(rates):
    shots = np.full(len(rates), 200)

    def look():
        good = (shots * np.array(rates)).round()
        return spectral.decide(passes(*zip(good, shots - good, strict=True)), [0, 1])

    forecast = (decision := look()).more_shots
    while not decision.decided:
        shots["ABCD".index(decision.next_arm)] += 200
        decision = look()
    assert shots.sum() - 200 * len(rates) == pytest.approx(forecast, rel=0.3)


def test_thresholds():
    counts = passes((9950, 50), (9800, 200), (991, 9))
    decision = spectral.decide(counts, [0, 1], threshold=0.99)
    assert decision.above == {"A": True, "B": False, "C": None}
    assert (decision.decided, decision.next_arm) == (False, "C")
    assert spectral.decide(counts, [0, 1], threshold=0.99, epsilon=0.02).decided
    for threshold, side in (-1, True), (0, True), (1, False), (2, False):
        assert spectral.decide(passes((5, 5)), [0, 1], threshold=threshold).above == {"A": side}


@pytest.mark.parametrize(("scale", "shift"), [(1e-24, 0), (1e24, 0), (2, -1), (1, 1e9), (-3, 1)])
def test_units_and_sign_do_not_matter(scale, shift):
    counts = {"A": {0: 10, 0.5: 40, 1: 150}, "B": {0: 30, 0.5: 30, 1: 120}}
    moved = {k: {scale * f + shift: n for f, n in row.items()} for k, row in counts.items()}
    plain = spectral.decide(counts, [0, 0.5, 1], epsilon=0.01)
    effect = np.diag(scale * np.array([0, 0.5, 1]) + shift)
    other = spectral.decide(moved, effect, epsilon=0.01 * abs(scale), minimise=scale < 0)
    assert (other.leader, other.next_arm, other.more_shots) == (
        "A",
        plain.next_arm,
        plain.more_shots,
    )
    ends = np.sort((np.array(other.intervals["B"]) - shift) / scale)
    np.testing.assert_allclose(ends, plain.intervals["B"], atol=1e-6)


def test_a_ket_as_the_effect_has_the_outcomes_0_and_1():
    counts = passes((990, 10), (0, 8))
    assert spectral.decide(counts, BELL).intervals == spectral.decide(counts, [0, 1]).intervals


def test_eigenvalues_of_norm_1_are_not_taken_for_a_ket():
    few = spectral.decide({"A": {0: 10}}, [-1, 0], threshold=-0.01)
    shifted = spectral.decide({"A": {1: 10}}, [0, 1], threshold=0.99)
    assert few.above == shifted.above == {"A": None}
    np.testing.assert_allclose(np.add(few.intervals["A"], 1), shifted.intervals["A"])
    for threshold in -0.5, 0.9:
        assert not spectral.decide({"A": {}}, [-0.6, 0, 0.8], threshold=threshold).decided
    with pytest.raises(qk.InputError, match="a ket or a list"):
        spectral.decide({"A": {0: 10}}, [-0.6, 0, 0.8])
    assert spectral.decide({"A": {0: 10, 0.8: 0}}, [-0.6, 0, 0.8]).intervals["A"].low < 0
    assert spectral.decide({"A": {0: 10, 1: 0}}, [-0.6, 0, 0.8]).intervals["A"].low >= 0


def test_round_off_puts_no_mean_above_the_lowest_eigenvalue():
    rng = np.random.default_rng(0)
    for lowest in rng.normal(size=20).round(1):
        ket = rng.normal(size=4) + 1j * rng.normal(size=4)
        effect = lowest * np.eye(4) + np.outer(ket, ket.conj()) / np.vdot(ket, ket)
        for counts in {lowest: 1000}, {}:
            assert not spectral.decide([counts], effect, threshold=lowest).above[0]


@pytest.mark.parametrize(
    ("effect", "low", "high"),
    [([0, 1], 0, 1), ("Z", -1, 1), ([1, 0], 0.0, 1.0), ("(X + Z)/2", -0.707, 0.7071)],
)
def test_outcomes_may_be_rounded_or_come_from_json(effect, low, high):
    counts = {"A": {high: 990, low: 10}, "B": {high: 940, low: 60}}
    decision = spectral.decide(json.loads(json.dumps(counts)), effect)
    assert decision.best == "A"
    assert decision.means["B"] == pytest.approx(0.94 * high + 0.06 * low, abs=1e-4)
    learner = spectral.Learner("imed", 1, effect)
    learner.update(0, json.loads(json.dumps(counts["A"])))
    assert learner.counts.tolist() == [[10, 990]]


def test_a_learner_reads_jobs_alike_before_and_after_it_is_saved():
    for effect, is_clear in ([0, 1], True), (np.diag([1, 0]), False):
        learner = spectral.Learner("imed", 1, effect)
        learner.update(0, pd.Series([1, 1, 0]).value_counts())
        for each in spectral.Learner.from_dict(learner.to_dict()), learner:
            with nullcontext() if is_clear else pytest.raises(qk.InputError, match="measured bit"):
                each.update(0, {"0": 5})
            assert each.counts.tolist() == [[1 + 5 * is_clear, 2]]


def test_a_mean_corrected_for_readout_stays_in_the_spectrum():
    counts = qk.Counts({"Z": [985, 15]}, readout=[[0.98, 0.02], [0.02, 0.98]])
    assert spectral.decide([counts], "Z").means == {0: 1}


def test_arms_and_settings_without_counts_come_first():
    decision = spectral.decide({"A": {1: 50}, "B": {}}, [0, 1])
    assert (decision.next_arm, decision.more_shots, decision.intervals["B"]) == ("B", None, (0, 1))
    decision = spectral.decide({"A": {}, "B": {}}, BELL, settings="pauli")
    assert (decision.next_arm, decision.next_setting) == ("A", "XX")
    counts = {"A": expected(white(0.9), 100), "B": expected(white(0.9), 100, ["XX", "ZZ", "XZ"])}
    decision = spectral.decide(counts, BELL)
    assert (decision.next_arm, decision.next_setting) == ("B", "YY")
    assert "no counts in YY, and those in XZ" in str(decision)


def test_local_counts_give_the_fidelity_whatever_else_was_measured():
    few = {name: expected(white(f), 3000) for name, f in (("A", 0.94), ("B", 0.97))}
    decision = spectral.decide(few, BELL_PROJECTOR.round(6).astype(np.float32))
    assert decision.best == "B"
    assert decision.means == pytest.approx({"A": 0.94, "B": 0.97})
    every = {k: expected(white(f), 3000, all_pauli_settings(2)) for k, f in decision.means.items()}
    full = spectral.decide(every, "(II + XX - YY + ZZ)/4")
    np.testing.assert_allclose(full.intervals["A"], decision.intervals["A"])
    assert full.shots == {"A": 9000, "B": 9000}


def test_readout_errors_povms_and_chosen_settings_give_the_true_mean():
    rng = np.random.default_rng(0)
    factor = rng.normal(size=(4, 4)) + 1j * rng.normal(size=(4, 4))
    state = factor @ factor.conj().T / np.linalg.norm(factor) ** 2
    effect = "3*II + XI + 0.5*IY - 0.7*ZZ + 0.2*IZ"
    truth = np.trace(state @ qk.files.read_observable(effect)).real
    readout = np.kron([[0.95, 0.1], [0.05, 0.9]], [[0.99, 0.03], [0.01, 0.97]])
    every = expected(state, 10**7, all_pauli_settings(2))
    arms = {
        "readout": expected(state, 10**7, all_pauli_settings(2), readout),
        "povms": qk.Counts.from_povms(every.settings.effects(), every.values),
    }
    for settings in None, ["XZ", "YY", "ZZ"]:
        decision = spectral.decide(arms, effect, settings=settings)
        for name, (low, high) in decision.intervals.items():
            assert decision.means[name] == pytest.approx(truth, abs=1e-5)
            assert truth - 0.01 < low < truth < high < truth + 0.01


def test_photon_counts_in_complete_bases_are_shots():
    state = np.array([0.8, 0.36 + 0.48j])
    kets = {"H": [1, 0], "V": [0, 1], "D": [1, 1], "A": [1, -1], "R": [1, 1j], "L": [1, -1j]}
    photons = {
        k: round(1e6 * abs(np.vdot(v, state)) ** 2 / np.vdot(v, v).real) for k, v in kets.items()
    }
    assert spectral.decide([photons], state).means[0] == pytest.approx(1, abs=1e-5)
    with pytest.raises(qk.InputError, match="unequal exposures"):
        spectral.decide([qk.Counts(photons, exposures=[1, 2, 1, 1, 1, 1])], state)


@pytest.mark.parametrize(
    ("counts", "options", "message"),
    [
        ({"A": {1: -1}}, {}, "at least 0"),
        ({"A": {1: 0.99, 0: 0.01}}, {}, "whole number"),
        ({"A": {2: 5}}, {}, "one of the eigenvalues"),
        ({"A": {"0": 5, "1": 7}}, {}, "measured bit"),
        ({"A": {"0": 5, "1": 7}}, {"effect": [1, 0]}, "measured bit"),
        ({"A": {"00": 5, "01": 7}}, {"effect": [0, 1]}, "measured bit"),
        ({"A": {0.999: 5}}, {}, "one of the eigenvalues"),
        ({"X": {"0": 5}, "Z": {"1": 7}}, {"effect": [0, 1]}, "settings of one source"),
        ({1: 990, 0: 10}, {}, "counts of each arm"),
        ({}, {}, "number of arms"),
        ({"A": {"HH": 50, "VV": 40}}, {}, "one projector a setting"),
        ({"A": {"XX": {"00": 40.5, "11": 3}}}, {}, "not whole numbers"),
        ({"A": {"X": {"0": 40}}}, {}, "dimension 2"),
        ({"A": {}}, {"settings": ["XX", "ZZ"]}, "Pauli term YY"),
        ({"A": {}}, {"delta": 0.95}, "chance of a wrong answer"),
        ({"A": {}}, {"epsilon": -1}, "epsilon"),
        ({"A": {1: 3}}, {"effect": [1]}, "only one eigenvalue"),
    ],
)
def test_bad_input_is_named(counts, options, message):
    with pytest.raises(qk.InputError, match=message):
        spectral.decide(counts, **{"effect": BELL_PROJECTOR} | options)


def test_decide_loads_no_large_library():
    code = (
        "import sys; from quantumkinf_cli.commands.decide import spectral;"
        "spectral.decide([{1: 9, 0: 1}, {0: 50}], [0, 1]);"
        "assert not {'numba', 'xarray', 'scipy', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
