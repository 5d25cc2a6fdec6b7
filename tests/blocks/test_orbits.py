import numpy as np
import pytest
from scipy.integrate import quad
from scipy.linalg import expm, logm

import quantumkinf as qk
from tests.blocks import plain
from tests.blocks.plain import BELL, BUILT_IN, EFFECT, K_INF, RHO

AWKWARD = plain.awkward_problems()


def state_at(time):
    turn = expm(-(1 + 1j * time) / 2 * logm(np.diag([0.5 / 0.95, 0.5 / 0.05])))
    return turn @ RHO @ turn.conj().T


def test_the_states_follow_the_formula_and_average_to_the_closed_form():
    orbit = qk.orbit(*BUILT_IN)
    assert np.allclose(orbit.at([0.7, -2]), [state_at(0.7), state_at(-2)], rtol=0, atol=1e-14)
    assert orbit.witness[0, 1] == pytest.approx(19 * np.log(19) / 400, abs=1e-14)


def test_the_average_against_plain_quadrature():
    def integrand(time):
        density = np.pi / (2 * (np.cosh(np.pi * time) + 1))
        return density * plain.per_copy(BELL, RHO, state_at(time), 2)

    orbit = qk.orbit(*BUILT_IN)
    assert orbit.average(BELL) == pytest.approx(quad(integrand, -10, 10, limit=200)[0], abs=1e-8)
    assert orbit.divergences(BELL)[3] == pytest.approx(
        plain.per_copy(BELL, RHO, orbit.states[3], 2)
    )


def test_the_bound_is_tight_for_spectral_measurements():
    assert qk.orbit(*BUILT_IN).average(plain.effects_of(np.eye(8))) == pytest.approx(
        K_INF, abs=1e-10
    )


@pytest.mark.parametrize("name", AWKWARD)
def test_it_defeats_random_measurements_and_the_best_against_the_witness(name):
    problem, rng = AWKWARD[name], np.random.default_rng(0)
    orbit, single = qk.orbit(*problem), qk.k_inf(*problem)
    for state in orbit.states[::20]:
        plain.assert_in_half_space(state, *problem[1:])
    assert np.allclose(orbit.witness, single.witness, rtol=0, atol=1e-10)
    pair = plain.power(problem[0], 2), plain.power(single.witness, 2)
    best = qk.measured_relative_entropy(*pair).measurement
    for effects in best, plain.random_povm(rng, len(problem[0]) ** 3):
        average = orbit.average(effects)
        assert qk.worst_case(effects, *problem).value - 1e-9 <= average <= single.value + 1e-9


def test_at_the_ends_of_the_range():
    assert np.allclose(qk.orbit(RHO, EFFECT, 0.3).states, RHO)
    for threshold in 1, 2:
        with pytest.raises(qk.InputError, match="K_inf is infinite"):
            qk.orbit(RHO, EFFECT, threshold)


def test_tiny_probabilities_under_a_rotated_reward():
    effect = plain.random_povm(np.random.default_rng(1), 2)[0]
    problem = np.eye(2) / 2, effect, 0.99995
    effects = plain.random_povm(np.random.default_rng(1), 2)
    product = [np.kron(np.kron(a, b), c) for a in effects for b in effects for c in effects]
    assert qk.orbit(*problem).average(product) == pytest.approx(qk.k_inf(*problem).value, rel=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_the_trace_is_one_where_the_top_level_is_nearly_empty(seed):
    basis = np.linalg.qr(np.random.default_rng(seed).normal(size=(2, 2)))[0]
    rho, effect = ((basis * values) @ basis.T for values in ([1 - 1e-9, 1e-9], [0, 1]))
    assert qk.orbit(rho, effect, 0.5).witness.trace() == pytest.approx(1, abs=1e-14)
