"""The public strategies give valid objects, and reach the corners that they promise."""

from random import Random

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings

from proofs_check import strategies
from proofs_check.cases import mean_of
from proofs_check.quantities import commutator_size

QUICK = settings(max_examples=60, derandomize=True, database=None, deadline=None)
spectrum = np.linalg.eigvalsh


@QUICK
@given(strategies.states())
def test_states_are_states(state):
    assert np.array_equal(state, state.conj().T)
    assert np.trace(state) == pytest.approx(1, abs=1e-14)
    assert spectrum(state)[0] > -1e-15


@QUICK
@given(strategies.effects(4, real=True))
def test_effects_lie_between_zero_and_one(effect):
    assert effect.shape == (4, 4)
    assert np.isrealobj(effect)
    assert -1e-14 < spectrum(effect)[0] < spectrum(effect)[-1] < 1 + 1e-14


@QUICK
@given(strategies.povms())
def test_povms_are_positive_and_complete(povm):
    assert povm.sum(0) == pytest.approx(np.eye(povm.shape[-1]), abs=1e-14)
    assert spectrum(povm).min() > -1e-14


@QUICK
@given(strategies.bandits())
def test_bandits_have_the_best_mean_as_their_threshold(case):
    means = [mean_of(arm, case.effect) for arm in case.arms]
    assert case.threshold == pytest.approx(max(means), abs=1e-15)


CORNERS = {
    "pure": lambda case: spectrum(case.rho)[-1] > 1 - 1e-14,
    "graded": lambda case: 1e-15 < spectrum(case.rho)[0] < 1e-8,
    "singular sigma": lambda case: spectrum(case.sigma)[0] < 1e-16,
    "degenerate": lambda case: np.diff(spectrum(case.effect)).min() < 1e-15,
    "nearly degenerate": lambda case: 1e-14 < np.diff(spectrum(case.effect)).min() < 1e-6,
    "commuting": lambda case: commutator_size(case.rho, case.effect) == 0,
    "nearly commuting": lambda case: 1e-13 < commutator_size(case.rho, case.effect) < 1e-6,
    "complex": lambda case: abs(case.rho.imag).max() > 0.01,
    "threshold near the mean": lambda case: 0 < case.gap < 1e-6 < case.room,
    "threshold near the top": lambda case: 0 < case.room < 1e-6 < case.gap,
    "threshold in the middle": lambda case: case.gap > 0.1 and case.threshold == 0.5,
    "threshold beyond the top": lambda case: case.room < -0.01,
}


@pytest.mark.parametrize("corner", CORNERS)
@pytest.mark.slow
def test_instances_reach_the_corner(corner):
    search = settings(max_examples=1000, database=None, phases=[Phase.generate])
    case = find(strategies.instances(), CORNERS[corner], settings=search, random=Random(0))
    assert CORNERS[corner](case)
