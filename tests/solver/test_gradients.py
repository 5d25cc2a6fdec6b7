"""The gradients and the statistics on results."""

import json

import numpy as np
import pytest
from pytest import approx

import quantumkinf as qk
from tests.problems import RUNNING, half_space, rotated, state

STEP = 1e-5


def slope(value_at):
    return (value_at(STEP).value - value_at(-STEP).value) / (2 * STEP)


def rank_keeping_change(rng, rho):
    """A traceless direction, and a curve of states of the same rank that starts along it."""
    push = rng.normal(size=(*rho.shape, 2)) @ [0.1, 0.1j]
    push -= np.trace(push @ rho).real * np.eye(len(rho))

    def moved(step):
        matrix = np.eye(len(rho)) + step * push
        matrix = matrix @ rho @ matrix.conj().T
        return matrix / matrix.trace().real

    return push @ rho + rho @ push.conj().T, moved


@pytest.mark.parametrize("function", [qk.k_inf, qk.d_inf])
@pytest.mark.parametrize(("dimension", "rank"), [(2, 2), (4, 2), (8, 8)])
def test_half_spaces_against_central_differences(function, dimension, rank):
    rng = np.random.default_rng(dimension)
    rho, effect, threshold = half_space(rng, dimension, rank)
    (direction, moved), change = rank_keeping_change(rng, rho), rotated(rng, rng.random(dimension))
    found = function(rho, effect, threshold).gradients
    assert [
        np.vdot(found.rho, direction),
        np.vdot(found.effect, change),
        found.threshold,
    ] == approx(
        [
            slope(lambda step: function(moved(step), effect, threshold)),
            slope(lambda step: function(rho, effect + step * change, threshold)),
            slope(lambda step: function(rho, effect, threshold + step)),
        ],
        abs=1e-6,
    )


@pytest.mark.parametrize(("dimension", "rank"), [(2, 2), (4, 1), (8, 8)])
def test_the_measured_relative_entropy_against_central_differences(dimension, rank):
    rng = np.random.default_rng(dimension)
    rho, sigma = state(rng, dimension, rank), state(rng, dimension)
    (first, moved), (second, other) = (rank_keeping_change(rng, each) for each in (rho, sigma))
    found = qk.measured_relative_entropy(rho, sigma).gradients
    assert [np.vdot(found.rho, first), np.vdot(found.sigma, second)] == approx(
        [
            slope(lambda step: qk.measured_relative_entropy(moved(step), sigma)),
            slope(lambda step: qk.measured_relative_entropy(rho, other(step))),
        ],
        abs=1e-6,
    )


@pytest.mark.parametrize("function", [qk.k_inf, qk.d_inf])
def test_gradients_are_zero_inside_the_set_and_nan_where_the_value_is_infinite(function):
    found = function(*RUNNING[:2], [0.2, 0.95, 1, 2]).gradients
    for part, alone in zip(found, function(*RUNNING).gradients, strict=True):
        assert not part[0].any()
        assert part[1] == approx(alone)
        assert np.isnan(part[2:]).all()
    assert np.isnan(qk.measured_relative_entropy([0.6, 0.8], [1, 0]).gradients).all()


def test_statistics():
    found = qk.d_inf(*RUNNING[:2], [[0.2], [0.95]])
    steps, eigendecompositions, _, rank, dimension = found.statistics
    assert steps.shape == (2, 1)
    assert steps[0] == 0 < steps[1] < eigendecompositions[1] < 10
    assert rank.tolist() == dimension.tolist() == [[0], [2]]
    on_a_support = qk.measured_relative_entropy([0.6, 0.8, 0], np.diag([0.9, 0.1, 0]))
    stored = json.loads(on_a_support.to_json())["statistics"]
    assert (stored["rank"], stored["dimension"]) == (1, 2)
