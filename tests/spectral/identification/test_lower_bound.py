from math import inf, log

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import quantumkinf as qk
from bandits import spectral
from tests.spectral.instances import REFERENCE


# The figures come from an independent prototype, whose brackets were narrower than 1e-12.
@pytest.mark.parametrize(
    ("arms", "effect", "expected"),
    [
        ([0.99, 0.98], [0, 1], 1156.226195),
        ([0.999, 0.998], [0, 1], 11716.71085),
        ([0.99, 0.98, 0.97, 0.96, 0.95], [0, 1], 1319.208883),
        ([0.5, 0.45, 0.43, 0.4], [0, 1], 989.7921403),
        (REFERENCE["C"].laws, [0, 0.5, 1], 202.9109206),
        (REFERENCE["C"].laws, [1e9, 1e9 + 1, 1e9 + 2], 202.9109206),
        ([1, 0], [0, 1], 1 / log(2)),
    ],
)
def test_reference_values(arms, effect, expected):
    time = spectral.characteristic_time(arms, effect)
    assert time.lower <= time.value <= time.upper <= time.lower * (1 + 1e-9)
    assert time.value == pytest.approx(expected, rel=1e-9)
    assert time.weights.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    "laws",
    [
        ([0, 1, 0], [0.6, 0, 0.4]),
        ([0.4, 0, 0.6], [0, 1, 0]),
        ([0, 0, 1], [0, 1, 0]),
        ([0, 0, 1], [0.1, 0.1, 0.8]),
        ([0, 1, 0], [1, 0, 0]),
    ],
)
def test_point_masses_against_a_direct_search(laws):
    values = np.array([0, 0.5, 1])
    high, low = np.array(laws) @ values

    def least(share):
        def divergence(x):
            falling = qk.classical_k_inf(laws[0], -values, -x).value
            return share * falling + (1 - share) * qk.classical_k_inf(laws[1], values, x).value

        return minimize_scalar(divergence, bounds=(low, high), options={"xatol": 1e-8}).fun

    best = minimize_scalar(lambda share: -least(share), bounds=(0, 1), options={"xatol": 1e-4})
    time = spectral.characteristic_time(laws, values)
    assert time.value == pytest.approx(-1 / best.fun, rel=1e-6)
    assert time.weights[0] == pytest.approx(best.x, abs=1e-3)


@pytest.mark.parametrize("gap", [1e-4, 1e-7, 1e-10, 1e-13])
def test_a_near_tie_has_the_normal_limit(gap):
    time = spectral.characteristic_time([0.5 + gap / 2, 0.5 - gap / 2], [0, 1])
    assert time.lower * (1 - 1e-7) <= 2 / gap**2 <= time.upper * (1 + 1e-7)


def test_ties_and_single_arms():
    tie = spectral.characteristic_time([0.7, 0.2, 0.7], [0, 1])
    assert (tie.value, tie.least_shots(), tie.weights.tolist()) == (inf, inf, [0.5, 0, 0.5])
    assert spectral.characteristic_time([0.7], [0, 1]).value == 0
    rivals = spectral.characteristic_time([0.7, 0.5, 0.5], [0, 1]).weights
    assert rivals[1] == pytest.approx(rivals[2])


def test_only_the_spectral_laws_matter():
    arms = {"coherent": [[0.5, 0.45], [0.45, 0.5]], "best": np.diag([0.95, 0.05])}
    time = spectral.characteristic_time(arms, np.diag([1, 0]))
    assert time.value == pytest.approx(spectral.characteristic_time([0.5, 0.95], [0, 1]).value)
    assert time.least_shots(0.05) == pytest.approx(0.9 * log(19) * time.value)


@pytest.mark.parametrize("arm", [{1: 9, 0: 1}, {"Z": {"0": 9}}, qk.Counts({"Z": [9, 1]})])
def test_counts_are_not_taken_for_states(arm):
    with pytest.raises(qk.InputError, match="not counts"):
        spectral.characteristic_time({"A": arm, "B": arm}, [0, 1])
