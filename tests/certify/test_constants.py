"""The regret constants."""

import os
from fractions import Fraction
from functools import reduce
from math import inf
from pathlib import Path

import numpy as np
import pytest

import quantumkinf as qk
from quantumkinf import certify
from tests.certify import oracle
from tests.certify.oracle import holds, mp

RHO, BEST, UP = np.array([[0.5, 0.45], [0.45, 0.5]]), np.diag([0.95, 0.05]), np.diag([1.0, 0])
PAULIS = {"I": np.eye(2), "X": [[0, 1], [1, 0]], "Y": [[0, -1j], [1j, 0]], "Z": np.diag([1, -1])}


def running_d_inf():
    """The closest state has y = 0 and z = 0.9, which leaves its x to be found."""
    rho = mp.matrix([["0.5", "0.45"], ["0.45", "0.5"]])

    def divergence(x):
        return oracle.relative_entropy(rho, mp.matrix([["0.95", x / 2], [x / 2, "0.05"]]))

    return -oracle.maximum(lambda x: -divergence(x), mp.mpf("0.4"))


def test_the_running_instance():
    arms = np.array([[[10, 9], [9, 10]], [[19, 0], [0, 1]]]) * Fraction(1, 20)
    found = certify.regret_constants({"coherent": arms[0], "best": arms[1]}, UP)
    gap = mp.mpf("0.45")
    assert holds(found.single_copy, gap / (mp.log(mp.mpf(100) / 19) / 2))
    assert holds(found.memory_floor, gap / running_d_inf())
    for enclosure in found.single_copy, found.memory_floor:
        assert enclosure.upper - enclosure.lower < 1e-14
    assert [arm.name for arm in found.arms] == ["coherent", "best"] and found.notes == ()
    assert found.arms[0].k_inf.digits == "0.830365603410825" in repr(found)  # ln(100/19) / 2


@pytest.mark.parametrize("kind", oracle.SPECTRA)
def test_random_arms(kind):
    rng = np.random.default_rng(0)
    arms = [oracle.random_matrix(rng, 3, k) for k in (kind, "generic", "pure")]
    effect = oracle.random_matrix(rng, 3, "generic") - np.eye(3)
    found = certify.regret_constants(arms, effect)
    states = [oracle.state(arm, found.notes, f"arms[{i}]") for i, arm in enumerate(arms)]
    exact = oracle.hermitian(effect)
    means = [oracle.trace(state * exact) for state in states]
    best = max(means)
    worse = [(state, mean) for state, mean in zip(states, means, strict=True) if mean < best]
    assert holds(found.best_mean, best)
    assert holds(
        found.single_copy, sum((best - m) / oracle.k_inf(s, exact, best) for s, m in worse)
    )
    floor = qk.regret_constants(arms, effect).memory_floor
    assert (found.memory_floor.lower, found.memory_floor.upper) == pytest.approx([floor] * 2, 1e-9)


def test_exact_ties_and_a_best_arm_at_the_top_add_nothing():
    for arms in [RHO], [RHO, RHO, np.eye(2) / 2], [RHO, [1, 0]]:
        found = certify.regret_constants(arms, UP)
        assert (found.single_copy.digits, found.memory_floor.digits, found.notes) == ("0", "0", ())


def test_a_near_tie_leaves_no_upper_bound():
    found = certify.regret_constants([RHO, BEST, np.diag([0.95, 0.05 + 2e-17])], UP)
    assert found.single_copy.lower == certify.regret_constants([RHO, BEST], UP).single_copy.lower
    assert found.single_copy.upper == found.memory_floor.upper == inf
    assert found.notes[0].startswith("arms[2] is within round-off of a tie")


def test_a_best_arm_within_round_off_of_the_top_holds_both_sides():
    found = certify.regret_constants([RHO, np.diag([1, 1e-17])], UP)
    assert found.single_copy.lower == found.memory_floor.lower == 0
    assert found.single_copy.upper == pytest.approx(0.5 / (-np.log(4e-17) / 2))
    assert "top eigenvalue" in found.notes[0]


@pytest.mark.parametrize(
    ("arms", "message"),
    [
        ([], "arms is empty"),
        ("RHO", "must be a sequence"),
        ({"a": RHO, "b": np.eye(3) / 3}, r"arms\['b'\] has dimension 3"),
        ([np.eye(129)[0]], "the limit is 128"),
        ([np.eye(128)[0]] * 33, "33 arms to certify; at dimension 128 the limit is 32"),
    ],
)
def test_refusals(arms, message):
    with pytest.raises(qk.InputError, match=message):
        certify.regret_constants(arms, UP)


def test_ion_trap_states():
    folder = os.environ.get("QUANTUMKINF_LAB_DATA") or pytest.skip("no laboratory data")
    terms = {"XII": 1, "IXX": 1, "IYY": -1, "IZZ": 1}
    effect = sum(sign * reduce(np.kron, map(PAULIS.get, word)) for word, sign in terms.items())
    found = certify.regret_constants(np.load(Path(folder, "ion-trap", "states-024.npy")), effect)
    # These come from the float64 solver, and QICS 1.1.3 agrees with the second to 4e-8.
    for enclosure, value in (found.single_copy, 17.8373365933), (found.memory_floor, 15.3387046198):
        assert round(enclosure.lower, 10) == value == round(enclosure.upper, 10)
        assert enclosure.upper - enclosure.lower < 1e-11
    assert len(found.notes) == 10


@pytest.mark.parametrize("effect", [[[1, -2j], [2j, -1]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
def test_d_inf_in_the_middle_of_the_spectrum_is_narrow(effect):
    """The closest state is ρ without its component along the traceless effect."""
    rho, effect = np.array([[0.25, 0.25 + 0.125j], [0.25 - 0.125j, 0.75]]), np.array(effect)
    closest = rho - effect * np.trace(rho @ effect) / np.trace(effect @ effect)
    exact = qk.relative_entropy(rho, closest)
    proved = certify.d_inf(rho, effect, 0)
    assert exact - 1e-13 < proved.lower < exact + 1e-15
    assert exact - 1e-15 < proved.upper < exact + 1e-13
