import numpy as np
import pytest
from scipy.linalg import polar

import quantumkinf as qk
from quantumkinf.base.linear_algebra import complex_gaussian, random_isometry, random_state
from quantumkinf.blocks.max_min import Pool
from tests.blocks import plain
from tests.blocks.plain import BUILT_IN, EFFECT, K_INF, RHO, Y

AWKWARD = plain.awkward_problems()


def assert_reaches_k_inf(problem, copies=2, **options):
    found, k_inf = qk.max_min_search(*problem, copies, **options), qk.k_inf(*problem).value
    assert k_inf - 1e-6 * min(k_inf, 1) <= found.value <= k_inf * (1 + 1e-10)
    plain.assert_in_half_space(found.witness, *problem[1:])
    attained = plain.per_copy(found.measurement, problem[0], found.witness, copies)
    assert found.value == pytest.approx(attained, rel=1e-9, abs=1e-12)
    return found


def test_every_start_climbs_to_k_inf():
    found = assert_reaches_k_inf(BUILT_IN)
    assert found.start_values == pytest.approx([K_INF] * 8, abs=1e-6)
    assert len(set(found.start_values)) == 8
    assert "8 of 8 starts" in repr(found)


@pytest.mark.parametrize(("dimension", "rank"), [(2, 2), (2, 1), (3, 3), (3, 1)])
def test_random_instances(dimension, rank):
    assert_reaches_k_inf(plain.random_problem(np.random.default_rng(7), dimension, rank), starts=1)


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.slow
def test_awkward_instances(name):
    assert_reaches_k_inf(AWKWARD[name], starts=1)


def test_three_copies_and_more_outcomes_gain_nothing():
    assert_reaches_k_inf(BUILT_IN, 3, starts=1)
    effects = assert_reaches_k_inf(BUILT_IN, outcomes=7, starts=1).measurement
    assert effects.shape == (7, 4, 4)
    assert np.allclose(effects.sum(0), np.eye(4))


def test_entanglement_wins_on_the_slice_and_loses_off_it():
    found = qk.max_min_search(*BUILT_IN, fixed=[(Y, 0)], starts=3)
    # Two separate searches on this slice gave about 0.8664.
    assert 0.8663 <= found.value <= qk.block_envelope(*BUILT_IN).value
    on_slice = [state for state in plain.cap_grid(0.9, 36) if abs(state[0, 1].imag) < 1e-12]
    assert min(plain.per_copy(found.measurement, RHO, s, 2) for s in on_slice) >= found.value - 1e-9
    defeat = plain.per_copy(found.measurement, RHO, found.half_space.witness, 2)
    assert found.half_space.value == pytest.approx(defeat) == pytest.approx(0.73, abs=0.01)


@pytest.mark.parametrize(("dimension", "rank"), [(2, 2), (2, 1), (3, 3)])
def test_one_alternative_gives_the_measured_relative_entropy(dimension, rank):
    rng = np.random.default_rng(5)
    problem, sigma = plain.random_problem(rng, dimension, rank), random_state(rng, dimension)
    exact = qk.measured_relative_entropy(plain.power(problem[0], 2), plain.power(sigma, 2))
    found = qk.max_min_search(*problem, alternatives=[sigma], starts=2)
    assert found.value == pytest.approx(exact.value / 2, abs=1e-8)


def test_the_seed_decides_and_the_workers_do_not():
    alone, shared, other = (
        qk.max_min_search(*BUILT_IN, seed=seed, starts=2, workers=workers)
        for seed, workers in [(1, 1), (1, 2), (2, 1)]
    )
    assert alone.to_dict() == shared.to_dict()
    assert not np.array_equal(alone.measurement, other.measurement)


def test_thresholds_that_need_no_search():
    below, top, past = (qk.max_min_search(RHO, EFFECT, t, starts=1) for t in (0.2, 1, 1.5))
    assert (below.value, top.value, past.value) == (0, np.inf, np.inf)
    assert plain.per_copy(top.measurement, RHO, EFFECT, 2) == np.inf


def test_a_search_that_runs_out_of_rounds_raises(monkeypatch):
    monkeypatch.setattr("quantumkinf.blocks.max_min._MAX_ROUNDS", 1)
    with pytest.raises(qk.ConvergenceError, match="still climbing"):
        qk.max_min_search(*BUILT_IN, starts=1)


def test_the_derivatives_against_differences():
    rng = np.random.default_rng(0)
    factors = complex_gaussian(rng, 3, 3, 3)
    factors /= np.linalg.norm(factors, axis=(1, 2), keepdims=True)
    pool, isometry = Pool(factors[0], factors[1:]), random_isometry(rng, 5, 3)
    weights = np.array([0.3, 0.7])
    tangents, gradients, hessian = pool.derivatives(isometry, weights)
    step = 1e-4 * rng.standard_normal(len(tangents))
    move = np.tensordot(step, tangents, 1)
    back, here, ahead = (pool.values(polar(isometry + sign * move)[0]) for sign in (-1, 0, 1))
    assert (ahead - back) / 2 == pytest.approx(gradients @ step, rel=1e-4)
    assert weights @ (ahead + back - 2 * here) == pytest.approx(step @ hessian @ step, rel=1e-4)


def test_single_copy_starts_escape_from_being_fooled():
    found = assert_reaches_k_inf((RHO, EFFECT, 0.6), 1)
    assert found.start_values == pytest.approx([found.k_inf] * 8, rel=1e-6)
    assert found.start_values.max() == found.value


def test_a_threshold_very_near_the_top():
    assert_reaches_k_inf((RHO, EFFECT, 1 - 1e-9), starts=1)


def test_an_adversary_that_may_pick_rho():
    assert qk.max_min_search(RHO, EFFECT, 0.2, fixed=[(Y, 0)], starts=1).value == 0
    assert qk.max_min_search(*BUILT_IN, alternatives=[EFFECT] * 20 + [RHO], starts=1).value < 1e-20
