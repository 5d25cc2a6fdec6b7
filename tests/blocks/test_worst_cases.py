import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import rel_entr

import quantumkinf as qk
from quantumkinf.base.linear_algebra import random_state
from tests.blocks import plain
from tests.blocks.plain import BELL, BUILT_IN, EFFECT, K_INF, RHO, I, X, Y, Z
from tests.problems import half_space

AWKWARD = plain.awkward_problems()


def test_the_tilted_basis_has_a_worst_case_of_zero():
    axis = (X + Z) / np.sqrt(2)
    assert qk.worst_case([(I + axis) / 2, (I - axis) / 2], *BUILT_IN).value < 1e-14


def test_the_bell_basis():
    worst = qk.worst_case(BELL, *BUILT_IN, copies=2)

    def per_copy(point):
        """Against the state of these three parameters, which cover the cap z ≥ 0.9."""
        z = 0.9 + 0.1 * np.sin(point[0]) ** 2
        x, y = np.sqrt(1 - z**2) * np.sin(point[1]) * np.array([np.cos(point[2]), np.sin(point[2])])
        return plain.per_copy(BELL, RHO, (I + x * X + y * Y + z * Z) / 2, 2)

    starts = np.random.default_rng(0).uniform(0, 3, (5, 3))
    least = min(minimize(per_copy, start, tol=1e-12).fun for start in starts)
    assert worst.value == pytest.approx(least, abs=1e-9)
    assert (worst.status, worst.half_space) == ("global search", None)


@pytest.mark.parametrize("copies", [1, 2, 3, 5])
def test_the_product_of_spectral_measurements_attains_k_inf(copies):
    worst = qk.worst_case(plain.effects_of(np.eye(2**copies)), *BUILT_IN)
    assert (worst.copies, worst.value) == (copies, pytest.approx(K_INF, abs=1e-11))


@pytest.mark.parametrize(("copies", "height"), [(1, 0.3), (2, 0.9), (2, -0.2), (3, 0.6)])
def test_never_above_a_dense_grid(copies, height):
    rng, grid = np.random.default_rng(copies), plain.cap_grid(height, 30)
    powers = np.array([plain.power(state, copies).T.ravel() for state in grid])
    for _ in range(25):
        rho = random_state(rng, 2, rng.integers(1, 3))
        effects = plain.random_povm(rng, 2**copies, 2**copies + rng.integers(3))
        laws = (powers @ effects.reshape(len(effects), -1).T).real.clip(0)
        least = rel_entr(plain.law(effects, rho, copies), laws).sum(1).min() / copies
        worst = qk.worst_case(effects, rho, Z, height)
        assert worst.value <= least + 1e-12
        plain.assert_in_half_space(worst.witness, Z, height)
        attained = plain.per_copy(effects, rho, worst.witness, copies)
        assert worst.value == pytest.approx(attained, abs=1e-11)


@pytest.mark.parametrize("name", AWKWARD)
def test_the_witness_attains_a_value_below_k_inf(name):
    rho, effect, threshold = AWKWARD[name]
    effects = plain.random_povm(np.random.default_rng(0), len(rho) ** 2)
    worst = qk.worst_case(effects, rho, effect, threshold)
    plain.assert_in_half_space(worst.witness, effect, threshold)
    assert worst.value == pytest.approx(plain.per_copy(effects, rho, worst.witness, 2), abs=1e-11)
    assert worst.value <= qk.k_inf(rho, effect, threshold).value


def test_thresholds_that_need_no_search():
    below, top, past = (qk.worst_case(BELL, RHO, EFFECT, threshold) for threshold in (0.2, 1, 1.5))
    assert (below.value, past.value) == (0, np.inf)
    assert np.allclose(below.witness, RHO)
    assert top.value == np.inf
    effects = plain.random_povm(np.random.default_rng(0), 4)
    only_state = plain.per_copy(effects, RHO, EFFECT, 2)
    assert qk.worst_case(effects, RHO, EFFECT, 1).value == pytest.approx(only_state)


def test_a_list_gives_its_hardest_state():
    rng = np.random.default_rng(2)
    states, effects = [random_state(rng, 2) for _ in range(20)], plain.random_povm(rng, 4)
    values = [plain.per_copy(effects, RHO, state, 2) for state in states]
    worst = qk.worst_case(effects, *BUILT_IN, alternatives=states)
    assert (worst.value, worst.status) == (pytest.approx(min(values)), "exact")
    assert np.allclose(worst.witness, states[np.argmin(values)])
    assert worst.half_space.value == pytest.approx(qk.worst_case(effects, *BUILT_IN).value)


def test_a_slice_against_a_grid_on_it():
    effects = plain.random_povm(np.random.default_rng(3), 4)
    worst = qk.worst_case(effects, *BUILT_IN, fixed=[(Y, 0.1), (2 * Z + I, 2.85)])
    edge = np.sqrt(1 - 0.1**2 - 0.925**2)
    line = [(I + x * X + 0.1 * Y + 0.925 * Z) / 2 for x in np.linspace(-edge, edge, 801)]
    least = min(plain.per_copy(effects, RHO, state, 2) for state in line)
    assert least - 1e-5 < worst.value <= least + 1e-12
    assert worst.half_space.value < worst.value


@pytest.mark.parametrize(
    ("fixed", "bloch"),
    [
        ([(Z, 1)], (0, 0, 1)),
        ([(X, np.sqrt(0.19))], (np.sqrt(0.19), 0, 0.9)),
        ([(X, 0.1), (Y, 0), (Y, 0), (Z, 0.95)], (0.1, 0, 0.95)),
    ],
)
def test_a_slice_of_one_state(fixed, bloch):
    worst = qk.worst_case(plain.random_povm(np.random.default_rng(4), 4), *BUILT_IN, fixed=fixed)
    assert np.allclose(worst.witness, (I + np.tensordot(bloch, [X, Y, Z], 1)) / 2, atol=1e-8)


def test_results_keep_the_tensor_factors_of_their_input():
    qutip = pytest.importorskip("qutip")
    problem = qutip.Qobj(np.kron(RHO, RHO), dims=[[2, 2], [2, 2]]), "(II + ZI)/2", 0.9
    found = qk.max_min_search(*problem, copies=1, alternatives=[np.eye(4) / 4], starts=1)
    envelope = qk.block_envelope(*problem, copies=1, starts=1)
    for result in found, found.half_space, envelope, qk.orbit(*problem):
        assert result.to_qutip().dims == [[2, 2], [2, 2]]


def test_one_copy_is_bracketed_around_a_closed_form():
    # The spectral measurement attains K_inf; with its outcome flipped at the rate 0.1, it is the
    # divergence between two coins.
    noisy = 0.8 * EFFECT + 0.1 * np.eye(2)
    worst = qk.worst_case([noisy, np.eye(2) - noisy], *BUILT_IN)
    exact = 0.5 * np.log(0.25 / (0.86 * 0.14))
    assert worst.status == "bracketed"
    assert exact - 1e-7 < worst.lower <= exact + 1e-15
    assert worst.upper == pytest.approx(exact, abs=1e-12)


def test_one_copy_of_sixteen_levels():
    rho, effect, threshold = half_space(np.random.default_rng(0), 16, 1)
    spectral = qk.k_inf(rho, effect, threshold)
    worst = qk.worst_case(spectral.measurement, rho, effect, threshold)
    assert worst.value - 1e-7 < worst.lower <= spectral.value
    assert worst.value == pytest.approx(spectral.value, abs=1e-10)
